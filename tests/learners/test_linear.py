"""Cross-products give scikit-learn's answer, also where arithmetic is hard."""

import warnings

import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xforecast as xf
from samples import panel, series
from xforecast.learners.linear import lagged, rowwise
from xforecast.learners.linear import linear_engine as engine
from xforecast.learners.linear.solve import PENALTIES

ARGUMENTS = {"horizon": [1, 4], "response_lags": 5, "predictors": {"seen": 2}}


def rows(data, model, step, **labels):
    table = data.direct.prepare(model).table(step).sel(labels)
    values = np.stack([column.values.ravel() for column in table.values()], axis=1)
    values = values[~np.isnan(values).any(axis=1)]
    return values[:, :-1], values[:, -1]


@pytest.fixture(params=["lagged products", "rows", "small batches of rows"])
def route(request, monkeypatch):
    by_products = request.param == "lagged products"
    monkeypatch.setattr(engine, "rowwise_cost", lambda *_: np.inf if by_products else 0)
    if request.param.startswith("small"):
        monkeypatch.setattr(rowwise, "batch_shape", lambda *_: (1, 2, 37))
        monkeypatch.setattr(engine, "PASS_VALUES", 1)


@pytest.mark.parametrize("gaps", [0, 0.02])
@pytest.mark.parametrize("pool", [None, ...])
@pytest.mark.parametrize(
    "learner", [xf.StandardizedRidge(), Ridge(3.0), LinearRegression()], ids=str
)
def test_coefficients_equal_scikit_learns(route, learner, pool, gaps):
    data, labels = panel(n_times=150, gaps=gaps), {} if pool else {"store": "a", "item": 20}
    model = data.direct.fit("y", learner=learner, pool=pool, leading={"price": [0, 2]}, **ARGUMENTS)
    for step in model.horizon:
        X, y = rows(data, model, step, **labels)
        ours = model.learner(step, **labels)
        if isinstance(learner, xf.StandardizedRidge):
            theirs = make_pipeline(StandardScaler(), Ridge(ours.alpha_)).fit(X, y)
            np.testing.assert_allclose(ours.coef_, theirs[1].coef_ / theirs[0].scale_, atol=1e-10)
        else:
            theirs = clone(learner).fit(X, y)
            np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
        np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-10)


@pytest.mark.parametrize(("cached", "learner"), [(1, Ridge()), (3_000, "linear"), (10**6, Ridge())])
@pytest.mark.parametrize("sharing", [{}, {"pool": ...}, {"pool": "item"}], ids=str)
@pytest.mark.parametrize("strategy", ["direct", "multioutput"])
def test_lagged_products_of_many_channels_equal_the_rows(
    monkeypatch, strategy, sharing, cached, learner
):
    data, rng = panel(n_times=120), np.random.default_rng(0)
    data = data.assign(
        y=data.y.astype("f4"),
        kind=data.price.copy(data=rng.choice(list("abc"), data.price.shape)),
        common=("time", 1e6 + rng.normal(size=120)),
    )
    features = [xf.EOF(2, lags=2), xf.Neighbours(dims="item"), xf.Rolling(5), xf.Fourier(9, 1)]
    arguments = {"leading": {"price": [0, 2], "common": [0, 1], "kind": [0]}, "features": features}
    arguments |= {"learner": learner, "strategy": strategy, **sharing, **ARGUMENTS}
    monkeypatch.setattr(engine, "rowwise_cost", lambda *_: 0)
    expected = data.direct.fit("y", **arguments)
    monkeypatch.setattr(engine, "rowwise_cost", lambda *_: np.inf)
    monkeypatch.setattr(engine, "rowwise_moments", None)
    monkeypatch.setattr(lagged, "CACHED_VALUES", cached)
    found = data.direct.fit("y", **arguments)
    xr.testing.assert_allclose(found.coefficients, expected.coefficients, rtol=0, atol=1e-9)
    xr.testing.assert_allclose(found.intercept, expected.intercept, rtol=1e-7)


