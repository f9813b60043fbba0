import datetime as dt
import decimal
import uuid
import zoneinfo

import dateutil.tz
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas import offsets
from pandas.tseries.holiday import USFederalHolidayCalendar
from xarray.testing import assert_identical

import xforecast as xf
from samples import series
from saved.write import every_kind

N = 40
HOLIDAYS = ["2024-03-05", "2024-03-12", "2024-04-30", "2024-05-01", "2027-07-30"]


def dates(freq, **options):
    return pd.date_range("2024-03-01", periods=N, freq=freq, **options)


CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
ZONES = [
    "Europe/Paris",
    "UTC",
    zoneinfo.ZoneInfo("America/New_York"),
    # pandas 2 fails on dateutil's zones where the system's zone files are of the slim kind.
    *([dateutil.tz.gettz("Australia/Melbourne")] if pd.__version__ >= "3" else []),
    dateutil.tz.tzutc(),
    dateutil.tz.tzoffset(None, -3600),
    dt.timezone(dt.timedelta(hours=5, minutes=30)),
]
OFFSETS = [
    offsets.BusinessDay(2),
    offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed", holidays=HOLIDAYS),
    offsets.BusinessHour(start=["08:00", "14:00"], end=["12:00", "17:00"]),
    offsets.CustomBusinessHour(holidays=HOLIDAYS),
    offsets.CustomBusinessMonthEnd(holidays=HOLIDAYS),
    offsets.CustomBusinessMonthBegin(calendar=USFederalHolidayCalendar()),
    offsets.BQuarterEnd(startingMonth=2),
    offsets.BYearBegin(month=4),
    offsets.SemiMonthEnd(day_of_month=10),
    offsets.WeekOfMonth(week=2, weekday=4),
    offsets.LastWeekOfMonth(weekday=1),
    offsets.FY5253Quarter(weekday=5, startingMonth=1, variation="last"),
    offsets.Easter(),
    pd.DateOffset(months=2),
]
CLOCKS = [
    (np.arange(N) * 5 + 2**55, None),
    (np.arange(N) / 10, None),
    (pd.timedelta_range(0, periods=N, freq="90s"), None),
    *((dates(freq), None) for freq in ("7ns", "h", "W", "B", "MS", "QE", "YS", "BME", "SMS")),
    *((dates(freq, tz=zone), None) for zone in ZONES for freq in ("D", "6h")),
    *((pd.period_range("2000", periods=N, freq=f), None) for f in ("M", "Q-NOV", "W", "h")),
    *(
        (xr.date_range("0001-01-01", periods=N, freq=freq, calendar=name, use_cftime=True), None)
        for name in CALENDARS
        for freq in ("D", "ME")
    ),
    *((dates(offset), offset) for offset in OFFSETS),
]

CFTIMES = xr.date_range("2000-02-28", periods=3, calendar="360_day", use_cftime=True)
LABELS = {
    "text": ["b", "é<", ""],
    "object text": np.array(["b", "a", "c"], object),
    "bytes": np.array([b"b", b"\xff", b"c"]),
    "integers": np.array([3, 1, 2], np.int16),
    "huge": np.array([2**64 - 1, 1, 2], np.uint64),
    "floats": [0.1, np.inf, -2.5],
    "float32": np.array([0.1, 0.3, 0.2], np.float32),
    "booleans": [True, False],
    "nullable": pd.array([3, 1, 2], "Int64"),
    "dates": pd.to_datetime(["2020-01-02", "2020-01-01", "1999-01-01"]),
    "zoned": dates("h", tz="Asia/Tokyo")[:3],
    "days": [dt.date(2020, 1, 2), dt.date(2020, 1, 1)],
    "durations": pd.to_timedelta([1, 3, 2], "D"),
    "periods": pd.period_range("2000", periods=3, freq="Q-NOV"),
    "cftime": CFTIMES,
    "categorical": pd.Categorical(["lo", "hi"], ["lo", "mid", "hi"], ordered=True),
    "intervals": pd.IntervalIndex.from_breaks([0, 0.5, 2, 3], closed="left"),
    "date intervals": pd.interval_range(pd.Timestamp("2020"), periods=3),
    "bins": pd.cut([1, 5, 9], 3),
    "mixed": np.array([1, "1", 2.5], object),
    "decimals": [decimal.Decimal("1.10"), decimal.Decimal(2)],
    "uuids": [uuid.UUID(int=2), uuid.UUID(int=1)],
}


def through_file(model, folder):
    model.save(folder / "model.xf")
    return xf.load(folder / "model.xf")


def labelled(labels, attrs=None):
    values = np.random.default_rng(0).normal(size=(N, len(labels))).cumsum(0)
    data = xr.DataArray(values, {"time": np.arange(N), "site": labels}, name="y")
    data["site"].attrs.update(attrs or {})
    return data


@pytest.mark.parametrize(("time", "freq"), CLOCKS)
def test_clocks_survive(time, freq, tmp_path):
    past = series(2.0 * np.arange(N), time).isel(time=slice(N - 8))
    model = past.direct.fit(horizon=8, response_lags=1, freq=freq)
    loaded = through_file(model, tmp_path)
    assert_identical(loaded.forecast(past), model.forecast(past))
    found = loaded.forecast(past).indexes["time"]
    if found.dtype.kind == "f":
        np.testing.assert_allclose(found, time[-8:])
    else:
        assert list(found) == list(time[-8:])
    assert list(map(str, loaded.training_period)) == list(map(str, model.training_period))


@pytest.mark.parametrize("kind", LABELS)
def test_series_labels_survive(kind, tmp_path):
    data = labelled(LABELS[kind])
    model = data.direct.fit(response_lags=2, dim="time")
    loaded, backwards = through_file(model, tmp_path), data.isel(site=slice(None, None, -1))
    assert_identical(loaded.forecast(backwards), model.forecast(backwards))
    found, expected = loaded.n_rows.indexes["site"], model.n_rows.indexes["site"]
    assert (type(found), found.dtype, list(found)) == (
        type(expected),
        expected.dtype,
        list(expected),
    )


@pytest.mark.parametrize("kind", sorted(set(LABELS) - {"mixed", "floats"}))
@pytest.mark.parametrize("role", ["groupby", "categorical"])
def test_groups_and_categories_survive(kind, role, tmp_path):
    data = labelled(np.arange(len(LABELS[kind]))).assign_coords(kind=("site", LABELS[kind]))
    options = {"predictors": ["kind"], "pool": ...} if role == "categorical" else {}
    model = data.direct.fit(response_lags=2, **{role: "kind"}, **options)
    loaded = through_file(model, tmp_path)
    assert_identical(loaded.forecast(data), model.forecast(data))
    assert_identical(loaded.coefficients, model.coefficients)


def test_data_with_no_name_or_labels_survives(tmp_path):
    data = xr.DataArray(labelled([1, 2]).values, dims=("time", "site"))
    model = data.direct.fit(response_lags=2)
    assert_identical(through_file(model, tmp_path).forecast(data), model.forecast(data))


def test_attributes_survive_with_their_types(tmp_path):
    attrs = every_kind()
    model = labelled([1, 2], attrs).direct.fit(response_lags=2)
    assert repr(through_file(model, tmp_path).n_rows.site.attrs) == repr(attrs)


def test_an_attribute_of_another_type_is_refused_with_the_remedy(tmp_path):
    model = labelled([1, 2], {"reader": open}).direct.fit(response_lags=2)
    with pytest.raises(TypeError, match=r"open.*attribute, make it text"):
        model.save(tmp_path / "model.xf")
    assert not list(tmp_path.iterdir())
