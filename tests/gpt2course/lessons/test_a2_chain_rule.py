from gpt2course.lessons.common import backward_passes

RESIDUAL, GELU, MATMUL = "A2.residual_backward", "A2.gelu_backward", "A2.matmul_backward"
DWEIGHT = "drows.T @ x.reshape(-1, C)"


def test_a_loop_over_every_weight_is_correct_but_too_slow(verdict_on, monkeypatch):
    monkeypatch.setattr(backward_passes, "SECONDS_AT_SCALE", 0.2)  # so as not to wait for it
    loop = "for o, c in np.ndindex(OC, C): dweight[o, c] += drows[:, o] @ rows[:, c]"
    verdict = verdict_on(MATMUL, f"dweight += {DWEIGHT}", f"rows = x.reshape(-1, C)\n    {loop}")
    assert verdict.status == "FAIL"
    assert "correct, but too slow" in verdict.explanation
