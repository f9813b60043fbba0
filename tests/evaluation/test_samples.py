"""Whole futures and totals: their dependence, their seeds, and that they cannot see ahead."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy.stats import norm
from xarray.testing import assert_allclose, assert_identical

import xforecast as xf
from samples import no_compute, panel
from saved import gallery
from xforecast.auto import sampling

LEVELS = [0.05, 0.5, 0.95]


def labelled(values):
    coords = {"time": np.arange(len(values)), "series": np.arange(values.shape[1])}
    return xr.DataArray(values, coords, name="y")


@pytest.fixture(scope="module")
def shop():
    data = panel(n_times=90)
    return data.isel(time=slice(70)).direct.fit("y", horizon=4, response_lags=5).calibrate(), data


def test_samples_have_the_quantiles_of_steps_and_of_totals(shop):
    model, data = shop
    made = model.forecast(data, samples=20_000)
    assert made.dims == ("time", "store", "item", "sample")
    for cumulative, values in (False, made), (True, made.cumsum("time")):
        quantiles = model.forecast(data, quantiles=LEVELS, cumulative=cumulative)
        below = (values <= quantiles).mean("sample")
        assert abs(below - below["quantile"]).max() < 0.02


def test_cumulative_adds_up_points_samples_and_outcomes(shop):
    model, data = shop
    for asked in {}, {"samples": 3}:
        totals = model.forecast(data, cumulative=True, **asked)
        np.testing.assert_allclose(totals, model.forecast(data, **asked).cumsum("time"))
    totals, steps = model.backtest(data, cumulative=True), model.backtest(data)
    np.testing.assert_allclose(totals.observed, steps.observed.cumsum("horizon", skipna=False))
    naive = abs(totals.observed - totals.observed.horizon * data.y.rename(time="origin"))
    np.testing.assert_allclose(totals.loss("mae", baseline="naive"), naive.mean("origin"))


@pytest.mark.parametrize("walk", [False, True])
def test_totals_widen_as_the_dependence_between_steps_requires(walk):
    values = np.random.default_rng(0).normal(size=(400, 60))
    data = labelled(values.cumsum(axis=0) if walk else values)
    model = data.direct.fit(horizon=8, response_lags=1, bounds=None).calibrate()
    made = model.forecast(data, quantiles=[0.05, 0.95], cumulative=True)
    deviation = np.sqrt(np.cumsum(np.arange(1, 9) ** (2 * walk)))
    found = made.diff("quantile").mean("series").squeeze()
    np.testing.assert_allclose(found, 2 * norm.ppf(0.95) * deviation, rtol=0.1)


def test_bounds_hold_each_step_and_not_the_total(shop):
    _, data = shop
    model = data.direct.fit("y", horizon=3, bounds=(0, 31)).calibrate()
    assert 62 < model.forecast(data, quantiles=LEVELS, cumulative=True).max() <= 93


@pytest.mark.parametrize("n_sampled", [80, 30])
def test_series_that_err_together_do_so_in_samples(monkeypatch, n_sampled):
    monkeypatch.setattr(sampling, "SAMPLE_VALUES", 500 * n_sampled)
    rng = np.random.default_rng(0)
    data = labelled(np.repeat(rng.normal(size=(500, 2)), 40, 1) + 0.5 * rng.normal(size=(500, 80)))
    made = data.direct.fit(horizon=2, response_lags=1).calibrate().forecast(data, samples=2000)
    correlation = np.corrcoef(made[1])
    assert correlation[:40, :40].mean() == pytest.approx(0.8, abs=0.1)
    assert correlation[:40, 40:].mean() == pytest.approx(0, abs=0.12)


def test_independent_series_average_out():
    data = labelled(np.random.default_rng(0).normal(size=(300, 100)))
    made = data.direct.fit(response_lags=1).calibrate().forecast(data, samples=1000)
    assert made.mean("series").std() == pytest.approx(0.1, rel=0.25)


def test_samples_depend_only_on_the_seed_the_labels_and_the_origin(shop):
    model, data = shop
    made = model.forecast(data, samples=6, seed=3)
    assert_identical(made, model.forecast(data, samples=6, seed=3))
    assert (made != model.forecast(data, samples=6)).all()
    for choice in {"store": ["b", "d"]}, {"store": "a", "item": 20}:
        assert_allclose(model.forecast(data.sel(choice), samples=6, seed=3), made.sel(choice))
    assert_allclose(model.forecast(data, samples=2, seed=3, steps=3), made[:3, ..., :2])
    with no_compute():
        lazy = model.forecast(data.chunk(time=7, store=3, item=1), samples=6, seed=3)
    assert_allclose(lazy, made)


def test_float32_stays_float32(shop):
    model, data = shop
    assert model.forecast(data.astype(np.float32), samples=2).dtype == np.float32


@pytest.mark.parametrize("seed", range(12))
def test_no_future_value_reaches_a_quantile_or_a_sample(seed):
    rng = np.random.default_rng(seed)
    data = panel(seed, 80, gaps=rng.choice([0, 0.03]))
    data["price"] = data.price.fillna(0)
    data["y"] = data.y.round() if seed % 2 else data.y
    origin, asked = rng.integers(60, 75), {"cumulative": seed % 3 == 0}
    model = data.isel(time=slice(60), store=slice(3)).direct.fit(
        "y",
        horizon=3,
        response_lags=int(rng.integers(1, 12)),
        season=4,
        leading=["price"],
        predictors=["seen"],
        pool=...,  # so that the last store is new to it
    )
    model = model.calibrate()
    spoilt = data.copy(deep=True)
    for name, known in ("y", 0), ("seen", 0), ("price", 3):
        later = spoilt[name][origin + known + 1 :]
        later[:] = rng.choice([-1e6, 0.5, 1e6], later.shape)
    for spread in {"quantiles": LEVELS}, {"samples": 4}:
        alone = model.forecast(data.isel(time=slice(origin + 1)), future=data, **asked, **spread)
        among = model.backtest(spoilt, **asked, **spread).forecasts.sel(origin=origin)
        assert alone.notnull().all()
        np.testing.assert_allclose(among, alone, rtol=1e-9)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"samples": 0}, "samples"),
        ({"samples": 2.5}, "samples"),
        ({"samples": 2, "seed": -1}, "seed"),
        ({"samples": 2, "seed": 2**64}, "seed"),
        ({"samples": 2, "quantiles": 0.5}, "not both"),
        ({"samples": 2, "steps": 5}, r"calibrate\(steps=5\)"),
    ],
)
def test_bad_requests_are_refused(shop, asked, message):
    model, data = shop
    with pytest.raises((TypeError, ValueError), match=message):
        model.forecast(data, **asked)


def test_samples_need_calibration_and_their_dimension(shop):
    model, data = shop
    with pytest.raises(ValueError, match=r"calibrate\(\)"):
        data.direct.fit("y").forecast(data, samples=2)
    with pytest.raises(ValueError, match="dimension called 'sample'"):
        model.forecast(data.assign_coords(sample=1), samples=2)


def test_an_earlier_calibration_gives_samples_once_refitted():
    model, data = xf.load(Path(__file__).parents[1] / "saved/2/calibrated.xf"), gallery.sales()
    with pytest.raises(ValueError, match="Refit it"):
        model.predict(data, samples=2)
    assert model.refit(data).predict(data, samples=2)[-1].notnull().all()
