"""Learning from the established series what to expect of a new one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from xforecast.features.transforms import series_mean
from xforecast.kernels.assembly import RANK, Assembly
from xforecast.kernels.draws import mixed
from xforecast.kernels.newcomers.likeness import Likeness, rows_of
from xforecast.kernels.newcomers.rehearsal import Rehearsal, parameter_shapes
from xforecast.kernels.tiles import Arrays, Outputs, Tile

COUNT = "count"  # of each series' values in training
MOST_SERIES = 100_000  # whose levels are learnt from
MOST_REHEARSED = 300  # whose last times are kept, to learn effects and to measure errors


class Kept(NamedTuple):
    """Rows about some series, in an order that follows from their labels alone."""

    priority: np.ndarray
    arrays: tuple[np.ndarray, ...]

    def joined(self, other: Kept, most: int) -> Kept:
        """Keep the first ``most`` of both."""
        priority = np.concatenate([self.priority, other.priority])
        first = np.argsort(priority)[:most]
        pairs = zip(self.arrays, other.arrays, strict=True)
        return Kept(priority[first], tuple(np.concatenate(pair)[first] for pair in pairs))


Summary = tuple[Kept, Kept]


@dataclass(frozen=True)
class Learning:
    """Sums up every series' last ``n_recent`` times, and keeps more of a few."""

    likeness: Likeness
    assembly: Assembly
    zero: int
    n_recent: int
    shared: tuple[int, ...]

    @property
    def outputs(self) -> Outputs:
        """Nothing for each series."""
        return {}

    @property
    def parameters(self) -> Outputs:
        """What all series share."""
        return {k: (shape, np.float64) for k, shape in parameter_shapes(self.likeness).items()}

    @property
    def tile_size(self) -> int:
        """How many series to read at a time."""
        return max(2**20 // (self.assembly.width * (self.likeness.n_columns + 1)), 1)

    def summarise(self, tile: Tile) -> tuple[Arrays, Summary]:
        """Describe the series that have recent values."""
        assembly, likeness = self.assembly, self.likeness
        response = assembly.variable(tile, assembly.needs.response)
        values = assembly.counted(tile, response, assembly.stop)[:, assembly.times]
        levels = series_mean(values[:, -self.n_recent :])[:, 0]
        rows = np.flatnonzero(~np.isnan(levels))
        priority = mixed(rows_of(tile.flat(RANK), rows).astype(np.uint64), 0)
        rows, priority = rows[np.argsort(priority)], np.sort(priority)
        values = values[rows]
        table = likeness.columns(assembly, tile, rows, self.zero)[:, assembly.times]
        # Only the times at which it had a value tell what its level came with.
        traits = table[:, -self.n_recent :, : likeness.n_traits].swapaxes(1, 2)
        traits = traits + 0 * values[:, None, -self.n_recent :]
        present = np.count_nonzero(traits == traits, axis=-1)
        means = np.nansum(traits, axis=-1) / np.where(present > 0, present, np.nan)
        least, counts = np.fmin.reduce(values, axis=-1), rows_of(tile.flat(COUNT), rows)
        every = Kept(priority, (levels[rows], means, likeness.codes(tile, rows), least, counts))
        few = slice(MOST_REHEARSED)
        return {}, (every, Kept(priority[few], (values[few].copy(), table[few].copy())))

    def merge(self, summaries: Iterable[Summary]) -> Summary:
        """Join the series, and keep those that come first."""
        return reduce(
            lambda a, b: (a[0].joined(b[0], MOST_SERIES), a[1].joined(b[1], MOST_REHEARSED)),
            summaries,
        )

    def solve(self, summary: Summary, n_places: int) -> Arrays:
        """Learn the parameters. They are NaN if no series has a recent value."""
        every, few = summary
        if not len(every.priority):
            return {key: np.full(shape, np.nan) for key, (shape, _) in self.parameters.items()}
        arrays = *(array[:MOST_SERIES] for array in every.arrays), *few.arrays
        return Rehearsal(self.likeness, self.n_recent, *arrays).parameters()
