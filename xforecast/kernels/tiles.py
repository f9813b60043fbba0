"""Tiles, which are rectangular groups of series, and the kernels that run on them.

Every array has the series axes first, each of full length or of length 1 to broadcast. Its other
axes, such as time, follow and are never split. So a kernel always sees whole series.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    import dask.array

Array: TypeAlias = "np.ndarray | dask.array.Array"
#: For a function that returns the kind of array that it is given.
SameArray = TypeVar("SameArray", np.ndarray, "dask.array.Array")
Shape = tuple[int, ...]
#: Arrays by name. They may be lazy on the way to a kernel, and are always NumPy inside one.
Arrays = Mapping[Hashable, Any]
#: The shape after the series axes, and the dtype, of each array that a kernel returns.
Outputs = Mapping[Any, tuple[Shape, DTypeLike]]


@dataclass(frozen=True)
class Tile:
    """The part of each array that belongs to a box of series: one slice of each series axis."""

    arrays: Arrays
    shape: Shape

    @property
    def size(self) -> int:
        """How many series it holds."""
        return math.prod(self.shape)

    def compact(self, key: Hashable) -> np.ndarray:
        """Flatten an array's series axes without broadcasting them."""
        array, rank = self.arrays[key], len(self.shape)
        return array.reshape(math.prod(array.shape[:rank]), *array.shape[rank:])

    def flat(self, key: Hashable) -> np.ndarray:
        """Flatten an array to a row for each series, or one row if all series share it."""
        array = self.compact(key)
        if len(array) in (1, self.size):
            return array
        return array[self.index_into(self.arrays[key].shape[: len(self.shape)])]

    def index_into(self, shape: Shape) -> np.ndarray:
        """Return each series' row in the compact form of an array with these series axes."""
        return np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), self.shape).ravel()

    def part(self, box: Sequence[slice]) -> Tile:
        """Cut out a smaller box."""
        arrays = {key: cut(array, box) for key, array in self.arrays.items()}
        return Tile(arrays, tuple(side.stop - side.start for side in box))


class MapKernel(Protocol):
    """A computation that gives each series its own results, independently of the others."""

    @property
    def outputs(self) -> Outputs:
        """What it returns for each series."""

    @property
    def tile_size(self) -> int:
        """How many series to give it at a time."""

    def __call__(self, tile: Tile) -> Arrays:
        """Return (series, ...) arrays."""


class FitKernel(Protocol):
    """A fit in three stages: summarise each tile, merge the summaries of a pool, and solve.

    A summary is whatever the fit needs of the data, such as cross-products. Only the kernel that
    made it looks inside.
    """

    @property
    def shared(self) -> tuple[int, ...]:
        """The pooled series axes, along which summaries are merged."""

    @property
    def outputs(self) -> Outputs:
        """What ``summarise`` returns for each series."""

    @property
    def parameters(self) -> Outputs:
        """What ``solve`` returns for each pool, that is, each position on the unpooled axes."""

    @property
    def tile_size(self) -> int:
        """How many series to give it at a time."""

    def summarise(self, tile: Tile) -> tuple[Arrays, Any]:
        """Return (series, ...) arrays and the tile's summary."""

    def merge(self, summaries: Iterable[Any]) -> Any:
        """Join the summaries of tiles that differ only along the shared axes."""

    def solve(self, summary: Any, n_places: int) -> Arrays:
        """Return (pool, ...) parameters for ``n_places`` pools."""


def cut(array: SameArray, box: Sequence[slice]) -> SameArray:
    """Slice the series axes that are not broadcast."""
    return array[tuple(s if n > 1 else slice(None) for s, n in zip(box, array.shape, strict=False))]


def collapse(shape: Shape, axes: Sequence[int]) -> Shape:
    """Give some axes length 1."""
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape))


def box_sides(shape: Shape, most: int, keep_whole: Sequence[int] = ()) -> Shape:
    """Choose the sides of a box of at most ``most`` series.

    Leading axes are split first, and those in ``keep_whole`` last.
    """
    sides = list(shape)
    for axis in sorted(range(len(shape)), key=lambda a: (a in keep_whole, a), reverse=True):
        pieces = math.ceil(shape[axis] / max(most, 1))
        sides[axis] = math.ceil(shape[axis] / pieces)
        most //= sides[axis]
    return tuple(sides)


def boxes(shape: Shape, sides: Shape) -> list[tuple[slice, ...]]:
    """Cover a shape with boxes."""
    cuts = [
        [slice(start, min(start + side, length)) for start in range(0, length, side)]
        for length, side in zip(shape, sides, strict=True)
    ]
    return list(itertools.product(*cuts))
