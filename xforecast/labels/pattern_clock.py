"""The clock of stamps that repeat a pattern within the day, the week, the month or the year."""

from __future__ import annotations

import calendar
import datetime
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from xforecast.checks import listing
from xforecast.features.seasons import Pace
from xforecast.labels.clocks import LONGEST_SEASON, Clock, StepClock, every
from xforecast.labels.timebase import Timebase

#: A field of :func:`day_field`, and the values of it that an open day may have.
Rule = tuple[str, tuple[int, ...]]
#: The times of day that have a stamp, for each day from Monday to Sunday.
Timetable = tuple[tuple[int, ...], ...]

_CLOSED = 7  # the empty row that follows a timetable's seven
_MOST_DAYS = 10**7


class _Days(NamedTuple):
    """A run of days, each with the row of times that it is stamped at."""

    starts: np.ndarray
    rows: np.ndarray
    times: np.ndarray  # every row, end to end
    row_starts: np.ndarray  # where each row begins in ``times``, and where the last ends
    first_slots: np.ndarray  # the count of slots before each day, and after the last


@dataclass(frozen=True)
class PatternClock(Clock):
    """A timetable on the days that are open: business days, opening hours, dekads, summers.

    A stamp of ``days`` is open if it meets every rule and is no holiday. It then has a slot at
    each of its weekday's ``times``. Every ``step``-th slot is a tick, counted from tick 0 of
    ``days``. Where ``days`` is on the wall clock and ``base`` is not, the hour that daylight
    saving skips has no slots, and the hour that it repeats has them twice.
    """

    days: Clock
    times: Timetable
    rules: tuple[Rule, ...] = ()
    holidays: tuple[int, ...] = ()  # days since 1970
    step: int = 1

    @classmethod
    def of_business_days(
        cls,
        base: Timebase,
        start: int,
        weekmask: str,
        holidays: tuple[int, ...] = (),
        step: int = 1,
    ) -> PatternClock:
        """Stamp the weekdays marked "1" in ``weekmask`` at the time of day of ``start``."""
        time = start % base.day
        times = tuple((time,) if mark == "1" else () for mark in weekmask)
        return cls(base, StepClock(base, start - time, base.day), times, (), holidays, step)

    def nearest(self, numbers: np.ndarray) -> np.ndarray:
        """Count the slots on earlier days, and earlier on the same day."""
        if (week := self._week) is not None:
            weeks = (numbers - week[0]) // (7 * self.base.day)
            within = np.searchsorted(week, numbers - weeks * (7 * self.base.day))
            return (weeks * len(week) + within) // self.step
        ends = np.array([numbers.min(), numbers.max()])
        if self.base != self.days.base:
            ends = self.days.base.numbers(self.base.index(ends))
        first, last = self.days.nearest(ends)
        days = self._lay_out(min(first - 1, 0), max(last, 0))
        day = np.maximum(np.searchsorted(days.starts, numbers, "right") - 1, 0)
        # Moving each row of times past the one before lets one search serve them all.
        apart, row = 2 * self.base.day, days.rows[day]
        sizes = days.row_starts[1:] - days.row_starts[:-1]
        moved = days.times + apart * np.arange(len(sizes)).repeat(sizes)
        found = np.searchsorted(moved, np.minimum(numbers - days.starts[day], apart) + apart * row)
        return (days.first_slots[day] + found - days.row_starts[row]) // self.step

    def numbers(self, ticks: np.ndarray) -> np.ndarray:
        """Lay out more and more days until they hold every tick."""
        slots = ticks * self.step
        if (week := self._week) is not None:
            weeks = slots // len(week)
            return weeks * (7 * self.base.day) + week[slots - weeks * len(week)]
        low, high = int(slots.min(initial=0)), int(slots.max(initial=0))
        days_per_slot = 7 / sum(map(len, self.times))
        while (high - low + 1) * days_per_slot < _MOST_DAYS:
            days = self._lay_out(
                int(low * days_per_slot) - 7 * (low < 0), int(high * days_per_slot) + 7
            )
            if days.first_slots[0] <= low and high < days.first_slots[-1]:
                day = np.searchsorted(days.first_slots, slots, "right") - 1
                place = days.row_starts[days.rows[day]] + slots - days.first_slots[day]
                return days.starts[day] + days.times[place]
            days_per_slot *= 2
            high = max(high, 1)
        raise ValueError(f"The clock ({self}) cannot count {high - low:,} steps. Ask for fewer.")

    @cached_property
    def pace(self) -> Pace:
        """The slots in a day, a week or a year, and the usual distance between neighbours."""
        day, open_days = self.base.day, [times for times in self.times if times]
        per_day, per_week = max(map(len, open_days)), sum(map(len, open_days))
        if per_day > 1:
            spacing = int(np.gcd.reduce(np.r_[np.diff(np.unique(np.concatenate(open_days))), day]))
            alike = all(times == open_days[0] for times in open_days)
            # Opening hours have no shorter cycle to fall back on, so they may run longer.
            longest = LONGEST_SEASON * (1 if per_day * spacing == day else 2)
            seasons = [per_day] if alike else [per_week, per_day]
            shorter = StepClock(self.base, 0, spacing).pace.season
            return Pace(next((n for n in seasons if n <= longest), shorter), float(spacing / day))
        step_days = self.days.pace.step_days or 1
        if not self.rules:
            return Pace(per_week if self.step == 1 else 1, step_days * self.step)
        days = self._lay_out(0, round(4 * 365.25 / step_days) - 1)
        starts = days.starts[np.diff(days.first_slots) > 0]
        gaps = np.diff(starts) / day
        if step_days == 1 and np.median(gaps) > 3:
            step_days = float(gaps[gaps < 1.5 * np.median(gaps)].mean())
        # The first and last years are incomplete.
        per_year = int(
            np.unique(self.base.month_of(starts) // 12, return_counts=True)[1][1:3].min()
        )
        return Pace(per_week if per_week < 7 or per_year > LONGEST_SEASON else per_year, step_days)

    @cached_property
    def _week(self) -> np.ndarray | None:
        """The first week's slots if every week is alike, which spares laying out the days."""
        days, day = self.days, self.base.day
        daily = isinstance(days, StepClock) and days.step == day and days.base == self.base
        if self.rules or self.holidays or not daily:
            return None
        starts = days.numbers(np.arange(7))
        weekdays = self.base.weekday(starts).tolist()
        pairs = zip(starts.tolist(), weekdays, strict=True)
        return np.array([start + time for start, weekday in pairs for time in self.times[weekday]])

    @cached_property
    def _rows(self) -> list[np.ndarray]:
        return [np.array(times, np.int64) for times in (*self.times, ())]

    def _lay_out(self, first: int, last: int) -> _Days:
        """List the slots from one tick of ``days`` to another. The range must hold tick 0."""
        wall, times = self.days.base, list(self._rows)
        starts = self.days.numbers(np.arange(first, last + 1))
        rows = wall.weekday(starts)
        for field, values in self.rules:
            rows[~np.isin(day_field(wall, starts, field), values)] = _CLOSED
        if self.holidays:
            rows[np.isin(starts // wall.day, self.holidays)] = _CLOSED
        if self.base != wall:
            midnights = starts
            starts, ends = (self.base.numbers(wall.index(starts + n)) for n in (0, wall.day))
            for day in np.flatnonzero(ends - starts != wall.day):
                times.append(self._across_change(midnights[day] + times[rows[day]]) - starts[day])
                rows[day] = len(times) - 1
        sizes = np.array([0, *map(len, times)])
        slots = np.concatenate([[0], sizes[1:][rows]]).cumsum()
        return _Days(starts, rows, np.concatenate(times), sizes.cumsum(), slots - slots[-first])

    def _across_change(self, wall_times: np.ndarray) -> np.ndarray:
        """Convert the slots of a day on which daylight saving starts or ends to elapsed time."""
        if not (np.diff(wall_times) <= self.base.day // 24).any():
            return self.base.numbers(self.days.base.index(wall_times))
        naive = pd.DatetimeIndex(wall_times.astype(f"M8[{self.base.unit}]"))
        summer, winter = (
            naive.tz_localize(self.base.zone, np.full(len(naive), is_summer), "NaT").dropna().asi8
            for is_summer in (True, False)
        )
        return np.union1d(summer, winter)

    def __str__(self) -> str:
        plain_days = self.days.pace.step_days == 1
        if len({time for times in self.times for time in times}) > 1:
            parts = [_describe_timetable(self.times, self.base.day)]
        elif not all(self.times):
            names = [
                name for name, times in zip(calendar.day_abbr, self.times, strict=True) if times
            ]
            usual = tuple(map(bool, self.times)) == (True,) * 5 + (False,) * 2
            parts = [every(self.step, "business day") + ("" if usual else f" ({' '.join(names)})")]
        else:
            parts = ["every day"] if plain_days else []
        parts += [] if plain_days else [str(self.days)]
        return ", ".join([*parts, *(_describe_rule(*rule) for rule in self.rules)])


def day_field(base: Timebase, numbers: np.ndarray, field: str) -> np.ndarray:
    """Place each number in the calendar, counting from 1.

    The fields are "month", "day" (of the month), "day or last" (the same, but every month's last
    day is 31), "dayofyear" and "date" (the day of a year whose months all have 31 days).
    """
    first, last = base.month_of(np.array([numbers.min(), numbers.max()]))
    january = first - first % 12
    starts = base.month_start(np.arange(january, last + 2))
    month = np.searchsorted(starts, numbers, "right") - 1
    if field == "month":
        return month % 12 + 1
    if field == "dayofyear":
        return (numbers - starts[month - month % 12]) // base.day + 1
    day = (numbers - starts[month]) // base.day + 1
    if field == "day or last":
        return np.where(numbers + base.day >= starts[month + 1], 31, day)
    return {"day": day, "date": month % 12 * 31 + day}[field]


def _describe_timetable(timetable: Timetable, day: int) -> str:
    def show(time: int) -> str:
        moment = datetime.datetime.min + datetime.timedelta(days=time / day)
        return moment.time().isoformat("seconds").removesuffix(":00")

    parts = []
    for times, weekdays in groupby(range(7), timetable.__getitem__):
        names = [calendar.day_abbr[weekday] for weekday in weekdays]
        if times:
            span = names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
            hours = f"{len(times)} times from {show(times[0])} to {show(times[-1])}"
            parts.append(f"{hours if times[1:] else 'at ' + show(times[0])} on {span}")
    return " and ".join(parts)


def _describe_rule(field: str, values: tuple[int, ...]) -> str:
    def dates(days: list[int]) -> str:
        return ", ".join(
            f"{(d - 1) % 31 + 1} {calendar.month_abbr[(d - 1) // 31 + 1]}" for d in days
        )

    if field == "month":
        return "in " + " ".join(calendar.month_abbr[month] for month in values)
    if field == "date":
        closed = sorted(set(range(1, 12 * 31 + 1)) - set(values))
        word, days = ("but not on", closed) if len(closed) < len(values) else ("on", list(values))
        return f"{word} {dates(days[:3])}" + (" and other dates" if days[3:] else "")
    return f"if it is day {listing(values, 6)} of the {'year' if field == 'dayofyear' else 'month'}"
