"""Series lend one another the effects of their plans."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import sparse

from samples import no_compute
from xforecast.learners.linear.mixed_effects import MixedEffects
from xforecast.learners.linear.solve import with_inverse_rows


def shelf(effects, wobble, noise=1.0, seed=0):
    """Each item's sales are 50 plus its effect times its price, which wobbles around 3."""
    rng, dims = np.random.default_rng(seed), ("time", "item")
    price = 3 + wobble * rng.choice([-1, 1], (100, len(effects)))
    y = 50 + effects * (price - 3) + noise * rng.normal(size=price.shape)
    coords = {"time": np.arange(100), "item": np.arange(len(effects))}
    return xr.Dataset({"y": (dims, y), "price": (dims, price)}, coords)


def fit(data, **options):
    return data.direct.fit("y", horizon=2, response_lags=1, leading=["price"], **options)


def effects_of(model):
    return model.coefficients.sel(horizon=1, predictor="price_Step1").values


def test_an_effect_that_a_series_cannot_estimate_comes_from_the_others():
    data = shelf(np.full(30, -4.0), np.repeat([0.5, 0.01, 0], 10))
    model = fit(data)
    assert_allclose(effects_of(model), -4, atol=0.6)
    alone = [effects_of(fit(data.isel(item=[n])))[0] for n in range(10, 20)]
    assert max(alone) > 0
    plan = xr.DataArray([3, 3], {"time": [100, 101]}, name="price")
    usual, cut = (model.forecast(data, future=plan - by) for by in (0, 0.3))
    assert_allclose(usual, 50, atol=1)
    assert_allclose(cut - usual, 1.2, atol=0.25)


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 1e-4), (0.3, 0.3)])
def test_effects_that_clearly_differ_are_kept(noise, tolerance):
    effects = np.r_[np.full(15, -4.0), np.linspace(-6, 6, 5)]
    assert_allclose(effects_of(fit(shelf(effects, 0.5, noise))), effects, atol=tolerance)


def test_a_series_that_never_had_an_offer_gets_the_others_uplift():
    data = shelf(np.full(20, -4.0), np.r_[np.full(19, 0.5), 0])
    model = fit(data.assign(price=data.price < 3))
    plans = [xr.DataArray([on, on], {"time": [100, 101]}, name="price") for on in (True, False)]
    on, off = (model.forecast(data.assign(price=data.price < 3), future=plan) for plan in plans)
    assert_allclose(on - off, 4, atol=0.6)


def test_a_few_series_and_the_cells_of_a_grid_are_fitted_apart():
    few = shelf(np.full(9, -4.0), 0.05)
    many = shelf(np.full(20, -4.0), 0.05)
    for data in few, many.assign_coords(item=np.arange(20.0)):
        assert_allclose(effects_of(fit(data))[:1], effects_of(fit(data.isel(item=[0]))))


def test_chunks_order_and_empty_series_change_nothing():
    data = shelf(np.linspace(-5, -3, 24), np.linspace(0, 0.3, 24))
    expected = effects_of(fit(data))
    with no_compute():
        lazy = fit(data.chunk(item=5), compute=False)
    assert_allclose(effects_of(lazy), expected)
    assert_allclose(effects_of(fit(data.isel(item=slice(None, None, -1))))[::-1], expected)
    assert_allclose(effects_of(fit(data.reindex(item=range(30)))), np.r_[expected, [np.nan] * 6])


def test_inverse_rows_match_a_plain_inverse():
    rows = np.random.default_rng(0).normal(size=(30, 5)) * [1, 100, 0, 0.01, 1]
    scatter, penalty = rows.T @ rows, np.array([1, 2, 0, 1e-5])
    coef, inverse = with_inverse_rows(scatter[None], penalty[None], np.array([1, 2, 3]))
    expected = np.linalg.pinv(scatter[:4, :4] + np.diag(penalty))
    assert_allclose(coef[0, 0], expected @ scatter[:4, 4], rtol=1e-5, atol=1e-9)
    assert_allclose(inverse[0], expected[1:], rtol=1e-5, atol=1e-9)


def test_mixed_effects_find_the_variance_of_each_factor():
    rng = np.random.default_rng(0)
    item, store = np.divmod(np.arange(200 * 20), 20)
    effects = rng.normal(size=200)
    target = 5 + 2 * effects[item] + 0.5 * rng.normal(size=len(item))
    table = np.c_[np.ones(len(item)), np.eye(200)[item], np.eye(20)[store]]
    model = MixedEffects.of(sparse.csr_array(table), target, [200, 20])
    assert_allclose([model.variances[0], model.noise], [4 * effects.var(), 0.25], rtol=0.1)
    assert model.variances[1] < 0.05
