import pytest

from gpt2course.lessons.a2_fast_cpu.mistakes import COMPLAINTS, ID


@pytest.mark.parametrize(("words", "edits"), COMPLAINTS)
def test_a_typing_error_becomes_a_sentence_and_a_line(verdict_on, words, edits):
    verdict = verdict_on(ID, *edits)
    assert verdict.status == "FAIL"
    assert words in verdict.explanation
    assert "in the line: " in verdict.explanation
    assert len(verdict.explanation) < 500
