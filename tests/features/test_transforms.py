import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import panel, ramp, series
from stamps import CLOCKS, DATED, weekday

ZERO = DummyRegressor(strategy="constant", constant=0)
POINTWISE = [xf.Log(), xf.Log(2), xf.BoxCox(), xf.BoxCox(0), xf.BoxCox(0.3, 1), xf.Standardize()]
POINTWISE += [xf.Detrend(), xf.Anomaly(6), xf.Anomaly(12, harmonics=2)]


def transformed(y, *transforms):
    return y.direct.prepare(response_lags=1, transform=transforms).table(1).y_Step1


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def test_log_and_a_given_power_are_scipys():
    y = panel(gaps=0.1).y
    assert_allclose(transformed(y, xf.Log(1)), np.log1p(y))
    assert_allclose(transformed(y, xf.BoxCox(0)), np.log(y))
    values = y.values.ravel()
    assert_allclose(transformed(y, xf.BoxCox(0.4)).values.ravel(), stats.boxcox(values, 0.4))


@pytest.mark.parametrize("root", [0.6, 1, 2, 5])
def test_a_learnt_power_is_scipys(root):
    values = (5 + noise(2000)) ** root
    power = stats.boxcox_normmax(values, method="mle")
    found = transformed(series([np.nan, *values]), xf.BoxCox())[1:]
    assert_allclose(found, stats.boxcox(values / stats.gmean(values), power), atol=1e-4)


def test_standardize_is_per_series():
    y = panel(gaps=0.1).y
    assert_allclose(transformed(y, xf.Standardize()), (y - y.mean("time")) / y.std("time"))


def test_detrend_is_polyfit():
    y = panel(gaps=0.2).y
    line = xr.polyval(y.time, y.polyfit("time", 1).polyfit_coefficients)
    assert_allclose(transformed(y, xf.Detrend()), y - line, atol=1e-9)


@pytest.mark.parametrize(
    ("clock", "period", "field"),
    [
        ("zoned hourly", None, "hour"),
        ("zoned daily", "week", "weekday"),
        ("business", "week", "weekday"),
        ("noleap daily", "week", "weekday"),
        ("month ends", None, "month"),
        ("first working days", None, "month"),
        ("quarters", None, "month"),
        ("periods", None, "month"),
        ("360-day monthly", None, "month"),
    ],
)
def test_anomaly_is_a_groupby(clock, period, field):
    stamps = DATED[clock](150)
    y = panel(n_times=150, gaps=0.1, time=stamps).y
    place = weekday(stamps) if field == "weekday" else getattr(stamps, field)
    groups = y.assign_coords(place=("time", np.asarray(place))).groupby("place")
    assert_allclose(transformed(y, xf.Anomaly(period)), groups - groups.mean(), atol=1e-9)


@pytest.mark.parametrize("freq", ["D", "W", "SMS"])
def test_a_smooth_climatology_continues_into_forecasts(freq):
    stamps = pd.date_range("2015", "2021", freq=freq)
    angle = 2 * np.pi * (stamps.day_of_year - 1) / (365 + stamps.is_leap_year)
    y = series(10 + 4 * np.cos(angle) + np.sin(3 * angle), stamps)
    model = y[:-20].direct.fit(
        horizon=[1, 20], response_lags=1, transform=[xf.Anomaly()], learner=ZERO, freq=freq
    )
    assert_allclose(model.forecast(y[:-20]), y[[-20, -1]], atol=0.01)


@pytest.mark.parametrize("n_days", [40, 120, 250])
def test_a_climatology_of_part_of_a_year_stays_near_the_data(n_days):
    y = xr.DataArray(
        noise((n_days, 50)), {"time": pd.date_range("2020", periods=n_days)}, ("time", "site")
    )
    model = y.direct.fit(horizon=1, response_lags=1, transform=[xf.Anomaly()])
    assert (model.forecast(y, steps=60) ** 2).mean() ** 0.5 < 0.75


