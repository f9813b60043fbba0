"""Choosing a series or a time: by typing, by a click on the map, and from the list."""

import base64
import io

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.image import imread

from inspecting import bars, click, control, inside, number, pick, shown
from samples import no_compute, panel, series
from xforecast_widgets.pickers import NumberPicker
from xforecast_widgets.rulers import map_dims

LATITUDES, LONGITUDES = np.arange(29, -30, -2.0), np.arange(124, 291, 2.0)


def grid(lat=LATITUDES, lon=LONGITUDES, n_times=6):
    values = np.random.default_rng(0).normal(size=(n_times, len(lat), len(lon)))
    return xr.DataArray(values, {"time": range(n_times), "lat": lat, "lon": lon}, name="v")


def type_in(inspector, dim, text):
    (picker,) = [one for one in inside(inspector, NumberPicker) if one.dim == dim]
    picker.box.value = text


def pixels(inspector):
    (source,) = shown(inspector).values("src")
    return imread(io.BytesIO(base64.b64decode(source.partition(",")[2])))


@pytest.mark.parametrize(
    ("dim", "text", "label"),
    [
        *[("lon", text, 220) for text in ("-140", "140W", "140 °w", "220.4", "580", "220E")],
        ("lon", "123.5", 124),
        ("lat", "9S", -9),
        ("lat", "29.9", 29),
    ],
)
def test_a_typed_place_goes_to_its_cell(dim, text, label):
    inspector = grid().direct.inspect()
    inspector.selection = {"lat": 1, "lon": 200}
    type_in(inspector, dim, text)
    assert inspector.selection[dim] == label
    assert not shown(inspector).texts("xf-error")


@pytest.mark.parametrize(
    ("dim", "text", "extent"),
    [
        *[("lat", text, "-29 to 29") for text in ("60", "10W", "north", "nan", "inf", "")],
        ("lon", "10", "124 to 290"),
    ],
)
def test_a_place_off_the_grid_is_refused_with_its_range(dim, text, extent):
    inspector = grid().direct.inspect()
    before = inspector.selection
    type_in(inspector, dim, text)
    assert inspector.selection == before
    assert extent in shown(inspector).texts("xf-error")[0]
    inspector.selection = {"lat": 1, "lon": 200}
    assert not shown(inspector).texts("xf-error")


def test_a_region_across_the_seam_is_one_piece():
    inspector = grid(lon=np.array([-170.0, -160, 160, 170, 180])).direct.inspect()
    for across, label in ((0.1, 160), (0.5, 180), (0.9, -160)):
        pick(inspector, "cell", x=across)
        assert inspector.selection["lon"] == label
    with pytest.raises(ValueError, match="from 160 to -160"):
        inspector.selection = {"lon": 0}


def test_the_label_that_the_heading_shows_can_be_assigned():
    inspector = grid(lat=np.float32([-0.55, 7.6e-6, 0.55])).direct.inspect()
    inspector.selection = {"lat": 0}
    assert "lat 0," in repr(inspector)


@pytest.mark.parametrize("dtype", [int, float])
def test_identifiers_never_snap(dtype):
    inspector = panel().assign_coords(item=np.array([98, 100, 199], dtype)).direct.inspect("y")
    type_in(inspector, "item", "99")
    assert inspector.selection["item"] == 98
    assert "from 98 to 199, and the nearest are 98 and 100" in shown(inspector).texts("xf-error")[0]


def test_names_in_a_side_coordinate_are_searched():
    names = ("store", ["Oak Park", "Evanston", "Park Ridge", "Skokie"])
    data = panel().isel(item=0).assign_coords(store=[2, 5, 99, 199]).assign(name=names)
    inspector = data.direct.inspect("y")
    for text, store in (("evans", 5), ("ridge", 99), ("199", 199), ("9", 199), ("Rome", 199)):
        control(inspector, "xf-search").value = text
        assert inspector.selection == {"store": store}
        assert bool(shown(inspector).texts("xf-error")) == (text in ("9", "Rome"))


def test_every_stamp_can_be_typed_as_the_table_shows_it():
    times = pd.date_range("2014-04-06 01:00", periods=8, freq="30min", tz="Australia/Melbourne")
    inspector = series(np.arange(8), times).direct.inspect(response_lags=1)
    stamps = shown(inspector).texts("xf-stamp")[2:]
    assert {"2014-04-06 02:00 AEDT", "2014-04-06 02:00 AEST"} < set(stamps)
    between = [("2014-04-06 01:10 AEDT", times[1]), ("2014-04-06 02:30", times[3])]
    for text, time in [*zip(stamps, times, strict=True), *between]:
        control(inspector, "xf-jump").value = text
        assert inspector.time == time


