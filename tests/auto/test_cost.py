"""What keeps ``auto`` and its refit cheap, counted and not timed."""

import joblib
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xforecast as xf
from xforecast.auto import candidates, heats, sampling, search
from xforecast.forecasters.regression import RegressionRecipe
from xforecast.kernels.blending import blended
from xforecast.learners.linear import solve

OWN = [{"response_lags": 1}, {"response_lags": 3, "pool": ...}]


def noise(n_times, n_series=30):
    values = np.random.default_rng(0).normal(size=(n_times, n_series))
    coords = {"time": pd.date_range("2020", periods=n_times), "item": np.arange(n_series)}
    return xr.DataArray(values, coords, name="y")


def width(model, data):
    return model.forecast(data, quantiles=[0.05, 0.95]).diff("quantile").mean(["time", "quantile"])


@pytest.fixture(scope="module")
def model():
    return noise(200)[:, :28].direct.auto(horizon=2, candidates=OWN)


@pytest.fixture
def fitted_times(monkeypatch):
    """The number of times in each regression that is fitted."""
    counts, fit = [], RegressionRecipe.fit

    def counted(recipe, inputs, lazy=False):
        counts.append(len(inputs.ticks))
        return fit(recipe, inputs, lazy)

    monkeypatch.setattr(RegressionRecipe, "fit", counted)
    return counts


def test_a_nightly_refit_fits_each_member_once_and_still_follows_each_scale(model, fitted_times):
    scales = 1 + np.arange(30)
    data = (noise(201) * scales)[:, ::-1]
    again = model.refit(data)
    assert fitted_times == [201] * len(model.members)
    np.testing.assert_allclose(width(again, data).sortby("item"), 3.29 * scales, rtol=0.25)
    assert np.isfinite(again.forecast(data, samples=5)).all()


def test_nights_add_up_until_the_errors_are_measured_again(model, fitted_times, tmp_path):
    measured = []
    for n_times in 208, 216, 224, 232:
        fitted_times.clear()
        model.refit(noise(n_times)).save(path := tmp_path / f"{n_times}.xf")
        model = xf.load(path)
        measured.append(min(fitted_times) < n_times)
    assert measured == [False, False, True, False]


@pytest.mark.parametrize(
    "data",
    [noise(190), noise(200).assign_coords(item=np.arange(20, 50)), noise(200).drop_vars("item")],
    ids=["earlier", "other labels", "no labels"],
)
def test_errors_do_not_carry_over_to_other_data(model, fitted_times, data):
    again = model.refit(data)
    assert min(fitted_times) < len(data)
    assert width(again, data).mean() == pytest.approx(3.29, rel=0.15)


def test_large_data_gets_few_members_and_the_cheap_forms_of_slow_candidates(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_VALUES", 2 * 1500 * 2)
    monkeypatch.setattr(candidates, "FEW_VALUES", 20_000)
    price = noise(1500, 8).copy(data=np.random.default_rng(1).normal(size=(1500, 8)))
    each_year = np.random.default_rng(2).normal(size=(364, 8))[np.arange(1500) % 364]
    data = xr.Dataset({"y": 0.3 * noise(1500, 8) + each_year + 0.1 * price, "price": price})
    model = data.isel(time=slice(-5)).direct.auto("y", horizon=5, leading=["price"])
    board = model.leaderboard
    assert (board.share > 1e-6).sum() <= 4
    assert board.index.str.contains("boosted").sum() == 1
    assert board.mase["per series: last year's days"] < 0.4 * board.mase["naive"]


@pytest.mark.parametrize("central", [0.4, 1.0])
def test_blending_is_a_trimmed_mean_of_the_votes(central):
    rng = np.random.default_rng(0)
    made, votes = rng.normal(size=(6, 50)), 10 * rng.integers(1, 4, 6)
    made[rng.random(made.shape) < 0.3] = np.nan
    made[0] = rng.normal(size=50)
    expected = []
    for values in made.T:
        cast = np.sort(values.repeat(votes)[~np.isnan(values.repeat(votes))])
        trimmed = round(len(cast) * (1 - central) / 2)
        expected.append(cast[trimmed : len(cast) - trimmed].mean())
    np.testing.assert_allclose(blended(list(made), list(votes), central), expected)


def test_trees_that_lose_their_heat_cost_one_learner(monkeypatch):
    fit, fitted = xf.BoostedRidge.fit, []
    monkeypatch.setattr(xf.BoostedRidge, "fit", lambda *a: fitted.append(1) or fit(*a))
    rising = noise(300) + 1.02 ** np.arange(300)[:, None]
    board = rising.direct.auto(horizon=12).leaderboard
    assert len(fitted) == 1
    assert not board.index.str.contains("boosted").any()


@pytest.mark.parametrize("horizon", [1, 4, 12, [2, 9, 10, 11, 12, 13, 14, 30]])
def test_a_heat_and_its_final_make_the_forecasts_of_one_whole_trial(monkeypatch, horizon):
    compared = []

    def compare(trial, slow):
        heats.add_finalists(trial, slow)
        for entry in slow:
            np.testing.assert_allclose(trial.forecasts[entry.name], trial.forecast(entry))
            compared.append(entry)

    monkeypatch.setattr(heats, "MOST_AHEAD", 99)
    monkeypatch.setattr(search, "add_finalists", compare)
    noise(300).direct.auto(horizon=horizon, across_series=False)
    assert compared


def test_the_number_of_cores_does_not_change_the_choice():
    data = noise(200, 5).cumsum("time")
    with joblib.parallel_config(n_jobs=1):
        alone = data.direct.auto(horizon=3)
    pd.testing.assert_frame_equal(data.direct.auto(horizon=3).leaderboard, alone.leaderboard)


def test_sparse_series_do_not_need_the_solver_of_singular_systems(monkeypatch):
    monkeypatch.delattr(solve, "_smallest_solution")
    sales = xr.zeros_like(noise(30, 2))
    sales[2, 0] = sales[20, 1] = 1  # the first is read as a lag, but is never a target
    forecast = sales.direct.fit(horizon=3, response_lags=9).forecast(sales)
    assert ((forecast >= 0) & (forecast < 0.5)).all()
