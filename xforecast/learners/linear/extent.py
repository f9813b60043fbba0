"""What the default learner needs to know of an owner's series, besides their moments."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xforecast.learners.linear.spikes import Jumps

#: The share of a series, at its end, whose mean stands in for that of the whole.
RECENT_SHARE = 0.25


class Extent(NamedTuple):
    """Measures of each owner, in a form that adds up across the series of a pool."""

    owners: np.ndarray
    spike_limit: np.ndarray
    n_changes: np.ndarray
    sums: np.ndarray  # (owner, 3): the weighted sums behind `means`
    weights: np.ndarray
    # (owner, 4): among series that move, the least size, largest jump, mean and negated mean
    smallest: np.ndarray
    low: np.ndarray  # (owner, channel)
    high: np.ndarray

    @classmethod
    def of(
        cls,
        owners: np.ndarray,
        jumps: Jumps,
        level: np.ndarray,
        recent: tuple[np.ndarray, np.ndarray],
        ranges: np.ndarray,
    ) -> Extent:
        """Gather each series' measures. ``ranges`` is (2, series, channel)."""
        moves = jumps.largest > 0
        weights = np.column_stack([~np.isnan(level), recent[1], moves])
        sums = weights * np.column_stack([np.nan_to_num(level), recent[0], jumps.mean])
        sizes = np.column_stack(
            [np.abs(recent[0]) + jumps.largest, jumps.largest, recent[0], -recent[0]]
        )
        smallest = np.where(moves[:, None], sizes, np.nan)
        each = cls(owners, jumps.spike_limit, jumps.n_changes, sums, weights, smallest, *ranges)
        return each.by_owner()

    @property
    def means(self) -> np.ndarray:
        """Each owner's latest level, recent mean and mean jump, as (3, owner)."""
        return (self.sums / np.where(self.weights > 0, self.weights, np.nan)).T

    def by_owner(self) -> Extent:
        """Combine the entries that have one owner, and sort them."""
        if (np.diff(self.owners) > 0).all():
            return self
        order = np.argsort(self.owners, kind="stable")
        owners, starts = np.unique(self.owners[order], return_index=True)
        # A pool takes its widest spike limit, so that no series loses its usual peaks.
        joins = np.fmax, np.add, np.add, np.add, np.fmin, np.fmin, np.fmax
        parts = zip(joins, self[1:], strict=True)
        return Extent(owners, *(how.reduceat(part[order], starts) for how, part in parts))


def recent_mean(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Average the last of the (series, time) values present; return the weight of them all too."""
    if weights is None and not np.isnan(values.sum()):
        size = values.shape[-1]
        return values[:, int((1 - RECENT_SHARE) * size) :].mean(axis=-1), np.full(len(values), size)
    weights = np.where(np.isnan(values), 0, 1 if weights is None else np.fmax(weights, 0))
    place = (weights > 0).cumsum(axis=-1)
    recent = weights * (place > (1 - RECENT_SHARE) * place[:, -1:])
    total = np.vecdot(recent, np.where(recent > 0, values, 0))
    return total / np.maximum(recent.sum(axis=-1), 1e-300), weights.sum(axis=-1)
