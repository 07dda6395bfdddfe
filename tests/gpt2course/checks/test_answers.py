"""Each file in answers/ lists edits of a notebook's solutions: wrong ones, and other right ones."""

import runpy
from pathlib import Path

import pytest


def listed(table):
    for path in sorted(Path(__file__).with_name("answers").glob("*.py")):
        marks = [pytest.mark.slow] if path.stem >= "a3" else []  # they compile, or start ranks
        for number, row in enumerate(runpy.run_path(str(path))[table]):
            yield pytest.param(*row, id=f"{path.stem}-{row[0]}-{number}", marks=marks)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # some of the mistakes overflow
@pytest.mark.parametrize(("id", "words", "edits"), list(listed("MISTAKES")))
def test_a_common_mistake_fails_and_is_named(verdict_on, id, words, edits):
    verdict = verdict_on(id, *edits)
    assert verdict.status == "FAIL"
    assert words in verdict.explanation


@pytest.mark.parametrize(("id", "edits"), list(listed("OTHER_RIGHT_ANSWERS")))
def test_another_right_answer_passes(verdict_on, id, edits):
    verdict = verdict_on(id, *edits)
    assert verdict.status == "PASS", verdict.explanation
