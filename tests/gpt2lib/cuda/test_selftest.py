"""`python -m gpt2lib.test --device cuda` passes right kernels and fails wrong ones."""

import dataclasses
from functools import partial

import numpy as np
import pytest

from gpt2lib import test as parity
from gpt2lib.cuda import GPT2, sources
from gpt2lib.cuda.device import Card
from gpt2lib.debugstate import save_debug_state
from gpt2lib.gpt2 import named_views, parameter_shapes
from gpt2lib.modelfile import save_model

H100, T4 = Card("H100", (9, 0), 80 << 30), Card("T4", (7, 5), 16 << 30)
OWN_FP32 = ("--ops", "own", "--precision", "fp32")


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    """A machine with no data, and with this card as far as the test's choices go."""
    monkeypatch.setenv("GPT2COURSE_CACHE", str(tmp_path))
    monkeypatch.delenv("GPT2COURSE_DATA", raising=False)
    monkeypatch.setattr(parity.cuda, "GPT2", partial(GPT2, simulate=True))
    return lambda card: monkeypatch.setattr(parity, "card", lambda: card)


@pytest.fixture
def run(pretend, capsys):
    def run(card, *options):
        pretend(card)
        status = parity.main(["--device", "cuda", *options])
        printed = capsys.readouterr()
        assert printed.out.endswith(f"overall okay: {1 - status}\n")
        return status, printed.out + printed.err

    return run


@pytest.fixture
def expected():
    return parity.from_cpu_model(parity.TINY, B=1, T=3, steps=2)


def failures(printed):
    return [line.split()[0] for line in printed.splitlines() if "NOT OK" in line]


@pytest.mark.slow
def test_without_a_gpu_a_tiny_model_passes_in_both_precisions(run):
    status, printed = run(None)
    assert status == 0, printed
    assert "a tiny model on ptxsim" in printed
    assert "own operations, in fp32" in printed and "own operations, in bf16" in printed


def test_a_gpu_without_the_weights_gets_a_seeded_model(pretend, capsys):
    pretend(H100)
    assert parity.choose_expected(None, None).config == parity.SMALL
    assert "H100: a seeded model" in capsys.readouterr().out


def test_a_gpu_with_the_weights_gets_the_debug_state(run, expected, tmp_path, monkeypatch):
    save_model(tmp_path / "gpt2", expected.config, expected.flat_params, 3)
    save_debug_state(tmp_path / parity.DEBUG_STATE, expected.first_step)
    monkeypatch.setattr(parity, "CUDA_LOSSES", expected.losses)
    monkeypatch.setattr(parity, "LR", expected.lr)
    status, printed = run(H100, *OWN_FP32)
    assert status == 0 and "H100: GPT-2 against PyTorch's debug state" in printed


def test_each_wrong_number_is_named(expected, capsys):
    grads = named_views(expected.first_step.flat_grads, parameter_shapes(expected.config))
    expected.first_step.logits[0, 1, 2] = np.nan
    grads["fcw"] *= 1.001
    expected.losses[1] += 0.002
    model = GPT2(expected.config, expected.flat_params, precision="fp32", ops="own")
    assert not parity.compare_on_cuda(model, expected)
    assert failures(capsys.readouterr().out) == ["logits", "dfcw", "step"]


@pytest.mark.parametrize(("trained", "wrong"), [(True, ["dfcw"]), (False, ["dfcw", "dlnfw"])])
def test_bf16_is_excused_the_last_layer_norm_only_on_trained_weights(
    expected, capsys, trained, wrong
):
    grads = named_views(expected.first_step.flat_grads, parameter_shapes(expected.config))
    grads["fcw"] *= 2
    grads["lnfw"] *= 2
    model = GPT2(expected.config, expected.flat_params, precision="bf16", ops="own")
    parity.compare_on_cuda(
        model, dataclasses.replace(expected, trained=trained, losses=expected.losses[:1])
    )
    assert failures(capsys.readouterr().out) == wrong


def test_a_lost_update_would_fail_even_in_bf16(pretend):
    for card in (None, H100):
        pretend(card)
        losses = parity.choose_expected(None, None).losses
        assert (-np.diff(losses) > parity.CUDA_LOSS_TOLERANCE["bf16"]).all()


def test_a_kernel_that_does_not_compile_is_reported(run, tmp_path, monkeypatch):
    (tmp_path / "encoder_forward.cu").write_text("not CUDA\n")
    monkeypatch.setenv(sources.DRAFTS, str(tmp_path))
    status, printed = run(None, *OWN_FP32)
    assert status == 1 and failures(printed) == ["stopped"]


@pytest.mark.parametrize(
    ("card", "options", "advice"),
    [
        (None, ["--model", "gpt2"], "need a GPU"),
        (None, ["--ops", "vendor"], "Use 'own'"),
        (H100, ["--model", "gpt2"], "gpt2course data --debug-state"),
    ],
)
def test_what_cannot_be_done_here_is_an_error_with_advice(run, card, options, advice):
    status, printed = run(card, *options)
    assert status == 1 and advice in printed.partition("error: ")[2]


def test_what_the_machine_lacks_is_left_out_with_the_reason(pretend, monkeypatch, capsys):
    pretend(T4)
    monkeypatch.setattr(parity.vendor, "missing", lambda: {"cuDNN": "no module"})
    assert parity.cuda_settings(None, None) == [("own", "fp32")]
    printed = capsys.readouterr().out
    assert "cuDNN does not load: no module" in printed and "bf16 is left out" in printed

    pretend(dataclasses.replace(T4, capability=(8, 0)))
    monkeypatch.setattr(parity.vendor, "missing", dict)
    assert len(set(parity.cuda_settings(None, None))) == 4


@pytest.mark.parametrize(
    "options", [["--ops", "own"], ["--precision", "bf16"], ["--device", "cuda", "--ops", "fast"]]
)
def test_an_option_of_the_other_device_is_refused(options, capsys):
    with pytest.raises(SystemExit, match="2"):
        parity.main(options)
    assert "--device" in capsys.readouterr().err.splitlines()[-1]


def test_the_settings_and_the_expected_losses_are_llmcs(goldens):
    llmc = goldens["ten_steps"]["gpu_test"]
    assert list(parity.CUDA_LOSSES) == llmc["expected"]
    assert (llmc["lr"], tuple(llmc["betas"])) == (parity.LR, parity.BETAS)
    assert llmc["clip"] == parity.CLIP
