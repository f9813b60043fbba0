"""The default learner stays near awkward data, and still follows a real pattern."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xforecast as xf
from samples import series

N_SERIES = 60
clocks = pytest.mark.parametrize("freq", ["MS", "D"])
pools = pytest.mark.parametrize("pool", [None, ...])
lengths = pytest.mark.parametrize("n_times", [30, 60, 200])


def dated(values, freq="MS"):
    values = np.atleast_2d(values).astype(float)
    coords = {"time": pd.date_range("2000", periods=values.shape[1], freq=freq)}
    return xr.DataArray(values, coords, ("id", "time"), name="y")


def forecast(values, freq="MS", horizon=12, **options):
    data = dated(values, freq)
    return data.direct.fit(horizon=horizon, **options).forecast(data).values


def assert_between(values, low, high):
    assert low <= values.min() <= values.max() <= high


def since(n_times, most):
    """Mark each series' last few times: from 2 of them up to ``most``."""
    return np.arange(n_times) >= n_times - 2 - np.arange(N_SERIES)[:, None] % (most - 1)


def test_a_late_launch():
    assert_between(forecast([0] * 19 + [1, 3, 0, 1, 2, 3, 1, 0, 2, 3, 4], horizon=6), 0, 8)


@clocks
@pools
@lengths
@pytest.mark.parametrize("mean", [2, 100])
def test_late_launches_stay_near_their_sales(mean, n_times, pool, freq):
    sales = np.random.default_rng(0).poisson(mean, (N_SERIES, n_times)) * since(n_times, 20)
    most = np.maximum(sales.max(axis=1, keepdims=True), mean)
    assert_between(forecast(sales, freq, 6, pool=pool) / most, -0.5, 2)


@clocks
@pools
@lengths
@pytest.mark.parametrize("spike", [1e3, -1e3, 1e6])
def test_a_spike_at_any_place_is_passed_over(spike, n_times, pool, freq):
    values = np.random.default_rng(0).normal(100, 5, (N_SERIES, n_times))
    values[np.arange(N_SERIES), -1 - np.arange(N_SERIES) % 30] = spike
    assert_between(forecast(values, freq, pool=pool), 50, 150)


RECIPES = {
    "levels": {},
    "two lags": {"response_lags": 2},
    "changes": {"transform": [xf.Difference()]},
    "two changes": {"response_lags": 2, "transform": [xf.Difference()]},
    "seasonal changes": {"transform": [xf.Difference(12)]},
    "centred": {"response_lags": 3, "transform": [xf.FillForward(), xf.WindowCenter(12)]},
    "rolling": {"features": [xf.Rolling(6), xf.Rolling(20, min_periods=1)]},
    "pooled, centred": {"transform": [xf.Standardize(12), xf.WindowCenter()], "pool": ...},
    "multioutput": {"transform": [xf.Difference()], "strategy": "multioutput"},
}
recipes = pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)


@recipes
@pytest.mark.parametrize(("apart", "n_times"), [(0, 48), (1, 48), (2, 48), (3, 120), (7, 48)])
def test_one_or_two_spikes_anywhere_move_no_recipe(apart, n_times, recipe):
    values, each = np.random.default_rng(0).normal(100, 5, (N_SERIES, n_times)), np.arange(N_SERIES)
    plain = forecast(values, **recipe)
    # The latest two values together would be a new level.
    later = n_times - 1 - (apart == 1) - each % (n_times - apart - (apart == 1))
    values[each, later], values[each, later - apart] = 1000, 900
    assert_between(forecast(values, **recipe) - plain, -40, 40)


@recipes
def test_a_spike_is_judged_from_each_origin_and_the_past_it_needs(recipe):
    values = 100 + np.random.default_rng(0).normal(size=(4, 90)).cumsum(axis=1)
    values[:, 75] += 500
    values[2:, 76:] += 500
    data = dated(values)
    model = data[:, :70].direct.fit(horizon=2, **recipe)
    predicted = model.predict(data).sel(horizon=2)
    for end in range(74, 88, 2):
        made = model.forecast(data[:, end - 40 : end], steps=5)
        np.testing.assert_allclose(made[:, 1], predicted[:, end + 1], rtol=1e-9)
        assert_between(made.values[:2], 60, 140)


@pytest.mark.parametrize("place", [0, -5, -2, -1])
def test_a_spike_in_a_steady_series_is_passed_over(place):
    values = np.full(40, 100)
    values[place] = 1000
    assert_between(forecast(values), 95, 105)


def test_two_peaks_a_season_apart_are_kept():
    values = np.random.default_rng(0).normal(100, 5, (20, 38))
    values[:, [18, 30]] = 1000
    assert forecast(values)[:, 4].min() > 700


