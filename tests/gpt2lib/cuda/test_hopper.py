"""A7's kernels in the model, on ptxsim, where any finding raises."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16
from torch.nn import functional as F

from gpt2lib import cpu, cuda
from gpt2lib.config import Config, LlamaConfig
from gpt2lib.cuda import attention, hopper, hopper_flash, memory, sources
from gpt2lib.cuda.device import Card, choose_precision
from gpt2lib.cuda.fp8 import HISTORY, Scales
from gpt2lib.cuda.hopper_ops import HopperOps, choose_hopper

GPT2 = Config(P=16, V=29, L=1, NH=1, C=32, Vp=32)
LLAMA = LlamaConfig.like(GPT2, F=48, tied=False)
TOKENS, TARGETS = np.random.default_rng(0).integers(0, GPT2.V, (2, 1, 16))
H100, A100, B200 = (
    Card(n, c, 80 << 30) for n, c in [("H100", (9, 0)), ("A100", (8, 0)), ("B200", (10, 0))]
)


def error(got, expected):
    return np.linalg.norm(got.astype(float) - expected) / np.linalg.norm(expected)


def judged(config):
    judge = cpu.GPT2(config, ops="plain")
    judge.flat_params += np.random.default_rng(1).normal(0, 0.02, judge.flat_params.shape)
    judge.forward(TOKENS, TARGETS)
    judge.backward()
    return judge


def worst_gradient(model, judge):
    model.zero_grad()
    model.forward_backward(TOKENS, TARGETS)
    return max(error(model.grads[name], grad) for name, grad in judge.grads.items())


@pytest.mark.slow
@pytest.mark.sample(1)
@pytest.mark.parametrize("compiler", ["nvrtc", "clang"])
def test_a_block_that_takes_several_tiles_and_splits_gets_both_gradients(compiler, monkeypatch):
    monkeypatch.setenv("PTXSIM_COMPILER", compiler)
    monkeypatch.setattr(hopper, "SMS", 3)
    monkeypatch.setattr(hopper, "split_cost", lambda tiles, slices, splits: abs(splits - 2))
    rng = np.random.default_rng(0)
    dout, x = (rng.normal(size=(200, n)).astype(bfloat16) for n in (72, 264))
    dweight, dbias = np.ones((72, 264), np.float32), np.ones(72, np.float32)
    hopper.matmul_hopper(dweight, dout, x, a_transposed=True, accumulate=True, row_sums=dbias)
    assert error(dweight, 1 + dout.T.astype(float) @ x.astype(float)) < 1e-6
    assert error(dbias, 1 + dout.astype(float).sum(axis=0)) < 1e-6

    out = np.zeros((200, 264), bfloat16)
    hopper.matmul_hopper(out, dout, x[:72].copy(), x[0])
    assert error(out, dout.astype(float) @ x[:72].astype(float) + x[0].astype(float)) < 2**-8


@pytest.mark.slow
def test_the_fused_step_matches_the_cpu_and_recomputing_changes_no_bit():
    judge = judged(GPT2)
    kept, again = (
        cuda.GPT2(GPT2, judge.flat_params, simulate=True, hopper=True, recompute=r) for r in (0, 2)
    )
    assert worst_gradient(kept, judge) < 0.015
    worst_gradient(again, judge)
    assert np.array_equal(kept.flat_grads, again.flat_grads)


@pytest.mark.full
@pytest.mark.parametrize(("precision", "allowed"), [("bf16", 0.015), ("fp8", 0.2)])
def test_a3s_block_serves_where_a_class_withholds_the_fused_one(precision, allowed, monkeypatch):
    monkeypatch.delattr(HopperOps, "block_forward")
    monkeypatch.delattr(HopperOps, "block_backward")
    judge = judged(GPT2)
    model = cuda.GPT2(GPT2, judge.flat_params, simulate=True, hopper=True, precision=precision)
    for _ in range(2):  # fp8's first step measures, and its second goes by the history
        assert worst_gradient(model, judge) < allowed
        model.update(0.0)


@pytest.mark.slow
@pytest.mark.sample(1)
@pytest.mark.parametrize("config", [GPT2, LLAMA], ids=["gpt2", "llama"])
def test_fp8_is_near_the_cpu_from_its_first_step_and_tells_of_an_overflow(config):
    judge = judged(config)
    model = cuda.GPT2(config, judge.flat_params, simulate=True, precision="fp8")
    assert 0.02 < worst_gradient(model, judge) < 0.2  # measured, and then cast
    model.update(0.0)
    assert 0.02 < worst_gradient(model, judge) < 0.2  # by the history, with the casts fused
    assert model.fp8.scales.meters[..., 2].sum() == 0
    kept = sum(copy.nbytes for copy in model.fp8.kept.values())
    without, counted = (memory.batch_bytes(config, 1, 16, bfloat16, 2, fp8) for fp8 in (0, 1))
    assert kept < counted - without < 2 * kept
    model.forward_backward(TOKENS, TARGETS, scale=1000.0)
    with pytest.warns(UserWarning, match="overflowed"):
        model.update(0.0)
    assert model.fp8.scales.overflows > 0


@pytest.mark.full
def test_a_run_in_fp8_resumes_bit_for_bit(toy, tmp_path):
    flags = "--device cuda --ops own --precision fp8 -x 3 -n 2 -e"
    model = toy.write_model(tmp_path / "model.bin", replace(toy.config, L=1))
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    for folder in (whole, resumed):
        toy.train(flags, model, "-o", folder)
    (resumed / "DONE_00000003").unlink()
    toy.train(flags, model, "-o", resumed, "-y", 1)
    assert toy.outcome(resumed) == toy.outcome(whole)
    assert len(json.loads((whole / "extra_00000003.json").read_text())["fp8"]["amax"]) == 3


def test_ranks_take_the_largest_amax_and_add_up_their_overflows():
    scales = Scales(1, np.zeros(1))
    other = [[[1, 7, 2], [1, 0.5, 0], [1, 0, 0]]]
    for _ in range(HISTORY + 1):
        scales.meters[0, :, 1:] = [[1, 3], [14, 0], [0, 0]]
        assert scales.end_step(lambda mine: [mine, other]) == 5
    assert len(scales.history) == HISTORY
    assert scales.meters[0].tolist() == [[16, 0, 0], [8, 0, 0], [1, 0, 0]]


def test_only_a_hopper_card_gets_these_kernels_unasked():
    assert [choose_hopper(None, "bf16", card) for card in (H100, A100, B200, None)] == [1, 0, 0, 0]
    assert not choose_hopper(None, "fp32", H100)
    assert choose_precision(None, H100) == "bf16"


def test_a_class_that_withholds_them_trains_on_the_older_ones(tmp_path, monkeypatch):
    (tmp_path / "consumer.cuh").write_text("// Not yours yet. Withheld: A7.consumer\n")
    monkeypatch.setenv(sources.DRAFTS, str(tmp_path))
    assert not choose_hopper(None, "bf16", H100)


@pytest.mark.parametrize("card", [A100, B200])
def test_fp8_on_another_card_is_refused_with_the_reason(card):
    with pytest.raises(ValueError, match=rf"wgmma.*{card.name}"):
        choose_precision("fp8", card)


def test_fp8_refuses_a_batch_that_is_not_whole_chunks():
    model = cuda.GPT2(GPT2, simulate=True, precision="fp8")
    with pytest.raises(ValueError, match="multiple of 16"):
        model.fp8.matmul_forward(None, np.zeros((12, 32), bfloat16), model.params["qkvw"][0], None)


@pytest.mark.slow
@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("compiler", "B", "T", "NH", "NKV"),
    [("nvrtc", 2, 128, 4, 2), ("nvrtc", 1, 256, 1, 1), ("clang", 1, 128, 3, 1)],
)
def test_attention_on_wgmma_is_pytorchs(compiler, B, T, NH, NKV, monkeypatch):
    monkeypatch.setenv("PTXSIM_COMPILER", compiler)
    rng = np.random.default_rng(0)
    qkv, dout = (rng.normal(size=(B, T, 64 * n)).astype(bfloat16) for n in (NH + 2 * NKV, NH))
    out, dqkv, lse = np.zeros_like(dout), np.zeros_like(qkv), np.zeros((B, NH, T), np.float32)
    hopper_flash.forward(out, lse, qkv)
    hopper_flash.backward(dqkv, dout, out, lse, qkv)

    leaf = torch.tensor(qkv.astype(float), requires_grad=True)
    heads = leaf.view(B, T, -1, 64).transpose(1, 2).split([NH, NKV, NKV], dim=1)
    mixed = F.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True)
    expected = mixed.transpose(1, 2).flatten(2)
    expected.backward(torch.tensor(dout.astype(float)))
    assert error(out, expected.detach().numpy()) < 2**-8
    for part in np.split(np.arange(qkv.shape[2]), [64 * NH, 64 * (NH + NKV)]):
        assert error(dqkv[..., part], leaf.grad.numpy()[..., part]) < 2**-8


@pytest.mark.parametrize(
    ("T", "HS", "kernel"),
    [(128, 64, "hopper_flash_forward"), (72, 64, "flash_forward"), (128, 32, "attention_forward")],
)
def test_attention_that_is_not_in_whole_tiles_stays_on_a3s_kernels(T, HS, kernel, monkeypatch):
    launched = []
    for module in (attention, hopper_flash):
        monkeypatch.setattr(module, "launch", lambda name, *args, **macros: launched.append(name))
    out, qkv = (np.zeros((1, T, n * HS), bfloat16) for n in (1, 3))
    HopperOps().attention_forward(out, np.zeros((1, 1, T), np.float32), qkv)
    assert launched == [kernel]
