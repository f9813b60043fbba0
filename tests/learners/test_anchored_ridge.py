"""The default learner equals a plain statement of its method, however it is asked."""

import numpy as np
import pytest
import xarray as xr
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import xforecast as xf
from samples import panel, series
from xforecast.learners.linear.solve import residual_squares

N_LAGS, SEASON = 5, 4


def table_of(data, model, step, **labels):
    table = data.direct.prepare(model).table(step).sel(labels)
    frame = table.to_dataframe()[list(table.data_vars)]
    return frame.iloc[:, :-1], frame.iloc[:, -1]


def simple_forecasts(step):
    """Each one's weights on lags 1 to 5, and its log prior with a constant and without."""
    lag, decay = np.eye(N_LAGS), 0.8 ** np.arange(N_LAGS)
    seasonal = lag[-step % SEASON]
    return [
        (np.zeros(N_LAGS), 1, -np.inf),
        (lag[0], 0, 0),
        (lag[:SEASON].mean(axis=0), 0, 2),
        (decay / decay.sum(), 0, 2),
        (seasonal, -1, -1),
        (seasonal + lag[0] - lag[SEASON], -np.inf, -2),
    ]


def by_the_book(y, x, step):
    """Fit five lags and one leading predictor from rows, with no cross-products."""
    ages = np.arange(N_LAGS)

    def rows(h):
        origins = np.arange(N_LAGS - 1, len(y) - h)
        return np.column_stack([y[origins[:, None] - ages], x[origins + h]]), y[origins + h]

    def judged(h, number):
        (X, target), (X1, target1) = rows(h), rows(1)
        weights, first = simple_forecasts(h)[number][0], simple_forecasts(1)[number][0]
        errors, n = target - X[:, :-1] @ weights, len(target)
        drift = np.var(target1 - X1[:, :-1] @ first) / len(target1)
        drift *= (weights @ (ages + h)) ** 2 / max(first @ (ages + 1), 1)
        squares = [errors.var() * (n + 1) / (n - 1) + drift, np.mean(errors**2)]
        return np.log(squares), errors.mean(), drift

    X, target = rows(step)
    n, scores, terms = len(target), [], []
    for number, (weights, *prior) in enumerate(simple_forecasts(step)):
        log_error, bias, drift = judged(step, number)
        score = prior - n / step / 2 * log_error - 15 / 2 * judged(1, number)[0]
        scores += [score[0] - np.log(n / step + 1) / 2, score[1]]
        terms += [[*weights, 0, bias, drift], [*weights, 0, 0, drift]]
    *anchor, constant, drift = np.average(terms, 0, np.exp(np.array(scores) - max(scores)))

    Z, errors = X - X.mean(axis=0), target - X @ anchor
    missed, errors = errors.mean() - constant, errors - errors.mean()
    spare = n - 1 - Z.shape[1]
    noise = np.linalg.lstsq(Z, errors)[1][0] / spare * (1 + 3 / spare) ** 4
    noise = min(noise, errors.var())
    share = noise / errors.var()
    first_share, first_noise = (share, noise) if step == 1 else by_the_book(y, x, 1)[2:]
    age = np.where((ages + step) % SEASON == 0, ages // SEASON + 1, ages + 1)
    noisy = min(max(noise, first_noise) / errors.var(), 1)
    lag_noise = max(noise, first_noise) * noisy ** (2 * spare / (spare + 300))
    penalties = [
        *(lag_noise * age * step**0.5 / 0.15**2),
        Z[:, -1].var() * share / (1 - 0.9 * share),
    ]
    level = np.sqrt(30 * noisy * step * Z[:, :-1].mean(axis=1).var()) * np.append(ages >= 0, 0)
    stacked = np.vstack([Z, np.diag(np.sqrt(penalties)), level])
    coef = anchor + np.linalg.lstsq(stacked, np.append(errors, np.zeros(N_LAGS + 2)))[0]
    doubt = 2 * (noise * step / n + drift * first_share)
    return coef, np.mean(target - X @ coef) - missed * doubt / (missed**2 + doubt), share, noise


@pytest.mark.parametrize("seed", range(6))
def test_the_fit_equals_the_method_written_out_row_by_row(seed):
    rng = np.random.default_rng(seed)
    x, time = rng.normal(size=70), np.arange(70)
    y = 50 + x + rng.normal(size=70) + (0.1 * rng.normal(seed % 2, 2, 70)).cumsum()
    y += seed % 3 * rng.normal(size=SEASON)[time % SEASON]
    data = xr.Dataset({"y": series(y), "x": series(x)})
    model = data.direct.fit("y", horizon=[2, 7], response_lags=5, leading=["x"], season=SEASON)
    for step in model.horizon:
        coef, intercept, *_ = by_the_book(y, x, step)
        np.testing.assert_allclose(model.learner(step).coef_, coef, atol=1e-7)
        assert model.learner(step).intercept_ == pytest.approx(intercept, abs=1e-5)


def awkward():
    """A panel with a spike, a late start, gaps, and predictors that end far out of range."""
    data = panel(n_times=70)
    data["y"].values[[40, 66], 1, 1] = 900, -300
    data["y"][:45, 2] = np.nan
    data["y"].values[[2, 30, 31, 60, 67], 0, 1] = np.nan
    data["price"][-3:] += 40
    data["seen"][-6:] -= 1e4
    return data


DESIGNS = {
    "lags": {},
    "scattered lags": {"response_lags": [1, 2, 7, 12]},
    "no lags": {"response_lags": [], "leading": ["price"]},
    "predictors": {"predictors": {"seen": 2}, "leading": ["price"], "weights": "trust"},
    "pooled": {"predictors": ["state", "size"], "leading": ["price"], "pool": ...},
    "grouped": {"groupby": "state", "pool": ...},
    "multioutput": {"predictors": ["seen"], "leading": ["price"], "strategy": "multioutput"},
    "features": {"features": [xf.EWM(0.3), xf.Fourier(7)], "pool": "item"},
}


@pytest.mark.parametrize("options", DESIGNS.values(), ids=DESIGNS)
def test_the_learner_reproduces_the_model_where_guards_act(options):
    data, options = awkward(), {"horizon": [1, 3], "response_lags": 4} | options
    model = data.isel(time=slice(64)).direct.fit("y", **options)
    where = {"store": "a", "item": 20, "state": "TX"}
    learner = model.learner(3, **{dim: where[dim] for dim in model.learner_dims})
    expected = model.predict(data).sel(horizon=3, store="a", item=20).dropna("time")
    table = data.direct.prepare(model).table(3).sel(store="a", item=20, time=expected.time)
    names = [name for name in table.data_vars if not name.startswith("y_Step")]
    predicted = learner.predict(table.to_dataframe()[names].to_numpy())
    np.testing.assert_allclose(predicted.reshape(len(expected), -1)[:, -1], expected, rtol=1e-9)


@pytest.mark.parametrize("options", DESIGNS.values(), ids=DESIGNS)
def test_chunks_and_units_do_not_matter_where_guards_act(options):
    data, options = awkward(), {"horizon": [1, 3], "response_lags": 4} | options
    expected = data.direct.fit("y", **options).predict(data)
    other = data.assign(y=data.y * 1e-6, price=data.price * 1e3, trust=data.trust * 50)
    other = other.chunk(time=30, store=1, item=2)
    predicted = other.direct.fit("y", **options).predict(other)
    np.testing.assert_allclose(predicted * 1e6, expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["lags", "predictors"])
def test_other_series_and_steps_do_not_matter_where_guards_act(name):
    # Ten series or more would share the effects of their leading predictors.
    data, options = awkward().isel(store=[0, 1, 2]), {"response_lags": 4} | DESIGNS[name]
    expected = data.direct.fit("y", horizon=3, **options).predict(data).sel(horizon=[3])
    for store in "ac":
        alone = data.sel(store=store, item=20)
        predicted = alone.direct.fit("y", horizon=[3], **options).predict(alone)
        np.testing.assert_allclose(predicted, expected.sel(store=store, item=20), rtol=1e-8)


@pytest.mark.parametrize("pool", [None, ...])
@pytest.mark.parametrize("transform", [[], [xf.Difference()], [xf.WindowCenter()]])
@pytest.mark.parametrize("leading", [None, {"x": [0, 1, 2]}])
def test_estimates_of_gaps_are_lags_and_never_targets(leading, transform, pool):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 5, 600))
    y += x
    y[1, [1, 300, 301, 598]] = x[2, [0, 200]] = np.nan
    y[3, 100] = x[3, 100] = y[4, 400] = 500
    data = xr.Dataset({"x": (("id", "time"), x), "y": (("id", "time"), y)}, {"time": range(600)})
    options = {"horizon": 3, "response_lags": 4, "leading": leading, "transform": transform}
    model = data.direct.fit("y", pool=pool, **options)
    table = data.direct.prepare(model).table(3)
    complete = table.to_dataarray().notnull().all("variable").sum(pool or "time")
    np.testing.assert_array_equal(model.n_rows.sel(horizon=3), complete)
    assert table.y_Step3.sel(id=1, time=[300, 301]).isnull().all()
    # Weights rule out the route through lagged products, which series with no gaps take.
    by_rows = data.assign(w=data.time * 0 + 1.0).direct.fit("y", pool=pool, weights="w", **options)
    np.testing.assert_allclose(model.predict(data), by_rows.predict(data), atol=1e-7)


