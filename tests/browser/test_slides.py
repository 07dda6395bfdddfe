"""Decks in Chromium: as the site has them, and in JupyterLab."""

import io
import string

import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from gpt2course import layout
from gpt2course.course import catalog
from gpt2course.course import variants as mistakes
from gpt2course.slides import deck as decks
from gpt2course.slides import review, running

pytestmark = pytest.mark.slow

SITE = layout.ROOT / "_build" / "html"
MODEL = decks.load("A1/03_attention")
PATIENCE_MS = 120_000
STRAY = [
    *(key for key in string.ascii_lowercase + string.digits + "." if key not in "sw"),
    *("d", "d", "0", "0", "F5", "Shift+M", "Shift+Z", "Shift+ArrowUp"),
    *("Control+Shift+ArrowUp", "Control+Shift+Minus"),
]
CELLS = """jupyterapp.shell.currentWidget.content.widgets.map(({model, rendered}) =>
  [model.id, model.type, model.sharedModel.getSource(), model.outputs?.length, rendered])"""


@pytest.fixture(autouse=True)
def patience():
    expect.set_options(timeout=PATIENCE_MS)
    yield
    expect.set_options(timeout=None)


@pytest.mark.sample(4)
@pytest.mark.parametrize("id", decks.ids())
def test_a_page_links_to_its_deck_and_no_slide_of_it_overflows(page, problems, id):
    if not SITE.exists():
        pytest.skip("the site is not built: run `make book`")
    deck, exported = decks.load(id), SITE / "slides" / f"{id}.html"
    assert f'href="../../slides/{id}.html"' in (SITE / "book" / f"{id}.html").read_text()
    assert review.of_layout(page, deck, exported.as_uri()) == []
    assert page.locator("nav output").inner_text() == f"{len(deck.slides)} / {len(deck.slides)}"
    assert problems == []


def preview(text, folder):
    deck = decks.parse(MODEL.id, text)
    (results,) = running.execute([running.cells_of(deck)])
    return deck, review.write_preview(deck, results, folder).as_uri()


def test_what_does_not_fit_or_render_is_named(page, tmp_path):
    slides = {
        "Fits": "$x^2$ and `$HOME or $PATH`",
        "Tall": "A line.\n\n" * 20,
        "Wide": f"```c\n{'x' * 120}\n```",
        "Long formula": f"$$\n{'x + ' * 60}x\n$$",
        "Crowded": "A line.\n\n" * 6 + "```{code-cell}\nfigures.pipeline()\n```",
        "Misspelt": r"$\fracc{1}{2}$",
        "Unbalanced": r"$\frac{1$",
    }
    text = "# Title\n" + "".join(f"## {title}\n{body}\n" for title, body in slides.items())
    found = review.of_layout(page, *preview(text, tmp_path))
    expected = ["overflows", "too wide", "too wide", "too small", "not render", "not render"]
    assert len(found) == len(expected), found
    for problem, title, words in zip(found, list(slides)[1:], expected, strict=True):
        assert title in problem and words in problem


def test_a_solution_must_fit_from_where_it_leaves_the_stub(page, tmp_path, monkeypatch):
    deck, address = preview("# Title\n## Code it\n```{exercise} A1.softmax\n```\n", tmp_path)
    stub = deck.exercises[0].stub
    monkeypatch.setattr(catalog.Exercise, "solution", stub + "\nx = 1" * 20)
    assert review.of_layout(page, deck, address) == []
    monkeypatch.setattr(catalog.Exercise, "solution", stub + "\nx = 1" * 30)
    (problem,) = review.of_layout(page, deck, address)
    assert "once solved, it overflows" in problem


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The address of an exported deck with one of everything."""
    text = (
        "# Title\n## Guess\n```{code-cell}\n:tags: [predict]\n6 * 7\n```\nAs ever.\n"
        ":::{notes}\nTake a vote.\n:::\n"
        "## Live\n```{code-cell}\n:tags: [hide-input]\nlive.float_bits()\n```\n"
        ":::{notes}\nFlip a bit.\n:::\n"
        f"## Wide\n```python\n{'word ' * 16}\n```\n$$\n{'x + ' * 11}x\n$$\n"
        "```{code-cell}\n:tags: [hide-input]\nfigures.pipeline()\n```\nThe last line.\n"
    )
    return preview(text, tmp_path_factory.mktemp("deck"))[1]


def open_export(page, address):
    page.goto(address)
    page.evaluate("MathJax.startup.promise.then(() => {})")


def touch(frame, selector):
    """Click in a live figure. Playwright's own click misses, since the frame is zoomed."""
    x, y = frame.content_frame.locator(selector).first.evaluate(
        """part => (box => [(box.x + box.width / 2) / innerWidth, (box.y + box.height / 2) / innerHeight])
        (part.getBoundingClientRect())"""
    )
    box = frame.bounding_box()
    frame.page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
    expect(frame).to_be_focused()


