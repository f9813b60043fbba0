"""Choosing blocks of whole series for dask, whatever chunks the data came in."""

from __future__ import annotations

import itertools
import math
import pickle
import uuid
from collections.abc import Hashable
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from xforecast.blocks.schedulers import compute
from xforecast.blocks.scratch import Chunks, in_passes, read_back, through_disk, written_to_disk
from xforecast.kernels.tiles import Array, Arrays, FitKernel, Outputs, Tile, box_sides, collapse
from xforecast.threads import active_client

BLOCK_BYTES = 128 * 2**20  # the most that one task reads, or writes
HELD_BYTES = 512 * 2**20  # the most to hold in memory while joining time chunks
GRAPH_BYTES = 2**17  # larger arrays are sent to a cluster ahead of the graph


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
        small = array.nbytes < GRAPH_BYTES and array.dtype != object
        return _from_memory(array, wanted, None if small else client)
    if client is None:
        held = math.prod(array.chunksize[:rank]) * math.prod(array.shape[rank:]) * array.itemsize
        if held > HELD_BYTES and math.prod(array.numblocks[rank:]) > 1:
            return through_disk(array, wanted, read_again)
        if read_again and array.nbytes > HELD_BYTES:
            return in_passes(array, wanted, read_again)
    return array.rechunk(wanted)


def computed_once(arrays: Arrays, large: Hashable) -> Arrays:
    """Compute arrays in one pass. If ``large`` is too much for memory, it is kept elsewhere."""
    array = arrays[large]
    if array.nbytes <= HELD_BYTES:
        return compute(arrays)
    if active_client():
        return dask.persist(arrays)[0]
    made = compute({**arrays, large: written_to_disk(array)})
    return {**made, large: read_back(array, made[large])}


def _from_memory(array: np.ndarray, chunks: Chunks, client: Any) -> da.Array:
    """Cut an array into blocks. A model's parameters cannot change, so they are not copied."""
    if client is None and array.flags.writeable:
        array = array.copy(order="K")
    name, graph = f"xforecast-array-{uuid.uuid4().hex}", {}
    cuts = (itertools.pairwise(itertools.accumulate(sizes, initial=0)) for sizes in chunks)
    for place, ends in zip(np.ndindex(*map(len, chunks)), itertools.product(*cuts), strict=True):
        block = array[tuple(itertools.starmap(slice, ends))]
        graph[name, *place] = block if client is None else (_unpickled, _sent(block, client))
    return da.Array(graph, name, chunks, meta=np.empty((0,) * array.ndim, array.dtype))


def _sent(block: np.ndarray, client: Any) -> list[Any]:
    """Send a block as tasks, each too small for dask to warn of its size.

    The scheduler keeps a task, so unlike scattered data it needs no worker yet, and outlives any.
    """
    from distributed.protocol.pickle import dumps

    content = dumps(block)
    size = parse_bytes(dask.config.get("distributed.admin.large-graph-warning-threshold")) // 2
    starts = range(0, len(content), size)
    return [client.submit(bytes, content[at : at + size], pure=False) for at in starts]


def _unpickled(pieces: list[bytes]) -> np.ndarray:
    return pickle.loads(b"".join(pieces))


def _split(sizes: tuple[int, ...], most: int) -> tuple[int, ...]:
    """Cut each chunk into equal parts of at most ``most``."""
    parts = []
    for size in sizes:
        count = math.ceil(size / most)
        parts += [size // count + (i < size % count) for i in range(count)]
    return tuple(parts)
