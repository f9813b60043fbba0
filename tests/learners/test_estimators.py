"""A user's own estimators, weights, samples, and the jobs that are refused."""

import dask.array
import numpy as np
import pytest
import xarray as xr
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import xforecast as xf
from samples import panel, series


def search(estimator, name="alpha"):
    return GridSearchCV(estimator, {name: [0.1, 100]}, cv=TimeSeriesSplit(2))


def logged(regressor):
    return TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp)


def scaled_ridge():
    return make_pipeline(StandardScaler(), Ridge(50))


# Each with the argument that takes its weights, and whether it takes missing predictors.
OWN = {
    "histogram": (
        lambda: HistGradientBoostingRegressor(max_iter=3, max_bins=8),
        "sample_weight",
        True,
    ),
    "lightgbm": (
        lambda: pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1),
        "sample_weight",
        True,
    ),
    "xgboost": (
        lambda: pytest.importorskip("xgboost").XGBRegressor(n_estimators=3, n_jobs=1),
        "sample_weight",
        True,
    ),
    "imputer": (lambda: make_pipeline(SimpleImputer(), Ridge()), "ridge__sample_weight", True),
    "search": (lambda: search(Ridge()), "sample_weight", False),
    "searched pipeline": (
        lambda: search(scaled_ridge(), "ridge__alpha"),
        "ridge__sample_weight",
        False,
    ),
    "logged": (lambda: logged(Ridge()), "sample_weight", False),
    "logged pipeline": (lambda: logged(scaled_ridge()), "ridge__sample_weight", False),
    "vote": (lambda: VotingRegressor([("a", Ridge()), ("b", SVR())]), "sample_weight", False),
}


def walk(gaps=0.0):
    rng = np.random.default_rng(0)
    values = 50 + rng.normal(size=120).cumsum()
    values[rng.random(120) < gaps] = np.nan
    return xr.Dataset({"y": series(values), "w": series(rng.uniform(0.1, 3, 120))})


@pytest.mark.filterwarnings("ignore:.*(sample_weight|valid feature names)")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", OWN)
def test_an_estimator_gives_what_it_gives_by_hand(name, weighted):
    make, argument, tolerant = OWN[name]
    data, learner = walk(gaps=0.05), make()
    y, weights = data.y.values, data.w.values[3:]
    table, response = np.column_stack([y[1:-2], y[:-3]]), y[3:]
    usable = tolerant | ~np.isnan(table).any(axis=1)
    kept = usable & ~np.isnan(response)
    options = {argument: weights[kept]} if weighted else {}
    by_hand = clone(learner).fit(table[kept], response[kept], **options)
    model = data.direct.fit(
        "y", horizon=[2], response_lags=2, learner=learner, weights="w" if weighted else None
    )
    predicted = model.predict(data).values[3:, 0]
    assert model.n_rows.item() == kept.sum()
    np.testing.assert_allclose(predicted[usable], by_hand.predict(table[usable]), rtol=1e-6)
    assert np.isnan(predicted[~usable]).all()
    assert not hasattr(learner, "n_features_in_")


def test_a_column_transformer_picks_prepared_columns_by_name():
    data = walk()
    learner = make_pipeline(ColumnTransformer([("last", "passthrough", ["y_Lag1"])]), Ridge())
    picked = data.direct.fit("y", horizon=2, response_lags=3, learner=learner)
    expected = Ridge().fit(data.y.values[2:-1, None], data.y.values[3:]).predict([[data.y[-1]]])
    assert picked.forecast(data)[0].item() == pytest.approx(expected[0])


def test_a_step_that_writes_in_place_cannot_spoil_the_other_steps():
    data, options = walk(), {"horizon": 3, "response_lags": 2}
    thrifty = make_pipeline(StandardScaler(copy=False), Ridge(50, copy_X=False))
    xr.testing.assert_allclose(
        data.direct.fit("y", learner=thrifty, **options).predict(data),
        data.direct.fit("y", learner=scaled_ridge(), **options).predict(data),
    )


@pytest.mark.parametrize("learner", [scaled_ridge(), search(Ridge()), logged(Ridge())])
def test_one_estimator_fits_all_steps(learner):
    data = walk()
    rows = np.lib.stride_tricks.sliding_window_view(data.y.values, 4)
    expected = clone(learner).fit(rows[:, :1], rows[:, 1:]).predict([[data.y[-1]]])
    model = data.direct.fit(
        "y", horizon=3, response_lags=1, learner=learner, strategy="multioutput"
    )
    np.testing.assert_allclose(model.forecast(data), expected[0])


