"""Read a table's time columns, refusing spellings that have two meanings."""

import datetime
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from xforecast.labels.clock_finding import find_clock
from xforecast.labels.date_codes import date_codes, spans_years
from xforecast.tables.lookup import fold, refuse_rows, to_array, whole_as_integers

_FORMAT_REMEDY = "Correct or remove those rows, or give date_format=, such as '%d/%m/%Y'."
_YEAR_LAST = (
    r"^(?!\d{4})(?P<clock>\d+:[\d:]+(?: ?[AaPp][Mm])?)?\D*"
    r"(?P<first>\d{1,2})[-/. ] ?(?P<second>\d{1,2}|[A-Za-z]{3})"
    r"[-/. ] ?(?P<year>\d{4}|\d\d)(?![\d:]),?(?P<after>.*)"
)
_MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTHS = {name: number for number, name in enumerate(_MONTH_NAMES.split(), 1)}
_UNITS = {
    alias: aliases[0]
    for aliases in [
        ("year", "yr"),
        ("month", "mnth", "mon", "mo"),
        ("day", "dy"),
        ("hour", "hr", "h"),
        ("minute", "min"),
        ("second", "sec"),
    ]
    for alias in aliases
}
_CLOCK_LIMITS = {"hour": 24, "minute": 59, "second": 59}


@dataclass(frozen=True)
class DateReader:
    """How the stamps of a table are spelled and zoned."""

    date_format: str | None = None
    dayfirst: bool | None = None
    utc: bool = False
    tz: str | datetime.tzinfo | None = None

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
        if column.dtype.kind in "Mm":
            return pd.Index(column)
        # A panel repeats each stamp once per series, so only the distinct ones are read.
        codes, _ = pd.factorize(column)
        distinct = column[~pd.Index(codes).duplicated()]
        values = pd.Series(to_array(distinct), distinct.index, name=column.name)
        return self._distinct(values)[codes]

    def _distinct(self, values: pd.Series) -> pd.Index:
        if hasattr(values.iloc[0], "calendar"):
            return pd.Index(values)
        if values.dtype.kind not in "iuf":
            values = values.astype(str).str.strip()
            if self.date_format is None and _all_match(values, r"-?\d+(\.\d+)?"):
                values = pd.to_numeric(values)
        date_format = self.date_format
        if values.dtype.kind in "iuf":
            steps = whole_as_integers(pd.Index(values))
            if date_format is None:
                problem = "Time must be dates or whole numbers"
                refuse_rows(values, values % 1 != 0, problem, "Convert it to one of them.")
                if (date_format := _format_of_numbers(values)) is None:
                    return steps
            values = pd.Series(steps.astype(str), values.index, name=values.name)
        stamps = _parse_as(values, date_format) if date_format else _parse(self._respell(values))
        refuse_rows(values, stamps.isna(), "Some stamps are not readable dates", _FORMAT_REMEDY)
        return pd.DatetimeIndex(stamps)

    def _respell(self, text: pd.Series) -> pd.Series:
        if _all_match(text, r"\d{4}.*"):
            return text
        # Respelling is slow, so do it once for each date and put the times of day back after.
        dates = text.str.replace(r"[ T]\d+:\d\d(:[\d.]+)?( ?[AaPp][Mm])?$", "", regex=True)
        distinct = dates.drop_duplicates()
        respelled = dict(zip(distinct, self._year_first(distinct), strict=True))
        whole = [
            respelled[day] + stamp[len(day) :]
            for day, stamp in zip(dates.tolist(), text.tolist(), strict=True)
        ]
        return pd.Series(whole, text.index, name=text.name)

    def _year_first(self, text: pd.Series) -> pd.Series:
        """Respell dates such as 31/1/24 as 2024-1-31, with one order for the whole column."""
        parts = text.str.extract(_YEAR_LAST)
        found = parts["year"].notna().to_numpy()
        if not found.any():
            return text
        parts, shown = parts[found], text[found]
        named = parts["second"].str.isalpha()
        first, year = parts["first"].astype(int), parts["year"].astype(int)
        second = _month_numbers(parts["second"]).fillna(0).astype(int)
        short = year < 100
        if self.dayfirst is None and short.all():
            _refuse_possible_year_first(shown, first, second, year)
        dayfirst = named | self._is_dayfirst(shown[~named], first[~named], second[~named])
        day, month = first.where(dayfirst, second), second.where(dayfirst, first)
        remedy = "Write four-digit years, or give date_format= with %y for 1969 to 2068."
        refuse_rows(shown, year.between(50, 68), "The century of some dates is unclear", remedy)
        year = year + short * np.where(year < 69, 2000, 1900)
        dates = year.astype(str) + "-" + month.astype(str) + "-" + day.astype(str)
        clock = parts["after"] + " " + parts["clock"].fillna("")
        respelled = text.copy()
        respelled[found] = (dates + clock).str.strip().where(month.between(1, 12), "").to_numpy()
        return respelled

    def _is_dayfirst(self, text: pd.Series, first: pd.Series, second: pd.Series) -> bool:
        if self.dayfirst is not None:
            return self.dayfirst
        days, months = (first > 12).to_numpy(), (second > 12).to_numpy()
        if days.any() and months.any():
            examples = np.isin(np.arange(len(text)), [days.argmax(), months.argmax()])
            problem = "Dates are day-first in some rows and month-first in others"
            refuse_rows(text, examples, problem, "Write them all in one order.")
        if not (days.any() or months.any()):
            problem = "Dates could be day-first or month-first"
            refuse_rows(text, first != second, problem, "Give dayfirst=True or dayfirst=False.")
        return bool(days.any())

    def _combine(self, table: pd.DataFrame) -> pd.Index:
        """Add up a date, or a year, month and day, and the parts of a time of day."""
        parts = {_UNITS[fold(name)]: table[name] for name in table if fold(name) in _UNITS}
        others = [table[name] for name in table if fold(name) not in _UNITS]
        if {"year", "month"} <= parts.keys():
            year, month = _numbers(parts.pop("year")), _month_numbers(parts.pop("month"))
            day = _numbers(parts.pop("day")) if "day" in parts else 1
            fields = pd.DataFrame({"year": year, "month": month, "day": day})
            dates = pd.Index(pd.to_datetime(fields, errors="coerce"))
            refuse_rows(table, dates.isna() | (year < 1000), "Some dates do not exist", "Fix them.")
        else:
            date = parts.pop("day") if "day" in parts else others.pop(0) if others else None
            dates = None if date is None else self._column(date)
        clocks = [*parts.items(), *((None, column) for column in others)]
        if not isinstance(dates, pd.DatetimeIndex) or parts.keys() - _CLOCK_LIMITS.keys():
            raise ValueError(
                f"Cannot make one time from {list(table)}. Give a date and then a time of day, or "
                "columns named year, month, day, hour, minute and second."
            )
        stamps = dates.tz_localize(None)
        for unit, column in clocks:
            stamps = stamps + _time_of_day(column, unit)
        return stamps.tz_localize(dates.tz)


