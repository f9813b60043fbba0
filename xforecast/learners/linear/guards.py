"""Keeping values that training says nothing about from reaching a linear model's coefficients."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xforecast.learners.linear.moments import Moments, diagonal

#: A spike lies this many times further from its neighbours than the largest jump that recurs.
SPIKE_FACTOR = 2
#: From this many times on, two spikes can be told from a peak that recurs.
TWO_SPIKE_TIMES = 100
#: A longer series may have one more outlying jump for each run of this many times.
TIMES_PER_OUTLIER = 500
#: A value may also lie beyond its neighbours by this many times their own difference.
GROWTH_FACTOR = 3
#: The share of its range by which a predictor that explains nothing may leave that range.
RANGE_MARGIN = 0.15


class Jumps(NamedTuple):
    """What the changes from one time to the next say about each series."""

    largest: np.ndarray
    spike_limit: np.ndarray  # how far a value may lie beyond both of its neighbours
    n_changes: np.ndarray  # how many there are in effect: a few, if a few dwarf the rest

    @classmethod
    def of(cls, values: np.ndarray, oldest_lag: int) -> Jumps:
        """Measure (series, time) values, which may have gaps."""
        jumps = np.zeros((len(values), values.shape[-1] + 2))
        np.subtract(values[:, 1:], values[:, :-1], out=jumps[:, 3:])
        np.abs(jumps, out=jumps)
        count = np.full(len(values), values.shape[-1] - 1)
        total = jumps.sum(axis=-1)
        if np.isnan(total).any():
            count -= _count(np.isnan(jumps))
            total = np.fmax(jumps, 0, out=jumps).sum(axis=-1)
        n_changes = 2 * total * (total / np.maximum(np.vecdot(jumps, jumps), 1e-300))
        # A series that seldom moves consists of spikes, so it takes more to stand out in it.
        stillness = count / np.maximum(_count(jumps > 0), 1)

        # One spike makes two jumps, so the third largest is the first that it leaves alone.
        # More are passed over only when a peak that the lags can predict has had time to recur.
        place = 3 + 2 * (count >= max(TWO_SPIKE_TIMES, 3 * oldest_lag))
        place += count // max(TIMES_PER_OUTLIER, 3 * oldest_lag)
        jumps.partition(-place.max(), axis=-1)
        top = np.sort(jumps[:, -place.max() :])
        largest, recurring = top[:, -1], top[np.arange(len(top)), -place]
        limit = np.where(recurring > 0, SPIKE_FACTOR * stillness * recurring, largest)
        return cls(largest, limit, n_changes)


def clip_spikes(values: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
    """Bring each value along the first axis to within ``limit`` of its two nearest neighbours."""
    padded = np.full((len(values) + 4, *values.shape[1:]), np.nan)
    padded[2:-2] = values
    one = np.where(np.isnan(padded[1:-3]), padded[4:], padded[1:-3])
    other = np.where(np.isnan(padded[3:-1]), padded[:-4], padded[3:-1])
    low, high = np.minimum(one, other), np.maximum(one, other)
    slack = np.maximum(limit, GROWTH_FACTOR * (high - low))
    low -= slack
    high += slack
    return np.where(values > high, high, np.where(values < low, low, values))


def guard_lags(values: np.ndarray, numbers: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
    """Clip the spikes in (lag, ...) values, and give a missing lag the next newer one's value.

    The lags' ``numbers`` must rise. A lag that is further from the others may differ by more.
    """
    gaps = np.diff(numbers)
    distance = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) if len(gaps) else [1]
    values = clip_spikes(values, np.reshape(distance, (-1,) + (1,) * (values.ndim - 1)) * limit)
    if np.isnan(values).any():
        for newer, older in pairwise(values):
            np.copyto(older, newer, where=np.isnan(older))
    return values


def trusted_range(
    moments: Moments, places: np.ndarray, low: np.ndarray, high: np.ndarray, unexplained: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Widen the range of the columns at ``places``, without end as the noise falls to nothing.

    ``low`` and ``high`` may cover times that are not among a table's rows. No row can lie
    further from the mean than the root of the sum of squares, so that bounds the range too.
    """
    mean = moments.mean[..., places]
    row_weight = moments.divisor / np.maximum(moments.n_rows, 1)
    reach = np.sqrt(diagonal(moments.scatter)[..., places] / row_weight[..., None])
    low, high = np.fmax(low, mean - reach), np.fmin(high, mean + reach)
    margin = RANGE_MARGIN * np.abs(high - low) / np.sqrt(unexplained)[..., None]
    return low - margin, high + margin


def _count(marks: np.ndarray) -> np.ndarray:
    # Several times faster than count_nonzero along an axis.
    return np.bitwise_count(np.packbits(marks, axis=-1)).sum(axis=-1, dtype=np.int64)
