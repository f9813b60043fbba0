"""Have pandas read text as dates in each way that it could be meant, and refuse a tie."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from xforecast.labels.clock_finding import find_clock
from xforecast.tables.lookup import once_each, refuse_rows

MONTH_NAME = "(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_OFFSET = r" ?(?:Z|UTC|GMT|[+-]\d[\d:]*)"
# What starts like 13:30, 13h30, 13.30.00 or 1 PM, or is an hour after a whole date.
_CLOCK = (
    r"(?i)[T:]?(?<![\d.])((?:\d\d?(?:[:h]\d[\d:.,]*|(?= ?[ap]m))|(?<=\d[ T])\d\d?\.\d\d\.\d\d\b"
    rf"|(?<=[-/.]\d{{4}} )\d\d?$)(?: ?[ap]m)?(?:{_OFFSET})*)"
)
# These formats are for the runs of digits and of letters in a date, whatever sets them apart.
_PLAIN = ("%Y %m %d", "%Y %m", "%m %Y", "%Y M %m", "%Y Q %q", "Q %q %Y", "%G W %V", "W %V %G")
_DAY_FIRST = ("%d %m %Y", "%d %m %y", "%d %b %y", "%d %B %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y", "%d %b %y", "%d %B %y")
_YEAR_FIRST = ("%y %m %d", "%y %b %d")


def parse(text: pd.Series, dayfirst: bool | None) -> pd.DatetimeIndex:
    """Read stamps, with NaT for those that are not. Stamps with offsets come back in UTC."""
    zoned = text.str.contains(rf":\d\d(?:\.\d+)?{_OFFSET}")
    if utc := bool(zoned.any()):
        problem = "Some stamps lack the UTC offset that the others have"
        refuse_rows(text, ~zoned, problem, "Write them all in one way.")
    if text.str.match(r"\d{4}").all():
        stamps = pd.to_datetime(pd.Index(text), format="ISO8601", errors="coerce", utc=utc)
        if not stamps.hasnans:
            return stamps
    days = once_each(text.str.replace(_CLOCK, "", regex=True), lambda days: _days(days, dayfirst))
    clocks = text.str.extract(_CLOCK)[0].fillna("0").str.replace(r"^(\d+)$", r"\1:00", regex=True)
    return (days + once_each(clocks, times_of_day)).tz_localize("UTC" if utc else None)


def parse_as(text: pd.Series, date_format: str) -> pd.DatetimeIndex:
    """Read dates in a format, taking a week or a quarter to mean its first day."""
    if re.search("%[VWU]", date_format) and not re.search("%[uwaA]", date_format):
        first_day = " 0" if "%U" in date_format else " 1"
        text, date_format = text + first_day, date_format + " %w"
    if "%q" in date_format:
        # pandas cannot parse a quarter, so read its number as a month and then correct that.
        dates = parse_as(text, date_format.replace("%q", "%m"))
        fields = pd.DataFrame({"year": dates.year, "month": 3 * dates.month - 2, "day": 1})
        return pd.DatetimeIndex(pd.to_datetime(fields, errors="coerce"))
    text = text.where(text.str.contains(r"\d"))  # whatever the format, pandas reads "today"
    utc = "%z" in date_format.lower()
    dates = pd.to_datetime(pd.Index(text), format=date_format, errors="coerce", utc=utc)
    if "%G" in date_format:  # pandas 2 moves a week 53 that its year lacks into the next year
        return dates.where(
            np.char.find(text.to_numpy(str), dates.strftime("%G").to_numpy(str)) >= 0
        )
    return dates


def times_of_day(text: pd.Series) -> pd.TimedeltaIndex:
    """Read times such as 13:30, 1 PM, 18.00.00 and 24:00, less any UTC offset."""
    text = text.str.replace(r"^(\d+)\.(\d\d)\.", r"\1:\2:", regex=True)
    text = text.str.replace("(UTC|GMT)(?=[+-])", "", regex=True)  # pandas takes GMT+2 for -02:00
    stamps = ("1970-01-01 " + text).str.replace("01 24:00", "02 00:00")
    stamps = pd.Index(stamps.where(text.str.contains("(?i)[:h]|[ap]m")))
    read = pd.to_datetime(stamps, format="mixed", errors="coerce", utc=True)
    return read - pd.Timestamp("1970-01-01", tz="UTC")


def _parse_any(text: pd.Series, formats: Iterable[str], dates: pd.Index) -> pd.DatetimeIndex:
    """Read each row that has no date yet in the first format that fits it."""
    for date_format in formats:
        dates = dates.where(dates.notna(), parse_as(text.where(dates.isna(), ""), date_format))
    return dates


def _days(text: pd.Series, dayfirst: bool | None) -> pd.DatetimeIndex:
    """Read dates, with one order of day and month for the whole column."""
    words = text.str.findall(r"\d+|[^\W\d_]+").str.join(" ")
    words = words.str.replace(r"^\D+ (?=\d+ \w+ \d+$)", "", regex=True)  # a weekday
    full_year = text.str.contains(r"\d{4}").to_numpy()
    # pandas' own guess is safe only where it need not invent a year or choose the month.
    safe = full_year & text.str.contains(rf"{MONTH_NAME}|^\d{{4}}-\d\d-\d")
    plain = _parse_any(words, _PLAIN, parse_as(text.where(safe, ""), "mixed"))
    orders = (_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST)
    by_day, by_month, by_year = (_parse_any(words, formats, plain) for formats in orders)
    if dayfirst is None:
        if not (full_year.any() or by_year.hasnans or by_year.equals(by_day)):
            _refuse_possible_year_first(text, by_year, by_day)
        dayfirst = _is_dayfirst(text, by_day, by_month)
    dates = by_day if dayfirst else by_month
    remedy = "Write four-digit years, or give date_format= with %y for 1969 to 2068."
    refuse_rows(text, ~full_year & (dates.year >= 2050), "The century is unclear", remedy)
    return dates


def _is_dayfirst(text: pd.Series, by_day: pd.Index, by_month: pd.Index) -> bool:
    days, months = by_day.notna() & by_month.isna(), by_month.notna() & by_day.isna()
    if days.any() and months.any():
        examples = np.isin(np.arange(len(text)), [days.argmax(), months.argmax()])
        problem = "Dates are day-first in some rows and month-first in others"
        refuse_rows(text, examples, problem, "Write them all in one order.")
    if not (days.any() or months.any()):
        problem, differ = "Dates could be day-first or month-first", by_day != by_month
        refuse_rows(text, differ & by_day.notna(), problem, "Give dayfirst=True or dayfirst=False.")
    return bool(days.any())


def _refuse_possible_year_first(text: pd.Series, by_year: pd.Index, by_day: pd.Index) -> None:
    """Refuse dates such as 22-01-05, unless they make a better clock with the year last."""
    problem = "Dates seem to start with a two-digit year"
    if not by_day.hasnans:
        # The days of one month are as regular as one day of many years. Then take the year to be
        # last, unless hyphens, or a last field that starts or ends a month, suggest otherwise.
        hinted = text.str.match(r"\d+-\d").any() or by_year.day.isin([1, 30, 31]).all()
        customary = np.ptp(by_day.day) >= np.ptp(by_year.day) and not hinted
        lead = _regularity(by_day) - _regularity(by_year)
        if lead > 0 or (lead == 0 and customary):
            return
        spans = (f"{d.min():%Y-%m-%d} to {d.max():%Y-%m-%d}" for d in (by_year, by_day))
        problem = "Dates could be year-first, {}, or day-first, {}".format(*spans)
    example = re.findall(r"(?<=\d)\W|$", text.iloc[0])[0].join(["%y", "%m", "%d"])
    remedy = f"Give date_format=, such as {example!r}, or dayfirst= if the year is last."
    refuse_rows(text, text.notna(), problem, remedy)


def _regularity(dates: pd.Index) -> float:
    """Return the share of their clock's stamps that dates fill, or 0 if they follow no clock."""
    dates = dates.unique()
    try:
        return len(dates) / (np.ptp(find_clock(dates).ticks(dates)) + 1)
    except ValueError:
        return 0
