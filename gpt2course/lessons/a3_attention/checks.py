"""Checks for A3/05_attention."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course.checking.definition import check
from gpt2course.checking.no_warnings import no_warnings
from gpt2course.checking.trial import Mistakes, Trial
from gpt2course.lessons.common.kernel_checks import ATOMICS, Launched, launch, rounded

BLOCK = 16
# Floats near 100 are 8e-6 apart. A score or an lse is rounded a few times at that size, and its
# absolute error is its weight's relative error.
TOLERANCE_NEAR_100 = 1e-4

_STEPS = """#include "online_softmax.cuh"
extern "C" __global__ void softmax_steps(
    float* max, float* shrink, float* shrunk, float* weight, float* sum,
    const float* old_max, const float* old_sum, const float* score, const float* lower) {
    int i = threadIdx.x;
    Softmax raised, added;
    raised.max = added.max = old_max[i];
    raised.sum = added.sum = old_sum[i];
    shrink[i] = raise_max(raised, score[i]);
    max[i] = raised.max;
    shrunk[i] = raised.sum;
    weight[i] = add_score(added, lower[i]);
    sum[i] = added.sum;
}
"""


def _renamed(got: Launched, names: dict[str, str]) -> Launched:
    """The same results, under the names that the student knows them by."""

    def rename(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {new: arrays[old] for old, new in names.items()}

    return replace(got, simulated=rename(got.simulated), on_gpu=got.on_gpu and rename(got.on_gpu))


@check("A3.online_softmax", points=2, difficulty=1, minutes=10)
def online_softmax(trial: Trial) -> None:
    """A softmax's running maximum and sum"""
    n = 37
    old_sum = 1 + np.abs(trial.normal(n, std=3))
    old_max = trial.normal(n, std=2)
    _softmax_case(trial, old_max, old_sum, old_max + trial.normal(n, std=2))
    old_max = old_max + np.resize(np.array([100, -100], np.float32), n)
    score = old_max + trial.normal(n, std=2)
    score[:3] = old_max[0], 100, -100  # a tie, a leap up and a leap down
    old_max[3], old_sum[3] = np.finfo(np.float32).min, 0  # nothing seen yet
    _softmax_case(trial, old_max, old_sum, score)


def _softmax_case(
    trial: Trial, old_max: np.ndarray, old_sum: np.ndarray, score: np.ndarray
) -> None:
    n = len(score)
    lower = np.where(old_sum > 0, old_max - np.abs(trial.normal(n)), np.float32(-np.inf))
    names = {
        "max": "s.max after raise_max",
        "shrink": "what raise_max returns",
        "shrunk": "s.sum after raise_max",
        "weight": "what add_score returns",
        "sum": "s.sum after add_score",
    }
    outputs = {name: trial.output(n) for name in names}
    inputs = {"old_max": old_max, "old_sum": old_sum, "score": score, "lower": lower}
    got = _renamed(launch(trial, "softmax_steps", 1, n, outputs | inputs, source=_STEPS), names)
    if not all(np.isfinite(values).all() for values in got.simulated.values()):
        trial.fail(
            "it gives NaN or infinity for scores near ±100, or for the first score of all",
            mistake="An exponential overflowed. Subtract first and exponentiate once, with an "
            "exponent that is never positive.",
        )
    m, total, x = (array.astype(np.float64) for array in (old_max, old_sum, score))
    raised = np.maximum(m, x)
    shrink, weight = np.exp(m - raised), np.exp(lower - m)
    wrong: Mistakes = {
        "The new maximum was not stored in `s.max`.": m,
        "`s.max` follows every score here, and should only ever rise.": x,
    }
    got.close(names["max"], raised, wrong)
    wrong = {
        "The factor is always 1. Was `s.max` replaced before its old value was used?": np.ones(n),
        "The exponent has the wrong sign: earlier weights can only shrink.": lambda: 1 / shrink,
        "The factor compares the old maximum with the score, and should compare it with the new "
        "maximum.": lambda: np.exp(m - x),
    }
    got.close(names["shrink"], shrink, wrong)
    wrong = {
        "`s.sum` is still measured against the old maximum: it must shrink too.": total,
        "`raise_max` also counted the score. That is `add_score`'s job.": (
            total * shrink + np.exp(x - raised)
        ),
    }
    got.close(names["shrunk"], total * shrink, wrong)
    wrong = {
        "The maximum was not subtracted from the score.": lambda: np.exp(lower),
        "The weight was divided by the sum, which is not yet complete.": (
            lambda: weight / (total + weight)
        ),
        "This is the sum. Return this one score's weight.": total + weight,
    }
    got.close(names["weight"], weight, wrong)
    wrong = {
        "The weight was not added to `s.sum`.": total,
        "The weight replaced `s.sum`, and should be added to it.": weight,
    }
    got.close(names["sum"], total + weight, wrong)


