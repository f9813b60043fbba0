import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy.stats import norm
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import no_compute, panel, series
from xforecast.auto import sampling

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
    with pytest.raises(ValueError, match="Fitting failed in a training window"):
        model.calibrate(xf.Holdout(59))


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


def monthly(values):
    time = pd.date_range("2000", periods=len(values), freq="MS")
    return xr.DataArray(values, {"time": time}, ("time", "series")[: np.ndim(values)], name="y")


def width(made):
    return made.isel(quantile=-1, drop=True) - made.isel(quantile=0, drop=True)


def coverage(made, observed, where=True):
    inside = (made.isel(quantile=0) <= observed) & (observed <= made.isel(quantile=-1))
    return inside.where(where & observed.notnull()).mean().item()


def mase_of_median_over_points(data, n_train, **arguments):
    model = data[:n_train].direct.fit(**arguments).calibrate()
    backtest = model.backtest(data, quantiles=0.5)
    median = abs(backtest.forecasts - backtest.observed).mean("origin") / backtest.loss("mae")
    return (median * backtest.loss("mase")).mean() / backtest.loss("mase").mean()


# Few errors


@pytest.mark.parametrize("n_times", [48, 120])
def test_one_short_random_walk_is_covered_at_every_step(n_times):
    rng, shares = np.random.default_rng(0), []
    for _ in range(150):
        walk = monthly(rng.normal(size=n_times).cumsum())
        model = walk.direct.fit(horizon=12, bounds=None).calibrate()
        made = model.forecast(walk, quantiles=[0.025, 0.975]).values
        # The chance of each interval is known exactly, so no future need be drawn.
        shares.append(np.diff(norm.cdf(made, walk.values[-1], np.arange(1, 13)[:, None] ** 0.5)))
    covered = np.mean(shares, axis=0)[[0, 5, 11]]
    assert ((covered > 0.90) & (covered < 0.99)).all()


@pytest.mark.parametrize("n_times", [2, 3, 5, 8, 14, 20])
@pytest.mark.parametrize("learner", ["linear", "tree", "naive"])
def test_whatever_can_be_fitted_gets_wide_quantiles(n_times, learner):
    data = monthly(50 + np.random.default_rng(n_times).normal(size=n_times))
    lags = {} if learner == "naive" else {"response_lags": 1}
    model = data.direct.fit(horizon=min(n_times - 1, 6), learner=learner, **lags).calibrate()
    assert (width(model.forecast(data, quantiles=LEVELS)) > 2 * abs(data.diff("time")).mean()).all()
    assert np.isfinite(model.forecast(data, samples=3)).all()


def test_tails_reach_past_the_largest_error():
    data = noise(100, 1)
    made = data.direct.fit(response_lags=1).calibrate().forecast(data, quantiles=[1e-3, 0.999])
    assert made.min() < data.min()
    assert made.max() > data.max()


def test_a_constant_is_certain_until_it_moves():
    data = series(np.full(30, 3.5))
    model = data.direct.fit(horizon=2, response_lags=3).calibrate()
    np.testing.assert_allclose(model.forecast(data, samples=4), 3.5)
    assert (width(model.forecast(data.where(data.time < 28, 9), quantiles=LEVELS)) > 0).all()


@pytest.mark.parametrize("learner", ["linear", LinearRegression()])
def test_series_that_began_flat_do_not_widen_the_rest(learner):
    data = monthly(np.random.default_rng(0).normal(size=(90, 50)))
    data[:60, 45:] *= 1e-4

    def widths(some):
        model = some.direct.fit(horizon=3, response_lags=1, learner=learner).calibrate()
        return width(model.forecast(some, quantiles=LEVELS))[:, :45].mean()

    assert widths(data) / widths(data[:, :45]) == pytest.approx(1, abs=0.1)


# Conditions


def test_width_follows_the_season():
    month = np.arange(600) % 12
    data = monthly(np.random.default_rng(0).normal(size=600) * np.exp(np.cos(month * np.pi / 6)))
    model = data[:480].direct.fit(response_lags=1).calibrate()
    made = model.predict(data[480:], history=data, quantiles=LEVELS)
    by_month = width(made).groupby("time.month").mean()
    assert by_month.sel(month=1) > 3 * by_month.sel(month=7)


@pytest.mark.parametrize("kind", ["number", "label", "issued"])
def test_width_follows_a_leading_predictor(kind):
    rng = np.random.default_rng(0)
    hot = rng.random(3000) < 0.15
    data = series(rng.normal(size=3000) * np.where(hot, 4, 1)).to_dataset()
    data["x"] = "time", np.where(hot, "hot", "mild") if kind == "label" else hot.astype(float)
    if kind == "issued":
        issues = data.x.shift(time=-1).rename(time="origin").expand_dims(horizon=[1])
        data = data.drop_vars("x").assign(x=issues)
    model = data.isel(time=slice(2000)).direct.fit("y", response_lags=1, leading=["x"]).calibrate()
    made, hot = model.predict(data, quantiles=LEVELS)[2000:], data.y.copy(data=hot)
    assert 0.83 < coverage(made, data.y, hot) < 0.96
    assert 0.86 < coverage(made, data.y, ~hot) < 0.94


def test_width_follows_recent_volatility():
    rng = np.random.default_rng(0)
    stormy = np.repeat(rng.random((12, 30)) < 0.3, 50, axis=0)
    data = monthly(rng.normal(size=stormy.shape) * np.where(stormy, 4, 1))
    made = data[:450].direct.fit().calibrate().predict(data, quantiles=LEVELS)[450:]
    assert coverage(made, data, data.copy(data=stormy)) > 0.8
    assert coverage(made, data, data.copy(data=~stormy)) < 0.95