@pytest.mark.parametrize(
    "options", [{"leading": ["x"]}, {"predictors": ["x"]}, {"leading": ["x"], "response_lags": []}]
)
def test_a_spike_that_no_predictor_explains_is_not_learnt(options):
    rng = np.random.default_rng(0)
    data = xr.Dataset({name: dated(rng.normal(100, 5, (20, 66))) for name in "xy"})
    data["y"].values[np.arange(20), 40 + np.arange(20)] = 1e4
    past = data.isel(time=slice(60))
    model = past.direct.fit("y", horizon=6, **options)
    assert_between(
        model.forecast(past, future=data if "leading" in options else None).values, 85, 115
    )


@pytest.mark.parametrize("feature", [xf.Rolling(6), xf.EWM(0.3)])
def test_an_average_does_not_multiply_a_level_shift(feature):
    values = np.random.default_rng(0).normal(200, 5, (N_SERIES, 120)) + 100 * since(120, 25)
    assert_between(forecast(values, features=[feature]), 180, 350)


@pytest.mark.parametrize("growth", [0, 0.01])
def test_a_pool_suits_series_of_very_different_scales(growth):
    rng = np.random.default_rng(0)
    level = 10 ** rng.uniform(0, 5, (N_SERIES, 1)) * (1 + growth * np.arange(112))
    values = level * rng.normal(1, 0.03, level.shape)
    assert_between(forecast(values[:, :100], pool=...) / level[:, 100:], 0.85, 1.15)


def test_a_pool_keeps_a_slope_that_its_series_share():
    values = np.array([[0], [1e4]]) + 2 * np.arange(33)
    made = forecast(values[:, :30], horizon=3, response_lags=1, pool=...)
    np.testing.assert_allclose(made, values[:, 30:], rtol=1e-6)


@pytest.mark.parametrize("n_times", [6, 25])
def test_doubling_is_continued(n_times):
    made = forecast(2.0 ** np.arange(n_times), "YS", 2)
    np.testing.assert_allclose(made[0], [2**n_times, 2 * 2**n_times], rtol=1e-4)


@pytest.mark.parametrize("options", [{"steps": 9}, {}])
def test_a_spike_after_training_is_passed_over(options):
    values = 100 + np.random.default_rng(0).normal(size=(N_SERIES, 100)).cumsum(axis=1)
    model = dated(values[:, :90]).direct.fit(horizon=3)
    plain = model.forecast(dated(values), **options)
    values[np.arange(N_SERIES), -1 - np.arange(N_SERIES) % 10] = 1e4
    assert abs(model.forecast(dated(values), **options) - plain).max() < 15


@pytest.mark.parametrize("n_years", [3, 10])
def test_a_peak_that_recurs_is_kept(n_years):
    year = np.where(np.arange(12) == 10, 1000, 100)
    values = np.tile(year, n_years) + np.random.default_rng(0).normal(0, 5, (20, 12 * n_years))
    np.testing.assert_allclose(forecast(values), np.tile(year, (20, 1)), atol=50)


def test_a_spike_that_a_predictor_explains_is_learnt():
    offer = np.isin(np.arange(83), [40, 81]) * 1.0
    sales = 100 + 900 * offer + np.random.default_rng(0).normal(0, 5, 83)
    data = xr.Dataset({"y": series(sales), "offer": series(offer)})
    past = data.isel(time=slice(80))
    model = past.direct.fit("y", horizon=3, response_lags=6, leading=["offer"])
    np.testing.assert_allclose(model.forecast(past, future=data), [100, 1000, 100], rtol=0.15)


@clocks
@pools
@pytest.mark.parametrize("n_times", [60, 200])
@pytest.mark.parametrize("shift", [100, -100])
def test_a_level_shift_is_followed_and_not_repeated(shift, n_times, pool, freq):
    values = np.random.default_rng(0).normal(200, 5, (N_SERIES, n_times))
    moved = (forecast(values + shift * since(n_times, 25), freq, pool=pool) - 200) / shift
    assert_between(moved, -0.2, 1.5)
    assert moved.mean() == pytest.approx(1, abs=0.15)


@clocks
@pytest.mark.parametrize("n_times", [12, 20, 60])
def test_a_pattern_with_no_noise_is_continued(n_times, freq):
    time = np.arange(n_times + 4.0)
    exact = np.array([400 - 5 * time, 1.02**time, 1.3**time, 5 + np.sin(time), 0 * time + 7])
    np.testing.assert_allclose(forecast(exact[:, :-4], freq, 4), exact[:, -4:], rtol=1e-5)


def test_falling_sales_reach_zero():
    assert forecast(np.arange(300, 0, -5), horizon=1).item() == pytest.approx(0, abs=1e-6)


def test_a_noisy_trend_is_followed():
    values = np.arange(120) + np.random.default_rng(0).normal(0, 3, (N_SERIES, 120))
    np.testing.assert_allclose(forecast(values).mean(axis=0), np.arange(120, 132), atol=1)


@pools
@pytest.mark.parametrize("kind", ["counts", "rain"])
def test_totals_of_sparse_series_are_unbiased(kind, pool):
    rng, shape = np.random.default_rng(0), (200, 300)
    rain = (rng.random(shape) < 0.4) * rng.gamma(0.7, 5, shape)
    values = rng.poisson(0.1, shape) if kind == "counts" else rain
    assert forecast(values, "D", 7, pool=pool).mean() == pytest.approx(values.mean(), rel=0.05)


