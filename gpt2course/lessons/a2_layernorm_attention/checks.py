"""Checks for A2/02_layernorm_attention."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial
from gpt2course.lessons.a2_layernorm_attention.wrong_gradients import (
    merge,
    split,
    weights,
    wrong_gradients,
)
from gpt2course.lessons.common.backward_passes import (
    accumulated,
    autograd,
    fast_enough,
    overwritten,
)

EPS = 1e-5


@check("A2.layernorm_backward", points=11, difficulty=3, minutes=25, timed=True)
def layernorm_backward(trial: Trial) -> None:
    """Layer norm's three routes, its gain and its bias"""
    B, T, C = trial.sizes(3, low=3)
    _layernorm_case(trial, trial.normal(B, T, C + 7, mean=0.5, std=2))
    # Only where the variance is near ε does it show whether ε was kept.
    _layernorm_case(trial, trial.normal(T, B, C + 8, mean=0.002, std=0.003))
    _layernorm_case(trial, trial.normal(1, 1, C + 7))

    def at_scale(T: int) -> dict[str, Any]:
        x = trial.normal(4, T, 768)
        starts = {"dx": x, "dweight": trial.normal(768), "dbias": trial.normal(768)}
        return {
            **{name: trial.updated(start) for name, start in starts.items()},
            "dout": x,
            "mean": x.mean(-1),
            "rstd": 1 / x.std(-1),
            "x": x,
            "weight": trial.normal(768),
        }

    advice = "Each token needs two averages over its channels, not a C × C matrix or a loop."
    fast_enough(trial, (1, 8, 64), at_scale, advice)


