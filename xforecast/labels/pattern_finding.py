"""Proposing the patterns within the day, week, month or year that stamps may follow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from xforecast.labels.clocks import Clock, MonthClock, StepClock
from xforecast.labels.closures import SIGNIFICANCE, find_closed
from xforecast.labels.pattern_clock import PatternClock, Rule, Timetable, day_field
from xforecast.labels.timebase import Timebase

_WEEKENDS = ((5, 6), (6, 6))
_LEAP_DAY = 31 + 29  # as a "date" of day_field


def patterns_of_months(months: MonthClock, numbers: np.ndarray) -> Iterator[PatternClock]:
    """Propose the same months of each year, for stamps that lie on a clock of months."""
    if rules := _closed_months(months, numbers):
        yield PatternClock(months.base, months, ((0,),) * 7, rules)


def patterns_of_days(base: Timebase, numbers: np.ndarray) -> Iterator[PatternClock]:
    """Propose timetables on the days that seem to be open. Stray stamps may lie off them."""
    numbers = np.sort(numbers)  # the wall clock runs back when daylight saving ends
    midnights = numbers - numbers % base.day
    dates = midnights[np.r_[True, np.diff(midnights) > 0]]
    if len(dates) < 2 or not (found := _timetable(base, numbers, dates)):
        return
    timetable, share_closed = found
    gaps = np.diff(dates) // base.day
    spacing = int(np.gcd.reduce(gaps))
    days = StepClock(base, int(dates[0]), base.day * (1 if spacing % 7 else spacing))
    every_day = days.numbers(np.arange(days.nearest(dates[-1:])[0] + 1))
    has_data = np.isin(every_day, dates)
    # With several slots in a day, daylight saving can skip or repeat some.
    stamp_base = replace(base, local=False) if max(map(len, timetable)) > 1 else base

    season = _closed_months(days, dates)
    choices: list[tuple[Rule, ...]] = []
    if np.median(gaps) > spacing:
        choices += [(rule,) for rule in _spaced_days(base, dates, int(np.median(gaps)))]
    # Of any two days in a week, one is at most three days after the other.
    if np.quantile(gaps, 0.2) <= max(spacing, 3):
        choices.append(())
    for rules in choices:
        is_open = np.ones(len(every_day), bool)
        for field, values in season + rules:
            is_open &= np.isin(day_field(base, every_day, field), values)
        starts, present, times = every_day[is_open], has_data[is_open], timetable
        if not rules:
            weekdays = base.weekday(starts)
            closed = _closed_weekdays(weekdays, present, closes_daily=share_closed >= 0.25)
            times = tuple(() if closed[day] else times[day] for day in range(7))
            starts, present = starts[~closed[weekdays]], present[~closed[weekdays]]
        rules += season + _closed_dates(days, starts, present)
        if rules or share_closed or not all(times):
            yield PatternClock(stamp_base, days, times, rules)


def _timetable(
    base: Timebase, numbers: np.ndarray, dates: np.ndarray
) -> tuple[Timetable, float] | None:
    """Find each weekday's times, and the share of hours closed, on the days that have data."""
    time = numbers % base.day
    usual = _recurring(time)
    if len(usual) < 2:
        return ((tuple(usual.tolist()),) * 7, 0.0) if len(usual) else None
    spacing = int(np.gcd.reduce(np.r_[np.diff(usual), base.day]))
    if base.day // spacing * max(len(dates), 7) > max(2 * 10**6, 30 * len(numbers)):
        return None  # only irregular stamps need so fine a grid, and it would not fit in memory
    grid = np.arange(usual[0] % spacing, base.day, spacing)
    present = np.zeros((len(dates), len(grid)), bool)
    on_grid = time % spacing == grid[0]
    present[np.searchsorted(dates, (numbers - time)[on_grid]), time[on_grid] // spacing] = True

    closed = find_closed(np.tile(np.arange(len(grid)), len(dates)), present.ravel(), len(grid))
    grid, present = grid[~closed], present[:, ~closed]
    places = base.weekday(dates)[:, None] * len(grid) + np.arange(len(grid))
    by_weekday = find_closed(places.ravel(), present.ravel(), 7 * len(grid)).reshape(7, -1)
    timetable = tuple(tuple(grid[~shut].tolist()) for shut in by_weekday)
    return timetable, float(1 - (1 - closed.mean()) * (1 - by_weekday.mean()))


def _spaced_days(base: Timebase, dates: np.ndarray, gap: int) -> Iterator[Rule]:
    """Propose rules for days about ``gap`` apart that start afresh each month or year."""
    for field in ("day", "day or last"):
        if len(usual := _recurring(day_field(base, dates, field))):
            yield field, tuple(usual.tolist())
    # Composites count the leap day, and so move a day earlier after it. Pentads do not.
    common_year = day_field(
        Timebase("date"), pd.date_range("2001", periods=365, unit="us").asi8, "date"
    )
    for field, year in (("dayofyear", np.arange(1, 366)), ("date", common_year)):
        values = day_field(base, dates, field)
        first = np.bincount(np.searchsorted(year, values) % gap).argmax()
        yield field, tuple(year[first::gap].tolist())
        if len(usual := _recurring(values)):
            yield field, tuple(usual.tolist())


def _closed_weekdays(weekdays: np.ndarray, present: np.ndarray, closes_daily: bool) -> np.ndarray:
    # What closes at night is likely to close on some days too, so that needs less evidence.
    significance = 10 * SIGNIFICANCE if closes_daily else SIGNIFICANCE
    closed = find_closed(weekdays, present, 7, customary=_WEEKENDS, significance=significance)
    for first, _ in _WEEKENDS:
        closed[first:] |= closes_daily and weekdays[present].max() < first
    return closed


def _closed_months(days: Clock, numbers: np.ndarray) -> tuple[Rule, ...]:
    first, last = days.nearest(numbers[[0, -1]])
    seen = days.base.month_of(numbers)
    months = np.arange(seen[0], seen[-1] + 1)
    if (days.pace.step_days or 1) > 28:  # such a clock may step over some months
        months = np.unique(days.base.month_of(days.numbers(np.arange(first, last + 1))))
    return _rule("month", find_closed(months % 12, np.isin(months, seen), 12))


def _closed_dates(days: StepClock, starts: np.ndarray, present: np.ndarray) -> tuple[Rule, ...]:
    if present.all() or not present.any():
        return ()
    # Holidays of under a week stay as missing values, so that lags keep their weekdays. Weekly
    # stamps fall on other dates each year, so only a closure of many weeks can be told in them.
    shortest = 7 * int(days.step // days.base.day)
    places, leap_day = day_field(days.base, starts, "date") - 1, (_LEAP_DAY - 1, _LEAP_DAY - 1)
    closed = find_closed(places, present, 12 * 31, customary=[leap_day], shortest=shortest)
    return _rule("date", closed)


def _rule(field: str, closed: np.ndarray) -> tuple[Rule, ...]:
    return ((field, tuple((np.flatnonzero(~closed) + 1).tolist())),) if closed.any() else ()


def _recurring(values: np.ndarray) -> np.ndarray:
    """Return the distinct values, less those rare enough to come from stray stamps."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts >= max(2, counts.max() / 8)]
