"""Telling a spike from a level shift or a peak that recurs, and taking it out."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

#: A spike lies this many times further from its neighbours than the largest jump that recurs.
SPIKE_FACTOR = 2
#: From this many times on, two spikes can be told from ordinary jumps.
TWO_SPIKE_TIMES = 20
#: A longer series may have one more outlying jump for each run of this many times.
TIMES_PER_OUTLIER = 500
#: A value may also lie beyond its neighbours by this many times their own difference.
GROWTH_FACTOR = 3
#: It takes this many values in a row to outvote two spikes.
VOTERS = 5


class Jumps(NamedTuple):
    """What the changes from one time to the next say about each series."""

    mean: np.ndarray
    largest: np.ndarray
    recurring: np.ndarray  # the largest that is not one of a few outliers
    spike_limit: np.ndarray  # how far a value may lie beyond its neighbours
    n_changes: np.ndarray  # how many there are in effect: a few, if a few dwarf the rest

    @classmethod
    def of(cls, values: np.ndarray, reach: int, season: int) -> Jumps:
        """Measure (series, time) values, which may have gaps, for rows of ``reach`` times."""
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
        # Each of its events makes two jumps, and is a single target.
        n_changes /= np.clip(stillness, 1, 4)

        # One spike makes two jumps, so the third largest is the first that it leaves alone.
        # More are passed over only when a peak that the lags can predict has had time to recur.
        place = 3 + count // max(TIMES_PER_OUTLIER, 3 * reach)
        second = place + 2 * (count + 1 >= max(TWO_SPIKE_TIMES, 3 * reach))
        most = second.max(initial=3)
        jumps.partition(-most, axis=-1)
        top, each = np.sort(jumps[:, -most:]), np.arange(len(jumps))
        # Lumpy demand often has two large values, so a second spike must stand out further.
        largest = top[:, -1]
        recurring = np.minimum(top[each, -place], SPIKE_FACTOR * top[each, -second])
        if season > 1 and (suspect := largest > SPIKE_FACTOR * recurring).any():
            recurring[suspect] = np.fmax(recurring[suspect], _seasonal(values[suspect], season))
        limit = SPIKE_FACTOR * stillness * recurring
        if (flat := recurring == 0).any():
            # A lone event among zeros is demand, but one far above a steady amount is a spike.
            least = np.fmin.reduce(values[flat], axis=-1)
            limit[flat] = np.minimum(largest[flat], np.where(least > 0, least, np.inf))
        return cls(total / np.maximum(count, 1), largest, recurring, limit, n_changes)


def rare_events(values: np.ndarray) -> np.ndarray:
    """Mark the (series, time) values that are next to a jump far larger than any that recurs."""
    limit = SPIKE_FACTOR * Jumps.of(values, 0, 1).recurring[:, None]
    rare = np.abs(np.diff(values, prepend=np.nan, append=np.nan)) > limit
    return rare[:, 1:] | rare[:, :-1]


def latest_level(values: np.ndarray) -> np.ndarray:
    """Return the median of the last few of (series, time) values, or NaN if they are missing."""
    last = np.sort(values[:, -VOTERS:])
    return last[np.arange(len(last)), np.count_nonzero(last == last, axis=-1) // 2]


def without_spikes(values: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
    """Pull back the values, oldest first along the first axis, that their neighbours outvote.

    One or two in a row are spikes, unless they are the latest two: that is a new level.
    """

    def around(values: np.ndarray, *offsets: int) -> list[np.ndarray]:
        padded = np.full((len(values) + 6, *values.shape[1:]), np.nan)
        padded[3:-3] = values
        return [padded[3 + offset :][: len(values)] for offset in offsets]

    # A value with a neighbour on each side is held to the middle two of its nearest four.
    first, earlier, before, after, later, last = around(values, -3, -2, -1, 1, 2, 3)
    first, earlier = _or(first, earlier), _or(earlier, _or(last, before))
    # The time after the latest may be like the latest, or like those before.
    low = -_second_highest(-earlier, -before, -after, -_or(later, np.fmin(after, first)))
    high = _second_highest(earlier, before, after, _or(later, np.fmax(after, first)))
    values = _pulled_back(values, low, high, limit)
    # Those that were spikes can no longer mislead the values at the ends.
    earlier, before, after, later = around(values, -2, -1, 1, 2)
    return _pulled_back(values, _or(before, later), _or(after, earlier), limit)


def guard_lags(
    values: np.ndarray, numbers: np.ndarray, limit: np.ndarray | float, level: np.ndarray | float
) -> None:
    """In (lag, ...) values, take out spikes and give a missing lag the next newer one's value.

    The lags' ``numbers`` must rise. A lag that is further from the others may differ by more.
    Where there are too few to outvote a spike, the `latest_level` in training is the oldest.
    """
    # Most rows need nothing, which is cheaper to find out than to act on.
    jumps = np.zeros(values.shape[1:])
    for newer, older in pairwise(values):
        np.maximum(jumps, np.abs(newer - older), out=jumps)
    if (needy := ~(jumps <= limit) & ~np.isnan(values[0])).any():
        limit, level = (np.broadcast_to(each, needy.shape)[needy] for each in (limit, level))
        values[:, needy] = _guarded(values[:, needy], numbers, limit, level)


def _guarded(
    values: np.ndarray, numbers: np.ndarray, limit: np.ndarray | float, level: np.ndarray | float
) -> np.ndarray:
    size = len(numbers)
    if 1 < size < VOTERS:
        values = np.concatenate([values, np.broadcast_to(level, values[:1].shape)])
        numbers = np.append(numbers, numbers[-1] + 1)
    padded = np.concatenate([[np.inf] * 2, numbers, [np.inf] * 2])
    gaps = np.sort([np.abs(padded[start:][: len(numbers)] - numbers) for start in (0, 1, 3, 4)], 0)
    distance = np.maximum(gaps[0], gaps[1] - 1) if size > 1 else np.ones(1)
    limits = distance.reshape((-1,) + (1,) * (values.ndim - 1)) * limit
    values = without_spikes(values[::-1], limits[::-1])[::-1][:size]
    if np.isnan(values).any():
        for newer, older in pairwise(values):
            np.copyto(older, newer, where=np.isnan(older))
    return values


def _pulled_back(
    values: np.ndarray, one: np.ndarray, other: np.ndarray, limit: np.ndarray | float
) -> np.ndarray:
    """Move values that lie too far beyond two others toward them: the further, the nearer."""
    nearest = np.clip(values, np.minimum(one, other), np.maximum(one, other))
    excess, slack = values - nearest, np.maximum(limit, GROWTH_FACTOR * np.abs(one - other))
    far = np.abs(excess) > slack
    result = values.copy()
    result[far] = nearest[far] + excess[far] * (slack[far] / np.abs(excess[far])) ** 3
    return result


def _second_highest(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    higher = np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.maximum(higher, np.maximum(np.minimum(a, b), np.minimum(c, d)))


def _seasonal(values: np.ndarray, season: int) -> np.ndarray:
    """Return each series' largest jump that was repeated, in the same direction, a season later."""
    changes = np.diff(values)
    first, second = changes[:, :-season], changes[:, season:]
    both = np.maximum(np.minimum(first, second), -np.maximum(first, second))
    return np.fmax.reduce(both, axis=-1, initial=0)


def _or(values: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), fallback, values)


def _count(marks: np.ndarray) -> np.ndarray:
    # Several times faster than count_nonzero along an axis.
    return np.bitwise_count(np.packbits(marks, axis=-1)).sum(axis=-1, dtype=np.int64)
