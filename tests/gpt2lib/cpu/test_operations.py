"""Each operation, in both sets, against PyTorch in float64."""

import inspect

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from gpt2lib import plain
from gpt2lib.cpu import fast
from gpt2lib.interfaces import OPERATIONS
from gpt2lib.plain import softmax, softmax_backward

SHAPES = [(1, 1, 1), (1, 1, 6), (3, 5, 21), (2, 37, 135)]  # B, T, C


class Bench:
    """One set of operations at one precision, with the arrays to try it on."""

    def __init__(self, ops, dtype, tolerance):
        self.ops, self.dtype, self.tolerance = ops, dtype, tolerance
        self.rng = np.random.default_rng(0)

    def random(self, *shape):
        return self.rng.standard_normal(shape).astype(self.dtype)

    def poison(self, *shape):
        return np.full(shape, np.nan, self.dtype)

    def same(self, got, expected):
        expected = expected.detach().numpy() if torch.is_tensor(expected) else expected
        largest = max(np.abs(expected).max(), 1)
        np.testing.assert_allclose(got, expected, rtol=0, atol=self.tolerance * largest)

    def accumulated(self, got, before, tensor):
        self.same(got, before + tensor.grad.numpy())


@pytest.fixture(
    params=[(plain, np.float64, 1e-12), (plain, np.float32, 1e-5), (fast, np.float32, 1e-5)],
    ids=["plain64", "plain32", "fast"],
)
def bench(request):
    return Bench(*request.param)


def leaves(*arrays):
    return [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays]


def test_both_sets_have_the_same_signatures():
    for name in OPERATIONS:
        assert inspect.signature(getattr(fast, name)) == inspect.signature(getattr(plain, name))


@pytest.mark.parametrize(("B", "T", "C"), SHAPES)
def test_the_encoder_counts_every_use_of_a_repeated_token(bench, B, T, C):
    tokens = bench.rng.integers(4, size=(B, T))
    wte, wpe, dout = bench.random(5, C), bench.random(T + 2, C), bench.random(B, T, C)
    table, positions = leaves(wte, wpe)
    expected = table[torch.tensor(tokens)] + positions[:T]
    expected.backward(torch.tensor(dout))
    out, dwte, dwpe = bench.poison(B, T, C), wte.copy(), wpe.copy()
    bench.ops.encoder_forward(out, tokens, wte, wpe)
    bench.ops.encoder_backward(dwte, dwpe, dout, tokens)
    bench.same(out, expected)
    bench.accumulated(dwte, wte, table)
    bench.accumulated(dwpe, wpe, positions)


@pytest.mark.parametrize(("B", "T", "C"), SHAPES)
def test_layernorm_accumulates_all_three_gradients(bench, B, T, C):
    inputs = x, weight, bias = bench.random(B, T, C) + 3, bench.random(C), bench.random(C)
    dout, tensors = bench.random(B, T, C), leaves(*inputs)
    expected = F.layer_norm(tensors[0], (C,), *tensors[1:])
    expected.backward(torch.tensor(dout))
    out, mean, rstd = bench.poison(B, T, C), bench.poison(B, T), bench.poison(B, T)
    grads = [array.copy() for array in inputs]
    bench.ops.layernorm_forward(out, mean, rstd, x, weight, bias)
    bench.ops.layernorm_backward(*grads, dout, mean, rstd, x, weight)
    bench.same(out, expected)
    for got, before, tensor in zip(grads, inputs, tensors, strict=True):
        bench.accumulated(got, before, tensor)


@pytest.mark.parametrize(("B", "T", "C"), SHAPES)
@pytest.mark.parametrize("OC", [1, 7, 131])
@pytest.mark.parametrize("biased", [True, False])
def test_matmul_overwrites_dx_and_accumulates_the_rest(bench, B, T, C, OC, biased):
    x, weight, bias = bench.random(B, T, C), bench.random(OC, C), bench.random(OC)
    dout, (tx, tweight, tbias) = bench.random(B, T, OC), leaves(x, weight, bias)
    expected = F.linear(tx, tweight, tbias if biased else None)
    expected.backward(torch.tensor(dout))
    out, dx = bench.poison(B, T, OC), bench.poison(B, T, C)
    dweight, dbias = weight.copy(), bias.copy() if biased else None
    bench.ops.matmul_forward(out, x, weight, bias if biased else None)
    bench.ops.matmul_backward(dx, dweight, dbias, dout, x, weight)
    bench.same(out, expected)
    bench.same(dx, tx.grad)
    bench.accumulated(dweight, weight, tweight)
    if biased:
        bench.accumulated(dbias, bias, tbias)


@pytest.mark.parametrize("spread", [1, 5, 1000])
def test_gelu_holds_from_zero_to_far_out_in_both_tails(bench, spread):
    x, dout = bench.random(3, 5, 67) * spread, bench.random(3, 5, 67)
    (tx,) = leaves(x)
    expected = F.gelu(tx, approximate="tanh")
    expected.backward(torch.tensor(dout))
    out, dx = bench.poison(*x.shape), bench.poison(*x.shape)
    bench.ops.gelu_forward(out, x)
    bench.ops.gelu_backward(dx, dout, x)
    bench.same(out, expected)
    bench.same(dx, tx.grad)