def test_the_last_lags_give_the_same_spread_as_the_whole_past():
    data = panel(n_times=120)
    model = data.direct.fit("y", horizon=3, response_lags=8, season=4).calibrate()
    for asked in {"quantiles": LEVELS}, {"samples": 3}:
        few = model.forecast(data.tail(time=model.max_lag), **asked)
        xr.testing.assert_allclose(few, model.forecast(data, **asked), rtol=1e-9)


def test_times_with_no_weight_are_no_errors():
    data = noise(120, 1).to_dataset().assign(w=("time", (np.arange(120) % 40 != 30) * 1.0))

    def widths(data):
        model = data.direct.fit("y", learner="climatology", weights="w")
        return width(model.calibrate().forecast(data, quantiles=LEVELS))

    xr.testing.assert_allclose(widths(data.assign(y=data.y.where(data.w > 0, 1000))), widths(data))


# Shape


def test_the_order_of_transforms_does_not_matter_without_gaps():
    data = series(np.random.default_rng(0).lognormal(size=80))
    one, other = (
        data.direct.fit(transform=order).calibrate().forecast(data, quantiles=LEVELS)
        for order in ([xf.Log(), xf.FillForward(2)], [xf.FillForward(2), xf.Log()])
    )
    xr.testing.assert_allclose(one, other)
    assert one.min() > 0


def test_the_median_is_no_worse_than_the_point_on_short_monthly_series():
    rng = np.random.default_rng(0)
    drift = np.where(np.arange(60) < 48, 0.5, -0.5)[:, None]
    data = monthly(100 + (drift + rng.normal(size=(60, 100))).cumsum(axis=0))
    assert mase_of_median_over_points(data, 48, horizon=6) <= 1.001


@pytest.mark.parametrize("kind", ["poisson", "lognormal"])
def test_the_median_beats_the_point_on_skewed_data(kind):
    data = monthly(getattr(np.random.default_rng(0), kind)(0.3, size=(200, 40)) * 1.0)
    assert mase_of_median_over_points(data, 160, horizon=2) < 0.95


def test_counts_are_whole_and_have_their_share_of_zeros():
    rates = np.repeat([0.2, 1, 5], 20)
    data = monthly(np.random.default_rng(0).poisson(rates, (300, 60)))
    made = data.direct.fit(horizon=2).calibrate().forecast(data, samples=500)
    assert (made == made.round()).all()
    zeros = (made == 0).mean(["time", "sample"]).values.reshape(3, 20).mean(axis=1)
    np.testing.assert_allclose(zeros, np.exp(-rates[::20]), atol=0.05)
    np.testing.assert_allclose(made.mean(), rates.mean(), rtol=0.05)


def test_rain_has_dry_days_and_stays_within_bounds():
    rain = xf.datasets.seattle_weather().precipitation
    model = rain[:1096].direct.fit(horizon=3, bounds=(0, 30)).calibrate()
    made = model.backtest(rain, samples=50).forecasts
    assert (made.min().item(), made.max().item()) == (0, 30)
    assert (made == 0).mean().item() == pytest.approx((rain == 0).mean().item(), abs=0.1)


# Series that gave no errors


@pytest.mark.parametrize("labelled", [True, False])
def test_series_outside_the_sample_get_their_own_width(monkeypatch, labelled):
    monkeypatch.setattr(sampling, "SAMPLE_VALUES", 200 * 20)
    data = noise(200, 100)
    data = data.assign_coords(series=np.arange(100)[::-1]) if labelled else data
    model = data.chunk(series=30).direct.fit(response_lags=1).calibrate()
    ratio = width(model.forecast(data, quantiles=LEVELS)) / data.std("time") / (2 * norm.ppf(0.95))
    assert ((ratio > 0.75) & (ratio < 1.3)).all()


def test_a_series_new_to_a_pool_gets_its_own_width():
    data = noise(150, 60).assign_coords(series=np.arange(60))
    model = data[:100, :30].direct.fit(response_lags=1, pool=..., learner="linear").calibrate()
    new = data[:, 30:] * 1000
    made = model.predict(new, quantiles=LEVELS)[100:]
    assert 0.82 < coverage(made, new) < 0.95
    later = model.predict(new[100:], quantiles=LEVELS)
    assert later[:13].isnull().all()
    xr.testing.assert_allclose(later[13:], made[13:])


def test_a_long_horizon_is_measured_at_a_few_steps_and_widens_at_all():
    walks = monthly(np.random.default_rng(0).normal(size=(1500, 20)).cumsum(axis=0))
    model = walks.direct.fit(horizon=100, learner="naive", bounds=None).calibrate()
    widths = width(model.forecast(walks, quantiles=LEVELS)).mean("series")
    np.testing.assert_allclose(widths, 2 * norm.ppf(0.95) * np.arange(1, 101) ** 0.5, rtol=0.15)


def test_refit_calibrates_again_and_a_calibrated_model_need_not_be():
    data = noise(120, 10)
    model = data.direct.fit(horizon=2).calibrate()
    assert model.calibrate() is model
    wider = width(model.refit(10 * data).forecast(10 * data, quantiles=LEVELS))
    np.testing.assert_allclose(wider, 10 * width(model.forecast(data, quantiles=LEVELS)), rtol=1e-5)


def test_a_first_move_after_a_flat_history_widens_the_interval():
    data = series([5.0] * 199 + [6.0])
    made = data.direct.fit(horizon=3).calibrate().forecast(data, quantiles=[0.01, 0.99])
    assert (made.sel(quantile=0.01) <= 5).all()
    assert (made.sel(quantile=0.99) >= 5.7).all()
