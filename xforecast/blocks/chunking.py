"""Choosing blocks of whole series for dask, whatever chunks the data came in."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize

from xforecast.kernels.tiles import Array, FitKernel, Outputs, Tile, box_sides, collapse
from xforecast.threads import active_client

Chunks = tuple[tuple[int, ...], ...]

BLOCK_BYTES = 128 * 2**20  # the most that one task reads, or writes
HELD_BYTES = 512 * 2**20  # the most to hold in memory while joining time chunks
GRAPH_BYTES = 2**17  # larger arrays are scattered to a cluster, not put in the graph


def plan_chunks(data: Tile, outputs: Outputs, fit: FitKernel | None = None) -> Chunks:
    """Keep the data's chunks along the series axes, and split those that hold too much."""
    rank = len(data.shape)
    lazy = [array for array in data.arrays.values() if isinstance(array, da.Array)]
    chunks = [
        next((a.chunks[axis] for a in lazy if a.shape[axis] == length), (length,))
        for axis, length in enumerate(data.shape)
    ]
    read = sum(array.nbytes for array in data.arrays.values()) / data.size
    written = sum(math.prod(own) * np.dtype(dtype).itemsize for own, dtype in outputs.values())
    most = int(BLOCK_BYTES / max(read, written, 1))
    if fit is not None and not lazy:
        most = min(most, 16 * fit.tile_size)
    shared = fit.shared if fit else ()
    sides = box_sides(tuple(map(max, chunks)), most, shared)
    if fit is not None and any(sides[axis] < data.shape[axis] for axis in shared):
        # A block gives one set of partial sums for each of its pools, and these stay in memory
        # until they are merged. Limit the pools in a block to limit that memory.
        unpooled = box_sides(collapse(sides, shared), fit.tile_size)
        sides = tuple(sides[axis] if axis in shared else unpooled[axis] for axis in range(rank))
    return tuple(_split(sizes, side) for sizes, side in zip(chunks, sides, strict=True))


def align(array: Array, chunks: Chunks, read_again: bool = False) -> da.Array:
    """Give an array these chunks along its series axes and one chunk along the rest.

    With ``read_again``, a large array's blocks are not shared with a later pass, for which each
    would have to be held in memory.
    """
    rank = len(chunks)
    wanted = (
        *(
            sizes if length > 1 else (1,)
            for sizes, length in zip(chunks, array.shape, strict=False)
        ),
        *((length,) for length in array.shape[rank:]),
    )
    client = active_client()
    if not isinstance(array, da.Array):
        if client is None or (array.nbytes < GRAPH_BYTES and array.dtype != object):
            return da.from_array(array, wanted, name=False, meta=array[(slice(0),) * array.ndim])
        sent = client.scatter(array, broadcast=True, hash=False)
        return da.from_delayed(sent, array.shape, array.dtype).rechunk(wanted, method="tasks")
    held = math.prod(array.chunksize[:rank]) * math.prod(array.shape[rank:]) * array.itemsize
    joins_times = held > HELD_BYTES and math.prod(array.numblocks[rank:]) > 1
    if client is None and (joins_times or (read_again and array.nbytes > HELD_BYTES)):
        meta, name = np.empty((0,) * array.ndim, array.dtype), f"xforecast-read-{array.name}"
        read = partial(_read_block, array)
        return da.map_blocks(
            read, chunks=wanted, meta=meta, name=f"{name}-{tokenize(wanted, read_again)}"
        )
    return array.rechunk(wanted)


def _read_block(array: da.Array, block_info: dict[int | None, dict[str, Any]]) -> np.ndarray:
    """Read one block of series from every time chunk, without keeping the chunks.

    When each time chunk covers every series, no block is complete until the last chunk is read,
    so a plain rechunk holds the whole data set. A cluster spills it to disk; threads cannot.
    Computing here also lets a file format read the block's own part of each chunk.
    """
    slab = array[tuple(slice(*ends) for ends in block_info[None]["array-location"])]
    # Time varies slowest in memory, as it does in most files, so that copying is sequential.
    block = np.moveaxis(np.empty((slab.shape[-1], *slab.shape[:-1]), slab.dtype), 0, -1)
    da.store(slab, block, lock=False, scheduler="synchronous", callbacks=[])
    return block


def _split(sizes: tuple[int, ...], most: int) -> tuple[int, ...]:
    """Cut each chunk into equal parts of at most ``most``."""
    parts = []
    for size in sizes:
        count = math.ceil(size / most)
        parts += [size // count + (i < size % count) for i in range(count)]
    return tuple(parts)
