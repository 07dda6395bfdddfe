import pytest

from gpt2course.data import real
from gpt2course.data.store import find_whole
from gpt2course.lessons.a2_training import backward as a2_training_backward

REAL = "A2.gpt2_124M"
ENCODER = 'ops.encoder_backward(grads["wte"]'


def test_the_ten_losses_are_the_golden_ones(goldens):
    expected = goldens["ten_steps"]["cpu_test"]["expected"]
    assert list(a2_training_backward.LOSSES) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("weights_found", [False, True])
def test_the_real_model_is_skipped_in_silence_without_its_data(
    verdict_on, monkeypatch, tmp_path, capsys, weights_found
):
    monkeypatch.setenv("GPT2COURSE_DATA", str(tmp_path))
    monkeypatch.setenv("GPT2COURSE_CACHE", str(tmp_path))
    if weights_found:
        monkeypatch.setattr("gpt2course.data.find_gpt2", lambda: tmp_path)
    verdict = verdict_on(REAL)
    assert verdict.status == "SKIP"
    assert ("validation tokens" if weights_found else "weights") in verdict.explanation
    assert capsys.readouterr() == ("", "")
    assert not any(tmp_path.iterdir())


@pytest.mark.full
def test_the_real_model_refuses_an_error_within_the_absolute_tolerance(verdict_on, gpt2_folder):
    if find_whole(real.VAL) is None:
        pytest.skip("Tiny Shakespeare is not on this machine; `gpt2course data` fetches it")
    verdict = verdict_on(REAL, ENCODER, f'grads["lnfb"] *= 1.01; {ENCODER}')
    assert verdict.status == "FAIL"
    assert 'grads["lnfb"] is wrong: relative error' in verdict.explanation
