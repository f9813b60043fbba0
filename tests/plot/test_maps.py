"""Panels, coordinates and colour scales of maps."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import xforecast as xf
from samples import no_compute
from xforecast import plot

PLACES = {"lat": [-5.0, 0, 5], "lon": [10.0, 20, 30, 40]}


@pytest.fixture(autouse=True)
def figures_without_pyplot(monkeypatch):
    monkeypatch.setattr("matplotlib.pyplot.figure", Figure)


def field_of(**coords):
    shape = [len(labels) for labels in coords.values()]
    return xr.DataArray(10 + np.random.default_rng(0).random(shape), coords)


def drawn(ax):
    return ax.collections[0].get_array()


def centres(ax):
    corners = np.asarray(ax.collections[0].get_coordinates())
    return np.moveaxis(corners[:-1, :-1] + corners[1:, 1:], -1, 0) / 2


@pytest.mark.parametrize(
    "labels",
    [
        {"season": ["JJA", "DJF"]},
        {"quantile": [0.1, 0.5, 0.9]},
        {"level": [850, 500]},
        {"time": xr.date_range("2001-02-29", periods=2, calendar="360_day")},
    ],
)
@pytest.mark.parametrize("places", [PLACES, {"y": [1, 2, 3], "x": [1, 2]}])
def test_any_other_dimension_gives_panels(labels, places):
    field, (dim,) = field_of(**places, **labels), labels
    axes = plot.map(field.chunk().transpose(*reversed(field.dims)))
    for ax, label in zip(axes, labels[dim], strict=True):
        assert_array_equal(drawn(ax), field.sel({dim: label}))
        assert ax.get_title() == f"{dim} = {label}".removesuffix(" 00:00:00")
        assert ax.collections[0].get_clim() == (field.min(), field.max())


def test_two_dimensions_give_rows_and_columns():
    field = field_of(season=["DJF", "JJA"], horizon=[1, 2, 3, 4], **PLACES)
    for by, shape in (None, (2, 3)), (["horizon", "season"], (3, 2)):
        axes = plot.map(field, step=[4, 1, 2], by=by)
        assert axes[0].get_gridspec().get_geometry() == shape
        chosen = field.sel(horizon=[4, 1, 2]).transpose(*(by or []), ...)
        assert_array_equal([drawn(ax) for ax in axes], chosen.values.reshape(6, 3, 4))


def test_by_says_which_dimension_is_not_the_maps():
    field = field_of(**PLACES, depth=[0, 50])
    assert_array_equal(drawn(plot.map(field, by="lat", x="lon")[1]), field.sel(lat=0).T)
    assert_array_equal(drawn(plot.map(field, by="lat")[1]), field.sel(lat=0).T)


def test_a_score_by_start_month_and_lead_is_one_map():
    scores = xf.datasets.el_nino().direct.fit("sst", horizon=3).crossval(xf.Holdout())
    acc = scores.loss("acc", by="origin.month")
    ax = plot.map(acc.T)
    assert_array_equal(drawn(ax), acc)
    assert (ax.get_ylabel(), ax.collections[0].get_clim()) == ("month of the origin", (-1, 1))


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("order", [("j", "i"), ("i", "j")])
def test_2d_coordinates_are_found_and_cross_the_date_line(wrapped, order):
    field = field_of(horizon=[1, 2], j=range(4), i=range(6))
    east, north = 165.0 + 4 * field.j + 5 * field.i, 3.0 * field.j - field.i
    field = field.assign_coords(
        a=((east + 180) % 360 - 180 if wrapped else east).assign_attrs(units="degrees_east"),
        b=north.assign_attrs(standard_name="latitude"),
    )
    ax = plot.map(field.transpose(..., *order))[1]
    assert_allclose(centres(ax), [east.transpose(*order), north.transpose(*order)])
    assert_array_equal(drawn(ax), field.sel(horizon=2).transpose(*order))


def test_a_grid_round_a_pole_or_with_unplaced_cells_keeps_its_own_axes():
    field = field_of(y=[-1.5, -0.5, 0.5, 1.5], x=[-1.5, -0.5, 0.5, 1.5])
    north = 90 - np.hypot(field.y, field.x)
    for east in np.rad2deg(np.arctan2(field.y, field.x)), (field.y + field.x).where(field.x > -1):
        assert plot.map(field.assign_coords(lon=east, lat=north)).get_xlabel() == "x"


@pytest.mark.parametrize(
    ("longitudes", "expected"),
    [
        ([-170, -160, 170, 180], [170, 180, 190, 200]),
        ([0, 10, 340, 350], [-20, -10, 0, 10]),
        ([0, 90, 180, 270], [0, 90, 180, 270]),
        ([-180, -60, 60, 180], [-180, -60, 60, 180]),
        ([200], [200]),
    ],
)
def test_a_region_is_drawn_in_one_piece(longitudes, expected):
    field = field_of(lat=[0, 5], lon=longitudes)
    ax = plot.map(field)
    assert_allclose(centres(ax)[0, 0], expected)
    assert np.ptp(ax.get_xlim()) > np.ptp(expected)
    places = [
        longitudes.index(x) if x in longitudes else np.argmin((field.lon.values - x) % 360)
        for x in expected
    ]
    assert_array_equal(drawn(ax), field.isel(lon=places))


@pytest.mark.parametrize(
    ("values", "attrs", "options", "limits"),
    [
        ([-1, 0, 1, 3], {}, {}, (-3, 3)),
        ([-2, 15, 25, 30], {}, {}, (-2, 30)),
        ([1, 1, 2, 3], {"long_name": "SST Anomaly"}, {}, (-3, 3)),
        ([1, 1, 2, 3], {"long_name": "rmse of SST anomaly", "metric": "rmse"}, {}, (1, 3)),
        ([0, 0, 0, 0], {"metric": "bias"}, {}, (-1, 1)),
        ([-1, 0, 1, 3], {}, {"center": False}, (-1, 3)),
        ([-1, 0, 1, 3], {}, {"vmax": 2}, (-2, 2)),
        ([1, 1, 2, 3], {}, {"center": True}, (-3, 3)),
        ([0, 0.25, 0.5, 0.75], {}, {"center": 0.5}, (0, 1)),
    ],
)
def test_anomalies_are_centred_on_zero(values, attrs, options, limits):
    field = xr.DataArray(np.reshape(values, (2, 2)), dims=["y", "x"], attrs=attrs)
    assert plot.map(field, **options).collections[0].get_clim() == limits


def test_mistakes_are_refused_before_anything_is_computed():
    field = field_of(a=[1, 2], b=[1, 2], c=range(60), **PLACES).chunk()
    one = field.isel(a=0, b=0, c=0)
    mistakes = {
        "along two dimensions": lambda: plot.map(field),
        "60 panels": lambda: plot.map(field.isel(a=0, b=0)),
        "Did you mean 'lat'": lambda: plot.map(field, by="lats"),
        "both in by=": lambda: plot.map(one, by="lat", x="lon", y="lat"),
        "span two dimensions": lambda: plot.map(one, x="lon", y="lon"),
        "missing values": lambda: plot.map(one.assign_coords(lat=[0, 1, np.nan])),
        "x= and y=": lambda: plot.map(field.isel(lat=0, lon=0)),
    }
    for remedy, mistake in mistakes.items():
        with no_compute(), pytest.raises(ValueError, match=remedy):
            mistake()
