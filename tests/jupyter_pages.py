"""One Jupyter server and one browser, which show a notebook in JupyterLab and in Notebook."""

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

PATIENCE = 120  # seconds, for a busy machine
ROUTES = {"lab": "lab/tree", "notebook": "notebooks"}
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"


def find_browser():
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    needed = ("playwright", "jupyterlab", "notebook")
    absent = [name for name in needed if not importlib.util.find_spec(name)]
    absent += [] if browser else ["chromium on PATH"]
    if absent:
        (pytest.fail if "CI" in os.environ else pytest.skip)(f"needs {' and '.join(absent)}")
    return browser


@contextmanager
def jupyter_server(folder):
    """Serve a folder on a free loopback port, apart from the user's own settings."""
    token = secrets.token_hex()
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    env = {**os.environ, **{name: str(folder / name) for name in names}, "JUPYTER_TOKEN": token}
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",  # it is slow to start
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
def notebook_opener(folder, **view):
    """Give a function that opens a notebook of the folder in a front end, and returns the page."""
    executable = find_browser()
    from playwright.sync_api import sync_playwright

    with jupyter_server(folder) as (host, token), sync_playwright() as playwright:
        # No name resolves, which also stops the requests that the browser makes for itself.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=executable, args=[offline])
        context = browser.new_context(viewport={"width": 1400, "height": 1300}, **view)
        context.set_default_timeout(PATIENCE * 1000)
        outside = []

        def note(request):
            url = urlsplit(request.url)
            if url.scheme.startswith("http") and url.netloc != host:
                outside.append(request.url)

        def open_notebook(front_end, name):
            page = context.new_page()
            page.on("request", note)
            page.goto(f"http://{host}/{ROUTES[front_end]}/{name}?token={token}")
            page.wait_for_function(f"{KERNEL}?.status === 'idle'")
            return page

        yield open_notebook
        browser.close()
        assert outside == []


def write_notebook(path, *cells):
    import nbformat

    notebook = nbformat.v4.new_notebook(cells=list(cells))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, path)


def command(page, name, **arguments):
    page.evaluate(
        "([name, args]) => jupyterapp.commands.execute(name, args).then(() => {})",
        [name, arguments],
    )