@pytest.mark.parametrize("trend", [0, 10], ids=["steady", "one series loses its digits"])
@pytest.mark.parametrize("strategy", ["direct", "multioutput"])
@pytest.mark.parametrize("pool", [None, "store"])
@pytest.mark.parametrize(
    "transform",
    [[], [xf.WindowCenter(6)], [xf.Difference(1)], [xf.Difference(3), xf.WindowCenter(7)]],
    ids=str,
)
def test_levels_and_seasonal_lags_from_products_equal_those_from_rows(
    monkeypatch, transform, pool, strategy, trend
):
    data = panel(n_times=150)
    data.y[{"store": 0, "item": 0}] += trend * np.arange(150)
    features = [xf.Seasonal(9, lags=2), xf.Neighbours(dims="item"), xf.Rolling(5)]
    arguments = {"features": features, "transform": transform, "pool": pool, "strategy": strategy}
    arguments |= {"horizon": 5, "response_lags": 4, "learner": Ridge(3.0)}
    monkeypatch.setattr(engine, "rowwise_cost", lambda *_: 0)
    expected = data.direct.fit("y", **arguments)
    monkeypatch.setattr(engine, "rowwise_cost", lambda *_: np.inf)
    if not trend:
        monkeypatch.setattr(engine, "rowwise_moments", None)
    found = data.direct.fit("y", **arguments)
    xr.testing.assert_equal(found.n_rows, expected.n_rows)
    xr.testing.assert_allclose(found.coefficients, expected.coefficients, rtol=0, atol=1e-6)
    xr.testing.assert_allclose(found.predict(data), expected.predict(data), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize(
    ("gaps", "strategy"), [(0, "direct"), (0.02, "direct"), (0, "multioutput")]
)
@pytest.mark.parametrize("pool", [None, ..., "store"])
@pytest.mark.parametrize("learner", ["linear", Ridge(3.0)], ids=str)
def test_eliminating_a_category_equals_multiplying_it_out(
    monkeypatch, learner, pool, gaps, strategy
):
    data = panel(n_times=60, gaps=gaps)
    data["y"] = data.y + 5 * np.arange(data.sizes["store"]) * xr.ones_like(data.store, float)
    data["kind"] = data.store.copy(data=np.array(["x", "y", None, "z"], object))
    data["area"] = data.store.copy(data=[1.0, 5, 2, 3])
    data["w"] = 1 + data.seen**2
    arguments = {"horizon": [2, 4], "response_lags": 3, "learner": learner, "pool": pool}
    arguments |= {"predictors": ["kind", "area"], "weights": "w" if gaps else None}
    later = data.assign(kind=data.kind.copy(data=np.array(["new", "y", None, "z"], object)))

    def results():
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = data.direct.fit("y", strategy=strategy, **arguments)
            return model.coefficients, model.intercept, model.n_rows, model.predict(later)

    expected = results()
    monkeypatch.setattr(engine, "MANY_LEVELS", 2)
    for ours, theirs in zip(results(), expected, strict=True):
        xr.testing.assert_allclose(ours, theirs, atol=1e-8, rtol=1e-8)


def test_a_large_pool_with_many_lags_equals_scikit_learn():
    values = np.random.default_rng(0).normal(size=(2, 150, 60)).cumsum(axis=1)
    data = xr.Dataset({name: (("time", "id"), v) for name, v in zip("yx", values, strict=True)})
    arguments = {"response_lags": 24, "leading": {"x": [0, 1]}, "learner": Ridge()}
    model = data.direct.fit("y", horizon=3, pool=..., **arguments)
    expected = Ridge().fit(*rows(data, model, 3))
    np.testing.assert_allclose(model.learner(3).coef_, expected.coef_, atol=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_the_penalty_minimises_generalised_cross_validation(seed):
    data = panel(seed, n_times=90).isel(store=0, item=0)
    model = data.direct.fit("y", horizon=6, response_lags=12, learner=xf.StandardizedRidge())
    for step, slack in ((1, 1e-9), (6, 0.01)):
        X, y = rows(data, model, step)
        Z = StandardScaler().fit_transform(X)

        def score(alpha, Z=Z, y=y):
            hat = Z @ np.linalg.solve(Z.T @ Z + alpha * np.eye(12), Z.T) + 1 / len(y)
            return np.sum((y - hat @ y) ** 2) / (len(y) - np.trace(hat)) ** 2

        best = min(map(score, PENALTIES * len(y)))
        assert score(model.learner(step).alpha_) <= best * (1 + slack)


@pytest.mark.parametrize("learner", ["linear", xf.StandardizedRidge()], ids=str)
def test_a_step_does_not_depend_on_the_others_asked_for(route, learner):
    data = panel(n_times=120)
    alone, among = (
        data.direct.fit("y", horizon=h, response_lags=8, learner=learner) for h in ([5], 9)
    )
    xr.testing.assert_allclose(alone.coefficients, among.coefficients.sel(horizon=[5]), atol=1e-11)


@pytest.mark.parametrize("gaps", [0, 0.02])
@pytest.mark.parametrize("pool", [None, ...])
@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-8), (0, 1e12)])
@pytest.mark.parametrize("learner", ["linear", xf.StandardizedRidge(), LinearRegression()], ids=str)
def test_units_and_offsets_do_not_matter(route, learner, offset, unit, pool, gaps):
    data = panel(n_times=120, gaps=gaps)
    moved = data.assign(y=data.y * unit + offset)
    plain, changed = (
        d.direct.fit("y", learner=learner, pool=pool, **ARGUMENTS).predict(d) for d in (data, moved)
    )
    np.testing.assert_allclose((changed - offset) / unit, plain, atol=1e-5 if offset else 1e-9)


