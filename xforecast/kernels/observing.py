"""Reading the response itself at offsets from origins: outcomes, and naive forecasts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from xforecast.features.columns import Origins, shifted
from xforecast.kernels.assembly import Assembly
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.tiles import Arrays, Outputs, Tile


@dataclass(frozen=True)
class Observing:
    """Gives the response as (series, offset, origin)."""

    assembly: Assembly
    origins: Origins
    offsets: tuple[int, ...]
    dtype: DTypeLike
    weighed_until: int = 0  # before this, a time that has no weight is missing

    @property
    def outputs(self) -> Outputs:
        """The values."""
        return {VALUES: ((len(self.offsets), len(self.origins)), self.dtype)}

    @property
    def tile_size(self) -> int:
        """How many series to read at a time."""
        return max(2**21 // (len(self.offsets) * len(self.origins) + self.assembly.width), 1)

    def __call__(self, tile: Tile) -> Arrays:
        """Read a tile."""
        response = self.assembly.variable(tile, self.assembly.needs.response)
        response = self.assembly.counted(tile, response, self.weighed_until)
        return {VALUES: np.stack([shifted(response, self.origins, k) for k in self.offsets], 1)}
