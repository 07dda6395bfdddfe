"""Checks for A3/02_reductions."""

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course.checking.definition import check
from gpt2course.checking.no_warnings import no_warnings
from gpt2course.checking.trial import Mistakes, Trial
from gpt2course.lessons.a3_reductions.sums import IDLE_THREADS, block_sum, warp_sum
from gpt2course.lessons.common import kernel_checks as kernels
from gpt2course.lessons.common.kernel_checks import ATOMICS, Launched, rounded
from gpt2course.lessons.common.unset_variables import require_numbers

__all__ = ["block_sum", "warp_sum"]  # the notebook's checks are all looked for here

EPS = 1e-5

LEFT_EARLY = f"Or did some threads return early? {IDLE_THREADS}"
ONE_OVER_C = "Dividing integers drops the remainder, so `1 / C` is 0."
EVERY_ROW = (
    "There are fewer blocks than rows here. A block starts at its own number, and steps by the "
    "number of blocks."
)


def _pack(bf16: bool) -> int:
    return 8 if bf16 else 4


def _ragged_channels(trial: Trial, bf16: bool) -> int:
    """A row that fills two warps, and part of a third."""
    return _pack(bf16) * int(trial.rng.integers(67, 90))


def _threads(C: int, bf16: bool) -> int:
    return -(-C // (32 * _pack(bf16))) * 32


def _rows(trial: Trial, N: int, C: int, bf16: bool, scale: float = 1) -> np.ndarray:
    """Rows that differ in mean and in spread. No mean is near zero, where mistakes would hide."""
    centre, spread = trial.rng.uniform(0.6, 1.4, (2, N, 1))
    sign = np.where(np.arange(N) % 3 == 1, -1, 1)[:, None]
    return rounded(scale * (sign * centre + spread * trial.normal(N, C)), bf16)


def _gains(trial: Trial, C: int, bf16: bool) -> dict[str, np.ndarray]:
    return {
        "weight": rounded(trial.normal(C, mean=1), bf16),
        "bias": rounded(trial.normal(C), bf16),
    }


def _require_layernorm(
    got: Launched,
    rows: np.ndarray,
    gains: dict[str, np.ndarray],
    bf16: bool,
    wrong_means: Mistakes | None = None,
) -> None:
    x, weight, bias = (torch.tensor(a).double() for a in (rows, gains["weight"], gains["bias"]))
    C, pack = x.shape[1], _pack(bf16)
    held = _threads(C, bf16) * pack
    mean, variance = x.mean(1), x.var(1, correction=0)
    require_numbers(got, "mean", LEFT_EARLY)
    means = {
        "This is the row's sum, not its mean.": x.sum(1),
        f"Every mean is 0. {ONE_OVER_C}": 0 * mean,
        "This is divided by what the block could hold. Divide by C.": x.sum(1) / held,
        "Only the first warp's channels were summed. The row spans the block.": (
            x[:, : 32 * pack].sum(1) / C
        ),
        "Only one thread's pack was summed. The row spans the block.": x[:, :pack].sum(1) / C,
    }
    got.close("mean", mean, {**(wrong_means or {}), **means})
    scales = {
        "The threads with no channels each added (0 − mean)² to the variance. They must add 0.": (
            variance + (held - C) / C * mean**2 + EPS
        ).rsqrt(),
        "The mean was not subtracted before squaring.": (x.square().mean(1) + EPS).rsqrt(),
        "The squares were summed, but not divided by C.": (C * variance + EPS).rsqrt(),
        "This matches a variance divided by C − 1.": (x.var(1, correction=1) + EPS).rsqrt(),
        "This is the standard deviation. `rstd` is its reciprocal.": (variance + EPS).sqrt(),
        f"The variance came out as 0. {ONE_OVER_C}": (0 * variance + EPS).rsqrt(),
        "This matches leaving ε out.": variance.rsqrt(),
        "This matches ε added outside the square root.": 1 / (variance.sqrt() + EPS),
    }
    require_numbers(got, "rstd")
    got.close("rstd", (variance + EPS).rsqrt(), scales)
    norm = F.layer_norm(x, (C,), eps=EPS)
    outputs = {
        "It is normalised, but `weight` and `bias` were not applied.": norm,
        "`bias` was not added.": norm * weight,
        "`weight` and `bias` have changed places.": norm * bias + weight,
        "The mean was computed, but not subtracted.": (
            x * (variance + EPS).rsqrt()[:, None] * weight + bias
        ),
        "This is the row as it came in, not normalised.": x,
    }
    got.close("out", F.layer_norm(x, (C,), weight, bias, eps=EPS), outputs)


@check("A3.normalise", points=3, difficulty=2, minutes=20, banned=ATOMICS)
def normalise(trial: Trial) -> None:
    """Layer norm of a row that a block holds in its registers"""
    _normalise_case(trial, _ragged_channels(trial, False), bf16=False, scale=1)
    # Only where the variance is near ε does it show where ε was put.
    _normalise_case(trial, 12, bf16=False, scale=0.003)
    _normalise_case(trial, _ragged_channels(trial, True), bf16=True, scale=100)


def _normalise_case(trial: Trial, C: int, bf16: bool, scale: float) -> None:
    N = 3
    x, gains = _rows(trial, N, C, bf16, scale), _gains(trial, C, bf16)
    outputs = {"out": trial.output(N, C), "mean": trial.output(N), "rstd": trial.output(N)}
    causes = {
        "divergent-barrier": IDLE_THREADS,
        "race": "Threads write different numbers to one statistic, or read it while another "
        "writes. Keep the block's sums in local variables, and let one thread store them.",
        "unwritten": "`mean` and `rstd` already point at this row's places. One thread of every "
        "block must store through each.",
        "out-of-bounds": "`mean` and `rstd` already point at this row's places: add no index.",
    }
    got = kernels.launch(
        trial,
        "layernorm_forward",
        2,
        _threads(C, bf16),
        {**outputs, "x": x, **gains, "N": N, "C": C},
        bf16=bf16,
        floats=("mean", "rstd"),
        causes=causes,
    )
    _require_layernorm(got, x, gains, bf16)


@check("A3.residual_layernorm_forward", points=2, difficulty=2, minutes=15, banned=ATOMICS)
def residual_layernorm_forward(trial: Trial) -> None:
    """The residual addition and the next layer norm, in one kernel"""
    _fused_case(trial, 5, _ragged_channels(trial, False), blocks=2, bf16=False, scale=100)
    _fused_case(trial, 4, _ragged_channels(trial, True), blocks=3, bf16=True, scale=1)
    # With a block for each row, it makes no difference whether the gains are loaded in the loop.
    N, C = 2, 128
    got = _fused_case(trial, N, C, blocks=N, bf16=False, scale=1)
    rows_read = got.counts[0].load_bytes / (4 * N * C)
    if rows_read > 4.5:
        trial.fail(
            f"correct, but a block with one row to do reads {rows_read:.1f} rows' worth of bytes; "
            "x, branch, weight and bias make 4",
            mistake="Something is loaded twice, or the sum is read back. Keep it in a Pack.",
        )


def _fused_case(trial: Trial, N: int, C: int, blocks: int, bf16: bool, scale: float) -> Launched:
    x, branch = _rows(trial, N, C, bf16, scale), _rows(trial, N, C, bf16, scale / 3)
    gains = _gains(trial, C, bf16)
    outputs = {"sum": trial.output(N, C), "out": trial.output(N, C)}
    statistics = {"mean": trial.output(N), "rstd": trial.output(N)}
    causes = {
        "divergent-barrier": IDLE_THREADS,
        "unwritten": f"Both `sum` and `out` are stored, for every row. {EVERY_ROW}",
        "race": "Two blocks write one place. Each row belongs to one block, and has its own "
        "place in `mean` and in `rstd`.",
        "out-of-bounds": "`weight` and `bias` have only row 0, and the matrices' rows end at "
        "N − 1.",
    }
    got = kernels.launch(
        trial,
        "residual_layernorm_forward",
        blocks,
        _threads(C, bf16),
        {**outputs, **statistics, "x": x, "branch": branch, **gains, "N": N, "C": C},
        bf16=bf16,
        floats=statistics,
        causes=causes,
    )
    exact = x.astype(np.float64) + branch
    got.close("sum", exact, {"This is x alone: `branch` was not added before the store.": x})
    wrong_means = {
        "This is the mean of the sum before it was rounded. Normalise the numbers that are "
        "stored, since the backward pass reads those.": exact.mean(1),
        "This is the mean of x. It is the sum that is normalised.": x.mean(1, np.float64),
    }
    _require_layernorm(got, got["sum"], gains, bf16, wrong_means)
    return got


@check(
    "A3.layernorm_bandwidth",
    points=2,
    exercise="A3.residual_layernorm_forward",
    banned=ATOMICS,
    needs=kernels.a_gpu,
    seeded=False,
    seconds=180,
)
def layernorm_bandwidth(trial: Trial) -> None:
    """On a GPU, the fused kernel reaches 60% of a copy's bandwidth"""
    residual_layernorm_forward.run(trial)
    advice = (
        "Move whole packs, with load_row and store_row, and load the gains and biases before the "
        "loop over rows. In a notebook, your own block_sum and load_pack are timed too."
    )
    kernels.require_bandwidth(trial, "residual_layernorm", "fused", share=0.6, advice=advice)


@check("A3.layernorm_backward", points=4, difficulty=3, minutes=30, stretch=True, banned=ATOMICS)
def layernorm_backward(trial: Trial) -> None:
    """Layer norm's three gradients in one pass, with partial sums for each block"""
    _backward_case(trial, 5, _ragged_channels(trial, False), blocks=2, bf16=False, scale=2)
    _backward_case(trial, 2, 12, blocks=1, bf16=False, scale=100)
    _backward_case(trial, 4, _ragged_channels(trial, True), blocks=3, bf16=True, scale=0.5)


def _backward_case(trial: Trial, N: int, C: int, blocks: int, bf16: bool, scale: float) -> None:
    x, weight = _rows(trial, N, C, bf16, scale), _gains(trial, C, bf16)["weight"]
    # dout leans towards x, so that neither of the two means is small enough to go unmissed.
    dout = rounded(trial.normal(N, C, mean=0.3) + 0.5 * x / scale, bf16)
    before = rounded(trial.normal(N, C, std=1 / scale), bf16)
    mean = x.mean(1, np.float64, keepdims=True)
    rstd = 1 / np.sqrt(x.var(1, np.float64, keepdims=True) + EPS)
    parts = {"dweight_part": trial.output(blocks, C), "dbias_part": trial.output(blocks, C)}
    statistics = {"mean": mean[:, 0].astype(np.float32), "rstd": rstd[:, 0].astype(np.float32)}
    inputs = {"dout": dout, **statistics, "x": x, "weight": weight, "N": N, "C": C}
    causes = {
        "divergent-barrier": IDLE_THREADS,
        "out-of-bounds": "A thread with no channels must not touch the row: load_row and "
        "store_row see to that. `mean` and `rstd` have one number for each row.",
    }
    got = kernels.launch(
        trial,
        "layernorm_backward",
        blocks,
        _threads(C, bf16),
        {"dx": trial.updated(before), **parts, **inputs},
        bf16=bf16,
        floats=[*parts, *statistics],
        causes=causes,
    )
    leaf = torch.tensor(x).double().requires_grad_()
    out = F.layer_norm(leaf, (C,), torch.tensor(weight).double(), eps=EPS)
    gradient = torch.autograd.grad(out, leaf, torch.tensor(dout).double())[0].numpy()
    norm = (x - mean) * rstd
    require_numbers(got, "dx", LEFT_EARLY)
    got.close("dx", before + gradient, _wrong_dx(before, dout, weight, norm, rstd, bf16))
    _require_parts(got, "dweight", dout * norm, weight, {"`x` is not normalised here.": dout * x})
    _require_parts(got, "dbias", dout.astype(np.float64), weight, {})


def _wrong_dx(
    before: np.ndarray,
    dout: np.ndarray,
    weight: np.ndarray,
    norm: np.ndarray,
    rstd: np.ndarray,
    bf16: bool,
) -> Mistakes:
    C = len(weight)

    def routes(dnorm: np.ndarray, span: int = C) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The two sums each run over `span` neighbouring channels."""
        level, along = (
            terms.reshape(len(terms), -1, span).sum(2).repeat(span, 1) / C
            for terms in (dnorm, dnorm * norm)
        )
        return rstd * dnorm, -rstd * level, -rstd * norm * along

    direct, by_mean, by_variance = routes(dout * weight)
    gradient = direct + by_mean + by_variance
    share = C / (_threads(C, bf16) * _pack(bf16))
    return {
        "This overwrites dx, which already holds the residual stream's gradient. Load it, and "
        "add.": gradient,
        "dx is as it was: the new pack was never stored.": before,
        "The route through the mean is missing.": before + direct + by_variance,
        "The route through the variance is missing.": before + direct + by_mean,
        f"Both of the terms with a sum over j are missing, or came out as 0. {ONE_OVER_C}": (
            before + direct
        ),
        "Each thread used only its own part of the two sums. `block_sum` returns the row's total, "
        "and leaves its argument as it was.": before + sum(routes(dout * weight, _pack(bf16))),
        "The two block sums were not divided by C.": before + direct + C * (by_mean + by_variance),
        "The first block sum was not divided by C.": before + gradient + (C - 1) * by_mean,
        "The second block sum, the one with n in it, was not divided by C.": (
            before + gradient + (C - 1) * by_variance
        ),
        "The two block sums are divided by what the block could hold. Divide by C.": (
            before + direct + share * (by_mean + by_variance)
        ),
        "dout was not multiplied by the gains.": before + sum(routes(dout)),
        "The two means are of dout itself here, and should be of dout times the gains.": (
            before + direct + sum(routes(dout)[1:])
        ),
        "The factor of rstd in front is missing.": before + gradient / rstd,
    }


def _require_parts(
    got: Launched, name: str, shares: np.ndarray, weight: np.ndarray, wrong: dict[str, np.ndarray]
) -> None:
    """`shares` is (N, C): what each row adds to the gradient called `name`."""
    blocks = len(got[f"{name}_part"])

    def by_block(rows: np.ndarray) -> np.ndarray:
        return np.stack([rows[block::blocks].sum(0) for block in range(blocks)])

    mistakes = {
        **{sentence: by_block(rows) for sentence, rows in wrong.items()},
        f"{name} is made from dout before the gains multiply it.": by_block(shares * weight),
        f"Only each block's last row is here. Add to {name}; do not assign to it.": np.stack(
            [shares[block::blocks][-1] for block in range(blocks)]
        ),
        f"Nothing was added to the pack {name} that is declared above the loop.": (
            by_block(0 * shares)
        ),
    }
    got.close(f"{name}_part", by_block(shares), mistakes)


reductions_no_warnings = no_warnings("A3.reductions_no_warnings", points=1)
