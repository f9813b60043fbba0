"""Series, variables and times are matched by label, and results keep the data's labels."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import xforecast as xf
from samples import no_compute, panel, ramp, series

DAYS = pd.date_range("2024-01-01", periods=60)
REQUEST = {
    "horizon": 3,
    "response_lags": 2,
    "predictors": ["seen", "size"],
    "leading": {"price": 1, "plan": 0},
}
SHARING = {
    "apart": {},
    "stores": {"pool": "store"},
    "all": {"pool": ...},
    "states": {"groupby": "state"},
    "states by item": {"groupby": ["state", "item"]},
    "scaled": {"pool": ..., "transform": [xf.Standardize()]},
}


def halves(data):
    return data.isel(time=slice(45)), data.isel(time=slice(45, None))


def results(model, train, test):
    return {
        "table": test.direct.prepare(model, history=train).table(2).y_Lag2,
        "predict": test.direct.predict(model, history=train),
        "forecast": train.direct.forecast(model, future=test.drop_vars("y")),
        "loss": test.direct.loss(model, "mase", history=train),
    }


def assert_same(found, expected):
    xr.testing.assert_allclose(found.transpose(*expected.dims), expected, rtol=1e-8)


@pytest.fixture(scope="module")
def data():
    return panel(time=DAYS)


@pytest.fixture(scope="module", params=SHARING)
def model(request, data):
    return halves(data)[0].direct.fit("y", **REQUEST, **SHARING[request.param])


@pytest.mark.parametrize(
    "selection",
    [
        {"store": ["b", "d"]},
        {"store": ["a", "b", "c", "d"], "item": [30, 10]},
        {"store": "c"},
        {"store": "a", "item": 20},
        {"store": ["a"], "item": 20},
    ],
    ids=str,
)
def test_any_selection_gives_that_part_of_the_result(data, model, selection):
    train, test = halves(data)
    whole = results(model, train, test)
    for name, part in results(model, train.sel(selection), test.sel(selection)).items():
        assert_same(part, whole[name].sel(selection))
    predicted = model.predict(test.sel(selection), history=train)
    assert_same(predicted, whole["predict"].sel(selection))
    forecast = model.forecast(train.sel(selection), future=test)
    assert_same(forecast, whole["forecast"].sel(selection))


def test_history_and_future_may_be_in_any_order(data, model):
    def shuffled(part):
        rng = np.random.default_rng(0)
        order = {dim: rng.permutation(size) for dim, size in part.sizes.items()}
        return part.isel(order).transpose("item", "time", "store")[list(part)[::-1]]

    train, test = halves(data)
    whole = results(model, train, test)
    assert_same(model.predict(test, history=shuffled(train)), whole["predict"])
    assert_same(model.predict(test, history=shuffled(data)), whole["predict"])
    assert_same(model.forecast(train, future=shuffled(data)), whole["forecast"])
    for name, found in results(model, shuffled(train), shuffled(test)).items():
        assert_same(found.sel(store=data.store.values, item=data.item.values), whole[name])


def test_history_gives_what_the_joined_data_would(data, model):
    train, test = halves(data)
    joined = model.predict(data).sel(time=test.time)
    assert_same(model.predict(test, history=train), joined)
    needed = model.max_lag + 3 - 1
    assert_same(model.predict(test[{"time": [0]}], history=train.tail(time=needed)), joined[:1])
    alone = model.predict(test).notnull().all(["store", "item"])
    assert alone.argmax("time").values.tolist() == [2, 3, 4]


def test_lazy_calls_compute_nothing_and_agree(data, model):
    lazy = halves(data.chunk(time=20, store=3))
    with no_compute():
        found = results(model, *lazy)
    expected = results(model, *halves(data))
    for name, result in found.items():
        assert result.chunks
        assert_same(result.compute(), expected[name])


def test_mixed_lazy_and_loaded_inputs_agree(data, model):
    train, test = halves(data)
    whole = results(model, train, test)
    assert_same(model.predict(test, history=train.chunk(store=1)).compute(), whole["predict"])
    assert_same(model.forecast(train, future=test.chunk(time=2)).compute(), whole["forecast"])
    assert_same(model.forecast(train.chunk(item=2), future=test).compute(), whole["forecast"])
    assert all(result.chunks is None for result in whole.values())


@pytest.mark.parametrize("sharing", ["stores", "all", "states"])
def test_shared_learners_serve_unseen_series(data, sharing):
    model = data.direct.fit("y", horizon=2, **SHARING[sharing])
    renamed = data.assign_coords(store=["new", "a", "newer", "b"])
    assert_allclose(model.forecast(renamed), model.forecast(data))


def test_a_fully_pooled_model_serves_other_dimensions(data):
    model = data.direct.fit("y", horizon=2, pool=...)
    expected = model.forecast(data)
    assert_allclose(model.forecast(data.y[:, 0, 0].reset_coords(drop=True)), expected[:, 0, 0])
    assert_allclose(model.forecast(data.y.rename(store="shop")), expected)


def test_unseen_series_are_named(data):
    with pytest.raises(ValueError, match="'new' of 'store'"):
        data.direct.fit("y").forecast(data.assign_coords(store=["new", "a", "c", "b"]))


def test_a_series_that_a_pool_cannot_scale_fails_no_others(data):
    model = data.direct.fit("y", **SHARING["scaled"])
    made = model.forecast(data.assign_coords(store=["new", "a", "c", "b"]))
    assert made[:, 0].notnull().all()
    assert_allclose(made[:, 1:], model.forecast(data)[:, 1:])


@pytest.mark.parametrize("lazy", [False, True])
def test_a_series_that_moves_to_an_unseen_group_fails_no_others(data, lazy):
    model = data.direct.fit("y", groupby="state")
    moved = data.assign_coords(state=data.state.where(data.store != data.store[1].item(), "NY"))
    with pytest.warns(UserWarning, match="get no forecast.*no learner"):
        made = model.forecast(moved.chunk() if lazy else moved).compute()
    assert made[:, 1].isnull().all()
    assert_allclose(made[:, [0, 2, 3]], model.forecast(data)[:, [0, 2, 3]])


def test_a_group_is_a_pool_of_its_members(data):
    grouped = data.direct.fit("y", horizon=2, groupby="state").forecast(data)
    for _, members in data.groupby("state"):
        pooled = members.direct.fit("y", horizon=2, pool=...).forecast(members)
        assert_same(grouped.sel(store=members.store), pooled)


def test_a_predictor_is_broadcast_along_what_it_lacks(data):
    full = data.assign(price=data.price.broadcast_like(data.y), plan=data.plan + 0 * data.y)
    models = [d.direct.fit("y", **REQUEST) for d in (data, full)]
    assert_same(models[0].coefficients, models[1].coefficients)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_future_with_no_time_holds_throughout(data, lazy):
    train, test = halves(data)
    model = train.direct.fit("y", horizon=3, leading=["price"])
    expected = model.forecast(train, future=xr.full_like(test.price, 2))
    future = test.assign(price=("store", np.full(4, 2.0)))
    assert_same(model.forecast(train, future=future.chunk() if lazy else future), expected)


def test_a_future_may_be_coordinates_alone():
    x = np.random.default_rng(0).normal(size=22)
    y = series(3 * x[:20]).assign_coords(x=("time", x[:20]))
    model = y.direct.fit(horizon=2, response_lags=[], leading="x", learner=LinearRegression())
    future = xr.Dataset(coords={"time": [20, 21], "x": ("time", x[20:])})
    assert_allclose(model.forecast(y, future=future), 3 * x[20:])


@pytest.mark.parametrize(("horizon", "needed"), [(2, False), (3, True)])
def test_the_future_is_needed_only_past_the_shortest_leading_lag(data, horizon, needed):
    model = data.direct.fit("y", horizon=horizon, leading={"price": [2, 4]})
    if needed:
        with pytest.raises(ValueError, match="'price' at 2024-03-01 00:00:00, after"):
            model.forecast(data)
    else:
        assert model.forecast(data).notnull().all()


def test_validation_is_read_by_label_and_stamp():
    data = panel(time=DAYS.tz_localize("UTC"))
    train, test = halves(data)
    test = test.assign_coords(time=test.indexes["time"].tz_convert("Asia/Tokyo"))
    options = {"learner": "boost", "pool": ..., "response_lags": 2, "predictors": ["seen", "size"]}
    model = train.direct.fit("y", validation=test[["seen", "y"]].sortby("store"), **options)
    expected = data.direct.fit("y", validation=0.25, **options)
    assert model.n_rows.item() == 12 * 43
    assert_same(model.forecast(data), expected.forecast(data))


def test_unused_variables_are_ignored(data):
    cluttered = data.assign(note=("time", ["x"] * 60), bounds=(("time", "two"), np.ones((60, 2))))
    cluttered["seen"] = np.inf * data.seen
    expected = data.y.direct.fit().forecast(data.y)
    xr.testing.assert_identical(cluttered.direct.fit("y").forecast(cluttered), expected)


@pytest.mark.parametrize("order", [("time", "store", "item"), ("item", "time", "store")])
def test_results_keep_names_order_coordinates_and_attributes(data, order):
    data = data.transpose(*order).assign_coords(height=2.0, day=data.time.dt.day).copy()
    data.store.attrs["long_name"], data.time.attrs["axis"] = "shop", "T"
    train, test = halves(data)
    found = results(train.direct.fit("y", **REQUEST), train, test)
    at = order.index("time")
    assert found["forecast"].dims == order
    assert found["predict"].dims == (*order[: at + 1], "horizon", *order[at + 1 :])
    assert found["loss"].dims == (*order[:at], "horizon", *order[at + 1 :])
    del found["table"]
    for result in found.values():
        assert result.name == "y"
        for name in ("store", "item", "state", "height"):
            assert result[name].variable.identical(data[name].variable)
    for result in (found["forecast"], found["predict"]):
        assert (result.attrs, result.time.attrs) == ({"units": "kg"}, {"axis": "T"})
    assert found["forecast"].horizon.dims == ("time",)
    assert found["predict"].day.variable.identical(test.day.variable)


def test_arrays_need_no_name_and_no_coordinates():
    y = xr.DataArray(np.arange(20.0)[:, None] * [1, 2], dims=("time", "cell"))
    forecast = y.direct.fit(response_lags=1, learner=LinearRegression()).forecast(y)
    assert (forecast.name, forecast.time.item()) == (None, 20)
    assert_allclose(forecast, [[20, 40]])


def test_the_time_dimension_is_found_or_named(data):
    assert data.rename(time="date").direct.fit("y").dim == "date"
    assert panel().rename(time="week").direct.fit("y", dim="week").dim == "week"


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "dtype", ["float32", ">f4", "float16", "int64", "int8", "uint8", "bool", "float64"]
)
def test_only_float32_gives_float32(dtype, lazy):
    y = (panel().y * 3).round() % 2 if dtype == "bool" else (panel().y * 3).round()
    typed = y.astype(dtype).chunk(store=2) if lazy else y.astype(dtype)
    model, reference = typed.direct.fit(horizon=2), y.direct.fit(horizon=2)
    for call, options in {"predict": {}, "forecast": {}, "loss": {"in_sample": True}}.items():
        found = getattr(model, call)(typed, **options)
        assert found.dtype == found.values.dtype == ("f4" if dtype in ("float32", ">f4") else "f8")
        assert_allclose(found, getattr(reference, call)(y, **options), rtol=1e-4)


@pytest.mark.parametrize("dtype", ["Int64", "UInt8", "Float64", "Float32", "boolean"])
@pytest.mark.parametrize("role", ["y", "x", "w"])
def test_nullable_numbers_are_numbers(dtype, role):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (60, 3)).astype(float), columns=list("yxw"))
    frame.loc[7, role] = np.nan
    plain = xr.Dataset.from_dataframe(frame.rename_axis("time"))
    nullable = xr.Dataset.from_dataframe(frame.astype({role: dtype}).rename_axis("time"))
    found, expected = (
        d.direct.fit("y", predictors="x", weights="w", learner=LinearRegression())
        for d in (nullable, plain)
    )
    assert_allclose(found.predict(nullable), expected.predict(plain), atol=1e-6)
    assert_allclose(
        found.loss(nullable, in_sample=True), expected.loss(plain, in_sample=True), atol=1e-6
    )
    assert nullable.direct.prepare(found).trainable(1).sum() == expected.n_rows


@pytest.mark.parametrize("dtype", ["category", "string", "object", "str"])
def test_categories_are_matched_by_label(dtype):
    effect = {"none": 0, "tv": 5, "web": 2}
    promo = pd.Series(np.random.default_rng(0).choice(list(effect), 30))
    frame = pd.DataFrame({"promo": promo.astype(dtype), "y": promo.map(effect)})
    data = xr.Dataset.from_dataframe(frame.rename_axis("time"))
    model = data.direct.fit(
        "y", horizon=2, response_lags=[], leading="promo", learner=LinearRegression()
    )
    plans = pd.DataFrame({"promo": ["web", "tv"]}, pd.Index([30, 31], name="time")).astype(dtype)
    assert model.categorical_predictors == ("promo",)
    assert_allclose(model.forecast(data, future=xr.Dataset.from_dataframe(plans)), [2, 5])


@pytest.mark.parametrize(
    "labels",
    [
        pd.CategoricalIndex(["d", "a", "c", "b"]),
        pd.Index(["d", "a", "c", "b"], dtype="string"),
        pd.interval_range(0, 4),
        pd.Index([b"d", b"a", b"c", b"b"]),
        np.array([0.1, 0.4, 0.3, 0.2], "float32"),
        pd.Index(["d", 1, "c", 0]),
        pd.date_range("2000", periods=4),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_series_labels_of_any_type(data, labels):
    y = data.y.assign_coords(store=("store", labels))
    model, reference = y.direct.fit(), data.y.direct.fit()
    assert_allclose(model.forecast(y[:, [2, 0]]), reference.forecast(data)[:, [2, 0]])
    assert_allclose(model.forecast(y[:, 2]), reference.forecast(data)[:, 2])
    assert_allclose(
        model.predict(y[45:, [2, 0]], history=y), reference.predict(data)[45:, :, [2, 0]]
    )
    assert_allclose(
        model.learner(1, store=labels[2], item=10).coef_, model.coefficients[0, :, 2, 0]
    )


@pytest.mark.parametrize("learner", ["linear", "tree"])
def test_inputs_are_never_modified(learner):
    data = panel(time=DAYS)
    data.y[10, 0, 0] = np.nan
    before = data.copy(deep=True)
    for variable in data.data_vars.values():
        variable.values.flags.writeable = False
    train, test = halves(data)
    transform = [xf.FillForward(2), xf.Log(), xf.Standardize()]
    model = train.direct.fit("y", **REQUEST, weights="trust", transform=transform, learner=learner)
    for result in results(model, train, test).values():
        result.attrs["units"] = result.store.attrs["note"] = "changed"
        result.state.attrs["note"] = "changed"
        if result.values.flags.writeable:
            result.values[...] = 0
    xr.testing.assert_identical(data, before)


@pytest.mark.filterwarnings("ignore:.*(Zarr V3|Zarr format 3) specification")
@pytest.mark.parametrize("store", ["netCDF4", "zarr"])
@pytest.mark.parametrize("time", [DAYS, xr.date_range("2000", periods=60, calendar="360_day")])
def test_results_survive_a_file(tmp_path, store, time):
    pytest.importorskip(store)
    data = panel(time=time)
    # Packing that suits the data would clip or round its forecasts.
    data.y.encoding = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -1}
    data.y.attrs["units"] = "days"
    train, test = halves(data)
    model = train.direct.fit("y", **REQUEST)
    found = results(model, train, test) | {"coefficients": model.coefficients}
    for name, result in found.items():
        (result.to_zarr if store == "zarr" else result.to_netcdf)(tmp_path / name)
        durations = xr.coders.CFTimedeltaCoder(decode_via_units=False)
        with xr.open_dataarray(
            tmp_path / name, engine=store.lower(), decode_timedelta=durations
        ) as back:
            xr.testing.assert_identical(back, result)


def test_empty_series_give_nan_silently(data):
    ocean = data.y.where(data.store != "a")
    for options in SHARING.values():
        if "groupby" not in options:
            model = ocean.direct.fit(horizon=2, **options)
            for result in (model.forecast(ocean), model.loss(ocean, in_sample=True)):
                assert (result.isnull() == (data.store == "a")).all()


def test_series_left_without_are_counted_in_one_warning(data):
    short = data.y.where((data.item != 20) | (data.time >= DAYS[-2]))
    with pytest.warns(UserWarning, match="4 of 12 series.*item=20") as caught:
        model = short.direct.fit(horizon=3, learner=LinearRegression())
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(UserWarning, match="4 series have data but get no forecast") as caught:
        forecast = model.forecast(short)
    assert [warning.filename for warning in caught] == [__file__]
    assert (forecast.isnull() == (data.item == 20)).all()
    assert short.direct.fit(horizon=3).forecast(short).notnull().all()


def test_unseen_categories_are_named_in_one_warning():
    data = xr.Dataset(
        {"y": ramp(), "a": ("time", list("pq") * 15), "b": ("time", list("rst") * 10)}
    )
    model = data.direct.fit("y", leading=["a", "b"])
    future = xr.Dataset({"a": ("time", ["new"]), "b": ("time", ["odd"])}, {"time": [30]})
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert model.forecast(data, future=future).notnull().all()
    assert len(caught) == 1
    assert "'a' has 'new'; 'b' has 'odd'" in str(caught[0].message)


@pytest.mark.parametrize("tolerant", [False, True])
def test_missing_predictors_go_only_to_learners_that_take_them(tolerant):
    data = xr.Dataset({"y": ramp(), "x": np.sin(ramp()).where(ramp().time != 10)})
    learner = HistGradientBoostingRegressor(max_iter=2) if tolerant else LinearRegression()
    model = data.direct.fit("y", response_lags=1, leading="x", learner=learner)
    assert model.n_rows.item() == 28 + tolerant
    assert model.predict(data).sel(time=10).notnull().item() == tolerant


def test_plans_may_have_a_coordinate_called_name():
    def results(data):
        past = data.isel(time=slice(50))
        model = past.direct.fit("y", response_lags=1, leading=["price"])
        calls = model.forecast, model.explain, model.reconcile("state").forecast
        return [call(past, future=data).values for call in calls]

    np.testing.assert_equal(results(panel().rename(store="name")), results(panel()))
