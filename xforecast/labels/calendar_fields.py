"""The calendar fields of a clock's ticks, for features and transforms."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cache

import numpy as np

from xforecast.features.seasons import Timeline
from xforecast.labels.clocks import Clock, MonthClock
from xforecast.labels.pattern_clock import PatternClock
from xforecast.labels.step_days import days_covered, wall_numbers


def read_timeline(
    clock: Clock, ticks: np.ndarray, fields: Collection[str], season: int
) -> Timeline:
    """Return the named fields at each tick, in local time."""
    base, day = clock.base, clock.base.day

    @cache
    def wall_time() -> np.ndarray:
        return wall_numbers(clock, ticks)

    @cache
    def month() -> np.ndarray:
        return base.month_of(wall_time())

    def new_year(ahead: int = 0) -> np.ndarray:
        return base.month_start((month() // 12 + ahead) * 12)

    def year_phase() -> np.ndarray:
        if isinstance(clock.days if isinstance(clock, PatternClock) else clock, MonthClock):
            return month() % 12 / 12
        return (wall_time() - new_year()) / (new_year(1) - new_year())

    def iso_week() -> np.ndarray:
        """Number the weeks by their Thursdays, whose year is the week's."""
        thursday = wall_time() + (3 - base.weekday(wall_time())) * day
        return (thursday - base.month_start(base.month_of(thursday) // 12 * 12)) // (7 * day) + 1

    @cache
    def covered(offset: int) -> tuple[np.ndarray, np.ndarray]:
        return days_covered(clock, ticks, offset)

    def read(name: str) -> np.ndarray:
        if name in readers:
            return readers[name]()
        _, end, offset = name.split()  # of `days_field`
        return covered(int(offset))[int(end)]

    readers: dict[str, Callable[[], np.ndarray]] = {
        "tick": lambda: ticks,
        "elapsed": lambda: ticks,  # for trends, which an explanation stops while cycles go on
        "season": lambda: ticks % season,
        "minute": lambda: wall_time() // (day // 1440) % 60,
        "hour": lambda: wall_time() % day // (day // 24),
        "weekday": lambda: base.weekday(wall_time()),
        "day": lambda: (wall_time() - base.month_start(month())) // day + 1,
        "dayofyear": lambda: (wall_time() - new_year()) // day + 1,
        "week": iso_week,
        "month": lambda: month() % 12 + 1,
        "quarter": lambda: month() % 12 // 3 + 1,
        "year": lambda: month() // 12 + 1970,
        "phase of day": lambda: wall_time() % day / day,
        "phase of week": lambda: (base.weekday(wall_time()) + wall_time() % day / day) / 7,
        "phase of year": year_phase,
    }
    return {name: read(name).astype(float) for name in fields}
