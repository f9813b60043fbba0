"""One suite of invariants for every preset, then what is particular to each."""

import pickle
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
import skops.io
import xarray as xr
from sklearn.preprocessing import SplineTransformer

import xforecast as xf
from samples import no_compute, panel, series
from xforecast.learners.imputing import impute, learn_gaussian
from xforecast.learners.presets import PRESETS
from xforecast.learners.splines import CubicSplines

OPTIONS = {
    "horizon": [1, 3],
    "response_lags": 2,
    "predictors": ["state"],
    "leading": ["price"],
    "weights": "trust",
    "pool": ...,
}
CURVED = ["tree", "bag", "boost", "gam", "gp", "kernel", "svm", "mlp"]


@pytest.fixture(params=PRESETS)
def preset(request):
    if request.param == "rnn" and not find_spec("torch"):
        pytest.skip("needs PyTorch")
    return request.param


def shops():
    """A panel with gaps, a category, weights, and a curve for the learners to find."""
    data = panel(n_times=30, gaps=0.02).isel(item=[0, 1])
    return data.assign(y=data.y + 4 * abs(data.price.fillna(0)))


def fit(data, preset, **options):
    learner = xf.RNN(max_epochs=2) if preset == "rnn" else preset
    return data.direct.fit("y", learner=learner, **OPTIONS | options)


@cache
def fitted(preset):
    model = fit(shops(), preset)
    predicted = model.predict(shops())
    assert predicted.notnull().mean() > 0.7
    return model, predicted


def assert_same(actual, expected):
    actual = actual.reindex_like(expected).transpose(*expected.dims)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_a_fit_repeats_exactly(preset):
    xr.testing.assert_identical(fit(shops(), preset).predict(shops()), fitted(preset)[1])


def test_lazy_equals_eager(preset):
    lazy = shops().chunk(time=11, store=3)
    model = fit(lazy, preset)
    with no_compute():
        predicted = model.predict(lazy)
    assert_same(predicted.compute(), fitted(preset)[1])


def test_the_order_of_dimensions_and_labels_is_irrelevant(preset):
    mixed = shops().transpose("item", "time", "store").isel(store=[2, 0, 3, 1], item=[1, 0])
    assert_same(fit(mixed, preset).predict(mixed), fitted(preset)[1])


def test_nothing_after_the_origin_changes_a_prediction(preset):
    (model, predicted), data = fitted(preset), shops()
    changed = model.predict(data.assign(y=data.y.where(data.time <= 20, 1e9)))
    known = predicted.time - predicted.horizon <= 20
    assert_same(changed.where(known), predicted.where(known))
    assert abs(changed - predicted).max() > 0.01


def test_the_learner_reproduces_predict_from_the_prepared_table(preset):
    if preset == "rnn":
        pytest.skip("one learner reads the columns of every step")
    model, predicted = fitted(preset)
    table = shops().direct.prepare(model).table(3).sel(store="a", item=20)
    frame = table.to_dataframe()[list(table.data_vars)[:-1]].dropna()
    expected = predicted.sel(horizon=3, store="a", item=20, time=frame.index)
    np.testing.assert_allclose(model.learner(3).predict(frame), expected, rtol=1e-7)


def test_compact_and_pickled_models_predict_the_same(preset):
    model, predicted = fitted(preset)
    for copy in (model.compact(), *pickle.loads(pickle.dumps([model, model.compact()]))):
        xr.testing.assert_identical(copy.predict(shops()), predicted)


def test_a_row_with_no_weight_is_never_learnt(preset):
    data = shops()
    data["trust"][-1] = 0
    spoilt = data.assign(y=data.y.where(data.time < 29, 1e6))
    assert_same(fit(spoilt, preset).predict(data), fit(data, preset).predict(data))


def test_an_empty_series_gives_nan_and_a_constant_one_its_value(preset):
    values = np.column_stack([np.full(30, np.nan), np.full(30, 7.0)])
    data = xr.Dataset({"y": (("time", "cell"), values)}, {"time": range(30), "cell": [0, 1]})
    for pool in (None, ...):
        model = fit(data, preset, predictors=None, leading=None, weights=None, pool=pool)
        np.testing.assert_allclose(model.forecast(data), [[np.nan, 7]] * 2, rtol=0.05)


@pytest.mark.parametrize("name", CURVED)
def test_units_are_irrelevant(name):
    data = shops()
    tiny = data.assign(y=data.y * 2.0**-40, price=data.price * 2.0**30, trust=data.trust * 1024)
    assert_same(fit(tiny, name).predict(tiny) * 2.0**40, fitted(name)[1])


@pytest.mark.parametrize("name", CURVED)
def test_a_curve_that_a_line_misses_is_learnt(name):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 400)
    data = xr.Dataset({"x": series(x), "y": series(1e6 + x**2 + rng.normal(0, 0.1, 400))})
    model = data.isel(time=slice(300)).direct.fit("y", leading=["x"], response_lags=1, learner=name)
    assert model.loss(data.isel(time=slice(300, None)), "mse").item() < 0.1 * np.var(x**2)


