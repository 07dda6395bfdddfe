"""The format of a deck, the decks of the book, and the notebook that is made from one."""

import nbformat
import pytest

from gpt2course import cli
from gpt2course.course import catalog
from gpt2course.errors import CourseError
from gpt2course.slides import deck as decks
from gpt2course.slides import export, lab, review
from gpt2course.slides.running import Result

ID = "A1/03_attention"
SOFTMAX = catalog.load().exercise("A1.softmax")
SMALL = """# Title

## Guess
One
paragraph.

```c
## not a heading

+++
```

```{code-cell}
:tags: [predict]
6 * 7
```
As ever.

+++

And more.
:::{notes}
Take a *vote*.
:::

## Code it
```{exercise} A1.softmax
```
"""


def test_a_deck_is_cut_into_slides_and_steps():
    title, guess, exercise = decks.parse(ID, SMALL).slides
    assert [part.kind for part in title.parts] == ["prose", "set-up"]
    assert [(part.text, part.step) for part in guess.parts] == [
        ("## Guess\nOne\nparagraph.\n\n```c\n## not a heading\n\n+++\n```", 0),
        ("6 * 7", 0),
        ("As ever.", 1),
        ("And more.", 2),
    ]
    assert guess.notes == "Take a *vote*."
    assert [part.text for part in exercise.parts[1:]] == [SOFTMAX.stub, 'check("A1.softmax")']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("## Early", "line 1: a deck starts with"),
        ("# A\n# B", "line 2: a deck starts with"),
        ("# A\n```{code-cell}\n1\n", "line 2: .* is not closed"),
        ("# A\n:::{notes}\nOh\n## B\n:::{notes}\nSo\n:::", "line 2: .* is not closed"),
        ("# A\n```{figure} x.png\n```", "has no {figure}"),
        ("# A\n```{code-cell}\n:tags: [hide]\n1\n```", "no tag 'hide'"),
        ("# A\n## B\n```{code-cell}\n:tags: [predict]\n1\n```", "needs its answer"),
        ("# A\n```{exercise} A1.softmx\n```", "nearest are A1.softmax"),
        ("# A\n```{exercise} A1.gelu_forward\n```", "not an exercise of A1/03"),
    ],
)
def test_a_mistake_in_the_format_is_named(text, message):
    with pytest.raises(CourseError, match=message):
        decks.parse(ID, text)


@pytest.mark.parametrize("id", decks.ids())
def test_a_deck_of_the_book_has_all_its_parts_and_quotes_no_answer(id):
    assert list(review.of_text(decks.load(id))) == []


def test_what_a_deck_lacks_or_gives_away_is_named():
    text = f"# A\n```python\n{SOFTMAX.solution}\n```\n## B\n:::{{notes}}\nSay $x^2$.\n:::"
    found = "\n".join(review.of_text(decks.parse(ID, text)))
    for words in ("2 slides", "no notes", "maths", "no exercise", "predict", "quotes A1.softmax"):
        assert words in found


def test_solutions_show_only_when_asked_for_and_notes_are_in_no_cell():
    deck, results = decks.parse(ID, SMALL), [Result([], 0, ""), Result([], 0, "")]
    for solutions, text in ((False, SOFTMAX.stub), (True, SOFTMAX.solution)):
        notebook = lab.notebook(deck, results, solutions)
        nbformat.validate(notebook)
        assert notebook.cells[-3].source == text
        assert not any("vote" in cell.source for cell in notebook.cells)
    assert "exponentials" in SOFTMAX.solution
    assert "exponentials" not in export.page(deck, results, "mathjax.js", "page.html")


@pytest.mark.parametrize("typed", ["A1/03", "a1/03_att", "book/A1/03_attention.md"])
def test_a_deck_is_found_by_the_start_of_its_name_or_by_a_path(typed):
    assert decks.matching(typed) == [ID]


def test_the_command_lists_the_decks_and_refuses_an_unknown_one(capsys):
    assert cli.main(["slides"]) == 0
    assert "Attention" in capsys.readouterr().out
    assert cli.main(["slides", "A9/01"]) == 2
    assert "there is no deck 'A9/01'" in capsys.readouterr().err


def test_every_primer_and_chapter_notebook_has_a_deck():
    lessons = catalog.load().lessons
    taught = {id for id in lessons if not id.startswith("labs/") and "overview" not in id}
    assert taught and set(decks.ids()) == taught