def _format_of_numbers(values: pd.Series) -> str | None:
    """Return the format of numbers that are whole dates, or None for those that may be steps."""
    numbers = values.to_numpy()
    codes = date_codes(numbers)
    if codes and codes[0].names_a_day:
        return codes[0].date_format
    if codes and spans_years(numbers, codes[0]):
        formats = " or ".join(f"{code.date_format!r} for a {code.name}" for code in codes)
        problem = f"The times look like a {codes[0].name} written as one number"
        refuse_rows(values, values.notna(), problem, f"Give date_format={formats}.")
    return None


def _refuse_possible_year_first(
    text: pd.Series, first: pd.Series, month: pd.Series, last: pd.Series
) -> None:
    """Refuse dates such as 22-01-05, unless they make better sense with the year last."""
    year_first, year_last = (
        pd.to_datetime(
            pd.DataFrame(
                {"year": year + np.where(year < 69, 2000, 1900), "month": month, "day": day}
            ),
            errors="coerce",
        )
        for year, day in ((first, last), (last, first))
    )
    if year_first.isna().any() or year_first.equals(year_last):
        return
    if year_last.isna().any():
        problem = "Dates seem to start with a two-digit year"
    else:
        # The days of one month are as regular as one day of many years. Then take the year to be
        # last, unless hyphens, or a last field that starts or ends a month, suggest otherwise.
        hinted = text.str.match(r"\d+-\d").any() or last.isin([1, 30, 31]).all()
        customary = np.ptp(first) >= np.ptp(last) and not hinted
        lead = _regularity(year_last) - _regularity(year_first)
        if lead > 0 or (lead == 0 and customary):
            return
        spans = (f"{d.min():%Y-%m-%d} to {d.max():%Y-%m-%d}" for d in (year_first, year_last))
        problem = "Dates could be year-first, {}, or day-first, {}".format(*spans)
    mark = re.findall(r"\d([-/. ])\s?\w+\1", text.iloc[0])
    example = (mark[0] if mark else "-").join(["%y", "%m", "%d"])
    remedy = f"Give date_format=, such as {example!r}, or dayfirst= if the year is last."
    refuse_rows(text, text.notna(), problem, remedy)


