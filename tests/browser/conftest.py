"""What the browser tests share: Chromium, a page that notes what goes wrong, and JupyterLab."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from gpt2course import layout

PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright runs, its event loop keeps others from starting."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1400, "height": 1000})
    page.set_default_timeout(PATIENCE_MS)
    yield page
    page.close()


@pytest.fixture(scope="module")
def serve():
    """Gives a folder an address on this machine's loopback."""
    with ExitStack() as stack:

        def address(folder):
            handler = partial(SimpleHTTPRequestHandler, directory=folder)
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield address


@pytest.fixture(scope="module")
def site(serve):
    """The built site's address."""
    if not (layout.ROOT / "_build" / "html").exists():
        pytest.skip("the site is not built: run `make book`")
    return serve(layout.ROOT / "_build" / "html")


@pytest.fixture
def problems(page):
    """Grows by each script error, console error and outside request of `page`. None gets out."""
    found = []

    def is_outside(url):
        return url.startswith("http") and urlsplit(url).hostname != "127.0.0.1"

    page.on("pageerror", lambda error: found.append(str(error)))
    page.on("console", lambda message: message.type == "error" and found.append(message.text))
    page.route(is_outside, lambda route: (found.append(route.request.url), route.abort()))
    return found


@pytest.fixture
def lab_arguments(tmp_path):
    """A module may have its own, for another command that starts JupyterLab."""
    return ["lab", "--workspace", tmp_path / "work", "--LabApp.expose_app_in_browser=True"]


@pytest.fixture
def lab(tmp_path, lab_arguments):
    """The address of `gpt2course lab`, serving a new workspace on this machine's loopback."""
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "XDG_STATE_HOME")
    env = os.environ | {name: str(tmp_path / name) for name in folders}
    command = [sys.executable, "-m", "gpt2course", *lab_arguments]
    options = ["--no-browser", "--ip=127.0.0.1"]
    server = subprocess.Popen([*command, *options], env=env)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not list(tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*.html")):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        (record,) = tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")
        yield json.loads(record.read_bytes())
    finally:
        server.terminate()
        server.wait()