def test_keys_step_reveal_and_show_notes_in_an_export(page, problems, small):
    page.set_viewport_size(review.SCREEN)
    page.goto(small)
    output, answer = page.locator(".deck-predict .deck-output"), page.get_by_text("As ever.")
    page.keyboard.press("Space")
    expect(output).to_have_css("opacity", "0")
    expect(answer).to_be_hidden()
    page.keyboard.press("ArrowRight")
    expect(output).to_have_css("opacity", "1")
    expect(output).to_have_text("42")
    expect(answer).to_be_visible()

    expect(page.get_by_text("Take a vote.")).to_be_hidden()
    page.keyboard.press("n")
    for seen in (page.get_by_text("Take a vote."), page.locator("#deck")):
        expect(seen).to_be_in_viewport(ratio=0.99)
    assert page.locator(".deck-notes").bounding_box()["height"] > 200
    with page.expect_popup() as opened:
        page.keyboard.press("w")
    opened.value.keyboard.press("ArrowRight")
    expect(opened.value.locator(".current")).to_contain_text("Flip a bit.")
    page.reload()
    expect(page.get_by_role("heading", name="Live")).to_be_visible()
    assert problems == []


def test_an_export_goes_on_after_a_figure_was_touched(page, problems, small):
    page.goto(f"{small}#3")
    place, figure = page.locator("nav output"), page.locator("iframe").content_frame
    expect(figure.locator("#sentence")).not_to_be_empty()
    for touched, key in [("svg", "Space"), ("svg", "ArrowRight"), ("input", "PageDown")]:
        touch(page.locator("iframe"), touched)
        page.keyboard.press(key)
        expect(place).to_have_text("4 / 4")
        page.keyboard.press("PageUp")
        expect(place).to_have_text("3 / 4")

    # Text can still be typed, and a control that was reached with Tab keeps its arrows.
    entry, choice = figure.locator("input[type=text]"), figure.locator("select")
    entry.fill("1")
    for key in ("ArrowLeft", "2"):
        page.keyboard.press(key)
    expect(entry).to_have_value("21")
    before = choice.input_value()
    choice.focus()
    for key in ("Tab", "Shift+Tab", "ArrowUp"):
        page.keyboard.press(key)
    expect(choice).not_to_have_value(before)
    expect(place).to_have_text("3 / 4")
    assert problems == []


def test_an_export_fits_an_upright_phone(browser, small):
    phone = {"width": 390, "height": 844}
    with browser.new_page(viewport=phone, is_mobile=True, has_touch=True) as page:
        open_export(page, small)
        for _ in range(4):
            page.get_by_label("Forward").tap()
            for part in page.locator(".deck-current :is(h2, p, pre, mjx-math, img, iframe)").all():
                box = part.bounding_box()
                assert 0 <= box["x"] <= box["x"] + box["width"] <= 390
                assert part.evaluate("part => part.scrollWidth <= part.clientWidth + 1")
        last = page.get_by_text("The last line.")
        expect(last).to_be_in_viewport(ratio=1)
        assert last.evaluate("p => parseFloat(getComputedStyle(p).fontSize)") >= 16
        page.locator("img").tap()
        assert page.locator("img").bounding_box()["width"] > 700
        assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.parametrize("width", [1280, pytest.param(390, marks=pytest.mark.full)])
def test_an_export_prints_a_slide_to_a_page_with_everything_revealed(page, small, width):
    page.set_viewport_size({"width": width, "height": 720})
    open_export(page, small)
    printed = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    texts = [" ".join(sheet.extract_text().split()) for sheet in printed]
    expected = [["Title"], ["Guess", "42", "As ever."], ["Live", "exponent"], ["Wide", "last line"]]
    for text, words in zip(texts, expected, strict=True):
        assert all(word in text for word in words) and "Notes" not in text, text
    expect(page.get_by_role("heading")).to_have_text(["Title"])