@dataclass(frozen=True)
class _Case:
    B: int
    NH: int
    T: int
    HS: int
    bf16: bool = False
    near_100: bool = False

    @property
    def grid(self) -> tuple[int, int, int]:
        return -(-self.T // BLOCK), self.NH, self.B

    @property
    def tolerance(self) -> float | None:
        return TOLERANCE_NEAR_100 if self.near_100 else None

    def qkv(self, trial: Trial) -> np.ndarray:
        parts = trial.normal(self.B, self.T, 3, self.NH, self.HS)
        if self.near_100:  # one channel moves each row's scores up or down, all by as much
            parts[:, :, 0, :, 0] = np.resize([10, -10], self.T)[:, None]
            parts[:, :, 1, :, 0] = 10 * self.HS**0.5
        return rounded(parts.reshape(self.B, self.T, -1), self.bf16)

    def heads(self, array: np.ndarray) -> torch.Tensor:
        """(B, T, n * C) as n tensors of (B, NH, T, HS), in float64."""
        parts = torch.tensor(array).double().reshape(self.B, self.T, -1, self.NH, self.HS)
        return parts.permute(2, 0, 3, 1, 4)


def _cases(trial: Trial) -> list[_Case]:
    B, NH = trial.sizes(2, 2, 3)
    T, short = int(trial.rng.integers(BLOCK + 2, BLOCK + 7)), int(trial.rng.integers(7, 10))
    return [
        _Case(B, NH, T, HS=5),
        _Case(1, NH, short, HS=5, near_100=True),
        _Case(NH, B, short, HS=6, bf16=True),
    ]


def _merged(heads: torch.Tensor) -> torch.Tensor:
    return heads.transpose(1, 2).flatten(2)


def _causal(scores: torch.Tensor) -> torch.Tensor:
    return scores.masked_fill(torch.ones_like(scores).triu(1).bool(), -torch.inf)


@check("A3.attention_forward", points=4, difficulty=3, minutes=30, banned=ATOMICS)
def attention_forward(trial: Trial) -> None:
    """Causal attention in one pass, with its lse kept"""
    cases = _cases(trial)
    for case in cases:
        _forward_case(trial, case)
    _small_after_large(trial, cases[-1])


def _forward(trial: Trial, case: _Case, qkv: np.ndarray) -> Launched:
    B, NH, T, HS = case.B, case.NH, case.T, case.HS
    return launch(
        trial,
        "attention_forward",
        case.grid,
        BLOCK,
        {"out": trial.output(B, T, NH * HS), "lse": trial.output(B, NH, T), "qkv": qkv, "T": T},
        bf16=case.bf16,
        floats=["lse"],
        defines={"HS": HS},
        causes={
            "race": "A thread writes only `y[t]` and one number of `lse`. Every head has its own "
            "part of `lse`, which `statistic` finds.",
            "out-of-bounds": "Rows are indexed by a position and then by a channel below HS, and "
            "a query sees no key after its own.",
            "unwritten": "Each thread must write all HS channels of `y[t]`, and its `lse`. They "
            "start as NaN, so they cannot be added to.",
        },
    )


def _small_after_large(trial: Trial, case: _Case) -> None:
    """Equal weights, and values that a bf16 sum would drop: above 256 it moves in steps of 2."""
    qkv = case.qkv(trial)
    q, _, v = np.split(qkv, 3, axis=-1)
    q[...], v[...] = 0, rounded(trial.rng.uniform(0.7, 0.95, v.shape))
    v[:, 0] = 256
    seen = np.arange(1, case.T + 1)[:, None]
    wrong = {
        "The weighted sum is rounded to bf16 on every turn, which loses small values. Keep it in "
        "floats until the end.": v[:, :1] / seen
    }
    _forward(trial, case, qkv).close("out", v.cumsum(1, np.float64) / seen, wrong)


def _forward_case(trial: Trial, case: _Case) -> None:
    HS, qkv = case.HS, case.qkv(trial)
    got = _forward(trial, case, qkv)
    _require_finite(trial, got["out"], case)
    q, k, v = case.heads(qkv)
    dots = q @ k.mT
    scores = _causal(dots / HS**0.5)
    largest = scores.cummax(-1).values  # after each turn
    m = largest[..., -1:]
    weights, as_made = (scores - m).exp(), (scores - largest).exp()
    total = weights.sum(-1, keepdim=True)
    shrinks = F.pad(largest.diff().neg().exp(), (1, 0))
    wrong = {
        "The scores were not divided by √HS.": _causal(dots).softmax(-1) @ v,
        "The scores were divided by HS, and not by its root.": _causal(dots / HS).softmax(-1) @ v,
        "Each query saw the future: its loop must stop after its own position.": (
            (dots / HS**0.5).softmax(-1) @ v
        ),
        "The weighted sum was never divided by the sum of the weights.": weights @ v,
        "When the maximum rises, the weighted sum of the values must shrink too.": (
            as_made @ v / total
        ),
        "The new value shrank along with the old sum. Shrink first, and then add.": (
            (weights * shrinks) @ v / total
        ),
        "This mixes the keys, and should mix the values.": weights @ k / total,
        "The score was not reset to 0 for each key.": (
            _causal((dots / HS**0.5).cumsum(-1)).softmax(-1) @ v
        ),
    }
    expected = _merged(F.scaled_dot_product_attention(q, k, v, is_causal=True))
    got.close("out", expected, {why: _merged(y) for why, y in wrong.items()}, case.tolerance)
    wrong = {
        "The maximum is missing: the sum is of exp(score − max), not of exp(score).": total.log(),
        "The logarithm of the sum is missing.": m + total,
        "This is the maximum alone.": m,
        "This logarithm is to base 2, and should be the natural one.": m + total.log2(),
    }
    got.close("lse", scores.logsumexp(-1), {why: x[..., 0] for why, x in wrong.items()})


def _require_finite(trial: Trial, out: np.ndarray, case: _Case) -> None:
    broken = ~np.isfinite(out)
    if not broken.any():
        return
    if case.near_100:
        cause = "Some scores here are near ±100. Exponentiate only after subtracting the maximum."
    elif not broken[:, 1:].any():
        cause = "Position 0 saw no key, and divided 0 by 0. A query sees its own position too."
    else:
        cause = "Start the weighted sum at zero, and raise the maximum before adding each score."
    first = np.argwhere(broken)[0].tolist()
    trial.fail("out holds NaN or infinity", f"the first is out{first}", cause)


@check(
    "A3.attention_backward_keys", points=4, difficulty=3, minutes=30, stretch=True, banned=ATOMICS
)
def attention_backward_keys(trial: Trial) -> None:
    """The keys' and values' gradients, from recomputed weights"""
    for case in _cases(trial):
        _keys_case(trial, case)


def _in_thirds(got: Launched) -> Launched:
    """dqkv as dq, dk and dv, so that each is judged against its own size."""
    names = ["dq", "dk", "dv"]

    def split(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return dict(zip(names, np.split(arrays["dqkv"], 3, axis=-1), strict=True))

    on_gpu, narrow = got.on_gpu and split(got.on_gpu), names if got.narrow else []
    return replace(got, simulated=split(got.simulated), on_gpu=on_gpu, narrow=narrow)


def _keys_case(trial: Trial, case: _Case) -> None:
    qkv = case.qkv(trial)
    dout = rounded(trial.normal(case.B, case.T, case.NH * case.HS), case.bf16)
    before = rounded(trial.normal(*qkv.shape), case.bf16)
    parts, dy = case.heads(qkv).requires_grad_(), case.heads(dout)[0]
    y = F.scaled_dot_product_attention(parts[0], parts[1], parts[2], is_causal=True)
    _, dk, dv = torch.autograd.grad(y, parts, dy)[0]
    q, k, v = parts.detach()
    lse, delta = _causal(q @ k.mT / case.HS**0.5).logsumexp(-1), (dy * y.detach()).sum(-1)
    statistics = {"lse": rounded(lse.numpy(), False), "delta": rounded(delta.numpy(), False)}
    got = launch(
        trial,
        "attention_backward_keys",
        case.grid,
        BLOCK,
        {"dqkv": trial.updated(before), "dout": dout, **statistics, "qkv": qkv, "T": case.T},
        bf16=case.bf16,
        floats=list(statistics),
        defines={"HS": case.HS},
        causes={
            "race": "This thread owns `dk[s]` and `dv[s]`, and may write no other row.",
            "out-of-bounds": "The last query is T − 1, and the last channel is HS − 1.",
        },
    )
    got = _in_thirds(got)
    if not np.array_equal(got["dq"], np.split(before, 3, axis=-1)[0]):
        trial.fail("it changed the queries' third of dqkv, which another kernel owns")
    if not (np.isfinite(got["dk"]).all() and np.isfinite(got["dv"]).all()):
        overflow = "Some scores here are near ±100. Subtract `lse` inside the exponential."
        rubbish = "An array of your own starts as rubbish. Start both sums at zero."
        trial.fail("dk or dv holds NaN or infinity", mistake=overflow if case.near_100 else rubbish)
    wrong_dk, wrong_dv = _keys_mistakes(q, k, v, dy, lse[..., None], delta[..., None])
    _, old_dk, old_dv = case.heads(before)
    for name, right, old, wrong in (("dv", dv, old_dv, wrong_dv), ("dk", dk, old_dk, wrong_dk)):
        wrong[f"`{name}[s]` was never written."] = old
        wrong[f"`{name}[s]` was added to. Whatever it held must be replaced."] = old + right
        named = {why: _merged(heads) for why, heads in wrong.items()}
        got.close(name, _merged(right), named, case.tolerance)


def _keys_mistakes(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    dy: torch.Tensor,
    lse: torch.Tensor,
    delta: torch.Tensor,
) -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
    """Wrong dk and wrong dv. A mistake in the weights shows in dv, which is compared first."""
    scale = q.shape[-1] ** -0.5
    dots, dweights = q @ k.mT, dy @ v.mT
    unmasked = (dots * scale - lse).exp()
    A = unmasked.tril()
    ddots = A * (dweights - delta) * scale
    weights = {
        "The loop leaves out query s, which saw its own key.": unmasked.tril(-1),
        "The loop includes queries before s, which never saw this key.": unmasked,
        "These are the queries up to s. Key s was seen by those from s onwards.": unmasked.triu(),
        "`lse` is taken at the key's position here. It belongs to the query.": (
            (dots * scale - lse.mT).exp().tril()
        ),
        "`lse` is the first head's here. `statistic` finds this head's.": (
            (dots * scale - lse[:1, :1]).exp().tril()
        ),
        "The score was not divided by √HS, as it was when `lse` was made.": (
            (dots - lse).exp().tril()
        ),
        "The values' gradient does not pass through the scale.": A * scale,
        "The values' gradient uses the weight itself, not the score's gradient.": ddots,
    }
    dv = {why: wrong.mT @ dy for why, wrong in weights.items()}
    dv["This is the keys' gradient: dk and dv have changed places."] = ddots.mT @ q
    dk = {
        "The score's gradient was not divided by √HS.": ddots.mT @ q / scale,
        "The gradient was divided by √HS twice.": ddots.mT @ q * scale,
        "`delta` was not subtracted.": (A * dweights * scale).mT @ q,
        "`delta` is taken at the key's position here. It belongs to the query.": (
            (A * (dweights - delta.mT) * scale).mT @ q
        ),
        "This sums keys. A score's slope with respect to its key is the query.": ddots.mT @ k,
        "This sums the thread's own key. A key's gradient is a sum of the queries that saw it.": (
            ddots.sum(-2)[..., None] * k
        ),
        "`dweight` pairs query t's `dy` with this thread's own value, not with value t.": (
            (A * ((dy * v).sum(-1, keepdim=True) - delta) * scale).mT @ q
        ),
    }
    return dk, dv


attention_no_warnings = no_warnings("A3.attention_no_warnings", points=1)
