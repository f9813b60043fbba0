"""Ticks for the calendars of climate models, whose dates matplotlib cannot hold."""

from __future__ import annotations

from collections.abc import Sequence

import cftime
import numpy as np
from matplotlib.ticker import Locator, MaxNLocator

_EPOCH = "days since 1970-01-01"
_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)


def day_numbers(
    stamps: np.ndarray | cftime.datetime | Sequence[cftime.datetime], calendar: str
) -> np.ndarray:
    """Count the days from 1970 to each stamp, in its own calendar."""
    return np.asarray(cftime.date2num(stamps, _EPOCH, calendar), dtype=float)


class CalendarLocator(Locator):
    """Ticks on whole years, months, days or minutes of an axis of `day_numbers`."""

    def __init__(self, calendar: str, most: int) -> None:
        self.calendar, self.most = calendar, most
        self.pattern = "%Y-%m-%d"

    def __call__(self) -> list[float]:
        """Return the ticks in view."""
        assert self.axis is not None
        return self.tick_values(*sorted(self.axis.get_view_interval()))

    def tick_values(self, vmin: float, vmax: float) -> list[float]:
        """Choose the ticks of a range, and set the date format of their labels."""
        year_one = cftime.datetime(1, 1, 1, calendar=self.calendar)
        if not year_one.has_year_zero:  # the axis' margin may reach before the calendar starts
            vmin = max(vmin, day_numbers(year_one, self.calendar).item())
        if vmax <= vmin:
            return []
        days = (vmax - vmin) / self.most
        if days <= 0.5:
            self.pattern = "%H:%M\n%Y-%m-%d"
            spacing = next(n for n in _MINUTES if n >= days * 1440) / 1440
            return (np.arange(np.ceil(vmin / spacing), vmax / spacing) * spacing).tolist()
        if days <= 20:
            self.pattern = "%m-%d\n%Y"
            return np.arange(np.ceil(vmin), vmax, np.ceil(days)).tolist()
        first, last = (date.year for date in cftime.num2date([vmin, vmax], _EPOCH, self.calendar))
        if days <= 180:
            self.pattern, years = "%Y-%m", list(range(first, last + 1))
            months = range(1, 13, next(n for n in (1, 2, 3, 6) if 30 * n >= days))
        else:
            self.pattern, months = "%Y", range(1, 2)
            rounded = MaxNLocator(self.most, steps=[1, 2, 5, 10], integer=True)
            years = [int(year) for year in rounded.tick_values(first, last)]
        starts = [
            cftime.datetime(year, month, 1, calendar=self.calendar)
            for year in years
            for month in months
            if year > 0 or year_one.has_year_zero
        ]
        return day_numbers(starts, self.calendar).tolist()

    def label(self, day: float, position: int | None = None) -> str:
        """Write the date of a tick."""
        seconds = round(day * 86400)  # or 06:00 could read 05:59
        date = cftime.num2date(seconds, _EPOCH.replace("days", "seconds"), self.calendar)
        return str(date.strftime(self.pattern))
