"""The built site and JupyterLab, in Chromium."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from gpt2course import catalog, layout

pytestmark = pytest.mark.slow

SITE = layout.ROOT / "_build" / "html"
COURSE = catalog.load()
PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser():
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


@pytest.mark.parametrize("lesson", COURSE.lessons.values(), ids=lambda lesson: lesson.id)
def test_a_page_shows_stubs_folds_solutions_and_renders_its_maths(page, lesson):
    if not SITE.exists():
        pytest.skip("the site is not built: run `make book`")
    problems = []
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.route("http*://**", lambda route: (problems.append(route.request.url), route.abort()))
    page.goto((SITE / "book" / f"{lesson.id}.html").as_uri())
    page.evaluate("window.MathJax?.startup?.promise")

    text = page.locator("article.bd-article").inner_text()
    assert text.count("raise NotImplementedError") >= len(lesson.python_exercises)
    assert "BEGIN SOLUTION" not in text and ":::" not in text and "\\(" not in text
    assert page.locator("mjx-merror").count() == 0 and problems == []
    solutions = page.locator("details.solution")
    assert solutions.count() == len(lesson.exercises)
    for solution, exercise in zip(solutions.all(), lesson.exercises, strict=True):
        expect(solution.locator("pre")).to_be_hidden()
        solution.locator("summary").click()
        assert solution.locator("pre").inner_text().strip() == exercise.solution
    if lesson.exercises:
        assert page.locator("img.course-figure[alt]").count() >= 5
        assert page.locator(".verdict").count() == len(lesson.rows)


@pytest.fixture
def lab(tmp_path):
    """The address of `gpt2course lab`, serving a new workspace on this machine's loopback."""
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "XDG_STATE_HOME")
    env = os.environ | {name: str(tmp_path / name) for name in folders}
    command = [sys.executable, "-m", "gpt2course", "lab", "--workspace", tmp_path / "work"]
    options = ["--no-browser", "--ip=127.0.0.1", "--LabApp.expose_app_in_browser=True"]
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


def test_a_student_completes_an_exercise_in_jupyterlab(page, lab, tmp_path):
    exercise = COURSE.exercise("A1.encoder_forward")
    page.set_viewport_size({"width": 1400, "height": 6000})  # Lab draws only the cells in view
    page.goto(f"{lab['url']}lab/tree/A1/01_embeddings.ipynb?token={lab['token']}")
    stub = page.locator(".jp-CodeCell .cm-content", has_text="def encoder_forward")
    stub.click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(exercise.solution)
    expect(page.get_by_text("| Idle")).to_be_visible(timeout=PATIENCE_MS)

    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(page.locator(".verdict").first).to_contain_text("PASS", timeout=PATIENCE_MS)
    page.evaluate("jupyterapp.commands.execute('docmanager:save')")

    work = tmp_path / "work"
    assert exercise.solution in (work / "gpt2lib" / "cpu" / "embedding.py").read_text()
    assert "Borrowed" not in (work / "gpt2lib" / "cpu" / "embedding.py").read_text()
    left = subprocess.run(["grep", "-rl", "TODO (A1) - look up"], cwd=work, capture_output=True)
    assert left.stdout == b""