@pytest.mark.parametrize("transform", POINTWISE, ids=repr)
def test_pointwise_transforms_are_undone_at_the_target_time(transform):
    data = panel(gaps=0.1)
    data["answer"] = transformed(data.y, transform)
    model = data.direct.fit(
        "y",
        horizon=[1, 5],
        response_lags=[],
        leading=["answer"],
        transform=[transform],
        learner=LinearRegression(),
    )
    later = data.isel(time=slice(23, None), store=[2, 0])
    predicted = model.predict(later, history=data)
    assert_allclose(predicted, later.y.broadcast_like(predicted).transpose(*predicted.dims))


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_trend_and_a_cycle_continue_on_every_clock(clock):
    line, cycle = 0.5 * np.arange(80), np.tile([3, 1, 4, 1], 20)
    for values, transform in ((line, xf.Detrend()), (cycle, xf.Anomaly(4))):
        y = series(values, CLOCKS[clock](80))
        model = y[:41].direct.fit(horizon=[2, 7], transform=[transform], learner=ZERO)
        assert_allclose(model.forecast(y[50:70]), y[[71, 76]])


def test_transforms_are_learnt_from_training_data_only():
    y = series([1, 2, 3, 4, 1000])
    model = y[:4].direct.fit(response_lags=1, transform=[xf.Standardize()], learner=ZERO)
    assert model.forecast(y).item() == 2.5


@pytest.mark.parametrize(
    "transform", [*POINTWISE, xf.Difference(), xf.WindowCenter(), xf.FillForward()], ids=repr
)
def test_constant_and_empty_series_survive(transform):
    y = xr.DataArray([[100.0, 0.1, np.nan]] * 40, {"time": range(40)}, ("time", "site"))
    model = y.direct.fit(horizon=2, response_lags=2, transform=[transform])
    assert_allclose(model.forecast(y), y[:2])


@pytest.mark.parametrize("transform", POINTWISE, ids=repr)
def test_chunks_do_not_change_the_last_digit(transform):
    y = panel(gaps=0.1).y
    xr.testing.assert_equal(
        transformed(y.chunk(store=3, item=1), transform), transformed(y, transform)
    )


def test_zeros_standardise_to_zero():
    y = series(np.zeros(20))
    assert y.direct.fit(transform=[xf.Standardize()]).forecast(y).item() == 0


def test_a_differenced_model_follows_new_data():
    model = ramp().direct.fit(response_lags=1, transform=[xf.Difference()])
    assert_allclose(model.forecast(series(np.arange(0, 64, 2))), [64])


@pytest.mark.parametrize("lags", [[1], [4], [1, 1], [4, 1], [2, 3]])
def test_differences_are_pandas_and_integrate_back(lags):
    y = series(noise(40).cumsum())
    transforms = [xf.Difference(lag) for lag in lags]

    def differenced(values):
        values = pd.Series(values)
        for lag in lags:
            values = values.diff(lag)
        return values

    table = y.direct.prepare(response_lags=1, transform=transforms).table(1)
    assert_allclose(table.y_Lag1, differenced(y).shift(1), atol=1e-12)
    assert_allclose(table.y_Step1, differenced(y), atol=1e-12)
    dense, sparse = (
        y.direct.fit(horizon=steps, response_lags=1, transform=transforms, learner=ZERO).forecast(y)
        for steps in (9, [2, 9])
    )
    assert_allclose(differenced(np.r_[y, dense])[40:], 0, atol=1e-9)
    assert_allclose(sparse, dense[[1, 8]])


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_window_center_is_a_regression_on_centred_rows(gaps):
    y = panel(gaps=gaps).y[:, 0, 0]
    model = y.direct.fit(
        horizon=[3], response_lags=2, transform=[xf.WindowCenter(5)], learner=LinearRegression()
    )
    s = y.to_series()
    level = s.rolling(5, 1).mean().where(s.index >= 4)
    table = pd.concat([s, s.shift(1), s.shift(-3)], axis=1).sub(level, axis=0).values
    rows = table[~np.isnan(table).any(axis=1)]
    fitted = LinearRegression().fit(rows[:, :2], rows[:, 2])
    expected = (level + table[:, :2] @ fitted.coef_ + fitted.intercept_).shift(3)
    assert_allclose(model.predict(y)[:, 0], expected)


