"""The sparse solver against hierarchicalforecast's values and against dense formulas."""

import tracemalloc

import dask.array
import numpy as np
import pytest
from scipy.optimize import lsq_linear

from dense_reconciliation import least_squares, shrunk
from xforecast.hierarchy.covariance import Covariance
from xforecast.hierarchy.levels import summing_matrix
from xforecast.hierarchy.projection import Projection


def crossed(n_rows, n_columns):
    row, column = np.indices((n_rows, n_columns))
    members = np.stack([0 * row, 1 + row, 1 + n_rows + column], axis=-1)
    return summing_matrix(members, 1 + n_rows + n_columns)


def project(sums, covariance, forecasts, low=-np.inf, high=np.inf):
    n = sums.shape[0]
    parts = (Covariance(*(a[at] for a in covariance)) for at in (np.s_[:n], np.s_[n:]))
    projection = Projection(sums, *parts, np.full((1, 1), low), np.full((1, 1), high))
    return projection(forecasts[n:, None], forecasts[:n, None])[:, 0]


def whole(sums):
    return np.vstack([sums.toarray(), np.eye(sums.shape[1])])


# From MinTrace(method, nonnegative).fit_predict in hierarchicalforecast 1.5.3.
@pytest.mark.parametrize(
    ("method", "low", "expected"),
    [
        ("ols", -np.inf, [-0.233333, 3.966667, 3.3, 6.866667, 9.266667, 8.6]),
        ("wls_struct", -np.inf, [-0.125, 3.725, 3.475, 7.208333, 9.258333, 9.008333]),
        ("mint_shrink", -np.inf, [0.260351, 4.065751, 2.80925, 6.415164, 9.649282, 9.102338]),
        ("ols", 0, [2e-06, 3.888888, 3.222222, 6.749999, 9.305556, 8.638889]),
        ("wls_struct", 0, [1.3e-05, 3.699997, 3.449997, 7.166662, 9.266667, 9.016667]),
    ],
)
def test_it_equals_hierarchicalforecast(method, low, expected):
    sums, time = crossed(2, 3), np.arange(20)
    errors = whole(sums) @ np.sin(np.outer(np.arange(1, 7), time**2))
    errors += np.cos(np.outer(np.arange(1, 13), time**3)) / 2
    covariance = {
        "ols": Covariance.diagonal(np.ones(12)),
        "wls_struct": Covariance.diagonal(whole(sums).sum(axis=1)),
        "mint_shrink": Covariance.shrunk(errors, np.ones(12)),
    }[method]
    forecasts = np.array([30, 9, 26, 6, 14, 11, 0.2, 3, 4, 8, 9, 10])[:, None]
    found = project(sums, covariance, forecasts, low)[:, 0]
    np.testing.assert_allclose(found, expected, atol=2e-5 if low == 0 else 1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_mint_equals_the_dense_formula_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    sums, n_times = crossed(*rng.integers(2, 7, 2)), rng.integers(4, 80)
    summing, unit = whole(sums), 10.0 ** rng.integers(-9, 9)
    errors = summing @ rng.normal(size=(sums.shape[1], n_times))
    errors = unit * (errors + rng.normal(size=errors.shape) * rng.uniform(0.1, 2, (len(errors), 1)))
    forecasts = unit * rng.normal(size=(len(errors), 5))
    covariance = Covariance.shrunk(errors, np.full(len(errors), unit**2))
    expected = least_squares(summing, shrunk(errors), forecasts)
    np.testing.assert_allclose(project(sums, covariance, forecasts), expected, atol=1e-6 * unit)
    lazy = project(sums, covariance, dask.array.from_array(forecasts, (4, 2)))
    np.testing.assert_allclose(lazy.compute(), expected, atol=1e-6 * unit)


@pytest.mark.parametrize("seed", range(8))
def test_bounds_give_the_constrained_least_squares(seed):
    rng, sums = np.random.default_rng(seed), crossed(4, 5)
    summing, variances = whole(sums), rng.uniform(0.5, 2, 30)
    forecasts = summing @ rng.uniform(0, 1, (20, 3)) * rng.uniform(0.5, 1.5, (30, 3))
    found = project(sums, Covariance.diagonal(variances), forecasts, 0, 1)
    assert ((found == 0) | (found == 1)).any()
    weights = variances[:, None] ** -0.5
    for ours, target in zip(found.T, (weights * forecasts).T, strict=True):
        expected = lsq_linear(weights * summing, target, (0, 1), "bvls").x
        np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_a_series_with_missing_errors_keeps_its_variance():
    errors = np.random.default_rng(0).normal(size=(5, 40))
    errors[0, :30], errors[1, 2:], errors[2] = np.nan, np.nan, 0
    own, shared = Covariance.shrunk(errors, np.full(5, 7.0))
    expected = [errors[0, 30:].var(ddof=1), 7, 0, *errors[3:].var(axis=1, ddof=1)]
    np.testing.assert_allclose(own + (shared**2).sum(axis=1), expected, atol=1e-6)


def test_totals_that_repeat_each_other_with_no_error_are_met():
    sums = crossed(2, 2)
    forecasts = np.array([10, 4, 6, 5, 5, 1, 1, 1, 1.0])[:, None]
    found = project(sums, Covariance.diagonal(np.r_[np.zeros(5), np.ones(4)]), forecasts)
    np.testing.assert_allclose(sums @ found, forecasts[:5], atol=1e-4)


def test_memory_grows_only_as_the_series_do():
    sums, rng = crossed(10_000, 10), np.random.default_rng(0)
    errors = rng.normal(size=(100_000, 16))
    errors = np.vstack([sums @ errors + rng.normal(size=(10_011, 16)), errors])
    forecasts = rng.normal(size=(len(errors), 2))
    tracemalloc.start()
    covariance = Covariance.shrunk(errors, np.ones(len(errors)))
    found = project(sums, covariance, forecasts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * errors.nbytes
    # At the least squares, the weighted changes to a series and to its totals cancel.
    own, shared = covariance
    change = (np.vstack([sums @ found, found]) - forecasts) / own[:, None]
    scaled = shared / own[:, None]
    weighted = change - scaled @ np.linalg.solve(np.eye(16) + shared.T @ scaled, shared.T @ change)
    np.testing.assert_allclose(sums.T @ weighted[:10_011], -weighted[10_011:], atol=1e-5)
