"""Running kernels on dask arrays: one task for each block of whole series."""

from __future__ import annotations

import itertools
import math
import uuid
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar

import dask.array as da
import numpy as np
import sklearn

from xforecast.blocks import eager
from xforecast.blocks.chunking import align, plan_chunks
from xforecast.blocks.scratch import Chunks
from xforecast.kernels.tiles import Arrays, FitKernel, MapKernel, Outputs, Shape, Tile, collapse
from xforecast.threads import serial

Result = TypeVar("Result")


def map_blocks(kernel: MapKernel, data: Tile) -> Arrays:
    """Return the kernel's outputs for every series, lazily."""
    chunks = plan_chunks(data, kernel.outputs)
    results = _each_block(partial(_map, kernel), "map", data, chunks)
    return _unpack(results, 0, kernel.outputs, chunks)


def fit_blocks(kernel: FitKernel, data: Tile, read_again: bool = False) -> tuple[Arrays, Arrays]:
    """Return the kernel's outputs for every series, and its parameters, lazily.

    ``read_again`` says that a pass over the same data will wait for this one.
    """
    chunks = plan_chunks(data, {**kernel.outputs, **kernel.parameters}, kernel)
    if read_again:
        data = Tile({k: align(v, chunks, True) for k, v in data.arrays.items()}, data.shape)
    places = tuple((1,) if axis in kernel.shared else c for axis, c in enumerate(chunks))
    if all(len(chunks[axis]) == 1 for axis in kernel.shared):
        results = solved = _each_block(partial(eager.fit_tiles, kernel), "fit", data, chunks)
    else:
        results = _each_block(partial(_summarise, kernel), "summarise", data, chunks)
        merge = partial(_merge, kernel)
        merged = da.reduction(
            results,
            chunk=merge,
            combine=merge,
            aggregate=merge,
            axis=kernel.shared,
            keepdims=True,
            dtype=object,
            meta=np.empty((0,) * results.ndim, object),
            name="xforecast-merge",
        )
        solved = merged.map_blocks(
            _as_task(partial(_solve, kernel), merged.npartitions),
            meta=np.empty((0,) * results.ndim, object),
            name=_name("solve"),
        )
    return _unpack(results, 0, kernel.outputs, chunks), _unpack(
        solved, 1, kernel.parameters, places
    )


def _each_block(work: Callable[[Tile], object], verb: str, data: Tile, chunks: Chunks) -> da.Array:
    """Run ``work`` on each block, giving an object array with one element for each."""
    series = tuple(range(len(chunks)))
    arguments: list[da.Array | tuple[int, ...]] = []
    unused = itertools.count(len(series))
    for array in data.arrays.values():
        own = [next(unused) for _ in array.shape[len(series) :]]
        arguments += [align(array, chunks), (*series, *own)]
    return da.blockwise(
        _as_task(partial(_run, work, list(data.arrays), len(series)), math.prod(map(len, chunks))),
        series,
        *arguments,
        align_arrays=False,
        adjust_chunks=dict.fromkeys(series, 1),
        meta=np.empty((0,) * len(series), object),
        name=_name(verb),
    )


def _unpack(results: da.Array, part: int, outputs: Outputs, chunks: Chunks) -> Arrays:
    """Turn the arrays inside each block's result into dask arrays."""
    series = tuple(range(len(chunks)))
    arrays = {}
    for key, (own, dtype) in outputs.items():
        axes = dict(enumerate(own, start=len(series)))
        arrays[key] = da.blockwise(
            partial(_pick, part, key),
            (*series, *axes),
            results,
            series,
            new_axes=axes,
            adjust_chunks=dict(enumerate(chunks)),
            meta=np.empty((0,) * (len(series) + len(own)), dtype),
            name=_name("result"),
        )
    return arrays


def _as_task(work: Callable[..., Result], n_blocks: int) -> Callable[..., Result]:
    """Bind work to scikit-learn's present settings, which belong to this thread alone."""
    return partial(_configured, work, sklearn.get_config(), n_blocks > 1)


def _configured(
    work: Callable[..., Result], config: dict[str, Any], among_others: bool, *blocks: object
) -> Result:
    with sklearn.config_context(**config), serial() if among_others else nullcontext():
        return work(*blocks)


def _run(
    work: Callable[[Tile], object], keys: list[Hashable], rank: int, *blocks: object
) -> np.ndarray:
    arrays = {}
    for key, block in zip(keys, blocks, strict=True):
        while isinstance(block, list):  # blockwise wraps a block in a list for each non-series axis
            (block,) = block
        arrays[key] = np.asarray(block)
    shape = np.broadcast_shapes(*(array.shape[:rank] for array in arrays.values()))
    return _as_block(work(Tile(arrays, shape)), rank)


def _map(kernel: MapKernel, tile: Tile) -> tuple[Arrays]:
    return (eager.map_tiles(kernel, tile),)


def _summarise(kernel: FitKernel, tile: Tile) -> tuple[Arrays, object, Shape]:
    return *eager.summarise_tiles(kernel, tile), collapse(tile.shape, kernel.shared)


def _merge(
    kernel: FitKernel, results: np.ndarray, axis: tuple[int, ...], keepdims: bool
) -> np.ndarray:
    summary = kernel.merge(summary for _, summary, _ in results.flat)
    return _as_block((None, summary, results.flat[0][2]), results.ndim)


def _solve(kernel: FitKernel, merged: np.ndarray) -> np.ndarray:
    _, summary, shape = merged.item()
    solved = kernel.solve(summary, math.prod(shape))
    shaped = {
        key: solved[key].reshape(*shape, *own).astype(dtype, copy=False)
        for key, (own, dtype) in kernel.parameters.items()
    }
    return _as_block((None, shaped), merged.ndim)


def _pick(part: int, key: Hashable, result: np.ndarray) -> np.ndarray:
    return result.item()[part][key]


def _as_block(value: object, rank: int) -> np.ndarray:
    """Wrap a value in an object array of one element, which dask can pass on as a block."""
    box = np.empty((1,) * rank, object)
    box[(0,) * rank] = value
    return box


def _name(verb: str) -> str:
    # With a random name, dask need not hash the data and the learner.
    return f"xforecast-{verb}-{uuid.uuid4().hex}"