@pytest.mark.parametrize("transform", [xf.WindowCenter(), xf.Difference(2)], ids=repr)
def test_forecasts_follow_a_level_shift(transform):
    y = panel(gaps=0.03).y
    features = [xf.Rolling(6, s, min_periods=3) for s in ("mean", "std", "max", "sum")]
    features += [xf.EWM(0.4), xf.Expanding("min"), xf.Expanding("sum")]
    model = y.direct.fit(
        horizon=[1, 4], response_lags=3, features=features, transform=[transform], pool=...
    )
    assert_allclose(model.predict(y + 1000), model.predict(y) + 1000)


@pytest.mark.parametrize("limit", [1, 3])
def test_fill_forward_fills_inputs_and_never_targets(limit):
    data = panel(gaps=0.4).isel(store=0, item=0)
    table = data.direct.prepare(
        "y",
        horizon=[2],
        response_lags=1,
        predictors=["seen"],
        leading={"price": [0, 2]},
        transform=[xf.FillForward(limit)],
    ).table(2)
    filled = data[["y", "seen", "price"]].to_dataframe().ffill(limit=limit)
    assert_allclose(table.y_Lag1, filled.y.shift(2))
    assert_allclose(table.seen_Lag1, filled.seen.shift(2))
    assert_allclose(table.price_Lag1, filled.price.shift(2))
    assert_allclose(table.price_Step2, data.price)
    assert_allclose(table.y_Step2, data.y)


def test_one_missing_week_does_not_cost_the_forecast():
    y = ramp().where(lambda y: y != 58)
    model = y.direct.fit(response_lags=1, transform=[xf.FillForward()], learner=LinearRegression())
    assert_allclose(model.forecast(y), [58])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [xf.Log()], "offset=1"),
        (lambda: [xf.BoxCox()], "offset=1"),
        (lambda: [xf.Log(np.nan)], "offset"),
        (lambda: [xf.BoxCox(offset="1")], "offset"),
        (lambda: [xf.BoxCox(-1)], "from 0 to 2"),
        (lambda: [xf.Difference(), xf.Log(1)], "Log before Difference"),
        (lambda: [xf.Difference(0)], "lag"),
        (lambda: [xf.Anomaly()], "period="),
        (lambda: [xf.Anomaly(10**9)], "harmonics="),
    ],
)
def test_senseless_transforms_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        ramp().direct.fit(transform=make())


def test_an_outage_with_no_weight_teaches_a_transform_nothing():
    data = series([1, 2, 3, 4, 1000]).to_dataset().assign(trust=("time", [1, 1, 1, 1, 0]))
    arguments = {"response_lags": 1, "weights": "trust", "transform": [xf.Standardize()]}
    model = data.direct.fit("y", **arguments)
    for prepared in (data.direct.prepare(model), data.direct.prepare("y", **arguments)):
        expected = (data.y - 2.5) / np.std([1, 2, 3, 4])
        np.testing.assert_allclose(prepared.table(1).y_Step1, expected)


def test_a_very_long_difference_is_cheap_and_saves(tmp_path):
    cycle = np.random.default_rng(0).normal(size=17_520)
    data = series(np.tile(cycle, 2) + np.arange(35_040))
    differences = [xf.Difference(), xf.Difference(17_520)]
    data.direct.fit(horizon=2, response_lags=1, transform=differences).save(tmp_path / "long.xf")
    np.testing.assert_allclose(
        xf.load(tmp_path / "long.xf").forecast(data), cycle[:2] + 35_040 + np.arange(2)
    )


def test_standardizing_by_change_and_a_lenient_logarithm():
    data = series([0, 2, 4, 10, 4])
    by_change = data.direct.prepare(response_lags=1, transform=[xf.Standardize(lag=1)])
    np.testing.assert_allclose(by_change.table(1).y_Step1, (data - 4) / 4)
    lenient = data.direct.prepare(response_lags=1, transform=[xf.Log(strict=False)])
    np.testing.assert_allclose(lenient.table(1).y_Step1, np.log(data.where(data > 0)))