def _layernorm_case(trial: Trial, x: np.ndarray) -> None:
    B, T, C = x.shape
    weight, dout = trial.normal(C, mean=1), trial.normal(B, T, C)
    dx, dweight, dbias = trial.normal(B, T, C), trial.normal(C), trial.normal(C)
    x64 = x.astype(np.float64)
    mean, r = x64.mean(-1, keepdims=True), (x64.var(-1, keepdims=True) + EPS) ** -0.5
    shapes = (
        "Shapes differ. `mean`, `rstd` and each average over the channels need a last axis of "
        "length 1 to meet (B, T, C); `dweight` and `dbias` are summed over both B and T."
    )
    with trial.errors_mean({shapes: "broadcast"}):
        got = trial.call(
            dx=trial.updated(dx),
            dweight=trial.updated(dweight),
            dbias=trial.updated(dbias),
            dout=dout,
            mean=mean[..., 0].astype(np.float32),
            rstd=r[..., 0].astype(np.float32),
            x=x,
            weight=weight,
        )
    of_x, of_weight, of_bias = autograd(
        lambda x, w, b: F.layer_norm(x, (C,), w, b, EPS), dout, x, weight, trial.normal(C)
    )
    norm, dnorm = (x64 - mean) * r, dout * weight
    parameter = "A parameter's gradient adds up over all its uses."
    averaged = "This is the mean over the tokens. It should be their sum."
    no_eps = "The variance was computed again, without ε. Use the `rstd` that you are given."
    r_no_eps = 1 / x64.std(-1, keepdims=True)
    mistakes = {
        averaged: of_bias / (B * T),
        "The bias is added after the gain, so `weight` plays no part here.": of_bias * weight,
    }
    accumulated(trial, "dbias", got["dbias"], dbias, of_bias, parameter, mistakes)
    mistakes = {
        averaged: of_weight / (B * T),
        "The gain multiplied the normalised values, not `x`.": (dout * x64).sum((0, 1)),
        "The gain's slope is n alone: use `dout`, before it meets `weight`.": of_weight * weight,
        "`rstd` is a reciprocal already: multiply by it.": (dout * norm / r**2).sum((0, 1)),
        "The normalised values were not centred.": (dout * x64 * r).sum((0, 1)),
        no_eps: (dout * norm * r_no_eps / r).sum((0, 1)),
    }
    accumulated(trial, "dweight", got["dweight"], dweight, of_weight, parameter, mistakes)

    def routes(upstream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return upstream.mean(-1, keepdims=True), norm * (upstream * norm).mean(-1, keepdims=True)

    by_mean, by_variance = routes(dnorm)
    no_gain = r * (dout - sum(routes(dout)))
    mistakes = {
        "This treats `mean` and `rstd` as constants. Both depend on x.": r * dnorm,
        "The route through the mean is missing.": r * (dnorm - by_variance),
        "The route through the variance is missing.": r * (dnorm - by_mean),
        "The two sums over the channels must be divided by C.": (
            r * (dnorm - C * (by_mean + by_variance))
        ),
        "The routes through the mean and the variance are subtracted, not added.": (
            r * (dnorm + by_mean + by_variance)
        ),
        "The route through the variance has the wrong sign: r falls as v grows.": (
            r * (dnorm - by_mean + by_variance)
        ),
        "The route through the mean has the wrong sign: each c falls as μ grows.": (
            r * (dnorm + by_mean - by_variance)
        ),
        "The variance's route has one factor r too many. Was n used in place of c?": (
            r * (dnorm - by_mean - r * by_variance)
        ),
        "The variance's route lacks one factor r. Was c used in place of n?": (
            r * (dnorm - by_mean - by_variance / r)
        ),
        "The variance's route needs the factor n outside its average too.": (
            r * (dnorm - by_mean - (dnorm * norm).mean(-1, keepdims=True))
        ),
        "The factor `rstd` in front of all three terms is missing.": of_x / r,
        "This divides by `rstd`, which is a reciprocal already.": of_x / r**2,
        "`weight` was left out: the gradient passes through the gain first.": no_gain,
        "`weight` was applied last. It belongs inside the averages too.": no_gain * weight,
        no_eps: of_x * r_no_eps / r,
    }
    stream = "x is the residual stream, which has another reader."
    accumulated(trial, "dx", got["dx"], dx, of_x, stream, mistakes)


@check("A2.softmax_backward", points=5, difficulty=2, minutes=10, timed=True)
def softmax_backward(trial: Trial) -> None:
    """Softmax alone, for any upstream gradient"""
    B, NH, T, N = trial.sizes(4, low=3)
    _softmax_case(trial, trial.normal(T, N))
    _softmax_case(trial, np.where(np.tri(T, dtype=bool), trial.normal(B, NH, T, T), -np.inf))
    _softmax_case(trial, trial.normal(N + 9, std=0.5))

    def at_scale(T: int) -> dict[str, Any]:
        return {"dout": trial.normal(4, 12, T, T), "out": np.full((4, 12, T, T), 1 / T, np.float32)}

    advice = "Each row needs one weighted average, not an N × N matrix or a loop."
    fast_enough(trial, (16, 64), at_scale, advice)


def _softmax_case(trial: Trial, x: np.ndarray) -> None:
    dout = trial.normal(*x.shape)
    out = torch.tensor(x).double().softmax(-1).float().numpy()
    errors = {
        "Each row's sum must keep a last axis of length 1, to meet its row.": "broadcast",
        "There may be any number of axes: the last is -1.": "AxisError",
    }
    with trial.errors_mean(errors):
        got = trial.call(dout=dout, out=out).returned
    if got is None:
        trial.fail("it returned None", mistake="Unlike the others, this one returns its result.")
    (dx,) = autograd(lambda x: x.softmax(-1), dout, x)
    average = (dout * out).sum(-1, keepdims=True)
    mistakes = {
        "This counts each input's effect on its own output only. It moves all the others too.": (
            dout * out * (1 - out)
        ),
        "The route through the total Z is missing.": out * dout,
        "The factor p in front is missing.": dout - average,
        "The factor p multiplies the average too.": out * dout - average,
        "The average is subtracted, not added.": out * (dout + average),
        "The sum of `dout` must be weighted by p.": out * (dout - dout.sum(-1, keepdims=True)),
        "The average of `dout` must be weighted by p.": out * (dout - dout.mean(-1, keepdims=True)),
        "This divides by N, but the weights sum to 1 already.": (
            out * (dout - average / x.shape[-1])
        ),
        "This is one sum for the whole array. Each row has its own.": out * (dout - average.sum()),
        "`out` is the softmax already. It was put through softmax again.": (
            autograd(lambda x: x.softmax(-1), dout, out)[0]
        ),
    }
    if x.ndim > 1:
        for axis in {0, 1, x.ndim - 2} - {x.ndim - 1}:
            along = out * (dout - (dout * out).sum(axis, keepdims=True))
            mistakes[f"The sum runs over axis {axis}. It should run over the last."] = along
    trial.close("dx", got, dx, mistakes)


@check("A2.attention_backward", points=12, difficulty=3, minutes=30, timed=True)
def attention_backward(trial: Trial) -> None:
    """Queries, keys and values, in every head"""
    T, HS = trial.sizes(2, low=5)
    B, NH = trial.sizes(2, high=4)
    _attention_by_parts(trial, B, T, NH, HS)
    for shape in ((1, T + 3, 1, HS + 1), (B, 1, NH, HS)):
        _attention_whole(trial, *shape)

    def at_scale(T: int) -> dict[str, Any]:
        qkv = trial.normal(1, T, 3 * 768)
        return {
            "dqkv": trial.output(1, T, 3 * 768),
            "dout": trial.normal(1, T, 768),
            "att": weights(qkv, 12),
            "qkv": qkv,
        }

    advice = "Use `@` on (B, NH, T, HS) arrays, with no loop over the positions."
    fast_enough(trial, (16, 64, 256) if trial.has_blas else (16, 64), at_scale, advice)


def _run_attention(
    trial: Trial, rubbish: np.ndarray, dout: np.ndarray, qkv: np.ndarray, NH: int
) -> tuple[np.ndarray, np.ndarray]:
    """The answer's dqkv, and autograd's."""
    errors = {
        "A product's inner sizes differ. Split `dout` into heads too, and transpose with "
        "`swapaxes(-1, -2)`: `.T` reverses all four axes.": "mismatch in its core",
        "Shapes differ. The products work on (B, NH, T, HS), and `dqkv` takes three merged "
        "(B, T, C) arrays side by side.": "broadcast",
    }
    with trial.errors_mean(errors):
        got = trial.call(dqkv=trial.updated(rubbish), dout=dout, att=weights(qkv, NH), qkv=qkv)

    def forward(qkv: torch.Tensor) -> torch.Tensor:
        q, k, v = (split(part, NH) for part in qkv.chunk(3, -1))
        return merge(F.scaled_dot_product_attention(q, k, v, is_causal=True))

    return got["dqkv"], autograd(forward, dout, qkv)[0]


def _attention_whole(trial: Trial, B: int, T: int, NH: int, HS: int) -> None:
    """For edge cases, where dq and dk may be exactly 0 and so have no relative error."""
    qkv, dout = trial.normal(B, T, 3 * NH * HS), trial.normal(B, T, NH * HS)
    rubbish = np.full_like(qkv, np.nan)
    got, expected = _run_attention(trial, rubbish, dout, qkv, NH)
    overwritten(trial, "dqkv", got, rubbish, expected)


def _attention_by_parts(trial: Trial, B: int, T: int, NH: int, HS: int) -> None:
    qkv, rubbish = trial.normal(B, T, 3 * NH * HS), trial.normal(B, T, 3 * NH * HS)
    dout = trial.normal(B, T, NH * HS)
    results = (*_run_attention(trial, rubbish, dout, qkv, NH), rubbish)
    if not np.isfinite(results[0]).all():
        mask = "Was the mask's −∞ applied to a gradient? The backward pass needs no mask."
        trial.fail("dqkv holds NaN or infinity", mistake=mask)
    got, expected, start = (
        dict(zip(("dq", "dk", "dv"), np.split(array, 3, -1), strict=True)) for array in results
    )
    heads_first = merge(np.concatenate([split(part, NH) for part in expected.values()], -1))
    interleaved = dict(zip(expected, np.split(heads_first, 3, -1), strict=True))
    for name, wrong in wrong_gradients(dout, qkv, NH).items():
        mistakes = {sentence: merge(heads) for sentence, heads in wrong.items()}
        mistakes[
            "The heads were merged by a reshape alone, which mixes up heads and positions."
        ] = split(expected[name], NH).reshape(B, T, -1)
        mistakes[
            "dq, dk and dv were joined head by head. Merge the heads of each, then join the three."
        ] = interleaved[name]
        for other in expected.keys() - {name}:
            mistakes[f"This third holds {other}. The order is dq, dk, dv."] = expected[other]
        overwritten(trial, name, got[name], start[name], expected[name], mistakes, array="dqkv")
