"""The built site and JupyterLab, in Chromium."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from gpt2course import layout
from gpt2course.answers.assemble import library_path
from gpt2course.course import catalog

pytestmark = pytest.mark.slow

SITE = layout.ROOT / "_build" / "html"
COURSE = catalog.load()
PATIENCE_MS = 120_000
PHONE = {"width": 375, "height": 740}
BOOK = layout.ROOT / "book"
PAGES = sorted(
    path.relative_to(BOOK).with_suffix("").as_posix()
    for path in [*BOOK.glob("*.md"), *BOOK.glob("*/*.md")]
)

# MathJax leaves a formula as it was, or marks an error, or shows an unknown macro in red.
UNRENDERED = """[...document.querySelectorAll('article .math')]
    .filter(m => !m.querySelector('mjx-container')
        || m.querySelector('mjx-merror, [mathcolor=red]'))
    .map(m => m.textContent)"""
COLOURS = """() => {
    const box = getComputedStyle(document.querySelector('.course-map li li'));
    return [getComputedStyle(document.body).backgroundColor, box.backgroundColor, box.color];
}"""
LANGUAGES_ARE_RIGHT = """() => {
    const panel = jupyterapp.shell.currentWidget;
    if (!panel.content.model?.getMetadata('language_info')) return false;  // the kernel's, at last
    const cells = [...panel.content.model.cells].filter(cell => cell.type === 'code');
    const isCuda = cell => cell.sharedModel.getSource().startsWith('%%cuda');
    return cells.some(isCuda)
        && cells.every(cell => isCuda(cell) === cell.mimeType.includes('c++'));
}"""


@pytest.mark.parametrize("name", PAGES)
def test_a_page_renders_its_maths_folds_its_solutions_and_fits_a_phone(site, page, problems, name):
    page.set_viewport_size(PHONE)
    page.goto(f"{site}/book/{name}.html")
    page.evaluate("window.MathJax?.startup?.promise")

    text = page.locator("article.bd-article").inner_text()
    assert "BEGIN SOLUTION" not in text
    assert page.evaluate(UNRENDERED) == []
    if lesson := COURSE.lessons.get(name):
        assert text.count("raise NotImplementedError") >= len(lesson.python_exercises)
        assert_exercises_are_shown(page, lesson)
    page.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert problems == []


def test_on_a_small_laptop_no_line_of_code_is_cut_off(site, page):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{site}/book/primers/03_hardware.html")
    hidden = page.locator("article pre:visible").evaluate_all(
        "cells => cells.map(cell => cell.scrollWidth - cell.clientWidth)"
    )
    assert max(hidden) == 0


def test_search_finds_a_term_and_leads_to_its_page(site, page, problems):
    page.goto(f"{site}/")
    page.locator(".search-button__button:visible").first.click()
    page.keyboard.type("Mersenne")
    page.keyboard.press("Enter")
    page.wait_for_url("**/search.html?q=Mersenne")
    page.locator("ul.search a[href*='A0/01_random']").first.click()
    expect(page.locator("article h1")).to_contain_text(COURSE.lesson("A0/01_random").title)
    assert problems == []


def test_dark_mode_follows_the_system_and_the_switch(site, page, problems):
    def brightness():
        """Of the page, of a box of the map, and of that box's text."""
        colours = page.evaluate(COLOURS)
        return [sum(map(int, re.findall(r"\d+", colour)[:3])) / 3 for colour in colours]

    page.emulate_media(color_scheme="dark")
    page.goto(f"{site}/book/index.html")
    ground, box, text = brightness()
    assert max(ground, box) < 70 and text > 170
    page.locator(".theme-switch-button:visible").first.click()
    ground, box, text = brightness()
    assert min(ground, box) > 220 and text < 80
    assert problems == []


def test_in_dark_mode_no_output_lies_on_the_themes_light_mat(site, page):
    page.emulate_media(color_scheme="dark")
    page.goto(f"{site}/book/A3/03_matmul.html")
    for kind in ("verdict", "ptxsim-report"):
        output = page.locator(f".text_html:has(> .{kind})").first
        expect(output).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    expect(page.locator("img.course-figure").first).to_have_css("filter", re.compile("invert"))


def test_on_a_phone_a_figure_enlarges_and_the_sidebar_opens_at_this_page(site, page):
    page.set_viewport_size(PHONE)
    page.goto(f"{site}/book/A3/03_matmul.html")
    expect(page.locator("article h1")).to_contain_text("A3.3")
    expect(page.locator("figcaption").first).to_contain_text("Figure 1.")
    assert "import" not in page.locator("article.bd-article").inner_text().split()
    page.locator("img.course-figure").first.click()
    assert page.locator("dialog.enlarged img").bounding_box()["width"] > 2 * PHONE["width"]
    page.get_by_role("button", name="Close").click()
    page.locator(".primary-toggle:visible").first.click()
    expect(page.locator(".bd-sidebar-primary a.current")).to_be_in_viewport()


@pytest.mark.parametrize("query", ["OOM", "out of memory"])
def test_a_search_about_memory_leads_to_troubleshooting(site, page, query):
    page.goto(f"{site}/search.html?q={query}")
    first = page.locator("ul.search li").first
    expect(first).to_contain_text(re.compile("^Troubleshooting.*kernel dies", re.DOTALL))


def assert_exercises_are_shown(page, lesson):
    solutions = page.locator("details.solution")
    assert solutions.count() == len(lesson.exercises)
    for solution, exercise in zip(solutions.all(), lesson.exercises, strict=True):
        expect(solution.locator("pre")).to_be_hidden()
        solution.locator("summary").click()
        assert solution.locator("pre").inner_text().strip() == exercise.solution
    if lesson.exercises:
        assert page.locator("img.course-figure[alt]").count() >= 5
        assert page.locator(".verdict").count() >= len(lesson.rows) - len(lesson.exercises)
        assert page.locator(".verdict:visible").count() == 0  # no PASS that is not the reader's
        boxes = page.locator("[data-exercise]:has(.exercise-check, .exercise-elsewhere)")
        assert boxes.count() == len(lesson.exercises)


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
    assert exercise.solution in (work / "gpt2lib" / library_path(exercise)).read_text()
    assert exercise.id not in (work / "gpt2lib" / "borrowed.txt").read_text().split()
    left = subprocess.run(["grep", "-rl", "TODO (A1) - look up"], cwd=work, capture_output=True)
    assert left.stdout == b""

    cuda = {"path": "A3/02_reductions.ipynb"}
    page.evaluate("file => void jupyterapp.commands.execute('docmanager:open', file)", cuda)
    page.wait_for_function(LANGUAGES_ARE_RIGHT)
