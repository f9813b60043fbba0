"""Other libraries' tables, tables beside the data, and results as tables."""

import datetime
import decimal
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import xforecast as xf
from samples import no_compute, panel

DAYS = pd.date_range("2024-03-01", periods=60)
LIBRARIES = [pd.DataFrame, pl.from_pandas, lambda table: pl.from_pandas(table).lazy(), pa.table]


def long(data):
    return data.to_dataframe().reset_index().sample(frac=1, random_state=0, ignore_index=True)


def split(data):
    return data.isel(time=slice(50)), data.isel(time=slice(50, None))


def fit(data, response="y", **arguments):
    return data.direct.fit(response, horizon=2, response_lags=2, leading=["price"], **arguments)


@pytest.mark.parametrize("convert", LIBRARIES[1:])
@pytest.mark.parametrize(
    "time", [DAYS[:2], DAYS[:2].tz_localize("Asia/Tokyo"), ["1/31/24", "2/1/24"]]
)
def test_other_libraries_read_like_pandas(convert, time):
    table = pd.DataFrame({"t": [*time, *time], "shop": list("bbaa"), "y": np.float32([1, 2, 3, 4])})
    table["n"] = pd.array([1, None, 3, 4], "Int64")
    table["deal"] = pd.array([True, None, False, True], "boolean")
    table["sky"] = pd.Categorical(["sun", None, "fog", ""])
    table["note"] = pd.array([None] * 4, "string")
    result = xf.from_frame(convert(table), "t", "shop")
    xr.testing.assert_identical(result, xf.from_frame(table, "t", "shop"))
    assert result.y.dtype == "float32" and result.deal.dtype == "float64"


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_plain_dates_and_decimals(make):
    days = [datetime.date(2024, 1, day) for day in (2, 1)]
    ds = xf.from_frame(make({"day": days, "price": [decimal.Decimal("1.25"), None]}))
    assert list(ds.indexes["day"]) == list(pd.date_range("2024-01-01", periods=2))
    assert_array_equal(ds.price, [np.nan, 1.25])


@pytest.mark.parametrize("convert", LIBRARIES)
def test_future_and_history_as_tables(convert):
    train, test = split(panel(time=DAYS))
    model, past, plan = fit(train), convert(long(train)), convert(long(test.price))
    same = xr.testing.assert_identical
    same(model.forecast(train, future=plan), model.forecast(train, future=test))
    same(model.predict(test, history=past), model.predict(test, history=train))
    same(model.loss(test, history=past), model.loss(test, history=train))
    same(*(model.backtest(test, history=given).forecasts for given in (past, train)))
    same(*(test.direct.prepare(model, history=given).table(1) for given in (past, train)))


@pytest.mark.parametrize(
    "time",
    [
        np.arange(40_000, 40_060),
        DAYS.tz_localize("Europe/Paris"),
        pd.period_range("2020-01", periods=60, freq="M"),
        xr.date_range("2000-01-01", periods=60, calendar="360_day", use_cftime=True),
    ],
)
def test_a_future_table_on_any_clock(time):
    train, test = split(panel(time=time))
    model = fit(train)
    expected = model.forecast(train, future=test)
    xr.testing.assert_identical(model.forecast(train, future=xf.to_frame(test.price)), expected)


def test_a_future_table_is_matched_by_whatever_keys_it_has():
    train, test = split(panel(time=DAYS))
    model, plan = fit(train), long(test).rename(columns={"time": "Date", "store": "STORE"})
    expected = model.forecast(train, future=test)
    for part in [{}, {"store": "a"}, {"store": ["c", "a"], "item": 20}]:
        xr.testing.assert_allclose(model.forecast(train.sel(part), future=plan), expected.sel(part))

    by_state = test.price.groupby("state").mean()
    by_store = by_state.sel(state=train.state).to_dataset()
    expected = model.forecast(train, future=by_store)
    xr.testing.assert_identical(model.forecast(train, future=long(by_state)), expected)


def test_tables_beside_flat_and_lazy_data():
    train, test = (long(part[["y", "price"]]) for part in split(panel(time=DAYS)))
    data, later = (xf.from_frame(t, "time", ["store", "item"], flat=True) for t in (train, test))
    model = fit(data)
    with no_compute():
        lazy = model.forecast(data.assign(y=data.y.variable.chunk({"series": 5})), future=test)
    xr.testing.assert_allclose(lazy, model.forecast(data, future=later))


@pytest.mark.parametrize("other", ["seen", "plan"])
def test_tables_beside_several_responses(other):
    train, test = split(panel(time=DAYS).assign(plan=lambda ds: ds.seen.mean("item")))
    if other == "plan":
        train, test = (ds.assign(y=ds.y.mean("item")) for ds in (train, test))
    model = fit(train, ["y", other])
    xr.testing.assert_allclose(
        model.predict(test, history=long(train)), model.predict(test, history=train)
    )


def test_series_that_a_plan_leaves_out_are_reported():
    train, test = split(panel(time=DAYS))
    with pytest.warns(UserWarning, match="3 series.*'price'"):
        forecast = fit(train).forecast(train, future=long(test.price).query("store != 'a'"))
    assert set(xf.to_frame(forecast).store) == set("bcd")


