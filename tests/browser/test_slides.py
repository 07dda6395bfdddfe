"""Decks in Chromium: as the site has them, and in JupyterLab."""

import io
import string

import pytest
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
    *("d", "d", "F5", "Shift+M", "Shift+ArrowUp", "Control+Shift+ArrowUp", "Control+Shift+Minus"),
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


def test_keys_step_reveal_and_show_notes_in_an_export(page, problems, tmp_path):
    text = (
        "# Title\n## Guess\n```{code-cell}\n:tags: [predict]\n6 * 7\n```\nAs ever.\n"
        ":::{notes}\nTake a vote.\n:::\n## End\n:::{notes}\nGo home.\n:::\n"
    )
    page.goto(preview(text, tmp_path)[1])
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
    expect(page.get_by_text("Take a vote.")).to_be_visible()
    with page.expect_popup() as opened:
        page.keyboard.press("w")
    opened.value.keyboard.press("ArrowRight")
    expect(opened.value.locator(".current")).to_contain_text("Go home.")
    page.reload()
    expect(page.get_by_role("heading", name="End")).to_be_visible()
    assert problems == []


def touch_slider(frame):
    """Playwright's own click can miss, since the frame is zoomed."""
    expect(frame.content_frame.locator("#sentence")).not_to_be_empty()
    x, y = frame.content_frame.get_by_role("slider").first.evaluate(
        """slider => {
          addEventListener("click", ({ target }) => (target.dataset.touched = "yes"));
          const { x, y, width, height } = slider.getBoundingClientRect();
          return [(x + width / 2) / innerWidth, (y + height / 2) / innerHeight];
        }"""
    )
    box = frame.bounding_box()
    frame.page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
    expect(frame.content_frame.get_by_role("slider").first).to_have_attribute("data-touched", "yes")
    expect(frame).not_to_be_focused()


def test_an_export_goes_on_after_a_figure_suits_any_window_and_prints(page, problems, tmp_path):
    text = (
        "# Title\n## Move it\n```{code-cell}\nfrom gpt2course import live\n"
        "live.memory_access()\n```\n## Wide\n```{code-cell}\nfigures.pipeline()\n```\n"
        f"```python\n{'word ' * 16}\n```\n$$\n{'x + ' * 11}x\n$$\n"
        f"## End\n{'A long sentence. ' * 12}\n+++\nLast.\n:::{{notes}}\nGo home.\n:::\n"
    )
    page.goto(preview(text, tmp_path)[1])
    page.evaluate("MathJax.startup.promise.then(() => {})")
    printed = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    texts = ["".join(sheet.extract_text().split()) for sheet in printed]
    assert len(texts) == 4 and "Last." in texts[3]

    page.keyboard.press("ArrowRight")
    sentence = page.frame_locator("iframe").locator("#sentence")
    expect(sentence).not_to_be_empty()
    assert "".join(sentence.inner_text().split()[:3]) in texts[1]  # drawn, though not yet seen
    touch_slider(page.locator("iframe"))
    page.keyboard.press("ArrowRight")
    page.keyboard.press("PageDown")
    expect(page.locator("nav output")).to_have_text("4 / 4")

    page.set_viewport_size({"width": 1900, "height": 800})
    page.keyboard.press("n")
    notes = page.locator(".deck-notes").bounding_box()
    assert notes["height"] > 200 and notes["y"] + notes["height"] <= 801
    expect(page.get_by_text("Go home.")).to_be_in_viewport(ratio=1)

    page.set_viewport_size({"width": 390, "height": 800})
    sentence = page.get_by_text("A long sentence.")
    expect(sentence).to_have_css("font-size", "17.4px")
    expect(sentence).to_be_in_viewport(ratio=1)
    page.get_by_label("Back").click()
    for part in page.locator(".deck-current :is(pre, mjx-math, img)").all():
        assert part.evaluate("part => part.getBoundingClientRect().right") <= 390
        assert part.evaluate("part => part.scrollWidth <= part.clientWidth + 1")
    page.locator("img").click()
    assert page.locator("img").bounding_box()["width"] > 700
    assert problems == []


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
    touch_slider(shown("iframe"))
    page.keyboard.press("PageDown")
    expect(corner).to_contain_text("12 /")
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

    # No stray key edits prose or code, even if a clicker left the last cell in mid-edit.
    for number, first in [(12, ["Enter"]), (4, ["Enter", "PageDown", "PageUp"])]:
        go_to(number)
        before = page.evaluate(CELLS)
        for key in first + STRAY:
            page.keyboard.press(key)
        expect(corner).to_have_text(f"{number} / {len(MODEL.slides)}")
        assert page.evaluate(CELLS) == before

    go_to(4)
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

    expect(page.locator(".deck-stub .jp-InputArea-editor")).to_have_css("outline-style", "solid")
    page.keyboard.press("Enter")
    page.keyboard.insert_text("(")
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".deck-stub .deck-output")).to_contain_text("Error")
    expect(page.locator(".deck-check.jp-mod-active")).to_be_visible()
    page.keyboard.press("s")
    expect(page.locator(".deck-stub .deck-output")).to_be_empty()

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

    go_to(11)
    touch_slider(shown("iframe"))
    page.keyboard.press("Escape")
    expect(corner).to_be_hidden()
    assert errors == []
