"""Checks for A1/02_mlp."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial
from gpt2course.lessons.a1_mlp import probes

SCALE, CUBIC = math.sqrt(2 / math.pi), 0.044715

_MATMUL_ERRORS = {
    "The axes that meet in the product differ. `weight` is (OC, C), outputs first, and `@` sums "
    "over the first axis of its right-hand matrix.": "mismatch in its core dimension",
    "`np.dot` sums over the first axis of its right-hand matrix, and `weight` is (OC, C), outputs "
    "first.": "not aligned",
    "An array is neither true nor false. Ask whether `bias` is None.": "truth value",
    "The product does not have the shape of `out`, (B, T, OC). If you merged the B and T axes, "
    "part them again.": "could not broadcast",
    "`bias` may be None, and then there is nothing to add.": "NoneType",
    "`bias` may be None, which cannot be added to an array.": "dtype('O')",
}


def _double(array: np.ndarray) -> torch.Tensor:
    return torch.tensor(array).double()


@check("A1.matmul_forward", points=10, difficulty=2, minutes=15, timed=True)
def matmul_forward(trial: Trial) -> None:
    """A linear layer, with or without a bias, fast enough for GPT-2"""
    B, T, C, OC = trial.sizes(4)
    _matmul_case(trial, B, T, C, OC, biased=True)
    _matmul_case(trial, T, B, OC, C, biased=False)
    # With a square matrix, no shape tells an answer which way round the weights are.
    _matmul_case(trial, B, T, C, C, biased=True)
    _matmul_case(trial, 1, 1, C, OC + 9, biased=True)
    _matmul_memory(trial)
    # A notebook is slow to interrupt an answer, so the slowest are stopped at a small size.
    _matmul_speed(trial, B=2, T=16, C=384, seconds=1)
    if trial.has_blas:
        _matmul_speed(trial, B=4, T=512, C=768, seconds=5)


def _matmul_case(trial: Trial, B: int, T: int, C: int, OC: int, biased: bool) -> None:
    x, weight = trial.normal(B, T, C), trial.normal(OC, C)
    bias = trial.normal(OC) if biased else None
    # A case with a bias has passed before the one without, so there `out` is unwritten for a
    # reason of its own.
    out = trial.output(B, T, OC)
    with trial.errors_mean(_MATMUL_ERRORS):
        got = trial.call(
            out=out if biased else trial.updated(out.value), x=x, weight=weight, bias=bias
        )
    if not biased and np.isnan(got["out"]).all():
        trial.fail(
            "it is right with a bias, but leaves out unwritten when `bias` is None",
            mistake="The product must reach `out[...]` on both paths. Look at what is indented "
            "under your `if`.",
        )
    product = F.linear(_double(x), _double(weight)).numpy()
    shift = np.zeros(OC) if bias is None else bias
    unturned = (
        "This uses `weight` as (C, OC). It is (OC, C), even when square."
        if C == OC
        else "`weight` was reshaped, which keeps its numbers in order. It has to be transposed."
    )
    mistakes = {
        "`bias` was not added.": product,
        "`bias` was added once for every input channel, not once in all.": product + C * shift,
        "`out` holds only the bias: it replaced the product.": 0 * product + shift,
        unturned: x @ weight.reshape(C, OC) + shift,
        "The product came out as (OC, B·T), and was reshaped without being transposed.": (
            product.reshape(-1, OC).T.reshape(B, T, OC) + shift
        ),
    }
    trial.close("out", got["out"], product + shift, mistakes)


def _matmul_memory(trial: Trial) -> None:
    B, T, C, OC = 2, 16, 96, 128
    x, weight, bias = trial.normal(B, T, C), trial.normal(OC, C), trial.normal(OC)
    if trial.probe(probes.matmul_peak_bytes, x=x, weight=weight, bias=bias) >= 4 * B * T * C * OC:
        trial.fail(
            "correct, but it needs too much memory for GPT-2",
            mistake="It stores every product, (B, T, OC, C), before summing them. For the "
            "classifier that is 155 MB a token. A matrix product sums as it goes.",
        )


def _matmul_speed(trial: Trial, B: int, T: int, C: int, seconds: float) -> None:
    x, weight, bias = trial.normal(B, T, C), trial.normal(4 * C, C), trial.normal(4 * C)
    with trial.within(
        seconds,
        f"widening {B * T} tokens from {C} to {4 * C} channels",
        "Python loops pay for every step, and small products fetch the weights again each time. "
        "Give all the tokens to `@` as one matrix.",
    ):
        got = trial.probe(probes.matmul_last_tokens, x=x, weight=weight, bias=bias)
    trial.close("out[:, -1]", got, F.linear(_double(x[:, -1]), _double(weight), _double(bias)))


@check("A1.gelu_forward", points=7, difficulty=1, minutes=10)
def gelu_forward(trial: Trial) -> None:
    """GELU in GPT-2's tanh form, in place too"""
    B, T, C = trial.sizes(3, low=3)
    _gelu_case(trial, trial.normal(B, T, 4 * C, std=2))
    _gelu_case(trial, trial.normal(T, B + C, std=0.5))

    large = trial.normal(40 + C, std=25)
    got = trial.call(out=trial.output(*large.shape), x=large)["out"]
    if not np.isfinite(got).all():
        trial.fail(
            "out holds NaN or infinity when the inputs are large",
            mistake="A tanh built from exponentials overflows. `np.tanh` does not.",
        )
    trial.close("out", got, _gelu(large))

    x = trial.normal(B, T, C, std=2)
    got = trial.probe(probes.gelu_in_place, x=x)
    if not np.allclose(got, _gelu(x), rtol=1e-4, atol=1e-4):
        trial.fail(
            "it is right for separate arrays, but wrong when `out` is `x` itself",
            mistake="It writes to `out` and then reads `x`, which has just been overwritten. "
            "Keep intermediate results in arrays of their own.",
        )


