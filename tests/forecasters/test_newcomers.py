"""Series with little or no past: who gets a forecast, from what, and how well."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import xforecast as xf
from samples import no_compute

N_PAST, HORIZON = 70, 4
NEW = ["item00", "item01"]
LEVELS = [0.05, 0.5, 0.95]
ARGUMENTS = {"horizon": HORIZON, "leading": ["price"], "predictors": ["kind"], "progress": False}
CANDIDATES = [{"response_lags": 8}, {"response_lags": 8, "learner": "tree", "groupby": "kind"}]


def shop(seed=0, n_items=24, own=0.1):
    """Daily sales around a known `mean`, set by the kind, store, price and weekday."""
    rng, time = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=N_PAST + HORIZON)
    kind = np.arange(n_items) % 2
    price = rng.uniform(2, 4, (n_items, 1)) * rng.choice([1, 1, 0.7], (len(time), n_items, 3))
    level = (300 + 600 * kind) * np.exp(own * rng.normal(size=n_items))
    weekend = 1 + 0.5 * (np.arange(len(time)) % 7 > 4)
    mean = weekend[:, None, None] * level[:, None] * [1, 2, 0.5] * price**-2.0
    dims = ("time", "item", "store")
    return xr.Dataset(
        {"y": (dims, rng.poisson(mean) * 1.0), "price": (dims, price), "mean": (dims, mean)},
        {
            "time": time,
            "item": [f"item{n:02}" for n in range(n_items)],
            "store": [7, 8, 9],
            "kind": ("item", np.array(["tea", "coffee"])[kind]),
        },
    )


DATA = shop()
PAST, FUTURE = DATA.isel(time=slice(N_PAST)), DATA.isel(time=slice(N_PAST, None))
OLD = PAST.drop_sel(item=NEW)


def launched(age, data=PAST, items=NEW):
    """Blank all but the last few sales and prices of some items."""
    known = ~data.item.isin(items) | (xr.DataArray(np.arange(N_PAST), dims="time") >= N_PAST - age)
    return data.assign(y=data.y.where(known), price=data.price.where(known))


def pooled(data, **options):
    return data.direct.fit("y", **{"pool": ..., **ARGUMENTS, **options})


MODELS = {
    "pooled": lambda data: pooled(data).calibrate(),
    "scaled": lambda data: pooled(data, transform=[xf.Standardize()]).calibrate(),
    "auto": lambda data: data.direct.auto("y", candidates=CANDIDATES, **ARGUMENTS),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param](OLD)


def miss(forecast):
    return float(abs(np.log(forecast.sel(item=NEW) / FUTURE["mean"])).mean(skipna=False))


@pytest.mark.parametrize("age", [0, 1, 3])
def test_a_new_item_is_forecast_from_its_kind_store_price_and_weekday(model, age):
    group_mean = OLD.y.mean("time").groupby("kind").mean().sel(kind=PAST.kind)
    assert miss(group_mean) > 0.4
    assert miss(model.forecast(launched(age), future=FUTURE)) < 0.25


@pytest.mark.parametrize("asked", [{}, {"quantiles": LEVELS}, {"samples": 3}, {"steps": 2}])
@pytest.mark.parametrize("age", [0, 5])
def test_the_other_series_are_forecast_as_without_it(model, asked, age):
    alone = model.forecast(OLD, future=FUTURE.drop_sel(item=NEW), **asked)
    together = model.forecast(launched(age), future=FUTURE, **asked)
    assert together.notnull().all()
    assert_allclose(together.drop_sel(item=NEW), alone, rtol=1e-12)


@pytest.mark.parametrize("as_table", [False, True])
def test_a_label_that_is_only_in_the_future_is_added(model, as_table):
    plans = FUTURE[["price"]]
    given = plans.to_dataframe().reset_index() if as_table else plans
    made = model.forecast(OLD, future=given)
    assert list(made["item"].values) == [*OLD["item"].values, *NEW]
    expected = model.forecast(launched(0), future=plans).sel(item=made["item"])
    assert_allclose(made, expected)
    assert_array_equal(made.kind, expected.kind)
    # Trained labels that the data leaves out stay out.
    assert model.forecast(OLD.isel(item=[3]), future=given).sizes["item"] == 1 + len(NEW)


def test_a_label_in_the_future_needs_no_attributes(model):
    made = model.forecast(OLD, future=FUTURE[["price"]].drop_vars("kind"))
    assert made.notnull().all()


def test_a_new_label_of_a_multiindex_is_added():
    past, future = (d.stack(series=["item", "store"]) for d in (OLD, FUTURE))
    made = pooled(past).forecast(past, future=future)
    assert miss(made.unstack()) < 0.7


def test_a_new_store_sells_each_item_as_the_others_do():
    data = shop(own=1.0)
    past, future = data.isel(time=slice(N_PAST), store=[1, 2]), data.isel(time=slice(N_PAST, None))
    errors = np.log(
        pooled(past).forecast(past, future=future).sel(store=7) / future["mean"][..., 0]
    )
    assert errors.std() < 0.2


def test_new_items_add_up_to_as_much_as_their_like():
    """Dead shelves and best sellers are far from lognormal, which must not bias the total."""
    rng = np.random.default_rng(0)
    dead = (rng.random((24, 3)) < 0.3) | (np.arange(24)[:, None] % 6 > 3)
    past = PAST.assign(y=PAST.y * np.where(dead, 0.01, 1))
    again = FUTURE.assign_coords(item=[f"new{n}" for n in range(24)])
    future = xr.concat([FUTURE, again], "item")
    made = pooled(past).forecast(past, future=future).sel(item=again["item"])
    assert_allclose(made.sum(), (FUTURE["mean"] * np.where(dead, 0.01, 1)).sum(), rtol=0.15)


@pytest.mark.parametrize("name", MODELS)
def test_a_series_that_was_empty_in_training_needs_a_plan(name):
    past, future = launched(0), FUTURE.copy(deep=True)
    never = {"item": "item05", "store": 8}
    for variable in past.y, past.price, future.price:
        variable.loc[never] = np.nan
    made = MODELS[name](past).forecast(past, future=future)
    assert miss(made) < 0.25
    assert made.sel(never).isnull().all() and made.isnull().sum() == HORIZON


def test_a_new_label_that_stopped_long_ago_gets_nothing(model):
    earlier = PAST.assign_coords(time=PAST.time - pd.Timedelta(days=300))
    gap = pd.date_range(earlier.time.values[0], PAST.time.values[-1])
    past = xr.concat([earlier, launched(0)], "time").reindex(time=gap)
    made = model.forecast(past, future=FUTURE)
    assert made.sel(item=NEW).isnull().all() and made.drop_sel(item=NEW).notnull().all()


@pytest.mark.parametrize("labels", [[0.5, 1.5, 2.5], [0, 1, 2]])
def test_land_stays_empty_though_its_predictors_are_known(labels):
    grid = DATA.drop_vars("kind").assign_coords(item=np.arange(24) * labels[1], store=labels)
    land = grid.assign(y=grid.y.where((grid.item > 2) & (grid.store > 0.7)))
    past = land.isel(time=slice(N_PAST))
    made = pooled(past, predictors=None).forecast(past, future=land)
    assert_array_equal(made.isnull(), land.y[-HORIZON:].isnull())


def test_land_in_a_region_that_training_never_saw_stays_empty():
    grid = launched(0).assign(price=PAST.price).assign_coords(item=np.arange(24.0))
    made = pooled(grid.isel(item=slice(2, None))).forecast(
        grid, future=FUTURE.assign_coords(item=grid.item.values)
    )
    assert made[:, :2].isnull().all() and made[:, 2:].notnull().all()


def test_a_launch_within_the_horizon_starts_with_its_plan(model):
    future = FUTURE.copy(deep=True)
    future.price[:2, :2] = np.nan
    made = model.forecast(launched(0), future=future).sel(item=NEW)
    assert made[:2].isnull().all() and made[2:].notnull().all()


def test_an_unpooled_dimension_still_refuses_a_new_label():
    with pytest.raises(ValueError, match="'item00', 'item01' of 'item' have no learner"):
        pooled(OLD, pool="store").forecast(launched(0), future=FUTURE)


def test_a_new_group_fails_no_batch_of_auto():
    past = launched(2).assign_coords(kind=PAST.kind.where(~PAST.item.isin(NEW), "cocoa"))
    model = OLD.direct.auto(
        "y", horizon=2, candidates=[{"groupby": "kind", "features": [xf.GroupMean("kind")]}]
    )
    made = model.forecast(past)
    assert made.notnull().all()
    assert_allclose(made.drop_sel(item=NEW), model.forecast(OLD))


POOLS = {
    "bare": {"pool": ...},
    "scaled": {"pool": "item", "transform": [xf.Standardize()]},
    "grouped": {"groupby": "kind"},
    "grouped trees": {"groupby": "kind", "pool": "item", "learner": "tree", "leading": ["price"]},
}


@pytest.fixture(scope="module", params=POOLS)
def pool(request):
    return OLD.direct.fit("y", horizon=2, response_lags=3, **POOLS[request.param]).calibrate()


@pytest.mark.parametrize(("kind", "lazy"), [("tea", False), ("cocoa", True), (None, False)])
def test_a_new_item_of_any_group_fails_no_call_of_any_pool(pool, kind, lazy):
    kinds = PAST.kind.astype(object).where(~PAST.item.isin(NEW), kind)
    past, future = (data.assign_coords(kind=kinds) for data in (launched(5), FUTURE))
    past = past.chunk(item=12) if lazy else past
    for asked in {"steps": 3}, {"quantiles": LEVELS}, {"samples": 2}:
        made = pool.forecast(past.tail(time=pool.max_lag), future=future, **asked).compute()
        assert made.notnull().all()
        alone = pool.forecast(OLD.tail(time=pool.max_lag), future=future, **asked)
        assert_allclose(made.sel(item=OLD.item), alone.sel(item=OLD.item))
    assert pool.loss(future, history=past).notnull().all()
    assert pool.explain(past, future=future).notnull().all()
    assert past.direct.prepare(pool).table(1).sizes["item"] == 24


@pytest.mark.filterwarnings("ignore:.* series have data but get no forecast")
@pytest.mark.parametrize("stacked", [False, True])
def test_a_new_item_need_not_be_in_the_history_or_the_plan(stacked):
    old, past, future, old_future = (
        data.stack(series=["item", "store"]) if stacked else data
        for data in (OLD, launched(0), FUTURE, FUTURE.drop_sel(item=NEW))
    )
    model = pooled(old)
    assert model.predict(future, history=old).equals(model.predict(future, history=past))
    made = model.forecast(past, future=old_future)
    assert_array_equal(made.isnull(), past.y[:HORIZON].isnull().transpose(*made.dims))
    with pytest.raises(ValueError, match="are not in history"):  # a trained series must be
        model.predict(future, history=old.isel({old.y.dims[1]: slice(1, None)}))


def test_a_pool_takes_over_once_its_lags_are_there():
    model = pooled(OLD)
    twin = model.forecast(PAST, future=FUTURE).sel(item=NEW)
    swapped = {"item": ["item02", "item03"]}
    known = model.forecast(
        PAST.sel(item=NEW).assign_coords(swapped),
        future=FUTURE.sel(item=NEW).assign_coords(swapped),
    )
    assert_allclose(twin, known.sel(swapped))


def test_nothing_after_the_origin_is_read(model):
    past = launched(6)
    spoilt = past.copy(deep=True)
    spoilt.y[-2:] *= 100
    made, other = (model.predict(d).sel(item=NEW, horizon=3)[-10:] for d in (past, spoilt))
    assert made[-6:].notnull().all() and made[:4].isnull().all()
    assert_allclose(made, other)
    from_origin = model.forecast(past.isel(time=slice(-3)), future=DATA)
    assert_allclose(made[-1], from_origin.sel(item=NEW)[2])


def test_intervals_cover_and_samples_agree_with_them():
    data = shop(1, n_items=120, own=0.4)
    past, future = data.isel(time=slice(N_PAST)), data.isel(time=slice(N_PAST, None))
    new = list(data.item.values[:60])
    model, widths = MODELS["scaled"](past.drop_sel(item=new)), []
    for age in 0, 4:
        young, y = launched(age, past, new).sel(item=new), future.y.sel(item=new)
        plans = future.sel(item=new)
        band = model.forecast(young, future=plans, quantiles=[0.05, 0.95])
        assert 0.84 < ((y >= band[..., 0]) & (y <= band[..., 1])).mean() < 0.97
        widths.append(band.diff("quantile").mean())
        draws = model.forecast(young, future=plans, samples=300)
        assert_allclose(draws.quantile(0.95, "sample").mean(), band[..., 1].mean(), rtol=0.05)
        total = model.forecast(young, future=plans, quantiles=[0.05, 0.95], cumulative=True)[-1]
        inside = (y.sum("time") >= total[..., 0]) & (y.sum("time") <= total[..., 1])
        assert 0.8 < inside.mean() < 0.99
    assert widths[1] < widths[0] / 2


def test_values_of_either_sign_get_effects_that_add():
    data = DATA.assign(y=10 * (DATA.kind == "tea") - 3 * DATA.price + DATA.store - 8)
    past = data.isel(time=slice(N_PAST)).drop_sel(item=NEW)
    made = pooled(past).forecast(past, future=data).sel(item=NEW)
    assert_allclose(made, data.y.sel(item=NEW, time=made.time).transpose(*made.dims), atol=0.3)


@pytest.mark.parametrize("value", [0.0, 5.0, -1.0])
@pytest.mark.parametrize("n_times", [6, N_PAST])
def test_constant_and_short_panels_give_that_constant(value, n_times):
    past = OLD.assign(y=xr.full_like(OLD.y, value)).isel(time=slice(-n_times, None), item=[0, 1])
    model = pooled(past, horizon=2).calibrate()
    made = model.forecast(past, future=FUTURE, quantiles=LEVELS).sel(item=NEW)
    assert_allclose(made, value, atol=0.01)


def test_chunks_order_and_a_lazy_fit_change_nothing():
    past = launched(0)
    expected = pooled(past).forecast(past, future=FUTURE)
    shuffled = past.isel(item=np.random.default_rng(0).permutation(24)).transpose("store", ...)
    chunked = past.chunk(item=7, store=2).assign_coords(kind=past.kind)
    with no_compute():
        lazy = pooled(chunked, compute=False).forecast(past.chunk(item=5), future=FUTURE)
    assert_allclose(lazy, expected)
    assert_allclose(pooled(shuffled).forecast(past, future=FUTURE), expected)


def test_a_saved_model_serves_them_alike(model, tmp_path):
    model.save(tmp_path / "model.xf")
    for asked in {"quantiles": LEVELS}, {"samples": 2}:
        made = xf.load(tmp_path / "model.xf").forecast(OLD, future=FUTURE, **asked)
        assert made.identical(model.forecast(OLD, future=FUTURE, **asked))


def test_scenarios_steps_past_the_horizon_and_totals_include_them():
    model = pooled(OLD, horizon=2)
    assert miss(model.forecast(OLD, future=FUTURE, steps=4)) < 0.25
    plans = FUTURE.price * xr.DataArray([1, 0.8], {"scenario": ["list", "cut"]})
    made = model.forecast(OLD, future=plans.rename("price")).sel(item=NEW)
    assert_allclose(made.sel(scenario="cut") / made.sel(scenario="list"), 0.8**-2, rtol=0.1)
    reconciled = model.reconcile("kind").forecast(OLD, future=FUTURE)
    assert_allclose(reconciled.sel(item=NEW), made.sel(scenario="list"))


def test_refit_takes_in_new_series_and_renews_the_intervals():
    model = MODELS["auto"](OLD)
    again = model.refit(PAST.assign(y=PAST.y * 10))
    assert again.leaderboard.equals(model.leaderboard)
    assert all((member.n_rows > 0).all() for member in again.members)
    before = model.forecast(OLD, future=FUTURE, quantiles=[0.1, 0.9]).drop_sel(item=NEW)
    after = again.forecast(PAST.assign(y=PAST.y * 10), future=FUTURE, quantiles=[0.1, 0.9])
    ratio = after.drop_sel(item=NEW).diff("quantile").mean() / before.diff("quantile").mean()
    assert 7 < ratio < 13


@pytest.mark.parametrize("age", [0, 3])
def test_an_explanation_adds_up_for_a_new_item_too(model, age):
    past = launched(age) if age else OLD
    terms = model.explain(past, future=FUTURE)
    assert_allclose(terms.sum("term", skipna=False), model.forecast(past, future=FUTURE), atol=1e-9)


def test_data_without_a_pooled_dimension_is_not_new():
    model = OLD.direct.auto("y", horizon=2, candidates=[{"pool": "store"}])
    one = OLD.sel(store=8)
    assert_allclose(model.forecast(one.drop_vars("store")), model.forecast(one))


def test_a_new_item_needs_no_more_past_than_the_rest(model):
    short = launched(3).isel(time=slice(-model.max_lag, None))
    assert_allclose(
        model.forecast(short, future=FUTURE), model.forecast(launched(3), future=FUTURE)
    )


@pytest.mark.parametrize(("n_times", "horizon"), [(9, 3), (40, 30), (700, 200)])
def test_a_horizon_of_any_length_leaves_times_to_learn_newcomers_from(n_times, horizon):
    values = np.random.default_rng(0).poisson(5, (n_times, 6)).astype(float)
    data = xr.DataArray(values, {"time": range(n_times), "item": list("abcdef")}, name="y")
    data = data.assign_coords(size=("item", np.arange(6.0)))
    model = data.direct.fit(horizon=horizon, response_lags=1, predictors=["size"], pool=...)
    new = data.where(data["item"] != "f").assign_coords(item=list("abcdez"))
    assert abs(model.forecast(new).sel(item="z").mean() - 5) < 2
