"""Estimating a missing value from its own series' past, so that trend and season carry on.

Five simple forecasts are made from the last value before the gap. Each counts by how well it has
lately forecast the values that are there, and no single spike can carry the result far from the
others. Nothing is learnt, and only a bounded past is read.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from xforecast.features.seasons import Pace
from xforecast.features.windows import trailing_mean

SEASONS = 3  # how many earlier seasons are read
AVERAGED = 8  # the times over which a level or a slope is averaged
JUDGED = 16  # the times over which each forecast's errors are measured
SHARPNESS = 3  # a forecast with twice the squared error counts an eighth as much


def longest_gap(pace: Pace) -> int:
    """Count the missing times in a row that are estimated. After more, a series has stopped."""
    short_cycle = pace.step_days is not None and pace.season * pace.step_days <= 7
    return max(12, 3 * pace.season * short_cycle)


def past_read(pace: Pace) -> int:
    """Count the times before a gap's last value that can affect its estimate."""
    # With that value they make a window whose length is a power of two.
    return 2 ** (JUDGED + AVERAGED + 1 + SEASONS * pace.season).bit_length() - 1


def last_present(missing: np.ndarray) -> np.ndarray:
    """Return, for each (series, time), the latest time up to it that has a value, or -1."""
    return np.maximum.accumulate(np.where(missing, -1, np.arange(missing.shape[-1])), axis=-1)


def estimate_gaps(values: np.ndarray, times: slice, pace: Pace) -> np.ndarray:
    """Return (series, time) values with the gaps among ``times`` estimated, copied if need be."""
    missing = np.isnan(values[:, times])
    if not missing.any():
        return values
    # Only a missing time after a value is a gap. Land cells and late starts have none.
    begins = missing[:, 1:] > missing[:, :-1]
    if not len(rows := np.flatnonzero(begins.any(axis=-1))):
        return values
    begun, limit = np.flatnonzero(begins.any(axis=0)), longest_gap(pace)
    near = slice(max(begun[0] - past_read(pace), 0), begun[-1] + limit + 1)
    filled = values.copy()
    inside = filled[:, times][:, near]
    if np.count_nonzero(begins) * (past_read(pace) + limit) < len(rows) * inside.shape[-1]:
        series, origin = np.nonzero(begins[:, near])
        _fill_gap_by_gap(inside, series, origin, pace)
    else:
        for some in _batches(rows, inside.shape[-1]):
            inside[some] = _filled(inside[some], pace)
    return filled


def _batches(places: np.ndarray, width: int) -> list[np.ndarray]:
    size = max(2**16 // width, 1)  # small enough to stay in the processor's cache
    return np.split(places, range(size, len(places), size))


def _fill_gap_by_gap(
    values: np.ndarray, series: np.ndarray, origin: np.ndarray, pace: Pace
) -> None:
    """Fill in place from the times around each gap alone, which is quicker if gaps are few."""
    offsets, seen = np.arange(-past_read(pace), longest_gap(pace) + 1), values.copy()
    for some in _batches(np.arange(len(series)), len(offsets)):
        rows, times = np.broadcast_arrays(series[some, None], origin[some, None] + offsets)
        inside = (times >= 0) & (times < values.shape[-1])
        around = np.where(inside, seen[rows, times * inside], np.nan)
        in_gap = inside & (offsets > 0) & (offsets[last_present(np.isnan(around))] == 0)
        values[rows[in_gap], times[in_gap]] = _filled(around, pace)[in_gap]


def _filled(values: np.ndarray, pace: Pace) -> np.ndarray:
    missing = np.isnan(values)
    latest = last_present(missing)
    ahead = np.arange(values.shape[-1]) - latest
    series, time = np.nonzero(missing & (latest >= 0) & (ahead <= longest_gap(pace)))
    origin = latest[series, time]
    forecasts, risks = [], []
    for next_value, at_gaps in _forecasts(values, pace.season, series, origin, time):
        errors = (values - _delayed(next_value, 1)) ** 2
        risks.append(trailing_mean(errors, JUDGED)[series, origin])
        forecasts.append(at_gaps)
    made, risk = np.array(forecasts), np.array(risks)
    # A forecast that has not been judged yet counts as the worst that has.
    risk = np.where(np.isnan(risk), np.nan_to_num(np.fmax.reduce(risk, axis=0)), risk)
    risk = np.where(np.isnan(made), np.inf, risk + 1e-300)
    weights = (risk.min(axis=0) / risk) ** SHARPNESS
    blend = (weights * np.nan_to_num(made)).sum(axis=0) / weights.sum(axis=0)
    values[series, time] = np.clip(blend, *_plausible(values, pace, series, origin, time))
    return values


def _plausible(
    values: np.ndarray, pace: Pace, series: np.ndarray, origin: np.ndarray, time: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Limit the gaps by the range of the recent values, less the highest and the lowest.

    The margin is that range's width, plus what a steady trend through it would add.
    """
    window = past_read(pace) + 1
    high, low = (sign * _second_highest(sign * values, window)[series, origin] for sign in (1, -1))
    seen = np.pad(~np.isnan(values), ((0, 0), (1, 0))).cumsum(axis=-1)
    n_steps = seen[series, origin + 1] - seen[series, np.maximum(origin + 1 - window, 0)] - 3
    high[n_steps < 1], low[n_steps < 1] = np.inf, -np.inf
    margin = (high - low) * (1 + (time - origin + 1) / np.maximum(n_steps, 1))
    return low - margin, high + margin


def _forecasts(
    values: np.ndarray, season: int, series: np.ndarray, origin: np.ndarray, time: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each method's forecasts of the next time from every time, and those of the gaps."""
    last, level = values[series, origin], trailing_mean(values, AVERAGED)
    yield values, last
    yield level, level[series, origin]
    slope = trailing_mean(values - _delayed(values, 1), AVERAGED)
    yield values + slope, last + (time - origin) * slope[series, origin]
    if season == 1:
        return
    # An earlier season's value, moved by how far the series has run above that season.
    steady: list[tuple[np.ndarray, np.ndarray]] = []
    wandering = steady.copy()
    for lag in range(season, SEASONS * season + 1, season):
        change, upcoming = values - _delayed(values, lag), _delayed(values, lag - 1)
        earlier = np.where(time >= lag, values[series, np.maximum(time - lag, 0)], np.nan)
        for listed, moved in (steady, trailing_mean(change, AVERAGED)), (wandering, change):
            listed.append((upcoming + moved, earlier + moved[series, origin]))
    for listed in steady, wandering:
        next_values, at_gaps = zip(*listed, strict=True)
        yield _mean_of_present(next_values), _mean_of_present(at_gaps)


def _delayed(values: np.ndarray, lag: int) -> np.ndarray:
    delayed = np.full(values.shape, np.nan)
    delayed[:, lag:] = values[:, : max(values.shape[-1] - lag, 0)]
    return delayed


def _second_highest(values: np.ndarray, window: int) -> np.ndarray:
    """Find the second highest value in each trailing window, whose length is a power of two."""
    first, second = np.fmax(values, -np.inf), np.full(values.shape, -np.inf)
    for power in range(window.bit_length() - 1):
        late, early = np.s_[:, 2**power :], np.s_[:, : -(2**power)]
        runners_up = np.maximum(second[late], second[early])
        second[late] = np.maximum(runners_up, np.minimum(first[late], first[early]))
        first[late] = np.maximum(first[late], first[early])
    return second


def _mean_of_present(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    present = ~np.isnan(arrays)
    count = present.sum(axis=0)
    return np.where(present, arrays, 0).sum(axis=0) / np.where(count > 0, count, np.nan)
