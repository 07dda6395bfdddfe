"""Checks for A1/03_attention."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course.checking.definition import check
from gpt2course.checking.trial import FLOAT32_TOLERANCE, Trial

LIBRARY_SOFTMAX = ("scipy.special.softmax", "scipy.special.log_softmax")

# float64 rounds by 1e-16, which scores near 1,000 can magnify to 1e-13.
FLOAT64_TOLERANCE = 1e-10

_HEAD_ERRORS = {
    "`/` gives a float, and a size or an index must be an integer.": "integer",
    "numpy's `transpose` takes all the axes, in their new order. `swapaxes` takes two.": (
        "axes don't match"
    ),
}

_SOFTMAX_ERRORS = {
    "A row's maximum and its total each need a last axis of length 1, to broadcast against the "
    "row.": "broadcast",
    "`x` may have any number of axes. Count the last one from the end.": "AxisError",
}


@check("A1.softmax", points=6, difficulty=1, minutes=10, banned=LIBRARY_SOFTMAX)
def softmax(trial: Trial) -> None:
    """Softmax along the last axis, safe from overflow"""
    B, T, N = trial.sizes(3, low=3)
    for shape in ((B, T, N), (N + 5,), (T, B, N, N)):
        _softmax_case(trial, trial.normal(*shape, std=2))

    overflow = "The exponential overflows for large scores. Subtract each row's maximum first."
    underflow = (
        "A whole row's exponentials rounded to zero. Each row needs its own maximum subtracted, "
        "not that of the whole array."
    )
    signs = np.resize(np.array([1, -1], np.float32), (B, 1))
    _softmax_case(trial, trial.normal(B, N, mean=110, std=2), overflow)
    _softmax_case(trial, trial.normal(B, N).astype(np.float64) + 1000, overflow)
    _softmax_case(trial, trial.normal(B, N, std=2) + 110 * signs, underflow)

    only_maximum = "Of all the numbers that could be subtracted, only the row's maximum is safe."
    spread = trial.normal(B, N + 2)
    spread[:, 0] -= 5000
    _softmax_case(trial, spread, only_maximum)
    spread[:, -1] = -np.inf
    _softmax_case(trial, spread, "A score of -inf should get the weight 0, and spoil no other.")


def _softmax_case(trial: Trial, x: np.ndarray, if_not_finite: str = "") -> None:
    with trial.errors_mean(_SOFTMAX_ERRORS):
        got = trial.call(x=x).returned
    _require_array(trial, got)
    if if_not_finite and not np.isfinite(got).all():
        scores = f"The scores ran from {x.min():.0f} to {x.max():.0f}."
        trial.fail("the result holds NaN or infinity", scores, if_not_finite)
    x64 = torch.tensor(x).double()
    shifted = (x64 - x64.amax(-1, keepdim=True)).exp()
    wrong_axis = "The weights sum to 1 along another axis. It should be the last."
    mistakes = {
        "The exponentials were not divided by their total.": shifted,
        "The whole array sums to 1 here. Each row should.": shifted / shifted.sum(),
        "This is one softmax over the whole array. Each row has its own.": (
            x64.flatten().softmax(0).reshape(x.shape)
        ),
        "The maximum was subtracted above the line, but not in the total below it.": (
            shifted / x64.exp().sum(-1, keepdim=True)
        ),
        "This is the logarithm of softmax.": x64.log_softmax(-1),
        wrong_axis: x64.softmax(min(1, x.ndim - 1)),
        "The total runs along another axis than the maximum. Both should use the last.": (
            shifted / shifted.sum(min(1, x.ndim - 1), keepdim=True)
        ),
        f"{wrong_axis} Axis 0 is the first.": x64.softmax(0),
    }
    tolerance = FLOAT32_TOLERANCE if x.dtype == np.float32 else FLOAT64_TOLERANCE
    if got.dtype != x.dtype:
        trial.fail(
            f"the result is {got.dtype}, but x is {x.dtype}",
            mistake="It should keep the dtype of `x`. Arrays made by `np.zeros` or `np.empty` are "
            "float64 unless you say otherwise.",
        )
    trial.close("softmax(x)", got, x64.softmax(-1), mistakes, tolerance)


def _require_array(trial: Trial, returned: object) -> None:
    if not isinstance(returned, np.ndarray):
        trial.fail(
            f"it returned {type(returned).__name__}, not an array",
            mistake="This helper has no `out`: it returns its result.",
        )


def _split(x: np.ndarray, NH: int) -> np.ndarray:
    return np.stack(np.split(x, NH, axis=-1), axis=1)


def _merge(x: np.ndarray) -> np.ndarray:
    return np.concatenate(list(x.swapaxes(0, 1)), axis=-1)


@check("A1.split_heads", points=4, difficulty=2, minutes=10)
def split_heads(trial: Trial) -> None:
    """Channels shared out among the heads"""
    sizes = trial.sizes(4)
    for B, T, NH, HS in (sizes, (1, sizes[0], 1, sizes[1]), (sizes[3], 1, *sizes[:2])):
        x = trial.normal(B, T, NH * HS)
        with trial.errors_mean(_HEAD_ERRORS):
            got = trial.call(x=x, NH=NH).returned
        _require_array(trial, got)
        mistakes = {
            "This is a bare reshape: the shape is right, but each head holds whole tokens. "
            "Moving the heads' axis before T takes a transpose.": x.reshape(B, NH, T, HS),
            "The channels are split, but the heads' axis still comes after T.": (
                x.reshape(B, T, NH, HS)
            ),
            "Each head got every NH-th channel. It should get HS consecutive ones.": (
                x.reshape(B, T, HS, NH).transpose(0, 3, 1, 2)
            ),
            "The last two axes are the wrong way round.": _split(x, NH).swapaxes(2, 3),
            "The heads' axis comes before the batch's here.": _split(x, NH).swapaxes(0, 1),
        }
        trial.close("the result", got, _split(x, NH), mistakes)


@check("A1.merge_heads", points=3, difficulty=1, minutes=5)
def merge_heads(trial: Trial) -> None:
    """The heads laid side by side again"""
    sizes = trial.sizes(4)
    for B, NH, T, HS in (sizes, (1, 1, *sizes[:2]), (sizes[3], sizes[0], 1, sizes[1])):
        x = trial.normal(B, NH, T, HS)
        with trial.errors_mean(_HEAD_ERRORS):
            got = trial.call(x=x).returned
        _require_array(trial, got)
        mistakes = {
            "This is a bare reshape, which joins different tokens of one head. NH and HS must be "
            "neighbours before they are joined.": x.reshape(B, T, NH * HS),
            "The heads' channels are interleaved. Each head's should stay together.": (
                x.transpose(0, 2, 3, 1).reshape(B, T, NH * HS)
            ),
            "The axes are in the right order, but NH and HS were not joined.": x.swapaxes(1, 2),
        }
        trial.close("the result", got, _merge(x), mistakes)


_ATTENTION_ERRORS = {
    "The axes that meet in a product differ. For the scores, exchange only the keys' last two "
    "axes; `.T` reverses all four.": "matmul: Input operand",
    "Two shapes do not fit. The scores are (B, NH, T, T), and the heads' results must be merged "
    "into (B, T, C). Note that `.T` reverses all four axes.": "broadcast",
    "`np.split` cuts the first axis unless told otherwise. The thirds lie along the last.": (
        "equal division"
    ),
    **_HEAD_ERRORS,
}


@check(
    "A1.attention_forward", points=12, difficulty=3, minutes=30, banned=LIBRARY_SOFTMAX, timed=True
)
def attention_forward(trial: Trial) -> None:
    """Causal multi-head attention, with its weights kept"""
    B, T, NH, HS = trial.sizes(4, low=3)
    _attention_case(trial, trial.normal(B, T, 3 * NH * HS), NH)
    _attention_case(trial, trial.normal(1, T + 7, 3 * HS), 1)
    _attention_case(trial, trial.normal(NH, 1, 3 * B * HS), B)

    # Scores near 128. Whole numbers and √HS = 2 keep them exact in float32.
    large = trial.rng.integers(-2, 3, (B, T, 3 * NH * 4)).astype(np.float32)
    large[..., ::4] = 16
    overflow = "Large scores overflow the exponential. Your `softmax` is safe from that."
    _attention_case(trial, large, NH, overflow)

    qkv = trial.normal(2, 128, 3 * 768)
    with trial.within(
        3,
        "attention with B = 2, T = 128 and 12 heads of 64 channels",
        "Python loops pay for every step. One `@` can score all the pairs in all the heads.",
    ):
        got = trial.call(out=trial.output(2, 128, 768), att=trial.output(2, 12, 128, 128), qkv=qkv)
    trial.close("out", got["out"], _merge(_blend(*_heads(qkv, 12))))


def _heads(qkv: np.ndarray, NH: int) -> list[np.ndarray]:
    return [_split(part, NH) for part in np.split(qkv.astype(np.float64), 3, axis=-1)]


def _blend(q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
    tq, tk, tv = map(torch.tensor, (q, k, v))
    return F.scaled_dot_product_attention(tq, tk, tv, is_causal=True).numpy()


def _attention_case(trial: Trial, qkv: np.ndarray, NH: int, if_not_finite: str = "") -> None:
    B, T, C = qkv.shape[0], qkv.shape[1], qkv.shape[2] // 3
    with trial.errors_mean(_ATTENTION_ERRORS):
        got = trial.call(out=trial.output(B, T, C), att=trial.output(B, NH, T, T), qkv=qkv)
    if not np.isfinite(got["att"]).all():
        trial.fail("att holds NaN or infinity", mistake=if_not_finite or _why_nan(got["att"]))
    q, k, v = _heads(qkv, NH)
    att = _weights(_scores(q, k))
    trial.close("att", got["att"], att, _wrong_weights(qkv, NH))
    mistakes = {
        "`att` is right, but the heads were merged by a bare reshape.": (att @ v).reshape(B, T, C),
        "`att` is right, but it blends the keys. The values are the last third.": _merge(att @ k),
        "`att` is right, but it blends the queries, not the values.": _merge(att @ q),
        "`att` is right, but it is used transposed. Row t holds the weights for output t.": _merge(
            att.swapaxes(-1, -2) @ v
        ),
        "`att` is right, but the values were split by a bare reshape.": _merge(
            att @ qkv[..., 2 * C :].reshape(v.shape)
        ),
    }
    trial.close("out", got["out"], _merge(_blend(q, k, v)), mistakes)


def _why_nan(att: np.ndarray) -> str:
    bad = ~np.isfinite(att)
    T = att.shape[-1]
    if (bad == ~np.tri(T, dtype=bool)).all():
        return "The entries above the diagonal were left unwritten. They should be 0."
    if bad[..., 0, :].all() and not bad[..., 1:, :].any():
        return "Position 0 sees nothing, so the mask hides the diagonal. A token sees itself."
    if bad[..., -1, :].all() and not bad[..., :-1, :].any():
        return "The last position sees nothing, so the mask hides the past and shows the future."
    if bad[..., :-1, :].any(axis=-1).all() and not bad[..., -1, :].any():
        return "Every row that has a future is spoilt. Was it hidden with +inf? It takes -inf."
    return "Was the mask multiplied by infinity? 0 × ∞ is NaN. Select the entries instead."


def _scores(q: np.ndarray, k: np.ndarray) -> np.ndarray:
    return np.einsum("bhti,bhsi->bhts", q, k) / np.sqrt(q.shape[-1])


def _softmax(scores: np.ndarray, axis: int = -1) -> np.ndarray:
    return torch.tensor(scores).softmax(axis).numpy()


def _weights(scores: np.ndarray, hidden: float = -np.inf, axis: int = -1) -> np.ndarray:
    return _softmax(np.where(np.tri(scores.shape[-1], dtype=bool), scores, hidden), axis)


def _wrong_weights(qkv: np.ndarray, NH: int) -> dict[str, Callable[[], np.ndarray]]:
    q, k, _ = _heads(qkv, NH)
    scores, (_, _, T, HS) = _scores(q, k), q.shape
    past = np.tri(T, dtype=bool)
    reshaped = [part.reshape(q.shape) for part in np.split(qkv, 3, axis=-1)]
    by_head = np.split(_split(qkv, NH), 3, axis=-1)
    return {
        "The scores were not divided by √HS.": lambda: _weights(scores * HS**0.5),
        "The scores are divided by √C. It should be √HS, the size of one head.": lambda: _weights(
            scores / NH**0.5
        ),
        "The scores are divided by √(3C). It should be √HS, the size of one head.": lambda: (
            _weights(scores / (3 * NH) ** 0.5)
        ),
        "The scores are divided by √NH. It should be √HS, the size of one head.": lambda: _weights(
            scores * (HS / NH) ** 0.5
        ),
        "The scores are divided by HS, not by its square root.": lambda: _weights(scores / HS**0.5),
        "The scores are multiplied by √HS, not divided by it.": lambda: _weights(scores * HS),
        "There is no mask: every position sees the future.": lambda: _softmax(scores),
        "The mask is the wrong way round: it hides the past.": lambda: _softmax(
            np.where(past.T, scores, -np.inf)
        ),
        "The mask lets each position see the next token, which it has to predict.": lambda: (
            _softmax(np.where(np.tri(T, k=1, dtype=bool), scores, -np.inf))
        ),
        "The future's scores were set to 0, and exp(0) is 1. They should be -inf.": lambda: (
            _weights(scores, hidden=0)
        ),
        "The mask was applied after the softmax, so the rows do not sum to 1.": lambda: (
            _softmax(scores) * past
        ),
        "The columns sum to 1 here. Softmax runs along each row, over the keys.": lambda: _weights(
            scores, axis=-2
        ),
        "Queries and keys are exchanged. Row t holds query t against every key.": lambda: _weights(
            _scores(k, q)
        ),
        "The heads were split by a bare reshape, which mixes up tokens and heads.": lambda: (
            _weights(_scores(*reshaped[:2]))
        ),
        "`qkv` was cut into heads first and thirds second. All the queries come first, then all "
        "the keys, then all the values.": lambda: _weights(_scores(*by_head[:2])),
    }
