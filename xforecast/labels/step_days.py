"""The days of the civil calendar that each step of a clock covers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from xforecast.labels.clocks import Clock, MonthClock, StepClock
from xforecast.labels.timebase import Timebase

_MONTH = 365.25 / 12
_FRIDAY = 4
#: A noleap date is a real one too, as when 29 February was dropped from observations.
_REAL_CALENDARS = ("standard", "proleptic_gregorian", "noleap")


def wall_numbers(clock: Clock, ticks: np.ndarray) -> np.ndarray:
    """Return each tick's number in local time."""
    if clock.base.zone is None or clock.base.local:
        return clock.numbers(ticks)
    return replace(clock.base, local=True).numbers(clock.stamps(ticks))


def days_covered(clock: Clock, ticks: np.ndarray, offset: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first day of each step and the day after its last, counted from 1970.

    They are moved on by ``offset`` steps, or days if those are longer.
    """
    base, length = clock.base, clock.pace.step_days or 0
    if base.kind == "cftime" and base.calendar not in _REAL_CALENDARS:
        raise ValueError(
            f"Holidays fall on real dates, which the {base.calendar} calendar does not follow. "
            "Use convert_calendar('standard'), or mark special days in a leading predictor."
        )
    if length <= 1:
        day = _civil_day(base, wall_numbers(clock, ticks)) + offset
        return day, day + 1
    stamps = wall_numbers(clock, ticks + offset)
    day, n_months = _civil_day(base, stamps), round(length / _MONTH)
    if abs(length / _MONTH - n_months) < 0.02 and not isinstance(clock, StepClock):
        months = base.month_of(stamps)
        if isinstance(clock, MonthClock) and clock.anchor.startswith("middle"):
            months = months - n_months // 2
        else:  # a stamp late in a month closes its quarter or year
            months = months - (n_months - 1) * (day - _first_day(months) >= 20)
        return _first_day(months), _first_day(months + n_months)
    if length % 7 == 0 and base.kind != "period":
        first = day - (int(length) - 1) * (base.weekday(stamps) >= _FRIDAY)
        return first, first + int(length)
    following = _civil_day(base, wall_numbers(clock, ticks + offset + 1))
    # The last step before a closed season does not last until it opens again.
    return day, np.where(following - day < 2 * length, following, day + round(length))


def _civil_day(base: Timebase, numbers: np.ndarray) -> np.ndarray:
    months = base.month_of(numbers)
    return _first_day(months) + (numbers - base.month_start(months)) // base.day


def _first_day(months: np.ndarray) -> np.ndarray:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)
