"""Features that read other series, against the same numbers worked out with NumPy and xarray."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

import xforecast as xf
from xforecast.forecasters import feedback
from xforecast.kernels import modes


def field(n_times=80, lat=(-60, -20, 20, 70), lon=(0, 10, 20, 30, 40), seed=0):
    """Three patterns of falling strength, a little noise, and one cell of land."""
    rng = np.random.default_rng(seed)
    patterns = rng.normal(size=(3, len(lat), len(lon)))
    strengths = rng.normal(size=(n_times, 3)) * [9, 4, 2]
    values = 15 + np.tensordot(strengths, patterns, 1)
    values += 0.05 * rng.normal(size=values.shape)
    values[:, 1, 2] = np.nan
    time = pd.date_range("2000", periods=n_times, freq="MS")
    return xr.DataArray(values, {"time": time, "lat": list(lat), "lon": list(lon)}, name="t")


def shown(data, feature, model=None):
    """Return the feature's columns at the origins, which step 1's table stamps a time later."""
    prepared = (
        data.direct.prepare(model)
        if model
        else data.direct.prepare(response_lags=1, features=[feature])
    )
    table = prepared.table(1).drop_vars(["t_Lag1", "t_Step1"])
    return table.shift(time=-1).isel(time=slice(-1))


def fitted(data, feature, **arguments):
    arguments = {"response_lags": 1, "learner": LinearRegression(), **arguments}
    return data.direct.fit(features=[feature], **arguments)


def principal_components(train, later, n):
    """Project onto scikit-learn's components of the area-weighted field, in training's units."""

    def rows(data):
        weighted = data * np.sqrt(np.cos(np.deg2rad(data.lat)))
        values = weighted.transpose("time", ...).values.reshape(data.sizes["time"], -1)
        return values[:, ~np.isnan(values).all(axis=0)]

    pca = PCA(n, svd_solver="full").fit(rows(train))
    return pca.transform(rows(later)) / pca.transform(rows(train)).std(axis=0), pca


def assert_equal_but_for_sign(found, expected, atol=1e-7):
    np.testing.assert_allclose(found * np.sign((found * expected).sum(0)), expected, atol=atol)


def strengths(data, model):
    table = shown(data, None, model).isel({d: 0 for d in data.dims if d != "time"})
    return table.to_dataarray().values.T


def curvilinear(data):
    lat, lon = xr.broadcast(data.lat, data.lon)
    coords = {"lat": (("j", "i"), lat.values + lon.values / 10), "lon": (("j", "i"), lon.values)}
    return xr.DataArray(data.values, {"time": data.time, **coords}, ("time", "j", "i"), "t")


@pytest.mark.parametrize("n_times", [16, 80])  # fewer times than cells, and more
@pytest.mark.parametrize("form", [lambda d: d, curvilinear, lambda d: d.chunk(lat=3, time=7)])
def test_modes_are_the_weighted_principal_components_of_training(n_times, form):
    data = form(field(n_times))
    train = data.isel(time=slice(-4))
    model = fitted(train, xf.EOF(3))
    expected, pca = principal_components(train, data, 3)
    assert_equal_but_for_sign(strengths(data, model), expected[:-1])
    np.testing.assert_allclose(model.modes.variance_share, pca.explained_variance_ratio_)
    assert model.modes.isnull().sum() == 3
    assert {"lat", "lon"} <= set(model.modes.coords)


def test_modes_times_their_strengths_rebuild_the_field():
    data = field()
    model = fitted(data, xf.EOF(3))
    rebuilt = np.tensordot(strengths(data, model), model.modes.values, 1) + data.mean("time").values
    np.testing.assert_allclose(rebuilt, data[:-1], atol=0.3)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("lazy", [False, True])
def test_randomised_modes_agree_with_exact_ones(monkeypatch, lazy, dtype):
    data = field(lat=np.arange(-40, 40, 10), lon=np.arange(0, 90, 10))
    monkeypatch.setattr(modes, "EXACT_SIDE", 10)
    model = fitted((data.chunk(lat=3) if lazy else data).astype(dtype), xf.EOF(3))
    assert_equal_but_for_sign(
        strengths(data, model), principal_components(data, data, 3)[0][:-1], 1e-4
    )


def test_gaps_in_the_field_barely_move_the_strengths():
    data = field(lat=np.arange(-40, 40, 10), lon=np.arange(0, 90, 10))
    model = fitted(data, xf.EOF(3))
    holed = data.where(np.random.default_rng(1).random(data.shape) > 0.3)
    # Reading a gap as no anomaly would weaken each by 0.3 of its usual size.
    assert (strengths(holed, model) - strengths(data, model)).std(axis=0).max() < 0.1


def test_modes_of_another_grid_forecast_a_station():
    sea = field(120)
    rain = sea.isel(lat=0, lon=0, drop=True).shift(time=1) * xr.DataArray([1, -2], dims="station")
    data = xr.Dataset({"sea": sea, "rain": rain})
    model = data.direct.fit(
        "rain", response_lags=[], features=[xf.EOF(3, variable="sea")], learner=LinearRegression()
    )
    expected = sea[-1, 0, 0].item() * np.array([1, -2])
    np.testing.assert_allclose(model.forecast(data)[0], expected, atol=0.4)
    assert model.predictor_names == ("sea",)
    with pytest.raises(ValueError, match="'sea' after the origin"):
        model.forecast(data, steps=2)


def test_each_window_learns_its_own_modes():
    data = field()
    spoilt = data.where(data.time < data.time[60], 1e3 * field(seed=5))
    scores = fitted(spoilt, xf.EOF(2)).crossval(xf.Holdout(0.25))
    xr.testing.assert_allclose(scores.models[0].modes, fitted(data[:60], xf.EOF(2)).modes)


@pytest.mark.parametrize(
    ("lon", "wraps"),
    [(range(0, 360, 60), True), (range(-180, 180, 60), True), (range(0, 60, 10), False)],
)
def test_neighbours_wrap_only_round_a_whole_circle(lon, wraps):
    data = field(12, lon=lon).fillna(3)
    table = shown(data, xf.Neighbours())
    padded = data.pad(lat=1, mode="edge").pad(lon=1, mode="wrap" if wraps else "edge").values
    assert len(table) == 8
    np.testing.assert_allclose(table["t_lon+1_Lag1"], padded[:-1, 1:-1, 2:])
    np.testing.assert_allclose(table["t_lat-1_lon-1_Lag1"], padded[:-1, :-2, :-2])


def test_neighbours_follow_labels_over_the_date_line_in_any_order():
    data = field(12, lon=[160, 170, 180, -170, -160]).fillna(3)
    shuffled = data.isel(lon=[3, 0, 4, 2, 1], lat=[2, 0, 3, 1])
    east = shown(shuffled, xf.Neighbours())["t_lon+1_Lag1"].sel(lat=data.lat, lon=data.lon)
    np.testing.assert_allclose(east, data.values[:-1, :, [1, 2, 3, 4, 4]])


def test_a_wave_is_forecast_exactly_from_its_neighbours():
    start = np.random.default_rng(0).normal(size=(3, 24))
    values = np.array([np.roll(start, t, axis=1) for t in range(20)])
    data = xr.DataArray(values, {"time": range(20), "lat": [0, 5, 10], "lon": range(0, 360, 15)})
    made = fitted(data[:15], xf.Neighbours(dims="lon"), pool=...).forecast(data[:15], steps=5)
    np.testing.assert_allclose(made, values[15:], atol=1e-8)


@pytest.mark.parametrize("feature", [xf.Neighbours(2), xf.EOF(2), xf.GroupMean("lat")])
def test_land_and_a_missing_neighbour_cost_no_forecast(feature):
    data = field()
    model = fitted(data, feature)
    data[-1, 0, 0] = np.nan
    with pytest.warns(UserWarning, match="1 series"):
        assert model.forecast(data).isnull().sum() == 2


@pytest.mark.parametrize("feature", [xf.Neighbours(), xf.EOF(2), xf.GroupMean("lat")])
def test_a_call_that_lacks_cells_says_so_and_lazy_calls_compute_nothing(feature):
    data = field()
    model = fitted(data, feature, horizon=2)
    with pytest.raises(ValueError, match=r"lacks the labels 30, 40 of 'lon'"):
        model.forecast(data.isel(lon=slice(3)))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        lazy = model.predict(data.chunk(lon=2, time=30), steps=3)
    assert len(lazy.data.dask) < 200
    xr.testing.assert_allclose(lazy.compute(), model.predict(data, steps=3))
    one = data.direct.prepare(model).isel(lat=0, lon=1)
    xr.testing.assert_allclose(one.table(2), data.direct.prepare(model).table(2).isel(lat=0, lon=1))
    xr.testing.assert_allclose(one.model.predict(one.data), model.predict(data).isel(lat=0, lon=1))


def test_a_field_too_large_for_one_task_is_fed_back_by_blocks(monkeypatch):
    data = field(12)
    model = fitted(data, xf.EOF(2))
    monkeypatch.setattr(feedback, "ONE_TASK_BYTES", 0)
    lazy = model.predict(data.chunk(lon=3), steps=2)
    xr.testing.assert_allclose(lazy.compute(), model.predict(data, steps=2))


def test_loading_prepared_data_keeps_the_variable_that_forms_groups():
    data = field(12).to_dataset().assign(zone=("lon", list("abbab")))
    prepared = data.direct.prepare("t", response_lags=1, features=[xf.GroupMean("zone")])
    xr.testing.assert_equal(prepared.compute().table(1), prepared.table(1))


def test_group_means_are_those_of_the_values_present():
    data = field(12).assign_coords(zone=("lon", list("abbab")))
    data[4, 0, 0] = np.nan
    for by, expected in [
        ("zone", data.groupby("zone").mean(["lat", "lon"]).sel(zone=data.zone)),
        (["zone", "lat"], data.groupby("zone").mean("lon").sel(zone=data.zone)),
        ([], data.mean(["lat", "lon"])),
    ]:
        (found,) = shown(data, xf.GroupMean(by)).values()
        np.testing.assert_allclose(found, expected.broadcast_like(data).transpose(*found.dims)[:-1])


def test_a_whole_group_can_be_forecast_without_the_others():
    data = field()
    model = fitted(data, xf.GroupMean("lat"))
    xr.testing.assert_allclose(
        model.forecast(data.isel(lat=[2])), model.forecast(data).isel(lat=[2])
    )


def test_seasonal_lags_find_a_coefficient_that_follows_the_cycle():
    rng, values = np.random.default_rng(0), np.zeros(3000)
    memory = 0.3 + 0.6 * np.cos(2 * np.pi * np.arange(3001) / 10)
    for t in range(1, len(values)):
        values[t] = memory[t - 1] * values[t - 1] + rng.normal()
    data = xr.DataArray(values, {"time": range(len(values))}, name="t")
    predicted = fitted(data, xf.Seasonal(10)).predict(data).values[1:, 0]
    np.testing.assert_allclose(predicted, (memory[:-1] * values)[:-1], atol=0.25)


def test_auto_reads_the_field_only_where_that_helps():
    rng = np.random.default_rng(0)
    noise = xr.DataArray(
        rng.normal(size=(400, 4, 6)),
        {"time": range(400), "lat": range(4), "lon": range(0, 360, 60)},
        name="t",
    )
    model = noise.direct.auto()
    assert model.forecast(noise.isel(lon=[0])).notnull().all()
    wave = noise.copy()
    for t in range(1, 400):
        wave[t] += 0.9 * np.roll(wave.values[t - 1], 1, axis=1)
    assert wave[:300].direct.auto().loss(wave, "rmse").mean() < 1.1
    assert wave[:300].direct.auto(across_series=False).loss(wave, "rmse").mean() > 1.5


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (xf.EOF(50), "more modes than"),
        (xf.EOF(2, dims="level"), "level"),
        (xf.GroupMean(["lat", "lon"]), "group of its own"),
        (xf.GroupMean("brand"), "brand"),
    ],
)
def test_mistakes_name_their_cause(feature, message):
    with pytest.raises(ValueError, match=message):
        fitted(field(), feature)


def test_the_inspector_shows_the_columns_and_errors_of_one_cell():
    data = xr.Dataset({"t": field(), "u": field(seed=1)})
    features = [xf.EOF(2), xf.Neighbours(), xf.GroupMean("lat"), xf.Seasonal()]
    model = data.direct.fit(["t", "u"], horizon=2, response_lags=1, features=features)
    inspector = data.direct.inspect(model)
    inspector.selection = {"lat": 20, "lon": 30}
    expected = data.direct.prepare(model["t"]).table(1).sel(lat=20, lon=30)
    np.testing.assert_allclose(inspector.table, expected.to_dataarray().T)
    page = inspector.to_html()
    inspector.close()
    assert all(name in page for name in ("t_EOF2_Lag1", "u_Lag1", "t_lon+1_Lag1", "<svg"))