def test_the_residual_adds_to_the_stream_and_overwrites_the_branch(bench):
    a, b, dout = bench.random(3, 2, 5, 7)
    out, da, db = bench.poison(2, 5, 7), a.copy(), bench.poison(2, 5, 7)
    bench.ops.residual_forward(out, a, b)
    bench.ops.residual_backward(da, db, dout)
    bench.same(out, a + b)
    bench.same(da, a + dout)
    bench.same(db, dout)


@pytest.mark.parametrize(
    ("B", "T", "NH", "HS"), [(1, 1, 1, 1), (2, 1, 2, 3), (2, 4, 3, 1), (3, 37, 5, 7)]
)
def test_attention_is_causal_in_every_head(bench, B, T, NH, HS):
    C = NH * HS
    qkv, dout = bench.random(B, T, 3 * C), bench.random(B, T, C)
    (tqkv,) = leaves(qkv)
    heads = F.scaled_dot_product_attention(
        *tqkv.view(B, T, 3, NH, HS).permute(2, 0, 3, 1, 4), is_causal=True
    )
    expected = heads.transpose(1, 2).reshape(B, T, C)
    expected.backward(torch.tensor(dout))
    out, att, dqkv = bench.poison(B, T, C), bench.poison(B, NH, T, T), bench.poison(B, T, 3 * C)
    bench.ops.attention_forward(out, att, qkv)
    bench.ops.attention_backward(dqkv, dout, att, qkv)
    bench.same(out, expected)
    bench.same(dqkv, tqkv.grad)
    assert not np.triu(att, 1).any()


@pytest.mark.parametrize("spread", [1, 300])
@pytest.mark.parametrize(("V", "Vp"), [(1, 1), (37, 37), (101, 128)])
def test_crossentropy_ignores_padding_and_survives_extreme_logits(bench, V, Vp, spread):
    logits, targets = bench.random(3, 5, Vp) * spread, bench.rng.integers(V, size=(3, 5))
    logits[..., V:] = 1e4
    (tlogits,) = leaves(logits)
    real = tlogits[..., :V].transpose(1, 2)
    expected = F.cross_entropy(real, torch.tensor(targets), reduction="none")
    (0.3 * expected.sum()).backward()
    losses, (probs, dlogits) = bench.poison(3, 5), bench.poison(2, 3, 5, Vp)
    bench.ops.crossentropy_forward(losses, probs, logits, targets, V)
    bench.ops.crossentropy_backward(dlogits, probs, targets, 0.3)
    bench.same(losses, expected)
    bench.same(dlogits, tlogits.grad)
    assert not probs[..., V:].any()


def test_adamw_follows_pytorch_for_several_steps(bench):
    params, (m, v) = bench.random(1001), np.zeros((2, 1001), bench.dtype)
    (tensor,) = leaves(params)
    optimizer = torch.optim.AdamW([tensor], 0.1, (0.8, 0.95), 1e-2, 0.3)
    for t in range(1, 6):
        grads = bench.random(1001)
        tensor.grad = torch.tensor(grads, dtype=torch.float64)
        optimizer.step()
        bench.ops.adamw_update(params, m, v, grads, t, 0.1, 0.8, 0.95, 1e-2, 0.3)
    bench.same(params, tensor)


def test_a_nan_is_passed_on_and_not_hidden(bench):
    x = bench.random(1, 2, 40)
    x[0, 0, 17] = np.nan
    out, losses = np.zeros_like(x), np.zeros((1, 2), bench.dtype)
    bench.ops.gelu_forward(out, x)
    assert np.array_equal(np.isnan(out), np.isnan(x))
    bench.ops.crossentropy_forward(losses, out, x, np.array([[0, 1]]), 40)
    assert np.isnan(losses).tolist() == [[True, False]]


def test_softmax_and_its_gradient_do_not_overflow():
    x, dout = np.random.default_rng(0).standard_normal((2, 3, 4, 5))
    (tx,) = leaves(x + 1000)
    expected = tx.softmax(-1)
    expected.backward(torch.tensor(dout))
    out = softmax(x + 1000)
    np.testing.assert_allclose(out, expected.detach(), atol=1e-12)
    np.testing.assert_allclose(softmax_backward(dout, out), tx.grad, atol=1e-12)


def test_the_fast_operations_refuse_arrays_that_they_would_get_wrong():
    x = np.ones((2, 3, 4), np.float32)
    with pytest.raises(ValueError, match="contiguous"):
        fast.gelu_forward(np.empty((2, 3, 8), np.float32)[..., :4], x)
    with pytest.raises(ValueError, match="float32"):
        fast.matmul_forward(np.empty_like(x), x, np.ones((4, 4)), None)
    with pytest.raises(ValueError, match="cannot multiply"):
        fast.matmul_forward(np.empty_like(x), x, np.ones((4, 5), np.float32), None)
