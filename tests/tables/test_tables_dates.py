"""Dates written as numbers, with two-digit years, or held by Arrow."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import series

CODES = {
    "%G%V": (pd.date_range("2020-01-06", "2021-12-27", freq="W-MON"), "year and week"),
    "%Y%m": (pd.date_range("2020-01", periods=30, freq="MS"), "year and month"),
    "%Y%q": (pd.date_range("2015-01", periods=30, freq="QS"), "year and quarter"),
    "%Y%j": (pd.date_range("2020-12-10", periods=40), "year and day of the year"),
    "%Y%m%d": (pd.date_range("2021-01-01", periods=31), "year, month and day"),
    "%Y%m%d%H": (pd.date_range("2021-01-31", periods=40, freq="h"), "date and hour"),
    "%Y%m%d%H%M": (pd.date_range("2021-01-31", periods=40, freq="50min"), "date and time"),
}


def coded(code):
    time = CODES[code][0]
    return np.array(time.year * 10 + time.quarter if "%q" in code else time.strftime(code), int)


def table(time):
    return pd.DataFrame({"ds": time, "y": np.arange(len(time))})


def from_text(frame, *keys, **options):
    return xf.read_csv(io.StringIO(frame.to_csv(index=False)), *keys, **options)


def forecast(y, **arguments):
    model = y.direct.fit(horizon=2, response_lags=1, learner=LinearRegression(), **arguments)
    return model.forecast(y)


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("dtype", [int, float])
def test_a_coded_coordinate_is_refused_with_a_conversion_that_works(code, dtype):
    time, name = CODES[code]
    ds = series(np.arange(len(time)), coded(code).astype(dtype))
    with pytest.raises(ValueError, match=f"look like a {name}.*freq=1") as error:
        forecast(ds)
    conversion = str(error.value).split("] = ")[1].split(", or give")[0]
    converted = eval(conversion, {"pd": pd, "ds": ds})
    assert list(converted.to_timestamp() if "%q" in code else converted) == list(time)


def test_the_months_of_one_year_are_not_counted_on_unless_asked():
    y = series(np.arange(12), np.arange(202401, 202413))
    with pytest.raises(ValueError, match="year and month or a year and week"):
        forecast(y)
    assert forecast(y, freq=1).time.values.tolist() == [202413, 202414]


@pytest.mark.parametrize("read", [xf.from_frame, from_text])
@pytest.mark.parametrize("code", CODES)
def test_a_coded_column_is_read_or_refused_with_its_format(code, read):
    time, frame = CODES[code][0], table(coded(code))
    assert list(read(frame, "ds", date_format=code).indexes["ds"]) == list(time)
    if "%d" in code:
        assert list(read(frame, "ds").indexes["ds"]) == list(time)
    else:
        with pytest.raises(ValueError, match=f"(?s){CODES[code][1]}.*date_format='{code}'"):
            read(frame, "ds")


@pytest.mark.parametrize("start", [0, 1950, 2001, 20_001, 190_001, 200_001, 201_990, 1_700_000_000])
@pytest.mark.parametrize("step", [1, 7, 10, 100, 3600])
def test_years_and_counts_stay_numbers(start, step):
    time = start + step * np.arange(42)
    y = xf.from_frame(table(time[:40]), "ds").y
    assert forecast(y, dim="ds").ds.values.tolist() == time[40:].tolist()


@pytest.mark.parametrize("mark", "-/.")
def test_two_digit_years_first_show_both_readings(mark):
    time, spelling = pd.date_range("2022-01", "2024-12", freq="MS"), mark.join(["%y", "%m", "%d"])
    frame = table(time.strftime(spelling))
    readings = "day-first, 2001-01-22 to 2001-12-24, or year-first, 2022-01-01 to 2024-12-01"
    with pytest.raises(ValueError, match=f"(?s){readings}.*{spelling}"):
        from_text(frame, "ds")
    assert list(from_text(frame, "ds", date_format=spelling).indexes["ds"]) == list(time)


@pytest.mark.parametrize("seed", range(60))
def test_two_digit_years_are_never_misread(seed):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("1995") + pd.Timedelta(days=rng.integers(30 * 365))
    freq = ["D", "B", "W", "MS", "ME", "QS"][seed % 6]
    time = pd.date_range(start, periods=rng.integers(8, 60), freq=freq)
    for spelling in ["%y-%m-%d", "%y/%m/%d", "%y-%b-%d", "%d/%m/%y", "%d-%b-%y", "%m/%d/%y"]:
        try:
            found = xf.from_frame(table(time.strftime(spelling)), "ds").indexes["ds"]
        except ValueError as error:
            assert "date_format=" in str(error) or "dayfirst=" in str(error)
            assert spelling.startswith("%y") or time.day.max() <= 12
        else:
            assert list(found) == list(time)


@pytest.mark.parametrize("kind", ["naive", "zoned", "days", "durations", "text", "index"])
def test_arrow_columns_read_like_numpy_ones(kind):
    pyarrow = pytest.importorskip("pyarrow")
    time = pd.date_range("2024-03-01", periods=40, tz="Europe/Paris" if kind == "zoned" else None)
    frame = table({"durations": time - time[0], "text": time.astype(str)}.get(kind, time))
    frame = frame.assign(shop="a", heat=np.float32(0.5), opened=pd.Timestamp("2020"))
    arrow = frame.convert_dtypes(dtype_backend="pyarrow")
    arrow["shop"] = arrow["shop"].astype(pd.ArrowDtype(pyarrow.dictionary("int8", "string")))
    if kind == "days":
        arrow["ds"] = arrow["ds"].astype("date32[pyarrow]")
        frame["ds"] = frame["ds"].dt.as_unit("ms")  # as pandas converts them
    before = arrow.copy()
    ds = xf.from_frame(arrow.set_index("ds") if kind == "index" else arrow, "ds", "shop")
    xr.testing.assert_equal(ds, xf.from_frame(frame, "ds", "shop"))
    assert ds.heat.dtype == "float32" and ds.opened.dtype.kind == "M"
    assert_allclose(forecast(ds.y).squeeze(), [40, 41])
    pd.testing.assert_frame_equal(arrow, before)
