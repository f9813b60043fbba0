"""Every kind of time index as plain numbers, so that clocks need only arithmetic."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

if TYPE_CHECKING:
    import cftime

Stamp: TypeAlias = "float | pd.Timestamp | pd.Timedelta | pd.Period | cftime.datetime"

_EPOCH = "microseconds since 1970-01-01"
_CONVERSIONS = {
    frozenset(["date"]): "tz_localize",
    frozenset(["period"]): "asfreq",
    frozenset(["date", "period"]): "to_timestamp or to_period",
    frozenset(["cftime"]): "convert_calendar",
    frozenset(["date", "cftime"]): "convert_calendar",
}


@dataclass(frozen=True)
class Timebase:
    """How stamps become numbers: themselves, or counts of ``unit`` since 1970."""

    kind: str  # "number", "duration", "date", "period" or "cftime"
    unit: str = "us"
    calendar: str | None = None  # a cftime calendar, or a period's frequency
    has_year_zero: bool | None = None
    zone: datetime.tzinfo | None = None
    local: bool = False  # whether zoned stamps are counted on the wall clock, not in UTC

    @classmethod
    def of(cls, index: pd.Index) -> Timebase:
        """Recognise an index."""
        if index.hasnans or (index.dtype.kind == "f" and np.isinf(index).any()):
            raise ValueError(
                f"{index.name!r} has missing or infinite stamps on rows that hold values. Give "
                f"them times, or drop them: ds.sel({index.name}=np.isfinite(ds.{index.name}))."
            )
        if isinstance(index, xr.CFTimeIndex):
            return cls("cftime", "us", index[0].calendar, index[0].has_year_zero)
        if isinstance(index, pd.PeriodIndex):
            return cls("period", calendar=index.freqstr)
        if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
            unit = "ns" if index.unit == "ns" and (index.asi8 % 1000).any() else "us"
            if isinstance(index, pd.TimedeltaIndex):
                return cls("duration", unit)
            return cls("date", unit, zone=index.tz)
        if index.dtype.kind in "iuf":
            return cls("number")
        raise TypeError(
            f"{index.name!r} holds {index.inferred_type} values such as {index[0]!r}, not times. "
            f"Convert them: ds[{index.name!r}] = pd.to_datetime(ds[{index.name!r}].values)."
        )

    def __str__(self) -> str:
        if self.kind == "date":
            return "dates with no time zone" if self.zone is None else "zoned dates"
        return (
            f"{self.calendar} {'dates' if self.kind == 'cftime' else 'periods'}"
            if self.calendar
            else f"{self.kind}s"
        )

    @property
    def has_dates(self) -> bool:
        """Whether stamps have a place in a calendar."""
        return self.kind not in ("number", "duration")

    @property
    def day(self) -> int:
        """The length of a day."""
        return 86_400 * (10**9 if self.unit == "ns" else 10**6)

    def numbers(self, index: pd.Index) -> np.ndarray:
        """Convert stamps of this kind to numbers."""
        if str(found := Timebase.of(index)) != str(self):
            remedy = _CONVERSIONS.get(frozenset([self.kind, found.kind]), "assign_coords")
            raise ValueError(
                f"{index.name!r} holds {found}, but the model's clock has {self}. "
                f"Convert them first, with {remedy}."
            )
        if self.kind == "number":
            return index.to_numpy(float if index.dtype.kind == "f" else np.int64)
        if self.kind == "cftime":
            return self._cftime_numbers(index.values)
        if self.kind == "period":
            index = index.to_timestamp()
        if self.local:
            index = index.tz_convert(self.zone).tz_localize(None)
        return index.as_unit(self.unit).asi8

    def index(self, numbers: np.ndarray) -> pd.Index:
        """Convert numbers to stamps."""
        if self.kind == "number":
            return pd.Index(numbers)
        if self.kind == "cftime":
            return xr.CFTimeIndex(self._cftime_dates(numbers))
        if self.kind == "duration":
            return pd.TimedeltaIndex(numbers.astype(f"m8[{self.unit}]"))
        dates = pd.DatetimeIndex(numbers.astype(f"M8[{self.unit}]"))
        if self.local:
            summer_time = np.ones(len(dates), bool)
            return dates.tz_localize(self.zone, ambiguous=summer_time, nonexistent="shift_forward")
        if self.zone is not None:
            return dates.tz_localize("UTC").tz_convert(self.zone)
        return dates.to_period(self.calendar) if self.kind == "period" else dates

    def month_of(self, numbers: np.ndarray) -> np.ndarray:
        """Count the months since January 1970."""
        if self.kind != "cftime":
            return numbers.astype(f"M8[{self.unit}]").astype("M8[M]").astype(np.int64)
        return np.array([(d.year - 1970) * 12 + d.month - 1 for d in self._cftime_dates(numbers)])

    def month_start(self, months: np.ndarray) -> np.ndarray:
        """Return the number at which each month begins."""
        if self.kind != "cftime":
            return months.astype("M8[M]").astype(f"M8[{self.unit}]").astype(np.int64)
        import cftime

        distinct, places = np.unique(months, return_inverse=True)
        calendar, has_year_zero = str(self.calendar), self.has_year_zero
        dates = [
            cftime.datetime(
                1970 + year, month + 1, 1, calendar=calendar, has_year_zero=has_year_zero
            )
            for year, month in zip(*np.divmod(distinct, 12), strict=True)
        ]
        return self._cftime_numbers(dates)[places]

    def weekday(self, numbers: np.ndarray) -> np.ndarray:
        """Return the day of the week, with Monday as 0."""
        epoch = self._cftime_dates(np.zeros(1, int))[0].dayofwk if self.kind == "cftime" else 3
        return (numbers // self.day + epoch) % 7

    def _cftime_numbers(self, dates: np.ndarray | Sequence[cftime.datetime]) -> np.ndarray:
        import cftime

        return np.asarray(
            cftime.date2num(dates, _EPOCH, self.calendar, self.has_year_zero), np.int64
        )

    def _cftime_dates(self, numbers: np.ndarray) -> np.ndarray:
        import cftime

        return cftime.num2date(
            numbers, _EPOCH, str(self.calendar), has_year_zero=self.has_year_zero
        )
