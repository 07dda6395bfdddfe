import pytest

from gpt2course import data
from gpt2course.lessons.a1_gpt2 import checks as a1_gpt2

FORWARD, REAL = "A1.gpt2_forward", "A1.gpt2_124M"


needs_weights = pytest.mark.skipif(data.find_gpt2() is None, reason="needs GPT-2's weights")


def test_without_the_weights_the_real_check_is_skipped(verdict_on, monkeypatch):
    monkeypatch.setattr(data, "find_gpt2", lambda: None)
    assert verdict_on(REAL).status == "SKIP"


@pytest.mark.full
@needs_weights
def test_without_the_shards_the_real_check_uses_seeded_tokens(verdict_on, monkeypatch, capsys):
    monkeypatch.setattr(a1_gpt2, "find_shards", lambda: None)
    verdict = verdict_on(REAL)
    assert verdict.status == "PASS", verdict.explanation
    assert capsys.readouterr().out == ""


@pytest.mark.slow
@needs_weights
def test_the_real_check_notices_one_missing_bias(verdict_on):
    verdict = verdict_on(REAL, 'p["fcprojb"]', 'p["fcprojb"] if layer != 7 else None')
    assert verdict.status == "FAIL"
    assert "from PyTorch's" in verdict.explanation