@pytest.mark.parametrize("transform", [xf.Difference(), xf.WindowCenter()])
@pytest.mark.parametrize("options", DESIGNS.values(), ids=DESIGNS)
def test_chunks_do_not_matter_where_a_transform_hides_a_spike(options, transform):
    data, options = awkward(), {"horizon": [1, 3], "response_lags": 4} | options
    options["transform"] = [transform if options["response_lags"] else xf.WindowCenter(4)]
    chunked = data.chunk(time=30, store=1, item=2)
    np.testing.assert_allclose(
        *(given.direct.fit("y", **options).predict(given) for given in (data, chunked)), rtol=1e-6
    )


def test_a_late_start_equals_a_short_series():
    values = np.random.default_rng(0).normal(100, 5, 40)
    values[0] = 1000
    short, late = series(values), series(np.append(np.full(600, np.nan), values))
    forecasts = [y.direct.fit(horizon=3, response_lags=6).forecast(y) for y in (short, late)]
    np.testing.assert_allclose(*forecasts, rtol=1e-9)


@pytest.mark.parametrize("strategy", [None, "multioutput"])
def test_the_estimator_alone_agrees_with_the_model_at_step_one(strategy):
    data = panel(n_times=90).isel(store=0, item=0)
    model = data.direct.fit("y", response_lags=6, predictors=["seen"], strategy=strategy)
    X, y = (part.to_numpy()[6:] for part in table_of(data, model, 1))
    alone = clone(model.learner(1)).fit(X, y)
    np.testing.assert_allclose(alone.predict(X), model.learner(1).predict(X).ravel(), rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": [1]}, "each of the 2 columns"),
        ({"lags": [1, 1]}, "a different lag"),
        ({"lags": [1, -1]}, "a different lag"),
        ({"step": [1, 2]}, "one step"),
        ({"step": 0}, "step"),
        ({"season": 0}, "season"),
    ],
)
def test_settings_that_do_not_suit_the_table_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        xf.AnchoredRidge(**options).fit(np.eye(2), [1, 2])


def test_a_matrix_that_rounding_left_indefinite_does_not_stop_its_batch():
    fine = np.array([[2.0, 1, 1], [1, 2, 1], [1, 1, 2]])
    spoilt = np.array([[1, 1 + 1e-6, 1], [1 + 1e-6, 1, 1], [1, 1, 2]])
    squares, _ = residual_squares(np.stack([fine, spoilt]), 2)
    np.testing.assert_allclose(squares[:, 0], [4 / 3, 1], rtol=1e-4)


def weights_are_not_counts(_):
    return {"check_sample_weight_equivalence_on_dense_data": "a weight is not a number of rows"}


@parametrize_with_checks([xf.AnchoredRidge()], expected_failed_checks=weights_are_not_counts)
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
