import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xforecast as xf
from samples import no_compute, panel, ramp, series
from xforecast.kernels.blending import blended


def seasonal(n_times, *periods, n_series=3, seed=0):
    rng = np.random.default_rng(seed)
    shapes = sum(rng.normal(size=(p, n_series))[np.arange(n_times) % p] for p in periods)
    values = 20 + 2 * shapes + 0.3 * rng.normal(size=(n_times, n_series))
    return xr.DataArray(values, {"time": np.arange(n_times)}, ("time", "series"), name="y")


@pytest.fixture(scope="module")
def shop():
    data = panel(n_times=70, gaps=0.02)
    train = data.isel(time=slice(60))
    model = train.direct.auto("y", horizon=3, leading=["price"], predictors=["size", "state"])
    return data.assign(price=data.price.fillna(0)), train, model


@pytest.mark.parametrize("period", [5, 7, 12])
def test_it_finds_the_season_of_integer_time(period):
    data = seasonal(150, period)
    model = data[:-10].direct.auto(horizon=10)
    assert model.season == period
    assert abs(model.forecast(data[:-10]) - data[-10:]).mean() < 0.35


def test_it_finds_a_longer_season_behind_the_given_one():
    data = seasonal(260, 4, 20)
    model = data[:-20].direct.auto(horizon=20, season=4)
    assert abs(model.forecast(data[:-20]) - data[-20:]).mean() < 0.35


@pytest.mark.parametrize(
    ("data", "expected"),
    [(ramp(), [60, 62]), (series([0] * 20), [0, 0]), (series([7] * 8), [7, 7])],
)
def test_exact_patterns_are_continued(data, expected):
    np.testing.assert_allclose(data.direct.auto(horizon=2).forecast(data), expected, atol=1e-4)


def test_random_walks_are_forecast_about_as_well_as_naive():
    skills = []
    for seed in range(12):
        walk = series(np.random.default_rng(seed).normal(size=500).cumsum())
        skills.append(walk[:400].direct.auto(horizon=3).backtest(walk).skill("naive", "mae").min())
    assert np.mean(skills) > -0.02


def test_the_forecast_combines_the_members_by_their_shares(shop):
    data, train, model = shop
    shares = model.leaderboard.share[lambda s: s > 0].sort_values(ascending=False, kind="stable")
    assert shares.sum() == pytest.approx(1)
    assert model.leaderboard.mase.is_monotonic_increasing
    made = np.array([m.forecast(train, future=data)[0, 1, 1] for m in model.members])
    order, levels = made.argsort(), np.linspace(0.3, 0.7, 100_001)
    quantiles = made[order][np.searchsorted(shares.to_numpy()[order].cumsum(), levels)]
    assert model.forecast(train, future=data)[0, 1, 1] == pytest.approx(quantiles.mean(), abs=1e-4)


def test_missing_members_give_up_their_shares():
    made = [np.array([1.0, np.nan, np.nan]), np.array([3.0, 3, np.nan]), np.array([1e9, 5, np.nan])]
    np.testing.assert_allclose(blended(made, [0.5, 0.25, 0.25]), [2, 4, np.nan])


def test_chunks_and_order_do_not_change_the_choice(shop):
    data, train, model = shop
    other = train.transpose("item", "time", "store").sortby("store").chunk(store=2, time=25)
    again = other.direct.auto("y", horizon=3, leading=["price"], predictors=["size", "state"])
    pd.testing.assert_frame_equal(again.leaderboard, model.leaderboard, atol=1e-7)
    with no_compute():
        lazy = again.forecast(other, future=data)
    expected = model.forecast(train, future=data)
    xr.testing.assert_allclose(lazy.transpose(*expected.dims).reindex_like(expected), expected)


def test_it_saves_and_calibrates_like_any_model(shop, tmp_path):
    data, train, model = shop
    calibrated = model.calibrate(xf.Holdout(0.3))
    calibrated.save(tmp_path / "auto.xf")
    loaded, options = xf.load(tmp_path / "auto.xf"), {"future": data, "quantiles": [0.1, 0.9]}
    xr.testing.assert_identical(
        loaded.forecast(train, **options), calibrated.forecast(train, **options)
    )
    pd.testing.assert_frame_equal(loaded.leaderboard, model.leaderboard)


def test_cross_validation_chooses_afresh_without_the_test_window():
    data = seasonal(90, 6)
    window = data.direct.auto(horizon=2).crossval(xf.Holdout(20)).models[0]
    pd.testing.assert_frame_equal(window.leaderboard, data[:70].direct.auto(horizon=2).leaderboard)


def test_a_later_zero_or_gap_costs_no_forecast():
    data = np.exp(seasonal(90, 6) / 5)
    model = data.direct.auto(horizon=2)
    data[-1, 0], data[-2:, 1] = 0, np.nan
    assert model.forecast(data).notnull().all()


