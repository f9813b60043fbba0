"""Reducing dimensions of labelled arrays in tiles, so that no temporary array is as large."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from xforecast.blocks.run import map_series
from xforecast.kernels.forecasting import VALUES
from xforecast.kernels.tiles import Array, Arrays, Outputs, Tile

Parts = Mapping[str, xr.Variable]


@dataclass(frozen=True)
class Reducing:
    """A kernel from a function that returns one array."""

    function: Callable[[Tile], np.ndarray]
    outputs: Outputs
    tile_size: int

    def __call__(self, tile: Tile) -> Arrays:
        """Reduce a tile."""
        return {VALUES: self.function(tile)}


def reduce_dims(
    function: Callable[[Tile], np.ndarray],
    parts: Parts,
    dims: Sequence[Hashable],
    new: Mapping[Any, int],
    dtype: DTypeLike = np.float64,
) -> xr.Variable:
    """Replace ``dims`` of ``parts[VALUES]`` by ``new`` ones, which come first in the result.

    The function gets every part as (series, *dims), with length 1 along any that it lacks. Each
    place along the other dimensions, such as a step, counts as a series of its own.
    """
    sizes = parts[VALUES].sizes
    kept = [dim for dim in sizes if dim not in dims]
    # In the order that forecasts lie in memory, so that a tile needs no copy.
    axes = sorted(kept, key=lambda dim: dim in ("horizon", "quantile"))
    arrays: dict[Hashable, Array] = {}
    for key, part in parts.items():
        data = part.transpose(*axes, *dims, missing_dims="ignore").data
        wanted = (*(axes or [None]), *dims)
        arrays[key] = data[tuple(slice(None) if dim in part.dims else None for dim in wanted)]
    per_series = math.prod(sizes[dim] for dim in dims) + math.prod(new.values())
    kernel = Reducing(function, {VALUES: (tuple(new.values()), dtype)}, max(2**19 // per_series, 1))
    values = map_series(kernel, Tile(arrays, tuple(sizes[axis] for axis in axes) or (1,)))[VALUES]
    return xr.Variable((*axes, *new), values if axes else values[0]).transpose(*new, *kept)