@pytest.mark.parametrize("n_times", [30, 40, 60])
@pytest.mark.parametrize("kind", ["counts", "lumps"])
def test_totals_of_short_sparse_series_are_unbiased(kind, n_times):
    rng, shape = np.random.default_rng(0), (1000, n_times)
    lumps = (rng.random(shape) < 0.3) * rng.lognormal(0, 1, shape)
    values = rng.poisson(0.1, shape) if kind == "counts" else lumps
    made = forecast(values)
    assert made.mean() == pytest.approx(values.mean(), rel=0.08)
    assert (made.max(axis=1) <= 1.5 * values.max(axis=1)).all()


def test_rain_falls_back_to_a_recent_mean():
    rng, shape = np.random.default_rng(0), (20, 8000)
    rain = (rng.random(shape) < 0.4) * rng.gamma(0.7, 5, shape) * np.linspace(1, 2, 8000)
    data = dated(rain, "D")
    model = data[:, :7000].direct.fit(horizon=[7])
    predicted = model.predict(data[:, 7000:], history=data[:, :7000])
    assert predicted.mean() == pytest.approx(rain[:, 7000:].mean(), rel=0.1)


def test_a_long_smooth_series_is_not_held_back():
    sst = xf.datasets.el_nino().sst
    past, later = sst[:550], sst[550:]
    anchored, plain = (
        past.direct.fit(learner=learner).loss(later, "rmse", history=past).item()
        for learner in ("linear", xf.StandardizedRidge())
    )
    assert anchored < 1.03 * plain


def test_two_events_that_line_up_are_not_a_law():
    values = np.zeros((12, 40))
    values[:, 12] = 1
    values[np.arange(12), 24 + np.arange(12)] = 50
    assert_between(forecast(values), -10, 60)


@pytest.mark.parametrize("learner", ["linear", "boost", "gam", "mlp"])
@pytest.mark.parametrize("effect", [0, 15])
def test_a_price_that_never_varied_is_not_extrapolated(effect, learner):
    rng = np.random.default_rng(0)
    price = np.where(rng.random((4, 62)) < [[0.05], [0.3], [0.6], [0.9]], 2.98, 3.0)
    sales = rng.poisson(23 + effect * (price < 3))
    price[:, -2:] = 2.7, 3.3
    data = xr.Dataset({"y": dated(sales), "price": dated(price)})
    past = data.isel(time=slice(60))
    model = past.direct.fit("y", horizon=2, leading=["price"], learner=learner)
    assert_between(model.forecast(past, future=data).values, 23 / 3, 23 * 3)


def test_an_exact_relation_is_extrapolated():
    x = np.append(np.random.default_rng(0).uniform(size=40), [-30, 50])
    data = xr.Dataset({"x": series(x), "y": series(10 * x)})
    past = data.isel(time=slice(40))
    model = past.direct.fit("y", horizon=2, leading=["x"], bounds=None)
    np.testing.assert_allclose(model.forecast(past, future=data), [-300, 500], rtol=1e-6)


@pytest.mark.parametrize("learner", ["boost", "gam", "gp", "kernel", "svm", "mlp"])
def test_presets_that_start_from_a_line_survive_a_late_launch(learner):
    sales = [0] * 19 + [1, 3, 0, 1, 2, 3, 1, 0, 2, 3, 4]
    assert_between(forecast(sales, horizon=6, learner=learner), -1, 8)


@pools
@pytest.mark.filterwarnings("ignore:.*too few complete rows")
def test_a_series_shorter_than_its_lags_gets_a_forecast(pool):
    values = np.random.default_rng(0).normal(100, 2, (N_SERIES, 100))
    values[1:][~since(100, 30)[1:]] = np.nan
    values[1, -2] = np.nan
    assert_between(forecast(values, pool=pool), 80, 120)


@pytest.mark.parametrize("seed", range(20))
def test_any_mixture_of_troubles_gives_forecasts_near_the_data(seed):
    rng = np.random.default_rng(seed)
    n_times = rng.integers(8, 80)
    time, column = np.arange(n_times), (N_SERIES, 1)
    values = rng.poisson(10 ** rng.uniform(-1.5, 2, column), (N_SERIES, n_times)).astype(float)
    values *= np.where(time >= rng.integers(0, 2 * n_times, column), rng.uniform(0, 5, column), 1)
    values += (time == rng.integers(0, 2 * n_times, column)) * 10 ** rng.uniform(0, 4, column)
    values *= time >= rng.integers(-n_times, n_times, column)
    made = forecast(values, rng.choice(["MS", "D", "QS", "YS"]), min(n_times // 3, 12))
    most = values.max(axis=1, keepdims=True)
    assert (-most <= made).all()
    assert (made <= 3 * most).all()
