"""What works in scikit-learn works here, at any horizon and on any data."""

import numpy as np
import pytest
import xarray as xr
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostRegressor, HistGradientBoostingRegressor, StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import xforecast as xf
from samples import panel

DATA = panel().isel(item=0, drop=True)


def predicted(learner, data=DATA, **arguments):
    return data.direct.fit("y", horizon=2, learner=learner, **arguments).predict(data)


@pytest.mark.parametrize("data", [DATA, DATA.chunk(store=2)], ids=["numpy", "dask"])
@pytest.mark.parametrize("pool", [None, ...])
def test_the_configuration_reaches_every_thread(data, pool):
    picker = make_column_transformer(("passthrough", ["y_Lag1"]))
    learner = make_pipeline(StandardScaler(), picker, Ridge())
    with config_context(transform_output="pandas"):
        lazy = predicted(learner, data, pool=pool, compute=data is DATA)
    assert lazy.compute().notnull().any()


@pytest.mark.parametrize("learner", ["gam", "kernel", "boost"])
def test_presets_ignore_the_configuration(learner):
    arguments = {"weights": "trust", "pool": ..., "predictors": ["state"]}
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        model = DATA.direct.fit("y", horizon=2, learner=learner, **arguments)
        inside = model.predict(DATA)
    xr.testing.assert_allclose(inside, predicted(learner, **arguments))
    xr.testing.assert_allclose(inside, model.predict(DATA))


@pytest.mark.parametrize(
    "learner", [make_pipeline(StandardScaler(), Ridge()), AdaBoostRegressor(n_estimators=2)]
)
def test_with_routing_on_weights_that_nothing_requests_go_to_the_regressor(learner):
    with config_context(enable_metadata_routing=True):
        routed = predicted(learner, weights="trust")
    xr.testing.assert_allclose(routed, predicted(learner, weights="trust"))


def test_with_routing_on_weights_go_where_they_are_requested():
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        learner = make_pipeline(scaler, Ridge().set_fit_request(sample_weight=True))
        model = DATA.direct.fit("y", horizon=2, learner=learner, weights="trust", pool=...)
    assert model.learner(2)[0].n_samples_seen_ != model.n_rows.sel(horizon=2)


@pytest.mark.parametrize("passthrough", [False, True])
def test_a_stack_is_a_regressor(passthrough, tmp_path):
    members = [("tree", DecisionTreeRegressor(max_depth=2))]
    stack, data = StackingRegressor(members, cv=2, passthrough=passthrough), panel(gaps=0.05)
    for learner in (stack, make_pipeline(StandardScaler(), stack)):
        model = data.direct.fit("y", learner=learner, pool=..., weights="trust")
        assert model.predict(data).notnull().any()
    model.save(tmp_path / "stack.xf")


def trees(names):
    return HistGradientBoostingRegressor(max_iter=2, categorical_features=names)


@pytest.mark.parametrize("names", [["open", "state"], ["open_Step1", "open_Step2"]])
def test_categorical_features_may_be_names(names):
    arguments = {"response_lags": 1, "leading": ["open"], "predictors": ["state"], "pool": ...}
    model = DATA.direct.fit("y", horizon=2, learner=trees(names), **arguments)
    assert model.learner(2)[-1].is_categorical_.tolist() == [False, True, True]
    for learner in (
        GridSearchCV(trees(names), {"max_depth": [2]}, cv=2),
        xf.BoostedRidge(categorical_features=names),
        make_pipeline(trees(["state"])),
    ):
        assert np.isfinite(predicted(learner, **arguments)).any()


def test_an_unknown_categorical_feature_is_named():
    with pytest.raises(xf.LearnerError, match=r"'opne', which is no predictor.*mean 'open'"):
        predicted(trees(["opne"]), leading=["open"])
