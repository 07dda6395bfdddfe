"""Each live figure, in its frame: every control moves it, and it always fits."""

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

from gpt2course import live
from gpt2course.course import catalog
from gpt2lib.data import Tokenizer

pytestmark = pytest.mark.slow

PATIENCE_MS = 120_000
NAMES = sorted(set(live.__all__) - {"panel"})
DRAWING = "document.querySelector('svg').innerHTML"
# Sets every control to each of its ends in turn, and all of them together, and lists what is amiss.
FAULTS_AT_THE_ENDS = """() => {
  const faults = new Set(), inputs = [...document.querySelectorAll("[type=range], select")];
  const set = (input, high) => {
    input.value = high ? input.max || input.length - 1 : 0;
    input.dispatchEvent(new Event("input"));
    const drawing = document.querySelector("svg"), root = document.documentElement;
    if (root.scrollHeight > innerHeight || root.scrollWidth > innerWidth) faults.add("it scrolls");
    const all = drawing.innerHTML + document.querySelector("#sentence").textContent;
    if (/NaN|undefined|Infinity/.test(all)) faults.add("a value is missing");
    const room = drawing.getBoundingClientRect(), ink = drawing.getBBox();
    const over = Math.max(-ink.x, -ink.y, ink.x + ink.width - room.width,
                          ink.y + ink.height - room.height);
    if (over > 3) faults.add(`cut off by ${over} at ${JSON.stringify(state)}`);
  };
  const found = inputs.map((input) => input.value);
  for (const high of [false, true]) inputs.forEach((input) => set(input, high));
  inputs.forEach((input, i) => ((input.value = found[i]), input.dispatchEvent(new Event("input"))));
  return [...faults];
}"""


def make(name):
    rng = np.random.default_rng(0)
    if name == "attention_heads":
        att = np.tril(rng.random((3, 4, 16, 16)) ** 4)
        return live.attention_heads(att / att.sum(-1, keepdims=True), [" lighthouse", "\n"] * 8)
    if name == "bpe_merges":
        tokens = Tokenizer.train("the other theory, then the rest", 280).tokens
        return live.bpe_merges(tokens, ["the rest", "then the theory", "Καλημέρα" * 3])
    if name == "sampling":
        rows = {"flat": rng.normal(size=500), "steep": 3 * rng.normal(size=500)}
        rows["few"] = np.array([1, -np.inf, 2])
        return live.sampling(rows, lambda ids: f" token {ids[0]}")
    return getattr(live, name)()


def show(page, figure, width, style=""):
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(f'<body style="margin:0 16px;{style}">{figure._repr_html_()}')
    (frame,) = page.main_frame.child_frames
    frame.wait_for_selector("svg > *", state="attached")
    return frame


def move_each_control(page, frame):
    """Tabs through the controls, and presses a key on each."""
    controls = frame.evaluate(
        "document.querySelector('input, select').focus();"
        "[...document.querySelectorAll('input, select, button')].map(c => "
        "[c.type, c.ariaLabel ?? c.textContent, c.value === '0'])"
    )
    assert len(controls) >= 3
    drawing = frame.evaluate(f"redraw(); {DRAWING}")
    for kind, label, at_start in controls:
        along = "ArrowDown" if at_start else "ArrowUp"
        key = {"text": "5", "submit": "Enter", "select-one": along}.get(kind)
        page.keyboard.press(key or ("ArrowRight" if at_start else "ArrowLeft"))
        before, drawing = drawing, frame.evaluate(DRAWING)
        assert label and drawing != before, f"{label} changed nothing"
        if label != controls[-1][1]:
            page.keyboard.press("Tab")


def test_every_control_of_every_figure_moves_it_by_keyboard(page, problems, subtests):
    # A slide, the least width at which the parts lie side by side, and a phone.
    sizes = {1100: 470, 600: 470, 343: 720}
    for name in NAMES:
        with subtests.test(name):
            frame = show(page, make(name), 1132)
            for width, height in sizes.items():
                page.set_viewport_size({"width": width + 32, "height": 800})
                frame.wait_for_function(f"() => innerWidth === {width}")
                assert frame.evaluate("innerHeight") == height
                if width != 600:
                    move_each_control(page, frame)
                assert frame.evaluate(FAULTS_AT_THE_ENDS) == []
            assert problems == []


def test_a_bit_flips_by_mouse_and_by_keyboard_and_a_non_number_is_named(page, problems):
    frame = show(page, live.float_bits(1.0), 800)
    number = frame.get_by_label("Number", exact=True)
    frame.get_by_role("button", name="fraction bit 6: 0").click()
    assert number.input_value() == "1.5"
    frame.get_by_role("button", name="sign bit").press("Enter")
    assert number.input_value() == "-1.5"
    page.keyboard.press("Space")  # the bit has kept the focus
    assert number.input_value() == "1.5"
    for typed, said in (("one", "not a number"), ("1e39", "overflows"), ("1e-60", "underflows")):
        number.fill(typed)
        assert said in frame.inner_text("#sentence")
    assert problems == []


def test_a_click_chooses_a_head_and_the_colours_follow_the_page(page):
    page.emulate_media(color_scheme="null")
    frame = show(page, make("attention_heads"), 800, "color-scheme:dark")
    frame.locator(".pick").last.click()
    assert "block 2, head 3" in frame.text_content("svg")
    assert frame.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(27, 31, 36)"


def test_a_figure_and_a_panel_move_in_jupyterlab(page, lab, tmp_path):
    cells = [
        "from gpt2course import live\nlive.backprop()",
        catalog.load().exercise("A5.clip_scale").solution,
        'live.panel(lambda norm: f"scale {clip_scale(norm, 1)}", ["A5.clip_scale"], norm=[2, 4])',
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "work" / "try.ipynb")
    page.set_viewport_size({"width": 1400, "height": 1400})
    page.goto(f"{lab['url']}lab/tree/try.ipynb?token={lab['token']}")
    expect(page.get_by_text("| Idle")).to_be_visible(timeout=PATIENCE_MS)
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")

    view = page.locator(".widget-html-content")
    expect(view).to_have_text("scale 0.5", timeout=PATIENCE_MS)
    page.locator(".noUi-handle").press("ArrowRight")
    expect(view).to_have_text("scale 0.25", timeout=PATIENCE_MS)
    frame = page.frame_locator(".course-live iframe")
    frame.get_by_role("button", name="Next").click()
    expect(frame.locator("#sentence")).to_contain_text("h = 4 × 2 = 8")
