"""`python -m gpt2lib.test` passes a right library and fails a wrong one."""

import subprocess
import sys

import numpy as np
import pytest

from gpt2course.data import shards
from gpt2course.lessons.common.oracle import Oracle, export_debug_state
from gpt2lib import test as parity
from gpt2lib.config import Config
from gpt2lib.cpu import GPT2
from gpt2lib.debugstate import DebugState, load_debug_state, save_debug_state
from gpt2lib.gpt2 import named_views, parameter_shapes

CONFIG = Config(P=9, V=37, L=2, NH=3, C=12, Vp=40)


@pytest.fixture
def state(tmp_path, monkeypatch):
    """PyTorch's results for a small model, which is saved as model.bin."""
    model = GPT2(CONFIG, ops="plain")
    model.save(tmp_path / "model.bin")
    oracle = Oracle(model.params, CONFIG.NH, CONFIG.V)
    batch = np.random.default_rng(0).integers(CONFIG.V, size=(2, 3, 7))
    monkeypatch.setattr(parity, "EXPECTED_LOSSES", oracle.training_losses(*batch))
    grads = np.concatenate([grad.ravel() for grad in oracle.gradients(*batch).values()])
    return DebugState(*batch, oracle.logits(batch[0]), oracle.loss(*batch), grads)


@pytest.fixture
def run(state, tmp_path, capsys):
    def run(*options):
        save_debug_state(tmp_path / "state.bin", state)
        files = ["--model", str(tmp_path / "model.bin"), "--state", str(tmp_path / "state.bin")]
        status = parity.main([*files, *options])
        lines = capsys.readouterr().out.splitlines()
        assert lines[-1] == f"overall okay: {1 - status}"
        return status, lines

    return run


def failures(run):
    status, lines = run("--ops", "plain")
    assert status == 1
    return [line.split()[0] for line in lines if "NOT OK" in line]


def test_a_right_library_passes_with_the_plain_and_then_the_fast_operations(run):
    status, lines = run()
    assert status == 0
    assert lines.index("the plain operations:") < lines.index("the fast operations:")


@pytest.mark.parametrize("error", [0.02, np.nan])
def test_one_wrong_logit_fails(state, run, error):
    state.logits[1, 2, 3] += error
    assert failures(run) == ["logits"]


def test_a_gradient_within_the_absolute_tolerance_but_off_by_a_percent_fails(state, run):
    named_views(state.flat_grads, parameter_shapes(CONFIG))["fcw"] *= 1.01
    assert failures(run) == ["dfcw"]


def test_one_wrong_loss_fails(run):
    parity.EXPECTED_LOSSES[9] += 0.02
    assert failures(run) == ["step"]


def test_without_the_data_it_says_what_to_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GPT2COURSE_CACHE", str(tmp_path))
    monkeypatch.delenv("GPT2COURSE_DATA", raising=False)
    assert parity.main([]) == 1
    assert "gpt2course data --debug-state" in capsys.readouterr().err


def test_it_names_the_library_and_what_it_borrowed(tmp_path, capsys):
    (tmp_path / "borrowed.txt").write_text("A1.softmax\nA2.gelu_backward\n")
    parity.describe_library(tmp_path)
    assert capsys.readouterr().out.splitlines() == [
        f"testing the gpt2lib in {tmp_path}",
        "the reference stands in for: A1.softmax, A2.gelu_backward",
    ]


def test_the_expected_losses_are_llmcs(goldens):
    expected = goldens["ten_steps"]["cpu_test"]["expected"]
    np.testing.assert_allclose(parity.EXPECTED_LOSSES, expected, rtol=0, atol=1e-6)


@pytest.mark.full
def test_gpt2_124m_passes_against_an_exported_state(gpt2_folder, goldens, tmp_path):
    tokens = np.fromfile(shards()[1], "<u2", 257, offset=1024)
    if tokens[:16].tolist() != goldens["tinyshakespeare"]["first16"]:
        pytest.skip("Tiny Shakespeare is not on this machine")
    path, config = tmp_path / "state.bin", Config.from_descriptor("d12")
    export_debug_state(gpt2_folder, tokens, path)
    assert path.stat().st_size == goldens["files"]["gpt2_124M_debug_state.bin"]["bytes"]
    grads = named_views(load_debug_state(path, config).flat_grads, parameter_shapes(config))
    norms = {name: np.linalg.norm(grad.astype(np.float64)) for name, grad in grads.items()}
    assert norms == pytest.approx(goldens["ten_steps"]["step0_torch_grad_l2_by_tensor"], rel=1e-3)

    command = [sys.executable, "-m", "gpt2lib.test", "--model", gpt2_folder, "--state", path]
    result = subprocess.run(command, capture_output=True, text=True)
    path.unlink()
    assert result.stdout.endswith("overall okay: 1\n"), result.stdout + result.stderr
