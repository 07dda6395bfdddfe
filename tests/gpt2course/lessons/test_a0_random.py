import pytest

SEED, TWIST, INT, FLOAT = "A0.seed_state", "A0.twist", "A0.randint32", "A0.randfloat32"
PAIR, NORMAL, PERMUTE = "A0.box_muller", "A0.fill_normal", "A0.permute"
HELPER = "def low_bits(word):\n    return word % 2**24\n\n\n"
USE_HELPER = ["(randint32(state) & 0xFFFFFF)", "low_bits(randint32(state))"]

# Right as Python, and refused by numba: the check, the explanation, the line shown, the edits.
UNCOMPILABLE = [
    (FLOAT, "does not know `low_bits`", "low_bits(", [*USE_HELPER, "@jit\n", HELPER + "@jit\n"]),
    (TWIST, "does not know `format`", "format(", ["joined & 1", "format(joined, 'b')[-1] == '1'"]),
    (SEED, "support `.tolist`", "tolist", ["state[j - 1]", "state.tolist()[j - 1]"]),
    (PAIR, "something that numba", "np.mean", ["* v", "* np.mean((v, v), dtype=float)"]),
    (SEED, "Write `np.int64`", "np.zeros", ["np.int64", "int"]),
    (SEED, "given a float", ">> 30", ["state[j - 1]", "state[j - 1] if j else 0.5"]),
]


@pytest.mark.parametrize(("id", "words", "line", "edits"), UNCOMPILABLE)
def test_a_typing_error_becomes_a_sentence_and_a_line(verdict_on, id, words, line, edits):
    verdict = verdict_on(id, *edits)
    assert verdict.status == "FAIL"
    assert words in verdict.mistake
    assert line in verdict.detail
    assert len(verdict.explanation) < 400
    assert verdict.error is None  # or the notebook would print numba's message after all
