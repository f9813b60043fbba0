import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import xforecast as xf
from samples import no_compute, panel, ramp

STATISTICS = ["mean", "std", "min", "max", "sum"]
WINDOWS = [xf.Rolling(5, s, min_periods=3) for s in STATISTICS]
WINDOWS += [*map(xf.Expanding, STATISTICS), xf.EWM(0.3)]
OPTIONS = {
    "plain": {},
    "pooled": {"pool": "store", "predictors": ["size", "state"]},
    "leading": {"leading": {"price": [0, 4], "plan": [1]}},
    "windows": {"features": WINDOWS, "pool": ...},
    "leading windows": {
        "leading": ["price"],
        "features": [xf.Rolling(4, variable="price"), xf.EWM(0.2, "price")],
    },
    "clock": {"features": [xf.Calendar("weekday", "day"), xf.Fourier("year")], "pool": ...},
    "values": {"transform": [xf.Log(), xf.Detrend(), xf.Anomaly("week"), xf.Standardize()]},
    "power": {"transform": [xf.BoxCox()]},
    "differences": {"transform": [xf.Difference(), xf.Difference(7)], "features": WINDOWS[::3]},
    "centred": {"transform": [xf.WindowCenter(6)], "features": WINDOWS, "pool": ...},
    "filled": {
        "transform": [xf.FillForward(3), xf.Difference(2), xf.WindowCenter()],
        "features": WINDOWS[::2],
        "leading": ["price"],
    },
    "tree": {"learner": DecisionTreeRegressor(max_depth=4), "pool": ..., "leading": ["plan"]},
}


def daily(gaps=0.0):
    return panel(n_times=90, gaps=gaps, time=pd.date_range("2024-01-01", periods=90))


def appending(model, data, n_known, steps):
    """Forecast, write the forecasts into the data as if they had happened, and go again."""
    data = data.copy(deep=True)
    for stop in range(n_known, n_known + steps, model.horizon[-1]):
        made = model.forecast(data.isel(time=slice(stop)), future=data)
        data.y[stop : stop + len(made)] = made.values
    return data.y[n_known : n_known + steps]


def reading_a_hole(model, data, n_known, steps):
    """Mark the steps that read a missing value of a plan, which no estimate may replace."""
    holes = xr.zeros_like(data.y, bool)
    for name, lags in model.leading_lags.items():
        missing = data[name].isnull() & (data.time >= data.time[n_known])
        for lag in lags:
            holes = holes | missing.shift(time=lag, fill_value=False)
    return holes[n_known : n_known + steps]


@pytest.mark.filterwarnings("ignore:.*series have data")
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(
    ("horizon", "strategy", "gaps"), [(1, "direct", 0), (3, "direct", 0.04), (3, "multioutput", 0)]
)
def test_feeding_back_is_appending_and_forecasting_again(options, horizon, strategy, gaps):
    data = daily(gaps)
    arguments = {"horizon": horizon, "response_lags": [1, 4], "strategy": strategy}
    model = data.isel(time=slice(60)).direct.fit("y", **arguments, **OPTIONS[options])
    backtest = model.backtest(data, steps=8, stride=5).forecasts
    predicted = model.predict(data, steps=8)
    for number, n_known in enumerate([60, 65]):
        expected = appending(model, data, n_known, 8)
        if options != "tree":  # which takes missing values as they are
            expected = expected.where(~reading_a_hole(model, data, n_known, 8))
        assert expected.notnull().any()
        known = data.isel(time=slice(n_known))
        assert_allclose(model.forecast(known, future=data, steps=8), expected)
        assert_allclose(backtest[number], expected)
        assert_allclose(predicted.values[n_known + np.arange(8), np.arange(8)], expected)


@pytest.mark.parametrize(
    "transform", [[], [xf.Standardize()], [xf.Log(offset=5)], [xf.Difference()]]
)
def test_what_is_fed_back_is_within_the_bounds(transform):
    data = daily()
    options = {"horizon": 2, "response_lags": 3, "bounds": (29.5, 30.5), "transform": transform}
    model = data.isel(time=slice(60)).direct.fit("y", **options)
    expected = appending(model, data, 60, 9)
    assert {29.5, 30.5} <= set(expected.values.flat)
    assert_allclose(model.forecast(data.isel(time=slice(60)), steps=9), expected)
    assert_allclose(model.backtest(data, steps=9).forecasts[0], expected)


def test_a_ramp_runs_on():
    model = ramp().direct.fit(horizon=4, response_lags=1, learner=LinearRegression())
    assert_allclose(model.forecast(ramp(), steps=10), np.arange(60, 80, 2))
    assert_allclose(model.forecast(ramp(), steps=2), [60, 62])


