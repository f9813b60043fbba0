import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy.stats import norm
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import no_compute, panel, series

LEVELS = [0.05, 0.5, 0.95]


def noise(n_times, n_series, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_times, n_series)) * rng.lognormal(0, 2, n_series)
    return xr.DataArray(values, {"time": np.arange(n_times)}, ("time", "series"), name="y")


@pytest.mark.parametrize("n_train", [60, 200])
def test_noise_is_covered_as_often_as_promised(n_train):
    data = noise(n_train + 30, 400)
    train = data[:n_train]
    model = train.direct.fit(horizon=3, response_lags=1, learner=LinearRegression()).calibrate()
    scores = model.backtest(data, quantiles=LEVELS)
    assert (scores.forecasts.diff("quantile").fillna(1) > 0).all()
    coverage = scores.loss("coverage").mean("series")
    assert ((coverage > 0.87) & (coverage < 0.93)).all()


def test_a_random_walk_widens_with_the_root_of_the_step_past_the_horizon():
    walks = xr.DataArray(
        np.random.default_rng(0).normal(size=(900, 40)).cumsum(0), dims=("time", "s")
    )
    model = walks.direct.fit(response_lags=1, transform=[xf.Difference()]).calibrate(steps=9)
    width = model.forecast(walks, steps=9, quantiles=[0.05, 0.95]).diff("quantile").mean("s")
    np.testing.assert_allclose(
        width.squeeze(), 2 * norm.ppf(0.95) * np.arange(1, 10) ** 0.5, rtol=0.08
    )


def test_intervals_of_a_log_model_stay_positive_and_follow_the_level():
    rng = np.random.default_rng(0)
    growing = series(np.exp(0.03 * np.arange(300) + rng.normal(size=300)))
    model = (
        growing[:200].direct.fit(response_lags=1, transform=[xf.Log(), xf.Detrend()]).calibrate()
    )
    scores = model.backtest(growing, quantiles=[0.05, 0.95])
    assert scores.forecasts.min() > 0
    assert 0.8 < scores.loss("coverage").item() < 0.98


def test_calibrating_changes_no_point_forecast_and_stays_lazy():
    data = panel()
    model = data.direct.fit("y", horizon=2)
    calibrated = model.calibrate()
    xr.testing.assert_identical(calibrated.forecast(data), model.forecast(data))
    with no_compute():
        lazy = calibrated.predict(data.chunk(store=2), quantiles=LEVELS)
    xr.testing.assert_allclose(lazy, calibrated.predict(data, quantiles=LEVELS))


def test_empty_constant_and_late_series():
    data = noise(80, 5)
    data[:, 0], data[:, 1], data[:-8, 2] = np.nan, 3, np.nan
    made = data.direct.fit(response_lags=1).calibrate().forecast(data, quantiles=LEVELS)[0]
    assert made[0].isnull().all()
    np.testing.assert_allclose(made[1], 3)
    assert (made[2].diff("quantile") > 0).all()


def test_refusals_name_the_remedy():
    data = panel()
    model = data.sel(store=["a", "b"]).direct.fit("y", pool=...)
    with pytest.raises(ValueError, match=r"calibrate\(\)"):
        model.forecast(data, quantiles=LEVELS)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.calibrate().forecast(data, quantiles=[5, 95])
    with pytest.raises(ValueError, match=r"calibrate\(steps=4\)"):
        model.calibrate().forecast(data, quantiles=LEVELS, steps=4)
    with pytest.raises(ValueError, match="'d', 'c' of 'store'"):
        model.calibrate().forecast(data, quantiles=LEVELS)


def test_a_value_with_no_logarithm_counts_as_missing():
    data = series(np.random.default_rng(0).lognormal(size=80))

    def quantiles(value):
        changed = data.where(data.time != 60, value)
        model = changed.direct.fit(response_lags=2, transform=[xf.Log(strict=False)])
        return model.calibrate().forecast(changed, quantiles=LEVELS)

    assert np.isfinite(quantiles(0)).all()
    xr.testing.assert_allclose(quantiles(0), quantiles(np.nan))


@pytest.mark.parametrize("metric", ["coverage", "pinball"])
def test_quantile_scores_plot_without_baselines(metric):
    data = noise(80, 3)
    scores = data[:60].direct.fit(horizon=2).calibrate().backtest(data, quantiles=LEVELS)
    (line,) = scores.plot(metric, ax=Figure().subplots()).get_lines()[:1]
    expected = scores.loss(metric)
    np.testing.assert_allclose(line.get_ydata(), expected.mean(set(expected.dims) - {"horizon"}))
