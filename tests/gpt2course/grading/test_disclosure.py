"""What is cut from a verdict before a student gets it back."""

import base64

import numpy as np
import pytest

from gpt2course.checking.verdict import Verdict
from gpt2course.course import catalog
from gpt2course.grading.disclosure import LEFT_OUT, LONGEST_LINE, MOST_LINES, disclosed

COURSE = catalog.load()
ROW = COURSE.row("A1.attention_forward")
SOFTMAX = COURSE.exercise("A1.softmax")
SECRET_LINE = max(
    set(SOFTMAX.solution.split("\n")) - set(SOFTMAX.stub.split("\n")), key=len
).strip()
MINE = "def attention_forward(x):\n    assert x.ndim == 3, 'three axes'\n    return softmax(x[9])"


def shown(message, detail="", cells=(MINE,)):
    return disclosed(Verdict(ROW, "FAIL", message, detail=detail), cells)


def test_a_traceback_keeps_only_the_students_own_lines():
    mine = "in attention_forward: return softmax(x[9])"
    verdict = shown("it raised IndexError", f"{mine}\nin softmax: {SECRET_LINE}")
    assert verdict.detail == mine and "left out" in verdict.notes[0]


@pytest.mark.parametrize(
    "text",
    [SOFTMAX.solution, SOFTMAX.solution[::-1], base64.b64encode(SECRET_LINE.encode()).decode()],
    ids=["plain", "reversed", "base64"],
)
def test_an_error_whose_text_the_answer_made_up_loses_it(text):
    assert shown(f"it raised ValueError: {text}").message == "it raised ValueError"
    assert shown(f"it raised {text.replace(':', '')}").message == "it raised an error"
    assert shown("its result does not have the form", f"ValueError: {text}").detail == "ValueError"


@pytest.mark.parametrize(
    "code",
    [
        "np.ones((2, 3)) + np.ones(4)",
        "np.ones((2, 3)) @ np.ones((4, 5))",
        "np.ones(6).reshape(4, 2)",
        "np.ones(3)[7]",
        "np.ones(3).sum(2)",
        "np.ones(3).size_of",
        "None + 1",
        "scroes",
        "assert False, 'three axes'",
    ],
)
def test_a_usual_error_and_a_students_own_words_are_shown_whole(code):
    with pytest.raises(Exception) as raised:
        exec(code, {"np": np})
    message = f"it raised {raised.type.__name__}: {raised.value}"
    verdict = shown(message)
    assert verdict.message == message and not verdict.notes


def test_a_quoted_solution_is_left_out_unless_the_student_wrote_the_same():
    detail = f"expected  'a'\ngot       {SECRET_LINE.replace(' ', '')!r}"
    assert shown("text is wrong", detail).detail == f"expected  'a'\n{LEFT_OUT}"
    assert shown("text is wrong", detail, [MINE, SOFTMAX.solution]).detail == detail


def test_a_compilers_message_does_not_quote_the_references_header():
    header = COURSE.exercise("A3.warp_sum")
    line = max(set(header.solution.split("\n")) - set(header.stub.split("\n")), key=len)
    verdict = shown("it does not compile", f"warp_sum.cuh(5): error\n{line}")
    assert verdict.detail == f"warp_sum.cuh(5): error\n{LEFT_OUT}"


def test_a_long_result_is_cut_short():
    lines = shown("names is wrong", "\n".join(["?" * 1000] * 100)).detail.split("\n")
    assert len(lines) == MOST_LINES and max(map(len, lines)) == LONGEST_LINE + 1


def test_a_hidden_run_shows_only_a_sentence_that_is_the_same_for_every_input():
    def hidden(mistake):
        verdict = Verdict(ROW, "FAIL", "it fails", mistake, "x[3, 7]", pictures=[0], hidden=True)
        return disclosed(verdict, [MINE])

    fixed = "Nobody answers `input()` during a check."
    assert hidden(fixed) == Verdict(ROW, "FAIL", "it fails", fixed, hidden=True)
    sized = "This model has L = 3. Read the number of blocks from a tensor's shape."
    assert hidden(sized).explanation == "it fails"
