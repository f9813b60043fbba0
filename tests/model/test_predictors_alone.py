"""Predicting from data that lacks the response."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import no_compute


def shops():
    rng = np.random.default_rng(0)
    coords = {"time": pd.date_range("2021-01-01", periods=120), "store": ["b", "c", "a"]}
    price = xr.DataArray(rng.normal(size=(120, 3)), coords)
    heat = xr.DataArray(rng.normal(size=120), {"time": coords["time"]})
    noise = rng.normal(0, 0.1, (120, 3))
    y = 20 + price * [-1, -2, -3] + heat + noise
    return xr.Dataset({"y": y, "z": y + price, "price": price, "heat": heat})


DATA = shops()
TRAIN, TEST = DATA.isel(time=slice(100)), DATA.isel(time=slice(100, None))
PLANS = TEST[["price", "heat"]]


def fit(response="y", **options):
    return TRAIN.direct.fit(response, **{"response_lags": [], "leading": ["price"], **options})


def test_it_is_a_plain_regression_from_the_first_row_on():
    made = fit(learner=LinearRegression()).predict(PLANS).sel(horizon=1)
    for store in DATA.store.values:
        own = TRAIN.sel(store=store)
        line = np.polyfit(own.price, own.y, 1)
        assert_allclose(made.sel(store=store), np.polyval(line, TEST.price.sel(store=store)))
    assert made.name == "y"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"horizon": 3, "leading": {"price": 4}, "predictors": ["heat"]},
        {"pool": ..., "transform": [xf.Log(), xf.Anomaly(7), xf.Standardize()]},
        {"leading": ["heat"], "learner": "tree"},
        {"leading": None, "features": [xf.Calendar("weekday")]},
        {"response": ["y", "z"]},
    ],
)
def test_the_response_makes_no_difference(options, tmp_path):
    fit(**options).save(tmp_path / "model.xf")
    model, past = xf.load(tmp_path / "model.xf"), TRAIN[["price", "heat"]]
    expected = model.predict(TEST, history=TRAIN, steps=model.horizon[-1])
    xr.testing.assert_identical(model.predict(PLANS, history=TRAIN), expected)
    with no_compute():
        lazy = model.predict(PLANS.chunk(time=7), history=past.chunk(store=2))
    xr.testing.assert_allclose(lazy, expected)
    xr.testing.assert_identical(
        model.forecast(past, future=PLANS), model.forecast(TRAIN, future=PLANS)
    )


def test_series_are_those_of_the_predictors_or_else_all_that_were_trained():
    model = fit(leading=["heat"])
    expected = model.predict(TEST)
    xr.testing.assert_identical(model.predict(TEST.heat), expected)
    for store in (["a", "b"], "c"):
        xr.testing.assert_identical(
            model.predict(PLANS.sel(store=store)), expected.sel(store=store)
        )


def test_the_history_may_be_a_table_of_predictors():
    model, table = fit(leading={"price": 1}), TRAIN[["price"]].to_dataframe().reset_index()
    made = model.predict(PLANS, history=table)
    xr.testing.assert_identical(made, model.predict(TEST, history=TRAIN))


def test_results_follow_the_predictors_in_order_and_precision():
    made = fit().predict(PLANS.transpose("store", "time").astype("float32"))
    assert (made.dims, made.dtype) == (("store", "time", "horizon"), np.float32)


def test_quantiles_and_steps_past_the_horizon_need_no_response():
    model = fit(leading=["price", "heat"]).calibrate(steps=3)
    asked = {"quantiles": [0.1, 0.9], "steps": 3, "history": TRAIN[["price", "heat"]]}
    made = model.predict(PLANS, **asked)
    assert made.notnull().all()
    xr.testing.assert_allclose(made, model.predict(TEST, **asked))


@pytest.mark.parametrize(
    "options",
    [
        {"response_lags": 1},
        {"features": [xf.Rolling(3)]},
        {"features": [xf.GroupMean(())]},
        {"transform": [xf.Difference()]},
        {"transform": [xf.WindowCenter(3)]},
        {"learner": "naive", "response_lags": "auto", "leading": None},
        {"response": ["y", "z"], "response_lags": {"y": 1, "z": []}},
    ],
)
def test_a_model_that_reads_the_response_asks_for_it(options):
    with pytest.raises(ValueError, match="There is no 'y' in the data"):
        fit(**options).predict(PLANS)


@pytest.mark.parametrize("call", ["loss", "backtest", "refit"])
def test_scoring_and_training_need_the_response(call):
    with pytest.raises(ValueError, match="There is no 'y' in the data"):
        getattr(fit(), call)(PLANS)