@pytest.mark.parametrize(("n_times", "horizon"), [(15, 10), (12, 12), (6, [5]), (3, 1), (2, 1)])
def test_data_too_short_to_try_the_whole_horizon_is_still_forecast(n_times, horizon):
    data = series(50 + np.random.default_rng(0).normal(size=n_times))
    assert (abs(data.direct.auto(horizon=horizon).forecast(data) - 50) < 15).all()


@pytest.mark.parametrize("lazy", [False, True])
def test_a_grid_that_is_nearly_all_land_is_scored_on_its_sea(monkeypatch, lazy):
    monkeypatch.setattr("xforecast.auto.sampling.SAMPLE_VALUES", 60 * 4)
    sea = seasonal(60, 6, n_series=2)
    coords = {"lat": np.arange(12)[::-1], "time": sea.time, "lon": np.arange(9)}
    grid = xr.DataArray(np.nan, coords, list(coords), name="y")
    grid[0, :, 0], grid[1, :, 8] = sea.values.T
    model = (grid.chunk(lat=6) if lazy else grid).direct.auto(horizon=2)
    assert model.season == 6
    assert model.forecast(grid).count() == 4
    expected = sea.direct.auto(horizon=2).leaderboard.mase["seasonal naive"]
    assert model.leaderboard.mase["seasonal naive"] == pytest.approx(expected)


def test_predictors_that_no_candidate_could_use_are_reported():
    data = panel(n_times=60)
    with pytest.warns(UserWarning, match="does not use 'price'"):
        model = data.direct.auto("y", horizon=3, predictors={"price": [1, 50]})
    assert model.forecast(data).notnull().all()


def test_a_series_too_short_for_any_learner_gets_a_baseline():
    data = seasonal(7, 2).assign_coords(series=["a", "b", "c"])
    data[:-1, 1], data[:, 2] = np.nan, np.nan
    made = data.direct.auto().forecast(data)
    assert made[0, 1].item() == pytest.approx(data[-1, 1].item(), rel=0.1)
    assert made[0, 2].isnull()


def test_it_describes_the_whole():
    nino = xf.datasets.el_nino().sel(time=slice("1999"))
    model = nino.assign(wave=np.sin(nino.time.dt.month)).direct.auto(
        "sst", horizon=3, leading="wave"
    )
    assert set(model.response_lags) == {lag for m in model.members for lag in m.response_lags}
    assert model.max_lag == max(member.max_lag for member in model.members)
    assert model.leading_predictors == model.predictor_names == ("wave",)
    assert model.prepared_predictors_per_horizon["wave_Step2"].tolist() == [False, True, False]
    with pytest.raises(AttributeError, match=r"model\.members\[\d+\]\.coefficients"):
        _ = model.coefficients


def test_it_reads_no_variable_that_was_not_named():
    def unreadable(block):
        raise AssertionError("it was read")

    data = seasonal(60, 6).to_dataset().chunk()
    bad = data.y.copy(data=data.y.data.map_blocks(unreadable, meta=np.empty((0, 0))))
    data = data.assign(other=bad).assign_coords(side=bad.isel(time=0, drop=True))
    assert data.direct.auto("y", horizon=2).forecast(data).variable.notnull().all()


def test_with_nothing_to_score_the_candidates_share_equally():
    data = series(range(12), time=[0, 1, *range(50, 60)])
    model = data.direct.auto(horizon=3, freq=1)
    assert model.forecast(data).notnull().all()
    assert model.leaderboard.share.sum() == pytest.approx(1)


def test_a_short_training_window_is_named_as_the_cause():
    with pytest.raises(ValueError, match="in a training window"):
        seasonal(24, 4).direct.auto(horizon=2, candidates=[{"response_lags": 12}]).crossval()


def test_a_missing_plan_is_never_filled_from_the_past():
    data = panel()
    train, plan = data.isel(time=slice(55)), data.price.where(data.store != "a")
    filling = train.direct.fit("y", leading="price", transform=[xf.FillForward(4)])
    with pytest.warns(UserWarning, match="3 series have data but get no forecast"):
        assert filling.forecast(train, future=plan).sel(store="a").isnull().all()
    with pytest.warns(UserWarning, match="3 series have data but get no forecast"):
        made = train.direct.auto("y", leading="price").forecast(train, future=plan)
    assert (made.isnull() == (made.store == "a")).all()


def test_a_last_time_with_no_weight_does_not_sway_the_choice():
    data = seasonal(90, 6).to_dataset().assign(trust=lambda d: 1.0 * (d.time < 89))
    spoilt = data.assign(y=data.y.where(data.trust > 0, 1e6))
    boards = [d.direct.auto("y", weights="trust").leaderboard for d in (data, spoilt)]
    pd.testing.assert_frame_equal(*boards)