def _gelu(x: np.ndarray) -> np.ndarray:
    return F.gelu(_double(x), approximate="tanh").numpy()


def _gelu_case(trial: Trial, x32: np.ndarray) -> None:
    with trial.errors_mean(
        {
            "In Python `^` is exclusive or, not a power.": "bitwise_xor",
            "The functions of `math` take one number. numpy's take arrays.": "to Python scalars",
        }
    ):
        got = trial.call(out=trial.output(*x32.shape), x=x32)
    x = x32.astype(np.float64)

    def gated(inner: np.ndarray) -> np.ndarray:
        return 0.5 * x * (1 + np.tanh(inner))

    inner = SCALE * (x + CUBIC * x**3)
    mistakes = {
        "This is the erf form of GELU. GPT-2 was trained with the tanh form.": F.gelu(_double(x)),
        "This is the sigmoid form of GELU. GPT-2 was trained with the tanh form.": (
            x / (1 + np.exp(-1.702 * x))
        ),
        "This is ReLU, whose gate is either shut or open.": np.maximum(x, 0),
        "This is the gate alone. It still has to multiply x.": 0.5 * (1 + np.tanh(inner)),
        "The factor of a half is missing.": 2 * gated(inner),
        "The cubic term is missing.": gated(SCALE * x),
        "x is squared here, and should be cubed.": gated(SCALE * (x + CUBIC * x**2)),
        "√(2/π) multiplies only x here. It should multiply the cubic term too.": gated(
            SCALE * x + CUBIC * x**3
        ),
        "The factor √(2/π) is missing.": gated(inner / SCALE),
        "This matches 2/π without its square root.": gated(inner * SCALE),
    }
    trial.close("out", got["out"], _gelu(x32), mistakes)


@check("A1.residual_forward", points=3, difficulty=1, minutes=3)
def residual_forward(trial: Trial) -> None:
    """A branch added to the residual stream"""
    for shape in (trial.sizes(3), (1, 1, 11)):
        a, b = trial.normal(*shape, std=3), trial.normal(*shape)
        got = trial.call(out=trial.output(*shape), a=a, b=b)
        mistakes = {
            "The branch replaced the stream. It should be added to it.": b,
            "This is the stream alone: the branch was never added.": a,
            "This is the mean of the two. Nothing is scaled.": (a + b) / 2,
            "This is a residual as in statistics, a difference. Here it is a sum.": a - b,
        }
        trial.close("out", got["out"], _double(a) + _double(b), mistakes)
