"""Running kernels on NumPy arrays, tile by tile. Each dask task does the same on its block."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import closing
from functools import cache

import numpy as np

from xforecast.kernels.tiles import (
    Arrays,
    FitKernel,
    MapKernel,
    Outputs,
    Shape,
    Tile,
    box_sides,
    boxes,
    collapse,
    cut,
)
from xforecast.threads import parallel_map


def map_tiles(kernel: MapKernel, data: Tile) -> Arrays:
    """Return the kernel's outputs for every series."""
    results = _allocate(kernel.outputs, data.shape)

    def run(box: Sequence[slice]) -> None:
        _store(results, box, kernel(data.part(box)))

    list(parallel_map(run, boxes(data.shape, box_sides(data.shape, kernel.tile_size))))
    return results


def fit_tiles(kernel: FitKernel, data: Tile) -> tuple[Arrays, Arrays]:
    """Return the kernel's outputs for every series, and its parameters."""
    outputs = _allocate(kernel.outputs, data.shape)
    parameters = _allocate(kernel.parameters, collapse(data.shape, kernel.shared))
    sides = box_sides(data.shape, kernel.tile_size, kernel.shared)
    whole = tuple(data.shape[a] if a in kernel.shared else side for a, side in enumerate(sides))

    def run(box: Sequence[slice]) -> None:
        region = data.part(box)
        measured, summary = summarise_tiles(kernel, region)
        _store(outputs, box, measured)
        places = math.prod(collapse(region.shape, kernel.shared))
        _store(parameters, box, kernel.solve(summary, places))

    list(parallel_map(run, boxes(data.shape, whole)))
    return outputs, parameters


def summarise_tiles(kernel: FitKernel, data: Tile) -> tuple[Arrays, object]:
    """Summarise series in tiles cut along the shared axes alone, and merge the summaries."""
    others = [axis for axis in range(len(data.shape)) if axis not in kernel.shared]
    sides = box_sides(data.shape, kernel.tile_size, others)
    sides = tuple(data.shape[a] if a in others else side for a, side in enumerate(sides))
    outputs = _allocate(kernel.outputs, data.shape)

    def run(box: Sequence[slice]) -> object:
        measured, summary = kernel.summarise(data.part(box))
        _store(outputs, box, measured)
        return summary

    with closing(parallel_map(run, boxes(data.shape, sides))) as summaries:
        return outputs, kernel.merge(summaries)


@cache
def _reuse_freed_memory() -> None:
    # Freeing one large block raises glibc's thresholds for returning memory to the system (see
    # mallopt). Otherwise each tile's arrays cause new page faults, which take 40% of a linear fit.
    np.empty(30 * 2**20, np.uint8)


def _allocate(outputs: Outputs, shape: Shape) -> Arrays:
    _reuse_freed_memory()
    return {key: np.empty((*shape, *own), dtype) for key, (own, dtype) in outputs.items()}


def _store(results: Arrays, box: Sequence[slice], parts: Arrays) -> None:
    for key, result in results.items():
        place = cut(result, box)
        place[...] = parts[key].reshape(place.shape)
