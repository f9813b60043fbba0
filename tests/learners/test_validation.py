"""Early stopping on later data."""

import numpy as np
import pytest
import xarray as xr
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import HistGradientBoostingRegressor

import xforecast as xf
from samples import series


class Recorder(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, X_val=None, y_val=None, sample_weight_val=None):
        self.seen_ = y, sample_weight, X_val, y_val, sample_weight_val
        return self

    def predict(self, X):
        return X[:, 0]


def counting():
    return xr.Dataset({"y": series(np.arange(50)), "w": series(np.arange(50) + 100)})


@pytest.mark.parametrize("as_data", [False, True])
def test_rows_are_split_by_target_time(as_data):
    data = counting()
    train, later = data.isel(time=slice(40)), data.isel(time=slice(40, None))
    data, validation = (train, later) if as_data else (data, 0.2)
    model = data.direct.fit(
        "y", horizon=[3], response_lags=1, learner=Recorder(), weights="w", validation=validation
    )
    expected = range(3, 40), range(103, 140), range(37, 47), range(40, 50), range(140, 150)
    assert [part.ravel().tolist() for part in model.learner(3).seen_] == list(map(list, expected))


def curve(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    table = rng.uniform(-2, 2, (n_rows, 3))
    return table, table[:, 0] ** 2 + rng.normal(size=n_rows), rng.uniform(0.1, 2, n_rows)


def stopped(learner):
    table, response, weights = curve(1)
    learner.fit(*curve(0)[:2], X_val=table, y_val=response, sample_weight_val=weights)
    return learner, np.average((learner.predict(table) - response) ** 2, weights=weights)


def test_boost_keeps_its_best_number_of_trees():
    learner, error = stopped(xf.BoostedRidge())
    assert 0 < learner.n_trees_ < learner.trees_.n_iter_ < 300
    assert error == pytest.approx(-2 * learner.trees_.validation_score_.max() * learner.spread_**2)
    exact = xf.BoostedRidge(n_trees=learner.n_trees_).fit(*curve(0)[:2])
    np.testing.assert_allclose(learner.predict(curve(2)[0]), exact.predict(curve(2)[0]))


def test_the_network_keeps_its_best_state():
    learner, error = stopped(xf.RidgeMLP())
    errors = learner.validation_errors_
    assert 0 < errors.argmin() == len(errors) - 1 - learner.patience
    assert error == pytest.approx(errors.min())


@pytest.mark.parametrize("learner", [xf.BoostedRidge(), xf.RidgeMLP()])
def test_a_curve_that_does_not_last_leaves_the_linear_fit(learner):
    table, response, _ = curve(0)
    line = xf.AnchoredRidge().fit(table, response).predict(table)
    learner = clone(learner).fit(table, response, X_val=table, y_val=2 * line - response)
    np.testing.assert_allclose(learner.predict(table), line)


@pytest.mark.parametrize("learner", ["boost", "mlp"])
def test_validation_rows_are_not_trained_on(learner):
    table, response, _ = curve(0)
    data = xr.Dataset({"y": series(response), "x": series(table[:, 0])})
    data["sky"] = ("time", np.where(table[:, 1] > 0, "sun", "rain"))
    options = {"response_lags": 1, "leading": ["x", "sky"], "learner": learner}
    model = data.direct.fit("y", validation=0.25, **options)
    early = data.isel(time=slice(300)).direct.fit("y", **options)
    assert model.n_rows.item() == 299
    np.testing.assert_allclose(*(m.learner(1)[-1].linear_.coef_ for m in (model, early)))
    assert model.loss(data, "mse", in_sample=True).item() < 1.5


def test_histogram_boosting_stops_on_the_later_rows():
    data = series(np.random.default_rng(0).normal(size=300))
    model = data.direct.fit(learner=HistGradientBoostingRegressor(), validation=0.3)
    assert model.learner(1).n_iter_ < 40


@pytest.mark.parametrize(
    ("learner", "validation", "message"),
    [
        ("tree", 0.2, "early stopping"),
        ("linear", 0.2, "early stopping"),
        ("boost", 1.5, "between 0 and 1"),
        ("boost", counting(), "must start after"),
    ],
)
def test_validation_that_cannot_work_is_refused(learner, validation, message):
    with pytest.raises(ValueError, match=message):
        counting().direct.fit("y", learner=learner, validation=validation)
