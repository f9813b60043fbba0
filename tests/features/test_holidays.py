"""Public holidays and the ISO week, against dates looked up one at a time."""

import holidays
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import xforecast as xf
from samples import no_compute

VICTORIA = holidays.country_holidays("AU", "VIC")
DAY = pd.Timedelta(days=1)


def columns(time, feature):
    """Return the feature's columns at every time."""
    data = xr.DataArray(np.zeros(len(time)), {"time": time}, name="y")
    table = data.direct.prepare(response_lags=[], features=[feature]).table(1)
    return {name: table[f"{name}_Step1"].values for name in feature.names}


def count(first, last):
    return sum(day in VICTORIA for day in pd.date_range(first, last))


@pytest.mark.parametrize(
    "time",
    [
        pd.date_range("2019-12-01", periods=500),
        pd.date_range("1968-12-01", periods=500),
        pd.date_range("2021-12-20", periods=100, freq="B"),
        # Easter 2021 had the end of daylight saving in it.
        pd.date_range("2021-03-30", periods=500, freq="30min", tz="Australia/Melbourne"),
        pd.period_range("2020-12-20", periods=50, freq="D"),
        xr.date_range("2020-01-20", periods=120, calendar="noleap", use_cftime=True),
    ],
    ids=["daily", "around 1970", "business", "zoned", "periods", "noleap"],
)
def test_days_at_before_and_after_a_holiday_are_marked(time):
    found = columns(time, xf.Holidays("AU", "VIC", before=2))
    days = [pd.Timestamp(stamp.year, stamp.month, stamp.day) for stamp in time]
    for suffix, later in {"": 0, "_Before1": 1, "_Before2": 2, "_After1": -1}.items():
        expected = [day + later * DAY in VICTORIA for day in days]
        assert_array_equal(found[f"holiday_AU_VIC{suffix}"], expected)
    assert found["holiday_AU_VIC"].any()


@pytest.mark.parametrize(
    ("freq", "period"),
    [
        *[("W-MON", "W-SUN"), ("W-SUN", "W-SUN"), ("W-SAT", "W-SAT"), ("BME", "M")],
        *[(period + end, period) for period in "MQY" for end in "SE"],
    ],
)
def test_longer_steps_count_their_holidays(freq, period):
    time = pd.date_range("1995", periods=30, freq=freq)
    steps = time.to_period(period)
    for stamps in (time, steps):
        found = columns(stamps, xf.Holidays("AU", "VIC"))
        for suffix, later in {"": 0, "_Before1": 1, "_After1": -1}.items():
            expected = [count(step.start_time, step.end_time) for step in steps + later]
            assert_array_equal(found[f"holiday_AU_VIC{suffix}"], expected)


def test_a_region_adds_its_own():
    time = pd.date_range("2023-11-06", periods=3)  # around the Melbourne Cup
    assert_array_equal(columns(time, xf.Holidays("AU", "VIC"))["holiday_AU_VIC"], [0, 1, 0])
    assert_array_equal(columns(time, xf.Holidays("AU"))["holiday_AU"], [0, 0, 0])


@pytest.mark.parametrize("verb", ["fit", "auto"])
def test_a_saved_model_foresees_christmas_lazily_with_no_future(verb, tmp_path):
    time = pd.date_range("2017-01-01", "2023-12-27")
    truth = [50.0 - 20 * (day in VICTORIA) + 10 * (day + DAY in VICTORIA) for day in time]
    noise = np.random.default_rng(0).normal(0, 0.3, len(time))
    past = xr.DataArray(truth + noise, {"time": time}, name="y")[:-5]
    model = getattr(past.direct, verb)(horizon=5, features=[xf.Holidays("AU", "VIC")])
    model.save(tmp_path / "model.xf")
    with no_compute():
        made = xf.load(tmp_path / "model.xf").forecast(past.chunk(time=500))
    assert_allclose(made, truth[-5:], atol=1)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"country": "Australia"}, "country code"),
        ({"country": "AU", "subdiv": "CA"}, "subdivision of AU"),
        ({"country": "AU", "before": -1}, "before"),
        ({"country": "AU", "after": 1000}, "at most 60"),
    ],
)
def test_bad_settings_are_refused_at_once(arguments, problem):
    with pytest.raises(ValueError, match=problem):
        xf.Holidays(**arguments)


@pytest.mark.parametrize(
    ("time", "problem"),
    [
        (np.arange(30), "needs dates"),
        (xr.date_range("2000", periods=30, calendar="360_day"), "convert_calendar"),
        (xr.date_range("0850", periods=30, calendar="noleap"), "are known from"),
    ],
)
def test_times_that_have_no_holidays_are_refused(time, problem):
    with pytest.raises(ValueError, match=problem):
        columns(time, xf.Holidays("AU"))


@pytest.mark.parametrize(
    "time",
    [
        pd.date_range("1964-12-01", "1993-01-10"),
        pd.date_range("2020-12-26", periods=400, freq="h", tz="Pacific/Auckland"),
        pd.date_range("2014-01-05", periods=400, freq="W-SUN"),
    ],
)
def test_the_week_is_the_iso_week(time):
    assert_array_equal(columns(time, xf.Calendar("week"))["week"], time.isocalendar().week)
