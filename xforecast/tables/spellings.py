"""Have pandas read a column of dates in each way that it could be meant, and refuse a tie."""

import numpy as np
import pandas as pd

from xforecast.labels.clock_finding import find_clock
from xforecast.tables.lookup import once_each, refuse_rows

MONTH_NAME = "(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_WEEKDAY = r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
#: What pandas would guess wrongly or not at all. A space stands for any punctuation.
_FORMATS = (
    *("%Y %m %d", "%Y %m", "%m %Y", "%Y M %m", "%Y Q %q", "Q %q %Y", "%G W %V"),
    *("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%d %b %y", "%y %m %d", "%y %b %d"),
)
_ORDERS = {"%d": "day-first", "%m": "month-first", "%y": "year-first"}
_RULED_OUT = {None: (), True: ("%m %d", "%y"), False: ("%d %m", "%y")}  # by dayfirst


def parse(text: pd.Series, dayfirst: bool | None) -> pd.DatetimeIndex:
    """Read stamps, with NaT for those that are not. Stamps with offsets come back in UTC."""
    zoned = text.str.contains(r":\d.*(?:Z|UTC|GMT|[+-]\d)")
    if utc := bool(zoned.any()):
        problem = "Some stamps lack the UTC offset that the others have"
        refuse_rows(text, ~zoned, problem, "Write them all in one way.")
    if text.str.match(r"\d{4}").all():
        stamps = pd.to_datetime(pd.Index(text), format="ISO8601", errors="coerce", utc=utc)
        if not stamps.hasnans:
            return stamps
    parts = text.str.extract(r"(?is)^(.*?)(?:(?<=\d)[, T]+(\d+(?::| ?[ap]m|\.\d\d\.).*))?$")
    days = once_each(parts[0].rename(text.name), lambda days: _days(days, dayfirst))
    stamps = days + once_each(parts[1].fillna("0:00"), times_of_day)
    return stamps.tz_localize("UTC" if utc else None)


def parse_as(text: pd.Series, date_format: str) -> pd.DatetimeIndex:
    """Read dates in a format, taking a week or a quarter to mean its first day."""
    fields = {part[:1] for part in date_format.split("%")[1:]}
    if fields & set("VWU") and not fields & set("uwaA"):
        text, date_format = text + (" 0" if "U" in fields else " 1"), date_format + " %w"
    text = text.where(text.str.contains(r"\d"))  # whatever the format, pandas reads "today"
    known, utc = date_format.replace("%q", "%m"), bool(fields & set("zZ"))
    dates = pd.to_datetime(pd.Index(text), format=known, errors="coerce", utc=utc)
    if "q" in fields:  # pandas cannot parse a quarter, so it has read its number as a month
        starts = pd.DataFrame({"year": dates.year, "month": 3 * dates.month - 2, "day": 1})
        return pd.DatetimeIndex(pd.to_datetime(starts, errors="coerce"))
    if "G" in fields:  # pandas 2 moves a week 53 that its year lacks into the next year
        years = dates.strftime("%G").to_numpy(str)
        return dates.where(np.char.find(text.to_numpy(str), years) >= 0)
    return dates


def times_of_day(text: pd.Series) -> pd.TimedeltaIndex:
    """Read times such as 13:30, 1 PM, 18.00.00 and 24:00, less any UTC offset."""
    text = text.str.replace(r"^(\d+)\.(\d\d)\.", r"\1:\2:", regex=True)
    text = text.str.replace("(UTC|GMT)(?=[+-])", "", regex=True)  # pandas takes GMT+2 for -02:00
    stamps = ("1970-01-01 " + text).str.replace("01 24:00", "02 00:00")
    stamps = pd.Index(stamps.where(text.str.contains("(?i)[:h]|[ap]m")))
    read = pd.to_datetime(stamps, format="mixed", errors="coerce", utc=True)
    return read - pd.Timestamp("1970-01-01", tz="UTC")


def _days(text: pd.Series, dayfirst: bool | None) -> pd.DatetimeIndex:
    """Take the one reading that fits the most rows."""
    words = text.str.replace(_WEEKDAY, "", regex=True).str.findall(r"\d+|[^\W\d_]+").str.join(" ")
    full_year = text.str.contains(r"\d{4}")
    readings = {f: parse_as(words, f) for f in _FORMATS if not f.startswith(_RULED_OUT[dayfirst])}
    # pandas' own guess is safe only where it need not invent a year, or choose a month or a zone.
    named = full_year & text.str.contains(MONTH_NAME) & (words.str.count(r"\d+") <= 2)
    readings["mixed"] = parse_as(words.where(named, ""), "mixed")
    best = max(readings, key=lambda f: readings[f].notna().sum())
    dates, fitting = readings[best], {f: d for f, d in readings.items() if not d.hasnans}
    elsewise = dates.isna() & np.any([other.notna() for other in readings.values()], axis=0)
    problem = f"Some dates are not written like {text.iloc[dates.notna().argmax()]!r}"
    refuse_rows(text, elsewise, problem, "Write them all in one order and form.")
    if dates.notna().all() and not best.startswith("%y"):
        fitting = {f: d for f, d in fitting.items() if f[:2] != "%y" or _rivals(d, dates, text)}
    # A two-digit year in front is rare enough that it may be a slip, even as the only reading.
    if any(f.startswith("%y") or not other.equals(dates) for f, other in fitting.items()):
        spans = (f"{_ORDERS[f[:2]]}, {d.min():%F} to {d.max():%F}" for f, d in fitting.items())
        example = [*fitting][-1].replace(" ", next((c for c in text.iloc[0] if c in "-/."), " "))
        remedy = f"Give dayfirst= if the year is last, or date_format=, such as {example!r}."
        refuse_rows(text, text.notna(), f"Dates could be {', or '.join(spans)}", remedy)
    remedy = "Write four-digit years, or give date_format= with %y for 1969 to 2068."
    refuse_rows(text, ~full_year & (dates.year >= 2050), "The century is unclear", remedy)
    return dates


def _rivals(year_first: pd.DatetimeIndex, year_last: pd.DatetimeIndex, text: pd.Series) -> bool:
    """Tell whether dates such as 22.01.05 make as good a clock with the year in front."""
    # The days of one month are as regular as one day of many years. Then the year is last, unless
    # hyphens, or a last field that starts or ends a month, suggest otherwise.
    hinted = text.str.match(r"\d+-\d").any() or year_first.day.isin([1, 30, 31]).all()
    lead = _regularity(year_first) - _regularity(year_last)
    return lead > 0 or (lead == 0 and (hinted or np.ptp(year_first.day) > np.ptp(year_last.day)))


def _regularity(dates: pd.DatetimeIndex) -> float:
    """Return the share of their clock's stamps that dates fill, or 0 if they follow no clock."""
    dates = dates.unique()
    try:
        return len(dates) / (np.ptp(find_clock(dates).ticks(dates)) + 1)
    except ValueError:
        return 0