def test_a_history_without_its_zeros_is_reported():
    data = panel(time=DAYS)
    train, test = split(data.assign(y=(data.seen.round() ** 2)))
    with pytest.warns(UserWarning, match="fill="):
        fit(train).predict(test, history=long(train[["y", "price"]]).query("y > 0"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda plan: plan.rename(columns={"store": "shop", "state": "x"}), "duplicated.*'store'"),
        (lambda plan: plan.assign(store=plan.store.str.upper()), "No row is of the data's"),
        (lambda plan: plan[plan.time != DAYS[51]], "no value of 'price' at 2024-04-21"),
        (lambda plan: plan.drop(columns="time"), "future=.*'time'"),
        (lambda plan: plan.rename(columns={"price": "cost"}), "no 'price' in future"),
        (lambda plan: plan.iloc[:0], "no rows"),
        (lambda plan: plan.to_dict(), "not dict.*Dataset"),
    ],
)
def test_bad_plans(spoil, message):
    train, test = split(panel(time=DAYS))
    with pytest.raises((TypeError, ValueError), match=f"(?s){message}"):
        fit(train).forecast(train, future=spoil(long(test.price)))


@pytest.mark.parametrize("seed", range(5))
def test_a_ragged_table_comes_back(seed):
    table = long(panel(seed, time=DAYS.tz_localize("Asia/Tokyo"))[["y", "seen"]])
    table = table.sample(frac=0.3, random_state=seed).query("store != 'a' or item != 10")
    keys = ["time", "store", "item"]
    back = xf.to_frame(xf.from_frame(table, "time", keys[1:]).chunk(store=2))
    expected = table.sort_values(keys, ignore_index=True)
    pd.testing.assert_frame_equal(back, expected, check_like=True, check_dtype=False)


@pytest.mark.parametrize("response", ["y", ["y", "seen"]])
def test_quantiles_are_columns_and_unsold_items_have_no_rows(response):
    data = panel(time=DAYS)[["y", "seen"]]
    data = data.where((data.store != "a") | (data["item"] != 10))
    model = data.direct.fit(response, horizon=2, response_lags=1).calibrate()
    forecast = model.forecast(data, quantiles=[0.025, 0.9])
    table = xf.to_frame(forecast)
    names = [f"{name}_q{q}" for name in np.atleast_1d(response) for q in (0.025, 0.9)]
    assert list(table)[:3] == ["time", "store", "item"] and list(table)[5:] == names
    assert len(table) == 2 * 11
    y = forecast if response == "y" else forecast.y
    for row in table.to_dict("records"):
        cell = y.sel({key: row[key] for key in ("time", "store", "item")})
        assert [row["y_q0.025"], row["y_q0.9"]] == list(cell.values)
    assert len(xf.to_frame(model.forecast(data, samples=3))) == 2 * 11 * 3


@pytest.mark.parametrize("response", ["y", ["y", "seen"]])
def test_a_backtest_has_what_happened_beside_each_forecast(response):
    data = panel(time=DAYS.tz_localize("Europe/Paris"))
    scores = fit(split(data)[0], response).backtest(data)
    table = xf.to_frame(scores)
    truth = long(data.y).set_index(["time", "store", "item"]).y
    assert_array_equal(table.y_observed, truth.reindex(table.set_index(truth.index.names).index))
    errors = ((table.y - table.y_observed) ** 2).groupby(
        [table.horizon, table.store, table["item"]]
    )
    losses = xf.to_frame(scores.loss()).set_index(["horizon", "store", "item"]).sort_index()
    assert_allclose(losses.y, errors.mean())


def test_odd_things_to_turn_into_tables():
    assert xf.to_frame(xr.DataArray(2.5)).to_dict("list") == {"y": [2.5]}
    assert xf.to_frame(xr.DataArray([np.nan, 1], dims="t")).to_dict("list") == {"t": [1], "y": [1]}
    with pytest.raises(ValueError, match="table of their own"):
        xf.to_frame(xr.Dataset({"a": ("x", [1]), "b": ("y", [1])}))
    with pytest.raises(TypeError, match="not list"):
        xf.to_frame([1])


def test_integer_time_is_found_by_fit(tmp_path):
    table = long(panel()[["y", "price"]]).rename(columns={"time": "week"})
    xf.from_frame(table, "week", ["store", "item"]).to_netcdf(tmp_path / "data.nc")
    data = xr.load_dataset(tmp_path / "data.nc").transpose("item", "week", "store")
    for model in (data.direct.fit("y", horizon=2), data.y.direct.auto(horizon=2, progress=False)):
        assert model.forecast(data).week.values.tolist() == [60, 61]


@pytest.mark.parametrize("levels", [[1, 2], [False, True], ["none", "half"]])
def test_categories_in_a_ragged_plan(levels):
    data = panel(time=DAYS)
    data["price"] = data.y.copy(data=np.array(levels)[(data.seen.values > 0) * 1])
    train, test = split(data.assign(y=data.y.where((data.store != "a") | (data["item"] != 10))))
    model = fit(train, categorical=["price"])
    plan = pl.from_pandas(long(test[["y", "price"]]).dropna())
    xr.testing.assert_allclose(*(model.forecast(train, future=given) for given in (plan, test)))


def test_the_manual_runs():
    page = (Path(__file__).parents[2] / "notebooks" / "tables.md").read_text("utf-8")
    names = {}
    exec("".join(re.findall(r"(?s)```python\n(.*?)```", page)), names)
    assert len(names["result"]) == 7 * 4 and names["north"].sizes == {"day": 7, "shelf": 2}
