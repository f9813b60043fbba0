"""Turning time chunks into blocks of whole series on one machine, by way of a temporary file.

When each time chunk covers every series, no block is complete until the last chunk is read, so a
plain rechunk holds the whole data set. A cluster spills it to disk; dask's threads cannot.
"""

from __future__ import annotations

import itertools
import math
import mmap
import shutil
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import partial
from typing import IO, Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize

from xforecast.kernels.tiles import Shape
from xforecast.threads import stop_if_abandoned

Chunks = tuple[tuple[int, ...], ...]
Ends = tuple[tuple[int, int], ...]  # where a chunk or a block starts and stops on each axis

DISK_SHARE = 0.8  # the most to take of the free disk
_STOPPING = None, None, lambda *task: stop_if_abandoned(), None, None  # dask's five callbacks


def through_disk(array: da.Array, wanted: Chunks, purpose: object) -> da.Array:
    """Rechunk with one read of each chunk. Any rechunks that are computed together share it."""
    if array.dtype.hasobject:
        return in_passes(array, wanted, purpose)
    return _blocks(array, wanted, purpose, written_to_disk(array))


def written_to_disk(array: da.Array) -> da.Array:
    """Return a lazy scalar that holds the array's `Scratch`."""
    name = f"xforecast-scratch-{array.name}"
    empty = dask.delayed(_open)(array.nbytes, array.dtype, dask_key_name=f"{name}-open")
    written = da.map_blocks(
        _write,
        array,
        empty,
        chunks=(1,) * array.ndim,
        meta=np.empty((0,) * array.ndim, bool),
        name=f"{name}-write",
    )
    return da.blockwise(
        partial(_if_complete, array.npartitions),
        (),
        written,
        tuple(range(array.ndim)),
        empty,
        None,
        meta=np.empty((), object),
        name=f"{name}-full",
    )


def read_back(array: da.Array, scratch: Scratch) -> da.Array:
    """Return an array that reads what `written_to_disk` gave, in place of computing it again."""
    held = da.from_delayed(dask.delayed(scratch, pure=False), (), object)
    return _blocks(array, array.chunks, held.name, held)


def in_passes(array: da.Array, wanted: Chunks, purpose: object) -> da.Array:
    """Have each block read its own part of every chunk, which may mean unpacking them all."""
    return _blocks(array, wanted, purpose)


class Scratch:
    """Unpacked chunks in a file that has no name, and so goes even if the process is killed.

    In it, time varies slowest, as it does in most data, so that copying is sequential.
    """

    def __init__(self, file: IO[bytes] | None = None, dtype: Any = None) -> None:
        self.file, self.dtype = file, dtype
        self.offsets: dict[Ends, int] = {}
        self._lock = threading.Lock()
        if file is not None:
            weakref.finalize(self, _close, file)

    def __reduce__(self) -> tuple[type[Scratch], tuple[()]]:
        return Scratch, ()  # in another process it has no file, so blocks are read in passes

    def write(self, ends: Ends, chunk: np.ndarray) -> None:
        """Append a chunk, unless the disk has filled up."""
        values = np.ascontiguousarray(np.moveaxis(chunk, -1, 0), self.dtype)
        with self._lock:
            if self.file is None:
                return
            try:
                offset = self.file.tell()
                self.file.write(values.reshape(-1).view(np.uint8).data)
                self.file.flush()
                self.offsets[ends] = offset
            except OSError:
                _close(self.file)
                self.file = None

    def read_into(self, block: np.ndarray, ends: Ends) -> None:
        """Fill a block from the chunks that overlap it."""
        for own, offset in self.offsets.items():
            overlap = [(max(a, c), min(b, d)) for (a, b), (c, d) in zip(own, ends, strict=True)]
            if all(start < stop for start, stop in overlap):
                chunk = self._mapped(offset, tuple(stop - start for start, stop in own))
                block[_within(ends, overlap)] = chunk[_within(own, overlap)]

    def _mapped(self, offset: int, shape: Shape) -> np.ndarray:
        # One chunk is mapped at a time, as mapped pages count as the process's memory.
        assert self.file is not None
        skip = offset % mmap.ALLOCATIONGRANULARITY
        size = skip + math.prod(shape) * self.dtype.itemsize
        pages = mmap.mmap(self.file.fileno(), size, offset=offset - skip, access=mmap.ACCESS_READ)
        return _time_last(np.frombuffer(pages, self.dtype, offset=skip), shape)


def _open(n_bytes: int, dtype: np.dtype) -> Scratch:
    with suppress(OSError):
        folder = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        if n_bytes < DISK_SHARE * shutil.disk_usage(folder).free:
            return Scratch(tempfile.TemporaryFile(dir=folder), dtype)
    return Scratch()


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):
        file.close()


def _write(chunk: np.ndarray, scratch: Scratch, block_info: dict[Any, Any]) -> np.ndarray:
    scratch.write(tuple(map(tuple, block_info[0]["array-location"])), np.asarray(chunk))
    return np.ones((1,) * chunk.ndim, bool)


def _if_complete(n_chunks: int, written: object, scratch: Scratch) -> Scratch:
    return scratch if len(scratch.offsets) == n_chunks else Scratch()


def _blocks(array: da.Array, wanted: Chunks, purpose: object, *scratch: da.Array) -> da.Array:
    return da.map_blocks(
        partial(_read_block, array),
        *scratch,
        chunks=wanted,
        new_axis=range(array.ndim) if scratch else None,
        meta=np.empty((0,) * array.ndim, array.dtype),
        name=f"xforecast-read-{array.name}-{tokenize(wanted, purpose)}",
    )


def _read_block(
    array: da.Array, scratch: Scratch | None = None, block_info: Any = None
) -> np.ndarray:
    ends, shape = block_info[None]["array-location"], block_info[None]["chunk-shape"]
    block = _time_last(np.empty(math.prod(shape), array.dtype), shape)
    if scratch is not None and scratch.file is not None:
        scratch.read_into(block, ends)
    else:
        # Computing here lets a file format read just the block's own part of each chunk.
        slab = array[tuple(itertools.starmap(slice, ends))]
        da.store(slab, block, lock=False, scheduler="synchronous", callbacks=[_STOPPING])
    return block


def _time_last(flat: np.ndarray, shape: Shape) -> np.ndarray:
    return np.moveaxis(flat.reshape(shape[-1], *shape[:-1]), 0, -1)


def _within(ends: Ends, part: list[tuple[int, int]]) -> tuple[slice, ...]:
    return tuple(slice(a - zero, b - zero) for (zero, _), (a, b) in zip(ends, part, strict=True))