@pytest.mark.parametrize("pool", [None, ...])
def test_collinear_and_constant_columns_get_the_smallest_solution(route, pool):
    data = panel(n_times=100)
    data = data.assign(twice=2 * data.seen + 1, flat=0.1 + 0 * data.seen)
    predictors, labels = ["seen", "twice", "flat"], {} if pool else {"store": "d", "item": 10}
    model = data.direct.fit("y", predictors=predictors, learner=LinearRegression(), pool=pool)
    X, y = rows(data, model, 1, **labels)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    np.testing.assert_allclose(model.learner(1, **labels).coef_, expected, atol=1e-9)


@pytest.mark.parametrize("time", [0, -1, -3])
def test_a_huge_value_outside_a_steps_rows_leaves_it_exact(route, time):
    data = panel(n_times=100).isel(store=0, item=0)
    spiked = data.copy(deep=True)
    spiked["seen"][time] = 1e12
    plain, other = (d.direct.fit("y", learner=Ridge(), **ARGUMENTS) for d in (data, spiked))
    np.testing.assert_allclose(other.learner(4).coef_, plain.learner(4).coef_, atol=1e-10)


@pytest.mark.parametrize("learner", ["linear", xf.StandardizedRidge()], ids=str)
def test_more_columns_than_rows_does_not_interpolate(learner):
    noise = series(np.random.default_rng(0).normal(size=40))
    errors = noise.direct.fit(response_lags=30, learner=learner).loss(noise, in_sample=True)
    assert errors.item() > 1e-3


def test_the_estimator_alone_agrees_with_the_batch():
    data = panel(n_times=90).isel(store=0, item=0)
    model = data.direct.fit("y", response_lags=6, learner=xf.StandardizedRidge())
    alone = xf.StandardizedRidge().fit(*rows(data, model, 1))
    np.testing.assert_allclose(alone.coef_, model.learner(1).coef_, atol=1e-12)


def test_a_pool_of_anomalies_with_one_quiet_series_keeps_its_persistence():
    noise = np.random.default_rng(0).normal(size=(80, 200))
    values = (
        lfilter([1], [1, -0.8], noise, axis=0) * np.append(np.ones(199), 1e-4) + 0.05 * noise[0]
    )
    data = xr.DataArray(
        values - values.mean(axis=0) + 0.01 * (np.arange(200) < 199), dims=("time", "cell")
    )
    model = data.direct.fit(response_lags=3, pool=...)
    assert model.coefficients.sum().item() == pytest.approx(0.78, abs=0.05)