def test_observed_predictors_feed_back_only_with_a_scenario():
    data = daily()
    past = data.isel(time=slice(60))
    model = past.direct.fit(
        "y", horizon=2, predictors={"seen": 2}, features=[xf.Expanding("max", "seen")]
    )
    assert_allclose(model.forecast(past, future=data, steps=6), appending(model, data, 60, 6))
    with pytest.raises(ValueError, match=r"'seen' at .*2024-03-01"):
        model.forecast(past, steps=6)
    for call in (model.predict, model.backtest):
        with pytest.raises(ValueError, match="'seen' after the origin"):
            call(data, steps=3)


def test_an_old_enough_lag_of_an_observed_predictor_needs_no_future():
    data = daily()
    past = data.isel(time=slice(60))
    model = past.direct.fit("y", predictors={"seen": [5]})
    assert_allclose(model.forecast(past, steps=5), appending(model, data, 60, 5))
    assert_allclose(model.backtest(data, steps=5).forecasts[0], model.forecast(past, steps=5))
    with pytest.raises(ValueError, match="'seen' after the origin"):
        model.backtest(data, steps=6)


@pytest.mark.parametrize("steps", [None, 7])
def test_totals_come_from_one_origin(steps):
    data = daily()
    model = data.direct.fit("y", horizon=3, transform=[xf.Log()])
    totals = model.predict(data, steps=steps, cumulative=True)
    expected = model.forecast(data.isel(time=slice(70)), steps=steps).cumsum("time")
    made = np.arange(len(expected))
    assert_allclose(totals.values[70 + made, made], expected)


def test_feeding_back_stays_lazy():
    data = daily(0.02)
    model = data.direct.fit("y", horizon=2, **OPTIONS["filled"])
    with no_compute():
        lazy = model.predict(data.chunk(time=11, store=3), steps=5, cumulative=True)
    xr.testing.assert_allclose(lazy, model.predict(data, steps=5, cumulative=True))


@pytest.mark.parametrize(
    "learner", [Ridge(2.0), DecisionTreeRegressor(max_depth=3, random_state=0)]
)
def test_multioutput_is_one_scikit_learn_fit(learner):
    data = panel(gaps=0.03).isel(store=0, item=0)
    model = data.direct.fit(
        "y",
        horizon=[1, 3],
        response_lags=2,
        leading=["plan"],
        learner=learner,
        strategy="multioutput",
    )
    y, plan = data.y.to_series(), data.plan.to_series()
    table = np.c_[y, y.shift(1), plan.shift(-3), plan.shift(-1), y.shift(-1), y.shift(-3)]
    rows = table[1:-3][~np.isnan(table[1:-3, 4:]).any(axis=1)]
    if isinstance(learner, Ridge):
        rows = rows[~np.isnan(rows).any(axis=1)]
    expected = learner.fit(rows[:, :4], rows[:, 4:]).predict(table[[50], :4])[0]
    assert_allclose(model.forecast(data.isel(time=slice(51)), future=data), expected)
    assert (model.n_rows == len(rows)).all()


@pytest.mark.parametrize("strategy", ["direct", "multioutput"])
@pytest.mark.parametrize("options", [{"transform": [xf.FillForward(9)]}, OPTIONS["tree"]])
def test_a_backtest_never_pads_leading_values_past_the_data(strategy, options):
    data = daily()
    arguments = {"horizon": 2, "strategy": strategy, "leading": ["plan"], **options}
    model = data.isel(time=slice(60)).direct.fit("y", **arguments)
    short = model.backtest(data.isel(time=slice(70)), steps=5, stride=2).forecasts
    whole = model.backtest(data, steps=5, stride=2).forecasts.sel(origin=short.origin)
    furthest = short.horizon + short.horizon % 2 * (strategy == "multioutput")
    known = xr.DataArray(np.arange(59, 69, 2), dims="origin") + furthest < 70
    xr.testing.assert_allclose(short, whole.where(known))


def test_what_cannot_be_fed_back_is_refused():
    data = daily()
    past = data.isel(time=slice(60))
    sparse = past.direct.fit("y", horizon=[1, 3])
    for options in ({"steps": 6}, {"cumulative": True}):
        with pytest.raises(ValueError, match="horizon has gaps"):
            sparse.predict(data, **options)
    model = past.direct.fit("y", leading=["plan"], transform=[xf.FillForward(5)])
    with pytest.raises(ValueError, match=r"'plan' at .*2024-03-04"):
        model.forecast(past, future=data.isel(time=slice(63)), steps=4)
    for steps in (0, 2.5, 10**9):
        with pytest.raises((ValueError, TypeError), match="steps"):
            model.forecast(past, future=data, steps=steps)
    with pytest.raises(ValueError, match="one value at a time"):
        past.direct.fit("y", horizon=2, learner=SVR(), strategy="multioutput")