@pytest.mark.parametrize("name", CURVED)
def test_heavier_rows_count_for_more(name):
    high = np.arange(200) % 2
    data = xr.Dataset({"y": series(10 * high), "x": series(np.zeros(200))})
    data["w"] = series(1 + 99 * high)
    model = data.direct.fit("y", response_lags=[], leading=["x"], weights="w", learner=name)
    assert model.predict(data).mean() == pytest.approx(9.9, abs=0.6)


@pytest.mark.parametrize("name", CURVED[2:])
def test_a_trend_is_followed_beyond_the_training_range(name):
    data = series(np.arange(80) + np.random.default_rng(0).normal(0, 0.2, 80))
    forecast = data.direct.fit(horizon=[20], response_lags=2, learner=name).forecast(data)
    assert forecast.item() == pytest.approx(99, abs=1)


@pytest.mark.parametrize("name", CURVED)
@pytest.mark.parametrize("n_times", [2, 3, 14])
def test_a_very_short_series_gets_a_plausible_forecast(name, n_times):
    data = series(np.random.default_rng(1).normal(50, 1, n_times))
    forecast = data.direct.fit(response_lags=1, learner=name).forecast(data)
    assert forecast.item() == pytest.approx(50, abs=4)


@pytest.mark.parametrize("name", CURVED)
def test_all_steps_at_once_works_or_is_refused(name):
    data = series(np.tile([1.0, 5, 2, 9], 20))
    options = {"horizon": 4, "response_lags": 4, "learner": name, "strategy": "multioutput"}
    if name in ("boost", "svm"):
        with pytest.raises(ValueError, match="one value at a time"):
            data.direct.fit(**options)
    else:
        np.testing.assert_allclose(data.direct.fit(**options).forecast(data), data[:4], atol=0.01)


@pytest.mark.parametrize("name", CURVED)
def test_skops_can_save_the_learner(name):
    learner = fitted(name)[0].learner(1)
    learner = learner[-1] if hasattr(learner, "steps") else learner
    saved = skops.io.dumps(learner)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    rows = np.random.default_rng(0).normal(30, 5, (5, learner.n_features_in_))
    np.testing.assert_array_equal(loaded.predict(rows), learner.predict(rows))


def test_the_splines_are_those_of_scikit_learn():
    train, test = np.random.default_rng(0).normal(size=(2, 50, 3))
    expected = SplineTransformer(n_knots=6).fit(train).transform(2 * test)
    np.testing.assert_allclose(CubicSplines().fit(train).transform(2 * test), expected, atol=1e-12)


def test_a_gap_is_filled_by_regression_on_the_rest_of_its_row():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2000, 5)).cumsum(axis=1) + 100
    gappy = np.where(rng.random((20, 5)) < 0.5, np.nan, table[:20])
    for row, filled in zip(gappy, impute(gappy, learn_gaussian(table)), strict=True):
        known = ~np.isnan(row)
        terms = np.linalg.lstsq(np.column_stack([table[:, known], np.ones(2000)]), table)[0]
        np.testing.assert_allclose(filled, np.append(row[known], 1) @ terms, atol=1e-3)


@pytest.mark.parametrize("share", [0.0, 0.1, 0.4])
def test_boost_forecasts_well_when_the_last_value_is_missing(share):
    rng = np.random.default_rng(0)
    walk = rng.normal(size=(3000, 9)).cumsum(axis=1) + rng.normal(0, 100, (3000, 1))
    table = np.where(rng.random((3000, 8)) < share, np.nan, walk[:, :8])
    learner = xf.BoostedRidge().fit(table[:2000], walk[:2000, 8])
    later = np.column_stack([walk[2000:, :7], np.full(1000, np.nan)])
    # Two steps of the walk have a variance of 2; the column's mean would give thousands.
    assert np.mean((learner.predict(later) - walk[2000:, 8]) ** 2) < 6


def test_boost_takes_a_column_with_no_values_and_leaves_noise_to_the_line():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=(1000, 2)), np.full(1000, np.nan)])
    learner = xf.BoostedRidge().fit(table, table[:, 0] + rng.normal(size=1000))
    assert np.mean((learner.predict(table) - table[:, 0]) ** 2) < 0.03


def test_the_linear_part_of_boost_is_the_ridge_on_all_rows():
    rng = np.random.default_rng(0)
    table, weights = rng.normal(size=(20_000, 3)), rng.uniform(size=20_000)
    response = table @ [1, 2, 3] + rng.normal(size=20_000)
    line = xf.BoostedRidge(n_trees=1, max_rows=500).fit(table, response, weights).linear_
    expected = xf.AnchoredRidge().fit(table, response, weights)
    np.testing.assert_allclose(line.predict(table), expected.predict(table), atol=1e-9)


@pytest.mark.parametrize("coded", [None, [1]])
@pytest.mark.parametrize("first", [180, 200])
def test_boost_takes_a_predictor_that_starts_late_or_never(coded, first):
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.uniform(-2, 2, 200), rng.integers(0, 3, 200)])
    table[:first, 1] = np.nan
    learner = xf.BoostedRidge(categorical_features=coded).fit(table, table[:, 0] ** 2)
    assert learner.score(table, table[:, 0] ** 2) > 0.9
