"""NumPy in, NumPy out; dask in, dask out."""

from __future__ import annotations

from dask.base import is_dask_collection

from xforecast.blocks import eager
from xforecast.kernels.tiles import Arrays, FitKernel, MapKernel, Tile


def any_lazy(arrays: Arrays) -> bool:
    """Tell whether any of the arrays is a dask array."""
    return any(map(is_dask_collection, arrays.values()))


def map_series(kernel: MapKernel, data: Tile) -> Arrays:
    """Return the kernel's outputs for every series."""
    if not any_lazy(data.arrays):
        return eager.map_tiles(kernel, data)
    from xforecast.blocks.lazy import map_blocks

    return map_blocks(kernel, data)


def reduce_series(kernel: FitKernel, data: Tile) -> Arrays:
    """Return the kernel's parameters, for a later pass over the same data to read."""
    if not any_lazy(data.arrays):
        return eager.fit_tiles(kernel, data)[1]
    from xforecast.blocks.lazy import fit_blocks

    return fit_blocks(kernel, data, read_again=True)[1]


def fit_series(kernel: FitKernel, data: Tile, lazy: bool = False) -> tuple[Arrays, Arrays]:
    """Return the kernel's outputs for every series, and its parameters."""
    if not (lazy or any_lazy(data.arrays)):
        return eager.fit_tiles(kernel, data)
    from xforecast.blocks.lazy import fit_blocks

    return fit_blocks(kernel, data)