def _regularity(dates: pd.Series) -> float:
    """Return the share of their clock's stamps that dates fill, or 0 if they follow no clock."""
    index = pd.DatetimeIndex(dates.unique())
    try:
        return len(index) / (np.ptp(find_clock(index).ticks(index)) + 1)
    except ValueError:
        return 0


def _all_match(text: pd.Series, pattern: str) -> bool:
    return bool(text.head(1).str.fullmatch(pattern).all() and text.str.fullmatch(pattern).all())


def _numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(pd.Series(to_array(column), column.index), errors="coerce")


def _month_numbers(column: pd.Series) -> pd.Series:
    codes, months = pd.factorize(column)
    numbers = pd.Series([_MONTHS.get(fold(month)[:3], month) for month in months], dtype=object)
    return pd.Series(pd.to_numeric(numbers, errors="coerce").to_numpy()[codes], column.index)


def _time_of_day(column: pd.Series, unit: str | None) -> pd.TimedeltaIndex:
    if column.dtype.kind == "m":
        return pd.TimedeltaIndex(column)
    codes, distinct = pd.factorize(column)
    text = pd.Series([str(value).strip() for value in distinct])
    if unit and not text.str.contains(":").any():
        amount = pd.to_numeric(text, errors="coerce")
        offsets = pd.to_timedelta(amount.where(amount.between(0, _CLOCK_LIMITS[unit])), unit)
    else:
        clock = text.where(text.str.fullmatch(r"(?i)\d+:[\d:.]+|[\d:]+ ?[ap]m"), "?")
        stamps = pd.to_datetime("1970-01-01 " + clock, format="mixed", errors="coerce")
        offsets = (stamps - pd.Timestamp(0)).mask(clock == "?")
        offsets = offsets.mask(text.str.fullmatch("24:00(:00)?"), pd.Timedelta(hours=24))
    remedy = "Write them like 13:30, or as numbers in a column named hour, minute or second."
    refuse_rows(column, offsets.isna().to_numpy()[codes], "Some times of day are unclear", remedy)
    return pd.TimedeltaIndex(offsets)[codes]


def _quarter_start(match: re.Match[str]) -> str:
    return f"{match['y']}-{3 * int(match['q']) - 2:02}-01"


def _parse_as(text: pd.Series, date_format: str) -> pd.Series:
    """Read dates in a format, taking a week or a quarter to mean its first day."""
    if re.search("%[VWU]", date_format) and not re.search("%[uwaA]", date_format):
        first_day = " 0" if "%U" in date_format else " 1"
        text, date_format = text + first_day, date_format + " %w"
    if "%q" in date_format:
        # pandas cannot parse a quarter, so read its number as a month and then correct that.
        dates = _parse_as(text, date_format.replace("%q", "%m"))
        month = (3 * dates.dt.month - 2).where(dates.dt.month <= 4)
        fields = pd.DataFrame({"year": dates.dt.year, "month": month, "day": 1})
        return pd.to_datetime(fields, errors="coerce")
    return pd.to_datetime(
        text, format=date_format, errors="coerce", utc="%z" in date_format.lower()
    )


def _parse(text: pd.Series) -> pd.Series:
    """Read dates whose order is plain. Stamps with offsets come back in UTC."""
    zoned = text.str.contains(r":\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|[+-]\d\d)")
    if zoned.any():
        problem = "Some stamps lack the UTC offset that the others have"
        refuse_rows(text, ~zoned, problem, "Write them all in one way.")
    # Without a full year the parser would invent one.
    text = text.where(text.str.contains(r"\d{4}"))
    options = {"errors": "coerce", "utc": bool(zoned.any())}
    for quick in ("ISO8601", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p"):
        stamps = pd.to_datetime(text, format=quick, **options)
        if stamps.notna().all():
            return stamps
    for quarter in (r"^(?P<y>\d{4})[-/ ]?Q(?P<q>[1-4])$", r"^Q(?P<q>[1-4])[-/ ](?P<y>\d{4})$"):
        text = text.str.replace(quarter, _quarter_start, case=False, regex=True)
    return pd.to_datetime(text, format="mixed", **options)
