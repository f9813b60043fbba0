"""Categorical predictors: detection, each learner's encoding, and unseen levels."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xforecast as xf
from samples import series

EFFECTS = np.array([5.0, 20, -10])
NAMES = np.array(["fog", "rain", "sun"])
CODES = np.random.default_rng(0).integers(0, 3, 150)

LEARNERS = {
    "linear": lambda: "linear",
    "tree": lambda: "tree",
    "boost": lambda: "boost",
    "histogram": lambda: HistGradientBoostingRegressor(max_iter=2, learning_rate=1),
    "lightgbm": lambda: pytest.importorskip("lightgbm").LGBMRegressor(
        n_estimators=2, learning_rate=1, min_data_per_group=5, verbose=-1, n_jobs=1
    ),
    "xgboost": lambda: pytest.importorskip("xgboost").XGBRegressor(
        n_estimators=3, learning_rate=1, n_jobs=1
    ),
    "encoder": lambda: make_pipeline(
        make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category"))
        ),
        LinearRegression(),
    ),
}


def weather(labels=NAMES[CODES], response=EFFECTS[CODES]):
    return xr.Dataset({"y": series(response), "sky": ("time", labels)})


def fit(data, **options):
    return data.direct.fit("y", **{"response_lags": [], "leading": ["sky"]} | options)


def plan(*labels):
    return xr.Dataset({"sky": ("time", list(labels))}, {"time": 150 + np.arange(len(labels))})


@pytest.mark.parametrize(
    ("labels", "named"),
    [
        (NAMES[CODES], None),
        (NAMES[CODES].astype(object), None),
        (pd.Categorical(NAMES[CODES], ["sun", "snow", "fog", "rain"]), None),
        (pd.Categorical(CODES), None),
        (CODES, ["sky"]),
    ],
)
def test_labels_are_detected_or_named(labels, named):
    model = fit(weather(labels), categorical=named)
    assert list(model.categorical_predictors) == ["sky"]
    np.testing.assert_allclose(model.predict(weather(labels))[1:, 0], EFFECTS[CODES][1:], atol=1e-4)


def test_booleans_are_labels_and_integers_are_not():
    assert list(fit(weather(CODES == 1)).categorical_predictors) == ["sky"]
    assert not fit(weather(CODES)).categorical_predictors


@pytest.mark.filterwarnings("ignore:.*valid feature names")
@pytest.mark.parametrize("name", LEARNERS)
def test_levels_are_matched_by_label(name):
    model = fit(weather(), horizon=2, learner=LEARNERS[name]())
    forecast = model.forecast(weather(), future=plan("sun", "rain"))
    np.testing.assert_allclose(forecast, [-10, 20], atol=0.1)
    table = weather().direct.prepare(model).table(1)
    assert list(table.sky_Step1.values[-5:]) == list(NAMES[CODES[-5:]])
    predicted = model.learner(1).predict(table[["sky_Step1"]].to_dataframe()[["sky_Step1"]][-5:])
    np.testing.assert_allclose(predicted, EFFECTS[CODES[-5:]], atol=0.1)


@pytest.mark.filterwarnings("ignore:.*valid feature names")
@pytest.mark.parametrize("name", LEARNERS)
def test_an_unseen_level_gives_a_forecast_and_one_warning(name):
    model = fit(weather(), horizon=3, learner=LEARNERS[name]())
    with pytest.warns(UserWarning, match="'sky' has 'hail'.*'snow'") as caught:
        forecast = model.forecast(weather(), future=plan("hail", "snow", "rain")).values
    assert sum("categories" in str(warning.message) for warning in caught) == 1
    assert (np.abs(forecast[:2] - 5) < 15.1).all()
    assert forecast[2] == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize("learner", ["linear", "boost"])
def test_an_unseen_level_has_none_of_the_known_effects(learner):
    model = fit(weather(), learner=learner)
    line = model.learner(1)[-1]
    with pytest.warns(UserWarning, match="'snow'"):
        forecast = model.forecast(weather(), future=plan("snow"))
    assert forecast.item() == pytest.approx(getattr(line, "linear_", line).intercept_)


@pytest.mark.parametrize("learner", ["linear", "tree", "boost"])
def test_a_category_can_be_lagged(learner):
    data = weather(response=np.roll(EFFECTS[CODES], 2))
    model = fit(data, leading=None, predictors={"sky": [2]}, learner=learner)
    assert model.forecast(data).item() == pytest.approx(EFFECTS[CODES[-2]], abs=1e-3)


@pytest.mark.parametrize("n_stores", [3, 300])
@pytest.mark.parametrize("learner", ["linear", "boost"])
def test_a_series_coordinate_is_a_static_category(learner, n_stores):
    level = np.random.default_rng(0).normal(size=n_stores)
    coords = {"time": range(6), "store": np.arange(n_stores) * 7}
    data = xr.Dataset({"y": (("time", "store"), np.tile(level, (6, 1)))}, coords)
    model = fit(
        data, leading=None, predictors=["store"], categorical=["store"], pool=..., learner=learner
    )
    np.testing.assert_allclose(model.forecast(data.isel(store=[2, 0])), [level[[2, 0]]], atol=1e-4)


def test_trees_that_split_on_sets_get_codes_and_others_indicators():
    codes = fit(weather(), learner=LEARNERS["histogram"]()).learner(1)[-1]
    assert list(codes.is_categorical_) == [True]
    assert fit(weather(), learner="tree").learner(1)[-1].n_features_in_ == 3


def test_a_learners_own_categorical_columns_are_kept():
    data = weather().assign(shift=series(np.arange(150) % 2), x=series(np.arange(150)))
    learner = HistGradientBoostingRegressor(max_iter=1, categorical_features=[1])
    model = fit(data, leading=["sky", "shift", "x"], learner=learner)
    assert list(model.learner(1)[-1].is_categorical_) == [True, True, False]


def test_boost_finds_a_slope_for_each_level():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(0, 3, 2000), rng.uniform(-1, 1, 2000)
    data = weather(NAMES[codes], (codes - 1) * x).assign(x=series(x))
    model = fit(data, leading=["sky", "x"], learner=xf.BoostedRidge(n_trees=30))
    assert model.loss(data, "mse", in_sample=True).item() < 0.05 * data.y.var()
