"""The default learner stays near awkward data, and still follows a real pattern."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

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


def test_two_spikes_in_a_long_series_are_passed_over():
    values = np.random.default_rng(0).normal(100, 5, (N_SERIES, 120))
    values[:, [-20, -5]] = 1000
    assert_between(forecast(values), 80, 120)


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
