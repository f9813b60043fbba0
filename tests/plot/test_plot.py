import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import xforecast as xf
from xforecast import plot


def new_axes(*shape):
    return Figure().subplots(*shape)


def drawn_text(ax):
    """The figure as SVG, in which mathematics would be split into letters."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    return file.getvalue()


def ticks_in_view(ax):
    low, high = ax.get_xlim()
    return [t.get_text() for t in ax.get_xticklabels() if low <= t.get_position()[0] <= high]


def series(time):
    values = np.random.default_rng(0).normal(size=len(time))
    return xr.DataArray(values, coords={"time": time}, name="y")


def climate(start, freq, calendar):
    return xr.date_range(start, periods=40, freq=freq, calendar=calendar, use_cftime=True)


@pytest.fixture(scope="module")
def jobs():
    return xf.datasets.us_employment()


@pytest.fixture(scope="module")
def model(jobs):
    return jobs.direct.fit("jobs", horizon=3, response_lags=2)


@pytest.fixture
def field():
    coords = {"horizon": [1, 4], "lon": [30.0, 10, 20], "lat": [5.0, -5]}
    return xr.DataArray(np.arange(12.0).reshape(2, 3, 2) - 3, coords=coords)


def test_matplotlib_is_imported_late_and_pyplot_only_without_axes():
    code = """
import sys, xforecast as xf
assert xf.plot.map and "matplotlib" not in sys.modules
from matplotlib.figure import Figure
air = xf.datasets.air_temperature().tas[:, :2, :2]
model = air.direct.fit(response_lags=1)
ahead, ax = model.forecast(air), Figure().subplots
xf.plot.map(ahead, ax=ax())
xf.plot.panels(air, ahead, axes=ax(4))
xf.plot.error_by_step(model.loss(air, in_sample=True), ax=ax())
assert "matplotlib.pyplot" not in sys.modules
sys.modules["matplotlib"].use("agg")
assert len(xf.plot.panels(air, ahead)) == 4
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("time", "tick"),
    [
        (climate("2001-02-24", "D", "360_day"), "02-30\n2001"),
        (climate("0001-01-01", "MS", "noleap"), "0002"),
        (climate("0001-01-01", "YS", "julian"), "0020"),
        (climate("2001-01-01", "10D", "all_leap"), "2001-07"),
        (climate("2001-01-01", "h", "noleap"), "12:00\n2001-01-01"),
        (pd.date_range("2024-10-27", periods=40, freq="10min", tz="Europe/Paris"), "01:00\n27 Oct"),
        (pd.date_range("2024-10-27", periods=40, freq="10min", tz="Asia/Tokyo"), "03:00\n27 Oct"),
        (pd.period_range("2001Q1", periods=40, freq="Q"), "2004"),
        (np.arange(100, 140), "120"),
    ],
)
def test_every_clock_runs_forward_with_its_own_ticks(time, tick):
    y = series(time)
    fitted = y.direct.fit(horizon=2, response_lags=1)
    ax = plot.forecast(y, fitted.forecast(y), ax=new_axes())
    x = np.concatenate([line.get_xydata()[:, 0] for line in ax.lines])
    assert len(x) == 42
    np.testing.assert_allclose(np.diff(x), np.diff(x).mean(), rtol=0.1)
    assert tick in ticks_in_view(ax)
    observed = plot.predicted(y, fitted.predict(y), ax=new_axes()).lines[0]
    np.testing.assert_array_equal(observed.get_ydata(), y)


def test_a_forecast_finds_its_history_by_label(jobs, model):
    ahead = model.forecast(jobs.chunk()).sel(sector="construction")
    ax = plot.forecast(jobs.isel(sector=slice(None, None, -1)), ahead, ax=new_axes())
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), jobs.jobs.sel(sector="construction"))
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), ahead)
    assert "construction" in ax.get_title()
    assert "[thousands]" in ax.get_ylabel()


@pytest.mark.parametrize("levels", [[0.9, 0.25, 0.5, 0.1, 0.75], [0.9, 0.25, 0.1, 0.75]])
def test_quantiles_pair_from_the_outside_in(levels):
    ahead = xr.DataArray([levels, levels], coords={"time": [5, 6], "quantile": levels})
    ax = plot.forecast(series(range(5)), ahead, ax=new_axes())
    bands = {c.get_label(): set(c.get_paths()[0].vertices[:, 1]) for c in ax.collections}
    assert bands == {"10% to 90%": {0.1, 0.9}, "25% to 75%": {0.25, 0.75}}
    assert list(ax.lines[1].get_ydata()) == [0.5, 0.5] * (0.5 in levels)


def test_a_one_step_forecast_is_visible():
    y = series(range(20))
    ax = plot.forecast(y, y.direct.fit(response_lags=1).forecast(y), ax=new_axes())
    assert ax.lines[1].get_marker() == "."


def test_panels_pair_each_series_with_its_own_history(jobs, model):
    sectors = ["government", "construction"]
    axes = plot.panels(jobs, model.forecast(jobs).sel(sector=sectors), axes=new_axes(2, 2))
    for ax, sector in zip(axes, sectors, strict=True):
        assert ax.get_title() == sector
        np.testing.assert_array_equal(ax.lines[0].get_ydata(), jobs.jobs.sel(sector=sector))


