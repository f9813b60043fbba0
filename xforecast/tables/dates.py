"""Make one stamp or step of each row's time columns."""

import datetime
from dataclasses import dataclass

import pandas as pd

from xforecast.checks import warn
from xforecast.labels.date_codes import date_codes, spans_years
from xforecast.tables.lookup import fold, once_each, refuse_rows, whole_as_integers
from xforecast.tables.spellings import parse, parse_as, times_of_day

_UNITS = {"yr": "year", "qtr": "quarter", "wk": "week", "dy": "day", "hr": "hour", "h": "hour"}
_UNITS |= {"mnth": "month", "mon": "month", "mo": "month", "min": "minute", "sec": "second"}
_CLOCK_LIMITS = {"hour": 24, "minute": 59, "second": 59}
#: The columns that make a date, and what joins them in its usual spelling.
_DATE_PARTS = {"year month day": "-", "year month": "-", "year week": "-W", "year quarter": "-Q"}
_EXCEL_DAYS = (25_569, 54_789)  # 1970 to 2050


@dataclass(frozen=True)
class DateReader:
    """How the stamps of a table are spelled and zoned."""

    date_format: str | None = None
    dayfirst: bool | None = None
    utc: bool = False
    tz: str | datetime.tzinfo | None = None
    counted: bool = False  # whether numbers are steps, whatever they look like

    def read(self, table: pd.DataFrame) -> pd.Index:
        """Return one stamp per row of a table that holds only the time columns."""
        stamps = self._column(table.iloc[:, 0]) if table.shape[1] == 1 else self._combine(table)
        if not (self.utc or self.tz):
            return stamps
        if not isinstance(stamps, pd.DatetimeIndex):
            raise ValueError(f"tz= and utc= need dates, but the time is of type {stamps.dtype}.")
        if stamps.tz is None:
            zone = "UTC" if self.utc else self.tz
            stamps = stamps.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
            refuse_rows(
                table,
                stamps.isna(),
                f"Daylight saving in {zone} skips or repeats some stamps",
                "Give utc=True if they are in UTC; else add their UTC offsets or leave out tz=.",
            )
        return stamps.tz_convert(self.tz or "UTC")

    def _column(self, column: pd.Series) -> pd.Index:
        if isinstance(column.dtype, pd.PeriodDtype):
            return pd.PeriodIndex(column).to_timestamp()
        if column.dtype.kind in "Mm" or hasattr(column.iloc[0], "calendar"):
            return pd.Index(column)
        return once_each(column, self._distinct)

    def _distinct(self, column: pd.Series) -> pd.Index:
        text, date_format = _text(column), self.date_format
        if date_format is None and text.str.fullmatch(r"-?\d+(\.\d+)?").all():
            numbers = whole_as_integers(pd.to_numeric(text.astype(object)))
            counted = self.counted and numbers.dtype.kind == "i"
            if counted or (date_format := _format_of_numbers(numbers)) is None:
                return pd.Index(numbers)
        stamps = parse_as(text, date_format) if date_format else parse(text, self.dayfirst)
        remedy = "Correct them, or give date_format=, such as '%d/%m/%Y', or %U for non-ISO weeks."
        refuse_rows(text, stamps.isna(), "Some stamps are not readable dates", remedy)
        return stamps

    def _combine(self, table: pd.DataFrame) -> pd.Index:
        """Add the parts of a time of day to a date, which may itself be in parts."""
        if len((self.date_format or "").split()) > max(len(str(table.iloc[0, 0]).split()), 1):
            return once_each(table, lambda rows: self._distinct(_joined(rows, " ")))
        columns = {_UNITS.get(fold(name), fold(name)): table[name] for name in table}
        if parts := next((p for p in _DATE_PARTS if columns.keys() >= set(p.split())), None):
            dates = once_each(
                pd.concat([columns.pop(unit) for unit in parts.split()], axis=1),
                lambda rows: DateReader()._distinct(_joined(rows, _DATE_PARTS[parts])),
            )
        else:
            unit = min(columns, key=lambda unit: (unit != "day", unit in _CLOCK_LIMITS))
            dates = self._column(columns.pop(unit))
        if not isinstance(dates, pd.DatetimeIndex):
            raise ValueError(
                f"Cannot make one time from {list(table)}. Give a date and then a time of day, or "
                "columns named year, quarter, month, week, day, hour, minute and second."
            )
        stamps = dates.tz_localize(None)
        for unit, column in columns.items():
            stamps = stamps + _time_of_day(column, unit)
        return stamps.tz_localize(dates.tz)


def _text(column: pd.Series) -> pd.Series:
    text = column.astype(str).str.normalize("NFKC").str.strip()
    return text.str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def _joined(table: pd.DataFrame, mark: str) -> pd.Series:
    """Write columns as one text. A part such as Q1 does not repeat the letter of its mark."""
    first, *rest = (_text(column) for _, column in table.items())
    rest = [part.str.upper().str.removeprefix(mark[-1]).to_numpy() for part in rest]
    return first.str.cat(rest, mark).rename(", ".join(map(str, table)))


def _format_of_numbers(values: pd.Series) -> str | None:
    """Return the format of numbers that are whole dates, or None for those that may be steps."""
    numbers, fractional = values.to_numpy(), values % 1 != 0
    named, steps = "date" in fold(values.name), "If they are steps, give freq=1."
    if values.between(*_EXCEL_DAYS).all():
        problem = f"The times in {values.name!r} look like Excel's serial numbers of days"
        remedy = (
            "Save them formatted as dates, or convert them with pd.to_datetime(column, unit='D', "
            f"origin='1899-12-30').dt.round('s'). {steps}"
        )
        refuse_rows(values, fractional | named, problem, remedy)
        warn(f"{problem}, but are read as steps. {remedy}")
        return None
    remedy = "Convert it to either, or give date_format=."
    refuse_rows(values, fractional, "Time must be dates or whole numbers", remedy)
    codes = date_codes(numbers)
    if codes and codes[0].names_a_day:
        return codes[0].date_format
    if codes and spans_years(numbers, codes[0]):
        formats = " or ".join(f"{code.date_format!r} for a {code.name}" for code in codes)
        problem = f"The times look like a {codes[0].name} written as one number"
        refuse_rows(values, values.notna(), problem, f"Give date_format={formats}. {steps}")
    if named and numbers.min() > 10_000:
        warn(f"{values.name!r} is read as steps. For dates, give date_format=. {steps}")
    return None


def _time_of_day(column: pd.Series, unit: str) -> pd.TimedeltaIndex:
    def read(distinct: pd.Series) -> pd.Index:
        text = _text(distinct)
        amount = pd.to_numeric(text, errors="coerce")
        if unit not in _CLOCK_LIMITS or amount.isna().all():
            return times_of_day(text)
        return pd.Index(pd.to_timedelta(amount.where(amount.between(0, _CLOCK_LIMITS[unit])), unit))

    offsets = pd.Index(column) if column.dtype.kind == "m" else once_each(column, read)
    remedy = "Write them like 13:30, or as numbers in a column named hour, minute or second."
    refuse_rows(column, offsets.isna(), "Some times of day are unclear", remedy)
    return offsets
