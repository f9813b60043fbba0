"""The inspector in JupyterLab, driven by a real browser."""

import importlib.util
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

CELL = """\
import xforecast as xf
weather = xf.datasets.seattle_weather().rename(wind="<u>$x$")
weather.direct.inspect("temp_max", horizon=3, response_lags=2, leading=["<u>$x$"])"""
PATIENCE = 120  # seconds, for a busy machine


def find_browser():
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    absent = [name for name in ("playwright", "jupyterlab") if not importlib.util.find_spec(name)]
    absent += [] if browser else ["chromium on PATH"]
    if absent:
        (pytest.fail if "CI" in os.environ else pytest.skip)(f"needs {' and '.join(absent)}")
    return browser


@contextmanager
def jupyterlab(folder):
    """Serve a folder on a free loopback port, apart from the user's own settings."""
    token = secrets.token_hex()
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    env = {**os.environ, **{name: str(folder / name) for name in names}, "JUPYTER_TOKEN": token}
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    log = folder / "server.log"
    with log.open("w") as output:
        command = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        (info,) = (folder / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json")
        yield f"127.0.0.1:{json.loads(info.read_text())['port']}", token
    finally:
        server.terminate()
        server.wait(PATIENCE)


@contextmanager
def notebook_page(folder, cells, **view):
    """Open a notebook of these cells in JupyterLab, and run them."""
    executable = find_browser()
    import nbformat
    from playwright.sync_api import sync_playwright

    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "inspect.ipynb")
    with jupyterlab(folder) as (host, token), sync_playwright() as playwright:
        # No name resolves, which also stops the requests that the browser makes for itself.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=executable, args=[offline])
        page = browser.new_page(viewport={"width": 1400, "height": 1100}, **view)
        page.set_default_timeout(PATIENCE * 1000)
        page.route(lambda url: urlsplit(url).netloc != host, lambda route: route.abort())
        page.goto(f"http://{host}/lab/tree/inspect.ipynb?token={token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'"
        )
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        yield page
        browser.close()


def test_moving_the_horizon_changes_the_table(tmp_path):
    with notebook_page(tmp_path, [CELL]) as page:
        inspector = page.locator(".xf-inspector.jupyter-widgets")
        last_row = inspector.locator("tbody tr").last.locator("td")
        inspector.locator("th", has_text="temp_max_Step1").wait_for()
        # The last five highs of 2015 were 4.4, 5.0, 7.2, 5.6 and 5.6.
        assert last_row.all_inner_texts() == ["5.6", "7.2", "3.5", "5.6"]

        slider = inspector.locator(".xf-horizon")
        slider.locator(".noUi-handle").drag_to(slider.locator(".widget-readout"))
        inspector.locator("th", has_text="temp_max_Step3").wait_for()
        assert last_row.all_inner_texts() == ["5", "4.4", "3.5", "5.6"]
        assert "<u>$x$_Step3" in inspector.locator("thead th").all_text_contents()

        stamp = inspector.locator("tbody th", has_text="2015-12-26").bounding_box()
        page.mouse.click(stamp["x"] + 40, stamp["y"] + stamp["height"] / 2)
        inspector.locator(".xf-flag", has_text="2015-12-23").wait_for()


@pytest.mark.parametrize(("ci", "outcome"), [(True, pytest.fail), (False, pytest.skip)])
def test_absent_browser_is_a_failure_only_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CI", "true") if ci else monkeypatch.delenv("CI", raising=False)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="chromium") as raised:
        find_browser()
    assert raised.type is outcome.Exception
