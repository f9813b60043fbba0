"""Building a tile's channels, for people to look at."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from xforecast.features.columns import Channel
from xforecast.kernels.assembly import LEARNT, Assembly
from xforecast.kernels.tiles import Arrays, Outputs, Tile


@dataclass(frozen=True)
class Preparing:
    """Gives the named channels as (series, time) arrays of the given dtypes, keeping labels."""

    assembly: Assembly
    dtypes: Mapping[Channel, Any]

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
        assembly = self.assembly
        response = assembly.variable(tile, assembly.design.response)
        learnt = tile.flat(LEARNT) if LEARNT in tile.arrays else assembly.learn(tile, response)
        channels = assembly.channels(tile, response, learnt)
        shape = (tile.size, assembly.width)
        return {key: np.broadcast_to(channels[key], shape) for key in self.dtypes}
