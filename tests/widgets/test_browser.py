"""The inspector in JupyterLab and in Notebook 7. All checks share one server and one kernel."""

from pathlib import Path

import pytest

from jupyter_pages import command, find_browser, notebook_opener, write_notebook

MANUAL = Path(__file__).parents[2] / "notebooks/inspector.ipynb"
LIVE = """\
import numpy as np, xarray as xr, xforecast as xf
# Each value spells out its time, its latitude and its longitude.
axes = {"time": range(300), "lat": [1, 2, 3], "lon": [1, 2, 3, 4]}
time, lat, lon = (xr.DataArray(labels, {dim: labels}) for dim, labels in axes.items())
grid = xr.Dataset({"v": 100.0 * time + 10 * lat + lon, "<u>$x$": time % 7})
model = grid.direct.fit("v", horizon=3, response_lags=200, leading=["<u>$x$"], pool=...)
grid.direct.inspect(model)"""
# What a trusted notebook holds when its kernel has gone: a widget that no longer exists.
ORPHAN = """\
from IPython.utils.capture import capture_output
with capture_output() as saved:
    display(grid.direct.inspect("v", response_lags=1))
saved.outputs[0].data["application/vnd.jupyter.widget-view+json"]["model_id"] = "gone"
saved.show()"""
SMALLEST_TEXT = """root => Math.min(...[...root.querySelectorAll("svg text")].map(
    text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a))"""
CUT_OFF = """root => [...root.querySelectorAll("button, input, select, .lm-TabBar-tab, svg text")]
    .filter(one => one.checkVisibility() && (one.textContent || !one.closest("svg")))
    .filter(one => {
        const own = one.getBoundingClientRect();
        const frame = (one.closest("svg") ?? root).getBoundingClientRect();
        const room = one.closest("svg") ? 0 : 20;
        return own.width < room || own.left < frame.left - 1 || own.right > frame.right + 1
            || own.top < frame.top - 1 || own.bottom > frame.bottom + 1;
    }).map(one => one.outerHTML)"""


@pytest.fixture(scope="module")
def opener(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with notebook_opener(folder) as open_notebook:
        yield folder, open_notebook


@pytest.fixture(scope="module", params=["lab", "notebook"])
def opened(opener, request):
    """Open an untrusted notebook, note what it shows, and run it."""
    import nbformat

    folder, open_notebook = opener
    shipped = next(c for c in nbformat.read(MANUAL, 4).cells if "xf-copy" in str(c.get("outputs")))
    live, orphan = map(nbformat.v4.new_code_cell, (LIVE, ORPHAN))
    live.outputs = shipped.outputs
    write_notebook(folder / "inspect.ipynb", live, orphan)
    page = open_notebook(request.param, "inspect.ipynb")
    page.locator(".xf-copy").wait_for()
    untrusted = page.locator(".jp-OutputArea").first.inner_text().strip()
    command(page, "notebook:run-all-cells")
    page.locator(".xf-live .xf-table").wait_for()
    yield page, untrusted, {"lab": 900, "notebook": 560}[request.param]  # Lab has a file browser
    page.close()


def test_an_untrusted_first_open_says_to_run_the_cell(opened):
    assert opened[1] == "Run this cell to open the inspector of temp_max."


def test_the_saved_copy_shows_only_where_the_widget_has_gone(opened):
    live, orphan = opened[0].locator(".jp-OutputArea").all()
    orphan.get_by_text("model not found").wait_for(state="attached")
    assert not orphan.get_by_text("model not found").is_visible()
    assert orphan.locator(".xf-table").is_visible()
    assert "Run this cell" not in orphan.inner_text()
    assert not live.locator(".xf-copy").is_visible()


def test_the_slider_the_map_and_a_row_each_change_the_table(opened):
    inspector = opened[0].locator(".xf-live")
    slider = inspector.locator(".xf-horizon")
    slider.locator(".noUi-handle").drag_to(slider.locator(".widget-readout"))
    inspector.locator("th", has_text="v_Step3").wait_for()
    assert inspector.locator(".xf-lane", has_text="<u>$x$").count() == 1

    box = (cells := inspector.locator(".xf-cells")).bounding_box()
    cells.click(position={"x": 0.9 * box["width"], "y": 0.1 * box["height"]})
    inspector.locator(".xf-where", has_text="lat 3, lon 4").wait_for()
    inspector.locator("tbody th", has_text="295").click()
    inspector.locator(".xf-flag", has_text="Origin292").wait_for()
    row = inspector.locator(".xf-chosen td").all_inner_texts()
    assert (row[0], row[-1]) == ("29234", "29534")


def test_a_narrow_window_keeps_text_legible_and_every_control(opened):
    page, _, width = opened
    page.set_viewport_size({"width": width, "height": 1300})
    inspector = page.locator(".xf-live")
    for tab, part in (("Table", ".xf-timeline"), ("Forecast", ".xf-chart")):
        inspector.locator(".lm-TabBar-tab", has_text=tab).click()
        page.wait_for_function(
            "part => document.querySelector(`.xf-live ${part}`)?.viewBox.baseVal.width < 520",
            arg=part,
        )
        assert inspector.locator(part).locator("..").evaluate(SMALLEST_TEXT) >= 10
        assert inspector.evaluate(CUT_OFF) == []
    slider = inspector.locator(".xf-lever")
    slider.locator(".noUi-handle").drag_to(slider.locator(".widget-readout"))
    inspector.locator(".xf-summary", has_text="with <u>$x$ +").wait_for()


@pytest.mark.parametrize(("ci", "outcome"), [(True, pytest.fail), (False, pytest.skip)])
def test_absent_browser_is_a_failure_only_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CI", "true") if ci else monkeypatch.delenv("CI", raising=False)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="chromium") as raised:
        find_browser()
    assert raised.type is outcome.Exception