@pytest.fixture
def lab_arguments(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return ["slides", "A1/03"]


def test_a_lecturer_steps_through_a_deck_in_jupyterlab_and_runs_cells(page, lab):
    def go_to(number):
        while (at := int(corner.inner_text().split()[-3])) != number:
            page.keyboard.press("ArrowRight" if at < number else "ArrowLeft")

    def shown(selector):
        return page.locator(f".jp-deck-mod-onscreen {selector}")

    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.set_viewport_size(review.SCREEN)
    page.goto(f"{lab['url']}?token={lab['token']}")
    corner = page.locator(".deck-corner")
    expect(corner).to_have_text(f"1 / {len(MODEL.slides)}")
    with page.expect_popup() as opened:
        page.keyboard.press("w")

    for slide in MODEL.slides:
        for _ in range(slide.parts[-1].step + (slide.number > 1)):
            page.keyboard.press("ArrowRight")
        expect(shown(":is(h1, h2)")).to_contain_text(slide.title)
        expect(opened.value.locator(".current")).to_contain_text(slide.notes[:30])
        assert slide.notes[:30] not in page.locator("body").inner_text()
        page.wait_for_function("slideProblems().length === 0")
        assert page.locator(".deck-stage").bounding_box() == {"x": 0, "y": 0, **review.SCREEN}
        assert page.evaluate("(s => s.scrollHeight <= 720)(document.querySelector('.deck-stage'))")

    go_to(11)  # a trusted notebook shows its live figure before any cell is run
    expect(shown("iframe").content_frame.locator("svg")).to_contain_text("river")
    for key in ("PageDown", "ArrowRight"):
        touch(shown("iframe"), "input")
        expect(shown("iframe").content_frame.locator("input").first).to_be_focused()
        page.keyboard.press(key)
        expect(corner).to_contain_text("12 /")
        go_to(11)
    go_to(9)
    page.keyboard.press("Enter")
    page.wait_for_function(
        "document.querySelector('.jp-Cell-inputWrapper:focus-within')?.clientHeight"
    )
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text("print(softmax(five).argmin(), len(repeated))")
    page.keyboard.press("Shift+Enter")
    expect(shown(".deck-output")).to_have_text("3 14")

    page.keyboard.press("Enter")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text("import ipywidgets; ipywidgets.IntSlider()")
    page.keyboard.press("Shift+Enter")
    shown(".noUi-handle").click()
    page.keyboard.press("ArrowRight")
    expect(corner).to_contain_text("10 /")

    # No stray key edits a cell, be it prose or code. A clicker sends B, full stop and F5.
    for number in (12, 4):
        go_to(number)
        before = page.evaluate(CELLS)
        for key in STRAY:
            page.keyboard.press(key)
        expect(corner).to_have_text(f"{number} / {len(MODEL.slides)}")
        assert page.evaluate(CELLS) == before

    # A bar marks the cell that Shift+Enter would run.
    for key, marked in [("ArrowDown", "check"), ("ArrowDown", "check"), ("ArrowUp", "stub")]:
        page.keyboard.press(key)
        for kind in ("stub", "check"):
            box = page.locator(f".deck-{kind} .cm-editor").bounding_box()
            margin = page.screenshot(clip={"x": 0, "y": box["y"] + 10, "width": 36, "height": 4})
            darkest, _ = Image.open(io.BytesIO(margin)).convert("L").getextrema()
            assert (darkest < 128) == (kind == marked)

    # The solution does not inherit the error of what was typed.
    page.keyboard.press("Enter")
    page.keyboard.press("ControlOrMeta+Home")
    page.keyboard.type("oops ")
    page.keyboard.press("Shift+Enter")
    error = page.locator(".deck-stub .deck-output")
    expect(error).to_contain_text("SyntaxError")
    page.keyboard.press("s")
    expect(error).to_be_empty()
    for key in ("s", "Enter", "ControlOrMeta+Home", *["Delete"] * 5, "PageDown", "PageUp"):
        page.keyboard.press(key)  # a clicker works while a cell is being edited

    line = catalog.load().exercise("A1.softmax").solution.splitlines()[-1].strip()
    assert line not in page.locator("body").inner_text()
    for status in ("TODO", "PASS"):
        page.keyboard.press("Shift+Enter")
        expect(page.locator(".deck-check.jp-mod-active")).to_be_visible()
        page.keyboard.press("Shift+Enter")
        expect(shown(".verdict")).to_contain_text(status)
        assert page.evaluate("slideProblems()") == []
        page.keyboard.press("s")
        expect(shown(".verdict")).to_have_count(0)
        assert (line in page.locator(".deck-stub").inner_text()) == (status == "TODO")

    # A long wrong answer gives way to its verdict.
    page.keyboard.press("Enter")
    page.keyboard.press("ControlOrMeta+a")
    wrong = mistakes.wrong_answers("A1.softmax")[0].source
    page.keyboard.insert_text("# A comment.\n" * 30 + wrong)
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".deck-check.jp-mod-active")).to_be_visible()
    page.keyboard.press("Shift+Enter")
    expect(shown(".verdict")).to_contain_text("Likely mistake")
    for seen in (shown("h2"), shown(".cm-line:has-text('.sum(')"), shown(".verdict")):
        expect(seen).to_be_in_viewport(ratio=0.9)
    expect(page.get_by_text("A1.softmax: FAIL")).to_be_hidden()
    assert errors == []
