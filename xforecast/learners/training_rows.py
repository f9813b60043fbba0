"""Training rows for learners that need the table itself, kept as series until it is built."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xforecast.features.columns import TARGET, Channel, Column, Table, shifted, stack
from xforecast.features.panel import Panel
from xforecast.learners.engine import Ownership


@dataclass(frozen=True)
class Rows:
    """Training rows, each stored as the position of its origin in the concatenated series."""

    channels: dict[Channel, np.ndarray]
    position: np.ndarray  # of each row's origin in the channels
    origin: np.ndarray  # counted from the first time
    rank: np.ndarray  # of the row's series, among all series sorted by label
    owner: np.ndarray  # the number of the series or pool whose learner trains on the row

    @classmethod
    def of(cls, panel: Panel, tables: Sequence[Table], ownership: Ownership, share: float) -> Rows:
        """List the origins that have an observed target, or a seeded ``share`` of them."""
        first = min(table.first_origin for table in tables)
        origins = range(panel.start + first, panel.stop - tables[0].last_step)
        present = ~np.isnan(panel.channels[TARGET])
        useful = np.zeros((panel.n_series, len(origins)), bool)
        for table in tables if origins else ():
            useful |= shifted(present, origins, table.last_step)
        series, origin = np.nonzero(useful)
        origin += first
        if share < 1:
            drawn = _random_per_row(ownership.rank[series], origin) < share
            series, origin = series[drawn], origin[drawn]
        # Drop the values that no row reads, so that a sample of rows takes little memory.
        reach = [0, *(o for table in tables for c in table.columns for o in _offsets(c))]
        centre = series * present.shape[1] + panel.start + origin
        edges = [
            np.bincount(centre + end, minlength=present.size + 1)
            for end in (min(reach), max(reach) + 1)
        ]
        needed = (edges[0] - edges[1]).cumsum()[:-1] > 0
        channels = {k: v[needed.reshape(v.shape)] for k, v in panel.channels.items()}
        position = needed.cumsum()[centre] - 1
        return cls(channels, position, origin, ownership.rank[series], ownership.owner[series])

    @classmethod
    def concatenate(cls, pieces: Iterable[Rows]) -> Rows:
        """Join several sets of rows."""
        parts = list(pieces)
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *(len(part.channels[TARGET]) for part in parts)])
        return cls(
            {key: np.concatenate([p.channels[key] for p in parts]) for key in parts[0].channels},
            np.concatenate([p.position + at for p, at in zip(parts, starts, strict=False)]),
            np.concatenate([part.origin for part in parts]),
            np.concatenate([part.rank for part in parts]),
            np.concatenate([part.owner for part in parts]),
        )

    def by_owner(self) -> list[Rows]:
        """Split by series or pool. Rows are sorted by time, then label, whatever the chunks."""
        order = np.lexsort((self.rank, self.origin, self.owner))
        pools = np.split(order, np.flatnonzero(np.diff(self.owner[order])) + 1)
        return [
            replace(
                self,
                position=self.position[pool],
                origin=self.origin[pool],
                rank=self.rank[pool],
                owner=self.owner[pool],
            )
            for pool in pools
            if len(pool)
        ]


@dataclass(frozen=True)
class LazyTable:
    """A (row, column) table that is built only for the rows asked of it, for batch learners."""

    columns: Sequence[Column]
    channels: dict[Channel, np.ndarray]
    position: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self.position), len(self.columns)

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return stack(self.columns, self.channels, self.position[rows]).T

    def complete(self) -> np.ndarray:
        """Mark the rows that have no missing value."""
        complete = np.ones(len(self), bool)
        for column in self.columns:
            complete &= ~np.isnan(column.read(self.channels, self.position))
        return complete


def _offsets(column: Column) -> list[int]:
    return [column.offset, *(offset for _, offset, _ in column.baseline)]


def _random_per_row(rank: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Give each row a fixed pseudo-random number in [0, 1) that no chunking can change."""
    from pandas.util import hash_array

    return hash_array(rank.astype(np.int64) * 2**32 + origin) / 2.0**64