def test_totals_of_sparse_counts_are_unbiased_and_the_leaderboard_shows_bias():
    time = pd.date_range("2020", periods=300)
    counts = np.random.default_rng(3).poisson(0.1, (300, 40))
    data = xr.DataArray(counts, {"time": time}, ("time", "item"))
    model = data.direct.auto(horizon=7)
    assert model.forecast(data).mean().item() == pytest.approx(0.1, rel=0.1)
    assert not model.leaderboard.index.str.contains("root,|log,").any()
    rising = ramp().direct.auto().leaderboard
    assert rising.bias["naive"] == pytest.approx(-2 / ramp()[-6:].mean().item())


def test_the_leaderboard_does_not_flatter():
    shown, fresh = [], []
    for seed in range(30):
        walk = series(np.random.default_rng(seed).normal(size=160).cumsum())
        model = walk[:60].direct.auto(horizon=3)
        shown.append(model.leaderboard.mase.iloc[0])
        fresh.append(model.backtest(walk).loss("mase").mean().item())
    assert np.mean(shown) > 0.85 * np.mean(fresh)


def test_a_year_is_not_learnt_before_it_has_repeated():
    time = pd.date_range("2020", periods=95, freq="W")
    walk = xr.DataArray(np.random.default_rng(0).normal(size=95).cumsum(), {"time": time})
    assert not walk.direct.auto(horizon=8).leaderboard.index.str.contains("anomal|season").any()


def test_cycles_that_the_clock_does_not_have_are_used():
    day, rng = np.arange(460), np.random.default_rng(0)
    values = 3 * np.sin(2 * np.pi * day / 29.53) + 2 * (day % 10 == 0) + rng.normal(0, 0.3, 460)
    data = xr.DataArray(values, {"time": pd.date_range("2020", periods=460)})
    model = data[:400].direct.auto(horizon=30)
    assert model.backtest(data).loss("rmse").mean() < 0.5


def test_a_leading_predictor_is_read_where_the_response_is():
    rng = np.random.default_rng(0)
    load, level = rng.normal(size=(2, 420)).cumsum(axis=1) * [[1], [0.2]]
    data = xr.Dataset({"y": ("time", 3 * load + level), "load": ("time", load)})
    data = data.assign_coords(time=pd.date_range("2020", periods=420))
    model = data.isel(time=slice(350)).direct.auto("y", horizon=2, leading=["load"])
    assert model.backtest(data).loss("rmse").max() < 0.35


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_a_long_horizon_is_one_answer_through_every_call(gaps):
    data = seasonal(900, 40)
    data = data.where(np.random.default_rng(1).random(data.shape) >= gaps)
    model = data[:760].direct.auto(horizon=70, season=40)
    made = model.forecast(data[:800])
    assert abs(made - data[800:870]).mean() < 0.33
    backtest = model.backtest(data, start=799, stride=50)
    np.testing.assert_allclose(backtest.forecasts[0], made)
    np.testing.assert_allclose(model.refit(data[:760]).forecast(data[:800]), made)


def test_features_and_groups_reach_the_candidates():
    data = panel(n_times=60)
    model = data.direct.auto("y", features=[xf.Rolling(6), xf.Fourier(5)], groupby="state")
    assert model.leaderboard.index.str.startswith("by state").any()
    for member in model.members:
        if hasattr(member, "n_rows"):
            assert member.prepared_predictor_names.count("y_RollingMean6") == 1


def test_new_series_do_not_spoil_the_established_ones():
    data = seasonal(414, 7, n_series=9).assign_coords(time=pd.date_range("2020", periods=414))
    train = data[:400].where((data.series < 2) | (data.time >= data.time[390]))
    made = train.direct.auto(horizon=14).forecast(train)
    assert abs(made - data)[:, :2].mean() < 0.35
    assert made.notnull().all()


def test_empty_times_at_either_end_do_not_change_the_choice():
    data = seasonal(130, 7)
    padded = data.where((data.time >= 60) & (data.time < 120))
    boards = [d.direct.auto(horizon=10, season=7).leaderboard for d in (padded, data[60:120])]
    pd.testing.assert_frame_equal(*boards)


@pytest.mark.parametrize("horizon", [3, 20])
def test_max_lag_times_give_the_same_forecast_as_all(horizon):
    rain = xf.datasets.seattle_weather().wind
    model, options = rain.direct.auto(horizon=horizon), {"quantiles": [0.1, 0.5]}
    few = model.forecast(rain.tail(time=model.max_lag), **options)
    np.testing.assert_allclose(few, model.forecast(rain, **options))