def test_a_jump_can_be_repeated_and_one_outside_the_data_is_refused():
    days = pd.date_range("2020-01-01", periods=60)
    inspector = series(np.arange(60), days).direct.inspect(response_lags=1)
    for _ in range(2):
        control(inspector, "xf-jump").value = "2020-01-20"
        assert inspector.time == days[19]
        click(inspector, "Next page")
    for text in ("2041-07-04", "2019"):
        control(inspector, "xf-jump").value = text
        assert inspector.time == days[27]
        assert "from 2020-01-01 to 2020-02-29" in shown(inspector).texts("xf-error")[0]


@pytest.mark.parametrize("order", [("time", "lat", "lon"), ("lon", "time", "lat")])
def test_a_click_chooses_the_cell_that_is_drawn_there(order):
    data = grid().isel(lon=np.random.default_rng(0).permutation(len(LONGITUDES)))
    data.loc[5, 21, 130] = np.nan
    inspector = data.transpose(*order).direct.inspect()
    ((down, across),) = np.argwhere(pixels(inspector)[..., 3] == 0)
    assert (down, across) == (4, 3)  # north is up, and east is to the right
    pick(inspector, "cell", (across + 0.9) / len(LONGITUDES), (down + 0.1) / len(LATITUDES))
    assert inspector.selection == {"lat": 21, "lon": 130}
    inspector.time = 4
    assert pixels(inspector)[..., 3].all()


def test_grids_are_told_from_panels():
    cells = xr.DataArray(np.zeros((2, 3)), dims=("j", "i"))
    curved = cells.assign_coords(nav_lat=cells, nav_lon=cells)
    stations = cells.assign_coords(lat=("i", [1.5, 2, 3]), lon=("i", [4.5, 5, 6]))
    assert map_dims(curved) == ("j", "i")
    assert map_dims(cells.rename(j="x", i="y")) == ("y", "x")
    assert map_dims(cells.assign_coords(j=[0.5, 1], i=[0.1, 0.2, 0.3])) == ("j", "i")
    assert map_dims(stations) == map_dims(cells) == map_dims(panel().y[0]) == ()


def test_the_map_of_a_lazy_million_is_drawn_on_request_thinned_and_once():
    data = xr.DataArray(da.ones((4, 1000, 1000), chunks=(4, 500, 500)), dims=("time", "y", "x"))
    inspector = data.direct.inspect(response_lags=1)
    assert not shown(inspector).values("src")
    inspector.overview = "data"
    assert pixels(inspector).shape[:2] == (200, 200)
    with no_compute():
        inspector.time = 2
    pick(inspector, "cell", 0.1235, 0.0015)
    assert inspector.selection == {"y": 998, "x": 123}
    assert not shown(inspector).texts("xf-error")


def test_the_skill_map_is_blue_where_the_model_beats_naive():
    data = grid(np.array([0.0, 1]), np.array([0.0, 1]), 200)
    model = data[:150].direct.fit(response_lags=1)
    data[150:, 1, 0] = data[150:, 1, 0].cumsum() + 20  # the north-west turns into a random walk
    inspector = data.direct.inspect(model)
    inspector.overview = "skill"
    image = pixels(inspector)
    assert (image[..., 2] > image[..., 0]).tolist() == [[False, True], [True, True]]
    assert "Out-of-sample, 150 to 199" in shown(inspector).texts("xf-atlas")[0]


def test_a_panel_is_listed_worst_first_by_held_out_skill():
    data = panel(time=pd.date_range("2020", periods=60)).drop_isel(time=50)
    train, test = data.isel(time=slice(40)), data.isel(time=slice(40, None))
    model = train.drop_sel(store="b").direct.fit("y", horizon=2, response_lags=2)
    inspector = test.direct.inspect(model, history=train)
    inspector.horizon, inspector.overview = 2, "skill"

    known = data.drop_sel(store="b").resample(time="D").asfreq()
    errors = (model.predict(known).sel(horizon=2) - known.y)[40:] ** 2
    naive = [((known.y.shift(time=lag) - known.y) ** 2)[40:] for lag in (2, 7)]
    ratios = [
        errors.where(n.notnull()).sum("time") / n.where(errors.notnull()).sum("time") for n in naive
    ]
    skill = (1 - np.maximum(*ratios) ** 0.5).to_series().sort_values()
    listed = bars(shown(inspector))
    pick(inspector, "page 1")
    listed |= bars(shown(inspector))
    assert list(listed) == [f"{store}, item {item}" for store, item in skill.index]
    np.testing.assert_allclose([number(v[0]) for v in listed.values()], 100 * skill, atol=0.51)

    pick(inspector, next(p for p in shown(inspector).values("data-pick") if "series" in p))
    assert tuple(inspector.selection.values()) == skill.index[-1]