def test_weights_are_broadcast_by_label_and_read_at_the_target_time():
    data = panel()
    data["w"] = (data.area * data.open).transpose("item", "time")
    model = data.direct.fit(
        "y", horizon=[2], response_lags=1, learner=DummyRegressor(), weights="w", pool=...
    )
    later = data.isel(time=slice(2, None))
    expected = later.y.weighted(later.w).mean().item()
    np.testing.assert_allclose(model.forecast(data), expected)
    assert model.n_rows.item() == 12 * later.open.sum()


class Picky(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        if (y < 0).any() and len(y) == 58:
            raise ArithmeticError("a negative value")
        return self

    def predict(self, X):
        return X[:, 0]


@pytest.mark.parametrize("lazy", [False, True])
def test_a_failed_fit_names_the_series_and_the_step(lazy):
    data = panel()
    data.y.loc[30, "c", 20] = -1
    data = data.chunk(store=1) if lazy else data
    with pytest.raises(xf.LearnerError, match=r"Picky.*step 2.*item=20, store='c'.*neg") as caught:
        data.direct.fit("y", horizon=2, response_lags=1, learner=Picky())
    assert isinstance(caught.value.__cause__, ArithmeticError)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"learner": "boosted"}, ValueError, "'boost'"),
        ({"learner": Ridge}, TypeError, r"Ridge\(\)"),
        ({"learner": LogisticRegression()}, TypeError, "classifier"),
        ({"learner": KNeighborsRegressor(), "weights": "w"}, ValueError, "no sample weights"),
        ({"learner": SVR(), "strategy": "multioutput"}, ValueError, "one value at a time"),
        ({"learner": "svm", "strategy": "multioutput"}, ValueError, "^SVR predicts one"),
        ({"learner": "linear", "sample": 10}, ValueError, "leave sample= out"),
        ({"learner": "tree", "sample": 0}, ValueError, "sample"),
        ({"learner": "tree", "response_lags": []}, ValueError, "Give response_lags"),
    ],
)
def test_an_impossible_request_says_why(options, error, message):
    with pytest.raises(error, match=message):
        walk().direct.fit("y", horizon=2, **options)


def unread_grid(n_series):
    """Data that fails if it is computed."""

    def refuse(block):
        raise AssertionError("the data was read")

    values = dask.array.zeros((1000, n_series)).map_blocks(refuse, meta=np.empty((0, 0)))
    return xr.DataArray(values, {"time": range(1000)}, ("time", "cell"), name="y")


@pytest.mark.parametrize("learner", ["gp", "svm", GaussianProcessRegressor(), search(SVR(), "C")])
def test_a_million_rows_are_refused_at_once_with_an_alternative(learner):
    with pytest.raises(ValueError, match=r"99\d,000 rows.*learner='kernel'.*sample="):
        unread_grid(1000).direct.fit(response_lags=2, learner=learner, pool=...)


@pytest.mark.parametrize("learner", ["kernel", "gam"])
def test_the_memory_check_counts_the_columns_that_a_learner_adds(learner, monkeypatch):
    monkeypatch.setattr("xforecast.learners.limits.available_memory", lambda: 2e9)
    with pytest.raises(MemoryError, match="sample="):
        unread_grid(1000).direct.fit(response_lags=20, learner=learner, pool=...)


def test_a_sample_is_seeded_and_ignores_chunks_and_order():
    data = panel(n_times=200)
    options = {"horizon": 2, "response_lags": 2, "pool": ..., "sample": 500}
    tree = DecisionTreeRegressor(max_depth=4)
    model = data.direct.fit("y", learner=tree, **options)
    assert (abs(model.n_rows - 500) < 70).all()
    for other in (data.chunk(store=1, time=70), data.transpose().isel(store=[3, 1, 0, 2])):
        again = other.direct.fit("y", learner=tree, **options)
        xr.testing.assert_allclose(again.predict(data), model.predict(data))


def test_a_sample_keeps_each_row_aligned():
    steps = series(np.arange(3000.0) ** 2)
    root = make_pipeline(StandardScaler(), Ridge(1e-12))
    model = steps.direct.fit(horizon=[5], response_lags=[1, 2, 9], learner=root, sample=100)
    assert model.n_rows.item() < 150
    assert model.forecast(steps).item() == pytest.approx(3004**2, rel=1e-6)
