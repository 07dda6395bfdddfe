"""Running decks."""

import pytest

from gpt2course import layout
from gpt2course.course import catalog
from gpt2course.slides import deck as decks
from gpt2course.slides import review, running

pytestmark = pytest.mark.slow


def deck_of(set_up, *cells, id="A1/03_attention"):
    slides = [f"## Cell\n```{{code-cell}}\n{cell}\n```\n" for cell in cells]
    return decks.parse(id, f"# Title\n```{{code-cell}}\n{set_up}\n```\n{''.join(slides)}")


def test_the_decks_that_the_book_ran_have_independent_cells():
    if not (layout.ROOT / "_build" / "html").exists():
        pytest.skip("the decks have not been run: run `make book`")
    found = [decks.load(id) for id in decks.ids()]
    runs = zip(found, running.run(found), strict=True)
    assert [(deck.id, p) for deck, results in runs for p in review.of_run(deck, results)] == []


def test_a_cell_that_leans_on_another_or_ends_the_process_is_named():
    leaning = deck_of("x = 1", "y = 2", "y")
    noisy = deck_of("x = 1", "x = 2", "import sys; print('oh', file=sys.stderr)")
    fatal = deck_of("", "import os; os._exit(1)")
    runs = running.execute([running.cells_of(deck) for deck in (leaning, noisy, fatal)])
    (problem,) = review.of_run(leaning, runs[0])
    assert problem.startswith("slide 3") and "'y' is not defined" in problem
    found = "\n".join(review.of_run(noisy, runs[1]))
    assert all(words in found for words in ("rebinds x", "stderr: oh", "no figure"))
    assert "limit is 10" in next(review.of_time([running.Result([], review.CPU_SECONDS + 1, "")]))
    assert "ended the process" in next(review.of_run(fatal, runs[2]))


def test_labels_that_collide_in_a_figure_are_named():
    set_up = """
from gpt2course.lessons.common import diagram
from gpt2course.course import figure_style as style

@style.figure("A box and two labels.")
def drawing(x, y):
    drawn, axes = diagram.sheet(20)
    diagram.box(axes, (20, 10), (20, 10), "inside")
    diagram.label(axes, 60, 10, "fixed")
    diagram.label(axes, x, y, "moving")
    return drawn
"""
    places = [(60, 13), (62, 10), (30, 10), (99, 10)]
    cells = [f"drawing{place}" for place in places]
    deck = deck_of(set_up, *cells, f":tags: [varies]\n{cells[1]}")
    (results,) = running.execute([running.cells_of(deck)])
    assert list(review.of_run(deck, results)) == [
        "slide 3, \"Cell\": in its figure, the labels 'fixed' and 'moving' overlap",
        "slide 4, \"Cell\": in its figure, the label 'moving' crosses the side of a box",
        "slide 5, \"Cell\": in its figure, the label 'moving' is cut off",
    ]


def test_outputs_are_kept_until_the_code_changes_and_a_rehearsal_finds_shared_state(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(running, "SAVED", tmp_path)
    cells = ["seen.append(1); len(seen)", "len(seen)", "softmax(np.zeros(2))"]
    deck = deck_of("seen = []", *cells)
    (results,) = running.run([deck])
    assert results[3].outputs[0]["data"]["text/plain"] == "array([0.5, 0.5])"

    # The rehearsal runs this stub first, which must leave `softmax` working.
    longer = decks.parse(deck.id, deck.text + "## Code it\n```{exercise} A1.softmax\n```\n")
    (problem,) = review.of_rehearsal(longer, results)
    assert problem.startswith("slide 3") and "backwards" in problem

    asked = []
    monkeypatch.setattr(
        running, "execute", lambda runs: asked.extend(runs) or [results] * len(runs)
    )
    assert running.run([decks.parse(deck.id, deck.text + "New prose.")]) == [results]
    assert asked == []
    running.run([deck_of("seen = [0]", *cells)])
    assert len(asked) == 1


def test_a_solution_in_an_output_is_blanked():
    solution = catalog.load().exercise("A1.softmax").solution
    result = running.Result([{"output_type": "stream", "name": "stdout", "text": solution}], 0, "")
    running.blank_solutions([result])
    assert "def softmax" in result.outputs[0]["text"] and "np.exp" not in result.outputs[0]["text"]