def test_a_scatter_pairs_values_by_label_whatever_their_order(jobs):
    doubled = (2 * jobs.jobs.tail(time=9)).expand_dims(horizon=[1, 2]).T
    rng = np.random.default_rng(1)
    shuffled = jobs.isel({dim: rng.permutation(size) for dim, size in jobs.sizes.items()})
    ax = plot.predicted(shuffled, doubled, step=2, kind="scatter", ax=new_axes())
    x, y = np.array(ax.collections[0].get_offsets()).T
    assert len(x) == 9 * 15
    np.testing.assert_array_equal(y, 2 * x)


def test_errors_are_averaged_over_the_cells_that_have_one(field):
    field[0, 0], field[1] = np.nan, np.nan
    ax = plot.error_by_step(field, ax=new_axes())
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), [[1, 0.5], [4, np.nan]])


def test_an_evaluation_draws_itself_beside_the_strongest_baseline(model):
    legend = model.crossval(xf.Holdout()).plot(ax=new_axes()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["model", "naive"]


def test_users_text_stays_literal(field):
    text = r"_$\x$ to $9"
    field = field.rename(text).assign_attrs(units=text)
    loss = plot.error_by_step({text: field}, ax=new_axes())
    bars = plot.coefficients(xr.DataArray([1.0], coords={"predictor": [text]}), ax=new_axes())
    y = series(range(3)).expand_dims(shop=[text])
    panel = plot.panels(y, y, axes=[new_axes()])[0]
    for ax in (loss, bars, panel):
        assert f">{text}<" in drawn_text(ax)
    assert f">{text} [{text}]<" in drawn_text(plot.map(field, step=1, ax=new_axes()))


def test_hundreds_of_coefficients_name_only_the_largest():
    values = np.zeros(840)
    values[[0, 1, 167, 500]] = 0.9, 0.5, -0.3, np.nan
    names = [f"y_Lag{lag}" for lag in range(1, 841)]
    ax = plot.coefficients(xr.DataArray(values, coords={"predictor": names}), ax=new_axes())
    assert ticks_in_view(ax) == ["y_Lag1", "y_Lag168"]


def test_maps_put_longitude_along_x_and_share_a_scale(field):
    axes = plot.map(field, axes=new_axes(2))
    for ax, step in zip(axes, [1, 4], strict=True):
        expected = field.sel(horizon=step, lat=[-5, 5], lon=[10, 20, 30]).T
        np.testing.assert_array_equal(ax.collections[0].get_array(), expected)
        assert ax.collections[0].get_clim() == (-8, 8)
        assert (ax.get_xlabel(), ax.get_title()) == ("lon", f"horizon = {step}")


def test_signed_maps_are_centred_on_zero(field):
    def limits(array, **style):
        return plot.map(array, step=4, ax=new_axes(), **style).collections[0].get_clim()

    assert limits(field.rename("coefficients")) == (-8, 8)
    assert limits(field.assign_attrs(metric="skill")) == (-1, 1)
    assert limits(field, vmin=0) == (0, 8)
    assert limits(field, norm="log") == (3, 8)


def test_a_curved_grid_is_mapped_by_its_own_coordinates(field):
    field = field.sortby(["lon", "lat"])
    curved = field.assign_coords(east=field.lon + field.lat, north=field.lat + field.lon / 10)
    ax = plot.map(curved, step=1, x="east", y="north", ax=new_axes())
    corners = ax.collections[0].get_coordinates()[..., 0]
    centres = (corners[:-1, :-1] + corners[1:, 1:]) / 2
    np.testing.assert_allclose(centres, curved.east.transpose(*curved.north.dims))


def test_mistakes_name_their_remedy(jobs, model, field):
    ahead, one = model.forecast(jobs), jobs.isel(sector=0)
    mistakes = {
        "xf.plot.panels": lambda: plot.forecast(jobs, ahead),
        "has no sector": lambda: plot.panels(jobs.isel(sector=[0]), ahead),
        "15 panels to draw": lambda: plot.panels(jobs, ahead, axes=new_axes(2)),
        "xf.plot.forecast": lambda: plot.predicted(one, ahead.isel(sector=0)),
        "The steps are 1, 4": lambda: plot.map(field, step=2),
        "holds one map": lambda: plot.map(field, ax=new_axes()),
        "two dimensions": lambda: plot.map(ahead),
        "one step and series": lambda: plot.coefficients(model.coefficients),
        "'horizon' dimension": lambda: plot.error_by_step(jobs.jobs),
    }
    for remedy, mistake in mistakes.items():
        with pytest.raises(ValueError, match=remedy):
            mistake()


def test_forecasts_that_do_not_overlap_are_drawn_as_one_line():
    y = series(np.arange(40))
    backtest = y[:28].direct.fit(horizon=3).backtest(y, stride=3)
    _, line = plot.predicted(y, backtest.predict(), ax=new_axes()).lines
    expected = backtest.forecasts.transpose("origin", "horizon").values.ravel()
    np.testing.assert_array_equal(line.get_xdata(), np.arange(28, 40))
    np.testing.assert_allclose(line.get_ydata(), expected)
    chosen = plot.predicted(y, backtest.predict(), step=2, ax=new_axes())
    assert chosen.lines[1].get_label() == "step 2"


def test_the_legend_of_new_panels_covers_none_of_them(jobs, model, monkeypatch):
    monkeypatch.setattr("matplotlib.pyplot.figure", Figure)
    axes = plot.panels(jobs, model.forecast(jobs).isel(sector=[0, 1]))
    axes[0].figure.draw_without_rendering()
    (legend,) = axes[0].figure.legends
    assert [text.get_text() for text in legend.get_texts()] == ["observed", "forecast"]
    assert not any(legend.get_window_extent().overlaps(ax.get_tightbbox()) for ax in axes)
