"""Every route to a prediction gives what a naive loop over rows gives."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge

import oracle
import xforecast  # noqa: F401
from samples import panel

DIMS = ("store", "item")
STATES = {"d": "CA", "a": "TX", "c": "CA", "b": "CA"}
SHARING = [
    ({}, lambda labels: labels),
    ({"pool": ...}, lambda labels: ()),
    ({"pool": "store"}, lambda labels: labels[1]),
    ({"groupby": "state"}, lambda labels: STATES[labels[0]]),
    ({"groupby": ["state", "item"]}, lambda labels: (STATES[labels[0]], labels[1])),
]


class PlainRidge(Ridge):
    """A subclass is fitted by its own ``fit``, like any other estimator."""


def some(rng, choices, most):
    return sorted(rng.choice(choices, rng.integers(1, most + 1), replace=False).tolist())


def random_job(seed):
    rng = np.random.default_rng(seed)
    data = panel(seed, n_times=90, gaps=rng.choice([0, 0, 0.02]))
    if rng.random() < 0.3:
        data["y"][:, 1, 1] = np.nan
        data["y"][:25, 0, 2] = np.nan
    if rng.random() < 0.2:
        data = data.drop_isel(time=[17, 40])
    request = oracle.Request(some(rng, range(1, 8), 3), some(rng, range(1, 7), 4))
    if rng.random() < 0.5:
        request.predictors = {"seen": some(rng, range(1, 5), 2)}
    if rng.random() < 0.6:
        request.leading = {n: some(rng, range(9), 2) for n in some(rng, ["plan", "price"], 2)}
        if rng.random() < 0.2:
            request.response_lags = []
    if rng.random() < 0.3:
        request.static = ["size"]
    request.weights = rng.choice([None, None, None, "area", "trust", "open"])
    return rng, data, request


@pytest.mark.parametrize("seed", range(90))
def test_predictions_match_the_naive_loop(seed):
    rng, data, request = random_job(seed)
    sharing, owner = SHARING[seed % len(SHARING)]
    learner = [Ridge(2.0), LinearRegression(), PlainRidge(), Ridge(fit_intercept=False)][seed % 4]
    fitted = oracle.fit(data, DIMS, request, learner, owner)
    expected = oracle.predict(data, DIMS, request, fitted, owner)

    given = data.transpose(*rng.permutation(["time", *DIMS]))
    if rng.random() < 0.3:
        given = given.isel(time=rng.permutation(given.sizes["time"]))
    if rng.random() < 0.4:
        given = given.chunk(time=rng.integers(20, 91), store=rng.integers(1, 5), item=2)
    floored = rng.random() < 0.5
    bounds = "auto" if floored else None
    model = given.direct.fit("y", learner=learner, bounds=bounds, **request.arguments(), **sharing)
    predicted = given.direct.predict(model).transpose("time", "horizon", *DIMS)

    np.testing.assert_allclose(predicted, np.maximum(expected, 0) if floored else expected, 1e-8)
    assert model.n_rows.sum() == sum(n_rows for _, n_rows in fitted.values())


@pytest.mark.parametrize("seed", range(100, 125))
@pytest.mark.filterwarnings("ignore:.*get no forecast")
def test_a_forecast_is_the_prediction_from_the_last_origin(seed):
    _, data, request = random_job(seed)
    past, later = data.sel(time=slice(79)), data.sel(time=slice(80, None))
    later["price"] = later.price.fillna(0)
    model = past.direct.fit("y", **request.arguments(), **SHARING[seed % len(SHARING)][0])
    forecast = past.direct.forecast(model, future=later[["plan", "price"]])
    predicted = later.direct.predict(model, history=past)
    expected = [predicted.sel(time=79 + step, horizon=step) for step in request.horizon]
    np.testing.assert_allclose(forecast, expected, rtol=1e-10)
