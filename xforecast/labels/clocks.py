"""Clocks: regular patterns of stamps, numbered by consecutive integer ticks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from xforecast.checks import listing
from xforecast.features.seasons import Pace
from xforecast.labels.timebase import Stamp, Timebase

#: The most steps in a season. Default lags cover one, so longer cycles would be slow to fit.
LONGEST_SEASON = 360


@dataclass(frozen=True)
class Clock(ABC):
    """Maps stamps to ticks and back, before, within and beyond the data."""

    base: Timebase

    @abstractmethod
    def nearest(self, numbers: np.ndarray) -> np.ndarray:
        """Return the tick of each number that is on the clock, and a close one for the rest."""

    @abstractmethod
    def numbers(self, ticks: np.ndarray) -> np.ndarray:
        """Return each tick's number in the time base."""

    @property
    @abstractmethod
    def pace(self) -> Pace:
        """The season's length in steps, and a step's length in days."""

    def stamps(self, ticks: ArrayLike) -> pd.Index:
        """Return the stamp of each tick."""
        return self.base.index(self.numbers(np.asarray(ticks, np.int64)))

    def stamp(self, tick: int) -> Stamp:
        """Return the stamp of one tick."""
        return self.stamps([tick])[0]

    def locate(self, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """Return each stamp's nearest tick, and whether the stamp is off the clock."""
        numbers = self.base.numbers(index)
        ticks = self.nearest(numbers)
        off = self.differs(self.numbers(ticks), numbers)
        if self.base.local and off.any():  # an hour that daylight saving skips moves its stamp
            off &= self.stamps(ticks) != index
        return ticks, off

    def differs(self, expected: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Mark the numbers that are not where the clock expects them."""
        return expected != numbers

    def ticks(self, index: pd.Index) -> np.ndarray:
        """Return each stamp's tick, refusing stamps that are off the clock or repeated."""
        ticks, off = self.locate(index)
        if off.any():
            raise ValueError(
                f"{index.name!r} has stamps off its clock ({self}, such as "
                f"{self.stamp(ticks[off][0])}): {listing(index[off])}. Drop or round them, "
                "resample to a regular clock, or fit with a freq= that they lie on."
            )
        if not (np.diff(ticks) > 0).all():
            refuse_repeats(index, ticks)
        return ticks


@dataclass(frozen=True)
class StepClock(Clock):
    """Equal steps: integers, fixed durations, or days and weeks of local time."""

    start: float  # both are ints, unless the times are fractional numbers
    step: float

    def nearest(self, numbers: np.ndarray) -> np.ndarray:
        """Round to whole steps."""
        return np.rint((numbers - self.start) / self.step).astype(np.int64)

    def numbers(self, ticks: np.ndarray) -> np.ndarray:
        """Count steps from the start."""
        return self.start + ticks * self.step

    def differs(self, expected: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Mark the numbers off the clock, allowing 1% of a fractional step for rounding."""
        return np.abs(expected - numbers) > (
            0.01 * self.step if isinstance(self.step, float) else 0
        )

    @property
    def pace(self) -> Pace:
        """The shortest everyday cycle that the step divides."""
        if self.base.kind == "number":
            return Pace(1, None)
        day = self.base.day
        cycles = (day, day // 24, day // 1440) if self.step < day else (7 * day, 364 * day)
        seasons = [int(cycle // self.step) for cycle in cycles if cycle % self.step == 0]
        season = next((season for season in seasons if 1 < season <= LONGEST_SEASON), 1)
        return Pace(season, self.step / day if self.base.has_dates else None)

    def __str__(self) -> str:
        if self.base.kind == "number":
            return f"steps of {self.step:g}"
        parts = {"week": 1 / 7, "day": 1, "hour": 24, "minute": 1440, "second": 86_400}
        lengths = {name: round(self.base.day / part) for name, part in parts.items()}
        name = next((name for name, length in lengths.items() if self.step % length == 0), "second")
        return every(self.step / lengths[name], name)


@dataclass(frozen=True)
class MonthClock(Clock):
    """Calendar months, quarters or years, each stamped ``shift`` from its ``anchor``."""

    start: int
    step: int
    anchor: str  # "start", "end", "middle" or "middle day"
    shift: int = 0

    def nearest(self, numbers: np.ndarray) -> np.ndarray:
        """Count steps by the month that each number falls in."""
        return (self.base.month_of(numbers) - self.start) // self.step

    def numbers(self, ticks: np.ndarray) -> np.ndarray:
        """Place each stamp within its month."""
        months, day, begin = self.start + ticks * self.step, self.base.day, self.base.month_start
        if self.anchor == "end":
            return begin(months + 1) + self.shift
        if self.anchor == "start":
            last_day = begin(months + 1) - day + self.shift % day
            return np.minimum(begin(months) + self.shift, last_day)
        first = begin(months - self.step // 2)
        middle = first + (begin(months - self.step // 2 + self.step) - first) // 2
        return (middle if self.anchor == "middle" else middle // day * day) + self.shift

    @property
    def pace(self) -> Pace:
        """The season is a year, if the step divides it."""
        return Pace(12 // self.step if 12 % self.step == 0 else 1, 365.25 * self.step / 12)

    def __str__(self) -> str:
        if self.step % 12 == 0:
            return every(self.step // 12, "year")
        return "every quarter" if self.step == 3 else every(self.step, "month")


@dataclass(frozen=True)
class OffsetClock(Clock):
    """Any other pandas offset, such as business hours or the last business day of a month."""

    start: int
    offset: pd.DateOffset

    def nearest(self, numbers: np.ndarray) -> np.ndarray:
        """Look the numbers up among the stamps that pandas generates for the offset."""
        ends = min(numbers.min(), self.start), max(numbers.max(), self.start)
        first, last = (pd.Timestamp(int(end), unit=self.base.unit) for end in ends)
        before, after = self._walk(-1, end=first - self.offset), self._walk(1, end=last)
        return np.searchsorted(np.r_[before[:0:-1], after], numbers) - len(before[1:])

    def numbers(self, ticks: np.ndarray) -> np.ndarray:
        """Walk the offset both ways from the start."""
        # One step to spare, since pandas 2 cannot make a range of one from some offsets.
        before = self._walk(-1, periods=2 - ticks.min(initial=0))
        after = self._walk(1, periods=2 + ticks.max(initial=0))
        return np.r_[after, before[:0:-1]][ticks]

    @property
    def pace(self) -> Pace:
        """The season is a day if that holds several steps, and otherwise a year."""
        numbers = self.numbers(np.arange(49))
        days = float(np.median(np.diff(numbers))) / self.base.day
        if days < 1:
            return Pace(int(np.unique(numbers // self.base.day, return_counts=True)[1].max()), days)
        days = float(numbers[-1] - numbers[0]) / 48 / self.base.day
        return Pace(max(round(365.25 / days), 1), days)

    def _walk(
        self, direction: int, end: pd.Timestamp | None = None, periods: int | None = None
    ) -> np.ndarray:
        """List the numbers from the start, forwards (1) or backwards (-1)."""
        start = pd.Timestamp(self.start, unit=self.base.unit)
        walked = pd.date_range(start, end, periods, self.offset * direction, unit=start.unit)
        # Going backwards, pandas gives 17:00 where going forwards gives 09:00 the next day.
        # Adding zero hours moves each closing time to that opening time.
        if direction < 0 and isinstance(self.offset, pd.offsets.BusinessHour):
            walked = pd.DatetimeIndex([stamp + self.offset * 0 for stamp in walked])
        return walked.as_unit(self.base.unit).asi8

    def __str__(self) -> str:
        return f"every {self.offset.freqstr}"


def refuse_repeats(index: pd.Index, keys: np.ndarray) -> None:
    """Raise if two stamps have the same key."""
    repeated = pd.Index(keys).duplicated()
    if repeated.any():
        raise ValueError(
            f"{index.name!r} has duplicate stamps: {listing(index[repeated].unique())}. Keep one "
            f"of each with drop_duplicates({index.name!r}), or average them with groupby. Local "
            "times that repeat when daylight saving ends need their time zone."
        )


def every(count: float, name: str) -> str:
    """Describe a step, as in "every day" or "every 2 days"."""
    return f"every {name}" if count == 1 else f"every {count:g} {name}s"
