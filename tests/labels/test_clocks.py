"""Every clock, checked against the date ranges of pandas and xarray."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import series

N = 60
CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
HOLIDAYS = pd.offsets.CustomBusinessDay(holidays=["2020-01-01", "2020-02-17", "2020-03-20"])


def dates(freq, start="2019-12-30", **options):
    return pd.date_range(start, periods=N, freq=freq, **options)


def climate(freq, calendar, start="2000-01-01", n=N):
    return xr.date_range(start, periods=n, freq=freq, calendar=calendar, use_cftime=True)


def middles(starts):
    return type(starts)([a + (b - a) / 2 for a, b in pairwise(starts)])


FIXED = ["ms", "250ms", "s", "min", "15min", "90min", "h", "6h", "36h", "D", "2D", "30D"]
ANCHORED = ["W", "W-WED", "2W", "4W", "MS", "ME", "2MS", "QS", "QE", "QS-FEB", "6MS", "YS", "YE"]
OFFSETS = ["YE-JUN", "2YS", "B", "BME", "BMS", "BQE", "BYE", "SMS", "SME", "WOM-3FRI"]
GUESSED = {
    "integers": pd.Index(np.arange(N)),
    "negative integers": pd.Index(np.arange(N) * 5 - 102),
    "unsigned": pd.Index(np.arange(N, dtype="uint8")),
    "years": pd.Index(np.arange(1950, 1950 + N, dtype="int16")),
    "floats": pd.Index(np.arange(N) / 10),
    "fractional years": pd.Index(1990 + np.arange(N) / 12),
    "float32": pd.Index(np.arange(N, dtype="float32") / 10),
    "timedeltas": pd.timedelta_range("-3h", periods=N, freq="3h"),
    "nanoseconds": dates("7ns"),
    **{freq: dates(freq) for freq in FIXED + ANCHORED + OFFSETS},
    **{f"days in {unit}": dates("D", unit=unit) for unit in ("s", "ms", "us", "ns")},
    "months in 1500": dates("MS", "1500-01-01", unit="s"),
    "business hours": dates("bh", "2020-01-06 11:00"),
    "shop hours": dates(pd.offsets.BusinessHour(start="08:30", end="19:30")),
    "last Thursdays": dates(pd.offsets.LastWeekOfMonth(weekday=3)),
    "business days at four": dates("B", "2020-01-01 16:00"),
    "six days a week": dates(pd.offsets.CustomBusinessDay(weekmask="1111110")),
    "weekends": dates(pd.offsets.CustomBusinessDay(weekmask="Sat Sun")),
    "the 15th": dates("MS") + pd.Timedelta(days=14),
    "the 28th": dates("MS") + pd.Timedelta(days=27),
    "the 30th": pd.DatetimeIndex(
        [pd.Timestamp("2020-01-30") + pd.DateOffset(months=n) for n in range(N)]
    ),
    "month ends at noon": dates("ME") + pd.Timedelta(hours=12),
    **{f"middle of {freq}": middles(dates(freq)) for freq in ("MS", "QS", "QS-DEC", "YS")},
    "middle day": middles(dates("MS")).normalize(),
    **{
        f"periods of {freq}": pd.period_range("2001-01-01", periods=N, freq=freq)
        for freq in ("h", "D", "W", "M", "2M", "Q", "Q-MAR", "Y")
    },
    "every third period": pd.period_range("2001-01", periods=3 * N, freq="M")[::3],
    **{
        f"{freq} from {start} in {zone}": dates(freq, start, tz=zone)
        for zone, start in [("Europe/London", "2021-03-27"), ("Australia/Melbourne", "2021-04-03")]
        for freq in ("30min", "h", "6h", "D", "B", "W", "MS", "ME")
    },
    "days that cross in the forecast": dates("D", "2021-01-29", tz="Europe/London"),
    "hours that cross in the forecast": dates("h", "2021-10-28 15:00", tz="Europe/London"),
    "utc days shown locally": dates("D", "2021-03-01", tz="UTC").tz_convert("Europe/Paris"),
    "local quarter days": dates("6h", "2021-03-20").tz_localize("Europe/Paris"),
    **{
        f"{freq} in {calendar}": climate(freq, calendar)
        for calendar in CALENDARS
        for freq in ("6h", "D", "MS", "ME", "YS")
    },
    **{f"mid-month in {c}": middles(climate("MS", c)) for c in CALENDARS},
    **{f"mid-year in {c}": middles(climate("YS", c)) for c in ("standard", "noleap", "360_day")},
    "mid-season in 360_day": middles(climate("QS-DEC", "360_day")),
    "from year 1": climate("MS", "noleap", "0001-01-01"),
    "from year 1, with no year 0": climate("MS", "julian", "0001-01-01"),
    "days from year 1": climate("D", "standard", "0001-01-01"),
    "the Gregorian reform": climate("D", "standard", "1582-09-10"),
}
NAMED = {
    "holidays": (dates(HOLIDAYS), HOLIDAYS),
    "every other business day": (dates("2B"), "2B"),
    "business hours": (dates("bh", "2020-01-06 11:00"), "bh"),
    "shop hours": (dates(hours := pd.offsets.BusinessHour(start="08:00", end="20:00")), hours),
    "last business days": (dates("BME"), "BME"),
    "days": (dates("D"), "D"),
    "days as a timedelta": (dates("D"), pd.Timedelta(days=1)),
    "hours from NumPy": (dates("h"), np.timedelta64(1, "h")),
    "Wednesdays as weeks": (dates("W-WED"), "W"),
    "month ends as months": (dates("ME"), "MS"),
    "mid-months": (middles(dates("MS")), pd.DateOffset(months=1)),
    "days as a DateOffset": (dates("D"), pd.DateOffset(days=1)),
    "zoned days": (dates("D", "2021-01-29", tz="Europe/London"), "D"),
    "noleap months": (climate("MS", "noleap"), "MS"),
    "periods": (GUESSED["periods of M"], "M"),
    "integers": (pd.Index(np.arange(N) * 2), 2),
    "halves": (pd.Index(np.arange(N) / 2), 0.5),
}
CLOCKS = {name: (time, None) for name, time in GUESSED.items()}
CLOCKS |= {f"named {name}": pair for name, pair in NAMED.items()}


def fit(y, **arguments):
    return y.direct.fit(horizon=3, response_lags=1, learner=LinearRegression(), **arguments)


def counting(time):
    return series(np.arange(len(time)), time)


def assert_stamps(found, expected):
    if expected.dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-6)
    else:
        assert list(found) == list(expected)
        assert found.dtype == expected.dtype or expected.dtype.kind in "iu"


@pytest.mark.parametrize("clock", CLOCKS)
def test_unsorted_times_with_gaps_are_continued(clock):
    time, freq = CLOCKS[clock]
    n = len(time) - 3
    kept = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(n), [1, 20, 21, 40]))
    y = counting(time)[kept]
    model = fit(y, freq=freq)
    forecast = model.forecast(y)
    assert_stamps(forecast.indexes["time"], time[n:])
    assert_allclose(forecast, [n, n + 1, n + 2])
    assert model.n_rows.values.tolist() == [np.isin(kept + h, kept).sum() for h in (1, 2, 3)]


@pytest.mark.parametrize("clock", CLOCKS)
def test_the_clock_runs_before_and_after_training(clock):
    time, freq = CLOCKS[clock]
    y = counting(time)
    model = fit(y[15:50], freq=freq)
    assert_stamps(model.forecast(y[:-3]).indexes["time"], time[-3:])
    predicted = model.predict(y[5:], history=y[:5])
    assert_stamps(predicted.indexes["time"], time[5:])
    assert_allclose(predicted, y[5:].broadcast_like(predicted))


@pytest.mark.parametrize(
    ("clock", "season"),
    {
        "integers": 1,
        "15min": 96,
        "h": 24,
        "D": 7,
        "B": 5,
        "W": 52,
        "MS": 12,
        "BME": 12,
        "SMS": 24,
        "QE": 4,
        "YS": 1,
        "business hours": 8,
        "periods of Q": 4,
        "every third period": 4,
        "mid-month in 360_day": 12,
    }.items(),
)
def test_the_season_follows_the_clock(clock, season):
    assert fit(counting(GUESSED[clock])).season == season


@pytest.mark.parametrize("clock", ["integers", "floats", "h", "MS", "B", "D in noleap"])
def test_duplicates_are_shown(clock):
    time = GUESSED[clock]
    with pytest.raises(ValueError, match=f"duplicate stamps: {time[7]}.*drop_duplicates"):
        fit(counting(time[[*range(30), 7]]))


@pytest.mark.parametrize("freq", ["h", "D", "W", "MS", "ME", "B"])
@pytest.mark.parametrize("place", [0, 9, N - 1])
def test_a_stray_stamp_is_shown(freq, place):
    time = dates(freq)
    stray = time[place] - pd.Timedelta(minutes=7)
    with pytest.raises(ValueError, match=f"off its clock.*\\): {stray}\\. .*resample"):
        fit(counting(time.delete(place).insert(place, stray)))


def test_a_mostly_absent_clock_must_be_confirmed():
    time = dates("D")[:10].append(dates("D", "2021-01-01")[:10])
    with pytest.raises(ValueError, match=r"absent, from 2020-01-09.*freq="):
        fit(counting(time))
    assert fit(counting(time), freq="D").n_rows.values.tolist() == [18, 16, 14]


def test_local_times_without_their_zone_are_explained():
    time = dates("h", "2021-10-30", tz="Europe/London").tz_localize(None)
    with pytest.raises(ValueError, match=r"2021-10-31 01:00.*daylight saving"):
        fit(counting(time))


def test_a_stamp_in_the_hour_that_daylight_saving_skips():
    naive = dates("D", "2021-03-01 02:30")
    time = naive.tz_localize("Europe/Paris", nonexistent="shift_forward")
    y = counting(time)
    assert fit(y).n_rows[0] == N - 1
    assert_stamps(fit(y[:26]).forecast(y[:26]).indexes["time"], time[26:29])


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_units_may_differ_between_calls(unit):
    model, y = fit(counting(dates("D", unit="us"))), counting(dates("D", unit=unit))
    assert model.forecast(y).time.dtype == y.time.dtype
    history = counting(dates("D", unit="s"))[:10]
    assert_allclose(model.predict(y[10:], history=history).sel(horizon=3), y[10:])


def test_results_are_in_the_zone_of_their_data():
    time = dates("h", tz="Europe/London")
    tokyo = time.tz_convert("Asia/Tokyo")
    forecast = fit(counting(time)).forecast(counting(tokyo[:-3]))
    assert_stamps(forecast.indexes["time"], tokyo[-3:])


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ("D", "h", "off its clock"),
        ("h", "D", "24 steps apart"),
        ("D", "MS", "28 steps apart"),
        ("MS", "ME", "off its clock"),
        ("MS", "QS", "3 steps apart"),
        ("B", "D", "off its clock"),
        ("D", "D in noleap", "noleap dates.*convert_calendar"),
        ("D in noleap", "D in 360_day", "360_day dates.*convert_calendar"),
        ("D", "days that cross in the forecast", "tz_localize"),
        ("D", "integers", "numbers.*assign_coords"),
        ("MS", "periods of M", "periods.*to_timestamp"),
    ],
)
def test_another_clock_is_refused(trained, given, message):
    model = fit(counting(GUESSED[trained]))
    with pytest.raises(ValueError, match=message):
        model.forecast(counting(GUESSED[given]))


@pytest.mark.parametrize("clock", ["h from 2021-03-27 in Europe/London", "6h", "MS", "B"])
def test_calendar_fields_are_those_of_pandas(clock):
    time, fields = GUESSED[clock], ["hour", "weekday", "day", "dayofyear", "month", "year"]
    fields = {"MS": fields[4:], "B": fields[1:]}.get(clock, fields)
    prepared = counting(time).direct.prepare(features=[xf.Calendar(*fields)])
    for field in fields:
        name = {"weekday": "day_of_week", "dayofyear": "day_of_year"}.get(field, field)
        assert_allclose(prepared.table(1)[f"{field}_Step1"].astype(float), getattr(time, name))
