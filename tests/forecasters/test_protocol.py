import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import Ridge

import xforecast as xf
from samples import no_compute, panel, series
from xforecast.forecasters.arguments import read_design
from xforecast.model.fit import fit_recipes, read_inputs

DATA = panel(n_times=60)


def test_the_forecaster_on_the_contributors_page_works_through_every_call(monkeypatch):
    page = (Path(__file__).parents[2] / "notebooks/contributing.md").read_text()
    monkeypatch.setitem(sys.modules, "page", module := types.ModuleType("page"))
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], vars(module))
    train = DATA.isel(time=slice(50))
    inputs = read_inputs(train, "y", None, None)["y"]
    model = fit_recipes({"y": (module.Drift(read_design(inputs, 3, 1)), "auto")}, inputs)

    slope = (train.y[-1] - train.y[0]) / 49
    np.testing.assert_allclose(model.forecast(train)[2], train.y[-1] + 3 * slope)
    shuffled = DATA.isel(store=[3, 1]).transpose("item", ...).chunk(store=1)
    with no_compute():
        lazy = model.predict(shuffled)
    expected = (DATA.y.shift(time=2) + 2 * slope).isel(store=[3, 1])
    np.testing.assert_allclose(lazy.sel(horizon=2).transpose(*expected.dims), expected)
    assert model.backtest(DATA).loss().notnull().all()
    assert model.calibrate().refit(DATA).forecast(DATA, quantiles=[0.1, 0.9]).notnull().all()
    assert "drift" in repr(model)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("naive", [6, 6, 6, 6]),
        ("seasonal_naive", [3, 4, 6, 3]),
        ("climatology", [2, 3, 5, 2]),
    ],
)
def test_baselines(name, expected, tmp_path):
    data = series([1, 2, 4, 3, 4, 6])
    model = data.direct.fit(horizon=2, learner=name, season=3)
    np.testing.assert_allclose(model.forecast(data, steps=4), expected)
    model.save(tmp_path / "model.xf")
    np.testing.assert_allclose(xf.load(tmp_path / "model.xf").forecast(data), expected[:2])
    with pytest.raises(AttributeError, match="no learners"):
        _ = model.coefficients


@pytest.mark.parametrize(
    "option",
    [{"pool": ...}, {"leading": "price"}, {"response_lags": 2}, {"transform": xf.Difference()}],
    ids=str,
)
def test_a_baseline_refuses_what_it_would_ignore(option):
    with pytest.raises(ValueError, match="has no use for"):
        DATA.direct.fit("y", learner="naive", **option)


@pytest.mark.parametrize(
    "options",
    [
        {"learner": Ridge(), "groupby": "state", "leading": ["price"], "weights": "area"},
        {"pool": "item", "predictors": ["state"], "transform": [xf.Standardize()]},
        {"learner": "boost", "pool": ..., "validation": 0.2, "sample": 200},
        {"learner": "seasonal_naive", "response_lags": "auto", "season": 4},
    ],
    ids=str,
)
def test_a_loaded_model_refits_as_fit_would(options, tmp_path):
    options = {"horizon": 2, "response_lags": 3, **options}
    DATA.isel(time=slice(40), store=[0, 1]).direct.fit("y", **options).save(tmp_path / "model.xf")
    again = xf.load(tmp_path / "model.xf").refit(DATA)
    xr.testing.assert_identical(again.predict(DATA), DATA.direct.fit("y", **options).predict(DATA))
    assert again.n_observations == 60


def test_the_classes_show_only_documented_names():
    for cls in xf.DirectForecaster, xf.Prepared, xf.Evaluation:
        assert all(getattr(cls, name).__doc__ for name in dir(cls) if not name.startswith("_"))
    assert not hasattr(xf.DirectForecaster, "trained")
