"""Building a tile's channels, for people to look at."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from xforecast.features.columns import Channel
from xforecast.features.design import Design
from xforecast.kernels.assembly import LEARNT, Assembly
from xforecast.kernels.tiles import Arrays, Outputs, Tile


@dataclass(frozen=True)
class Preparing:
    """Gives the named channels as (series, time) arrays of the given dtypes, keeping labels."""

    assembly: Assembly
    design: Design
    dtypes: Mapping[Channel, DTypeLike]

    @property
    def outputs(self) -> Outputs:
        """One array for each channel."""
        return {key: ((self.assembly.width,), dtype) for key, dtype in self.dtypes.items()}

    @property
    def tile_size(self) -> int:
        """How many series to prepare at a time."""
        return max(2**20 // self.assembly.width, 1)

    def __call__(self, tile: Tile) -> Arrays:
        """Prepare a tile, learning its transforms from itself unless a model gave them."""
        assembly, design = self.assembly, self.design
        response = assembly.variable(tile, design.response)
        learnt = (
            tile.flat(LEARNT) if LEARNT in tile.arrays else assembly.learn(design, tile, response)
        )
        channels = assembly.channels(design, tile, response, learnt)
        shape = (tile.size, assembly.width)
        return {key: np.broadcast_to(channels[key], shape) for key in self.dtypes}
