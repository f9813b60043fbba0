"""Runs of stamps on every kind of clock."""

import numpy as np
import pandas as pd
import xarray as xr


def _cftime(start, freq, calendar):
    return lambda n: xr.date_range(start, periods=n, freq=freq, calendar=calendar, use_cftime=True)


def _dates(start, freq, tz=None):
    return lambda n: pd.date_range(start, periods=n, freq=freq, tz=tz)


#: Each gives the first n stamps. The zoned ones cross a change of daylight saving early on.
DATED = {
    "half-hourly": _dates("2020-02-28 21:30", "30min"),
    "zoned hourly": _dates("2021-04-02 03:00", "h", "Australia/Melbourne"),
    "zoned daily": _dates("2021-02-10", "D", "Europe/London"),
    "daily": _dates("2019-12-20", "D"),
    "business": _dates("2020-01-02", "B"),
    "opening hours": _dates("2020-01-02 11:00", "bh"),
    "half months": _dates("2001-01-01", "SMS"),
    "weekly": _dates("2019-11-04", "W-MON"),
    "month ends": _dates("1965-03-31", "ME"),
    "first working days": _dates("2001-01-01", "BMS"),
    "quarters": _dates("1990-04-01", "QS"),
    "periods": lambda n: pd.period_range("2001-05", periods=n, freq="M"),
    "noleap daily": _cftime("2020-01-20", "D", "noleap"),
    "360-day monthly": _cftime("0850-02-01", "MS", "360_day"),
}
CLOCKS = {
    **DATED,
    "integers": lambda n: 100 + 5 * np.arange(n),
    "durations": lambda n: pd.timedelta_range("1h", periods=n, freq="6h"),
}


def weekday(time):
    return time.day_of_week if isinstance(time, pd.DatetimeIndex) else time.dayofweek


def day_of_year(time):
    return time.day_of_year if isinstance(time, pd.DatetimeIndex) else time.dayofyear
