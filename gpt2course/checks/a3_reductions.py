"""Checks for A3/02_reductions."""

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course.checking import kernels
from gpt2course.checking.definition import check
from gpt2course.checking.kernels import ATOMICS, Launched, rounded
from gpt2course.checking.no_warnings import no_warnings
from gpt2course.checking.trial import Mistakes, Trial
from gpt2course.checks.a3_unset_variables import require_numbers

EPS = 1e-5

# Every thread stores what it gets from each of `calls` sums, one straight after another.
SUMS = """#include "NAME.cuh"
extern "C" __global__ void try_NAME(float* sums, const float* x, int calls) {
    for (int call = 0; call < calls; call++) {
        int i = (call * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
        sums[i] = NAME(x[i]);
    }
}"""

IDLE_THREADS = (
    "A thread with no channels must still call every block sum: the others wait for it, and "
    "read its registers. Let it take part, with zeros."
)
# ptxsim gives NaN to a shuffle that reads a thread which has returned.
LEFT_EARLY = f"Or did some threads return early? {IDLE_THREADS}"
ONE_OVER_C = "Dividing integers drops the remainder, so `1 / C` is 0."
EVERY_ROW = (
    "There are fewer blocks than rows here. A block starts at its own number, and steps by the "
    "number of blocks."
)


def _sums(trial: Trial, x: np.ndarray, causes: dict[str, str]) -> Launched:
    """Run the exercise's function on x, which is (calls, blocks, warps, 32)."""
    name, (calls, blocks, warps, _) = trial.exercise.name, x.shape
    arguments = {"sums": trial.output(*x.shape), "x": x, "calls": calls}
    source = SUMS.replace("NAME", name)
    return kernels.launch(
        trial, f"try_{name}", blocks, 32 * warps, arguments, source=source, causes=causes
    )


def _shared_out(x: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """In each place, the sum over these axes."""
    return np.broadcast_to(x.sum(axis, np.float64, keepdims=True), x.shape)


def _shuffled(x: np.ndarray, distances: list[int], down: bool = False) -> np.ndarray:
    lanes = np.arange(32)
    for d in distances:
        x = x + x[..., np.where(lanes + d < 32, lanes + d, lanes) if down else lanes ^ d]
    return x


@check("A3.warp_sum", points=2, difficulty=1, minutes=10, banned=ATOMICS)
def warp_sum(trial: Trial) -> None:
    """A sum across a warp, which every lane receives"""
    causes = {
        "divergent-barrier": "All 32 lanes must reach each shuffle, and its mask must name them "
        "all: eight f's.",
        "race": "Several warps call this at once. Shuffles need no memory, so they cannot collide.",
    }
    for x in (trial.normal(1, 2, 3, 32, mean=1), trial.normal(2, 1, 1, 32, mean=-30, std=100)):
        total = _shared_out(x, -1)
        mistakes = {
            "Only lane 0 has the sum, as after shuffling down. Every lane needs it: let partners "
            "exchange.": _shuffled(x, [16, 8, 4, 2, 1], down=True),
            "Even and odd lanes never met: the round at distance 1 is missing.": (
                _shuffled(x, [16, 8, 4, 2])
            ),
            "The warp's two halves never met: the round at distance 16 is missing.": (
                _shuffled(x, [8, 4, 2, 1])
            ),
            "This is twice the sum. At distance 32, a lane's partner is itself.": 2 * total,
            "The lanes swap values, but never add them.": x[..., ::-1],
            "Each lane still has its own x. A shuffle returns the partner's value, and changes "
            "nothing itself.": x,
            "This is the mean. Return the sum.": total / 32,
            "This tries every distance up to 31, and so counts each number many times. The "
            "distance doubles from round to round.": _shuffled(x, list(range(1, 32))),
            "This tries every distance from 16 down, and so counts each number many times. The "
            "distance halves from round to round.": _shuffled(x, list(range(16, 0, -1))),
        }
        got = _sums(trial, x, causes)
        require_numbers(got, "sums", "Or does the mask leave out some lanes? It has eight f's.")
        got.close("sums", total, mistakes)


@check("A3.block_sum", points=3, difficulty=2, minutes=20, banned=ATOMICS)
def block_sum(trial: Trial) -> None:
    """A sum across a block, with no race even when it is called again"""
    warps = int(trial.rng.choice([3, 5, 6, 7]))
    once = (
        "Within one call, a slot of shared memory is used before its write is certain. Give each "
        "slot one writer, and put a barrier between writing and reading."
    )
    again = (
        "One call is right, but two in a row are not: a fast warp writes for the next call while "
        "a slow one still reads for this one. Something must hold it back."
    )
    _block_sum_case(trial, trial.normal(1, 2, warps, 32, mean=1), once)
    _block_sum_case(trial, trial.normal(1, 1, 32, 32, mean=-30, std=100), once)
    _block_sum_case(trial, trial.normal(3, 2, warps, 32, mean=1), again)
    _block_sum_case(trial, trial.normal(2, 3, 1, 32, mean=1), again)


def _block_sum_case(trial: Trial, x: np.ndarray, race: str) -> None:
    causes = {
        "race": race,
        "uninitialized": f"This block has {x.shape[2]} warps, so only that many slots are "
        "written. The rest hold rubbish, not zeros: do not read them. And does every warp write "
        "its own? A test for a lane needs `==`, since `=` assigns.",
        "out-of-bounds": "A block has up to 32 warps, and shared memory needs a slot for each. "
        "Is the index a warp's number, and not a thread's?",
        "divergent-barrier": "Every thread must reach each barrier, and every lane each "
        "warp_sum. Keep them outside any `if` that splits those threads.",
    }
    total, of_warp = _shared_out(x, (2, 3)), _shared_out(x, 3)
    in_first_warp = np.arange(x.shape[2])[:, None] == 0
    mistakes = {
        "Each thread has only its own warp's sum. Is the array that passes them on __shared__?": (
            of_warp
        ),
        "Only the first warp has the total. Every warp must read the slots: index them by lane, "
        "not by thread.": total * in_first_warp,
        "Only the first warp has the total, and the others their own sums.": (
            np.where(in_first_warp, total, of_warp)
        ),
        "Only one lane of each warp was counted. Sum within the warp before writing its slot.": (
            _shared_out(x * (np.arange(32) == 0), (2, 3))
        ),
        "Every sum is 0. Is any slot written? A test for a lane needs `==`, since `=` assigns.": (
            0 * total
        ),
        "All 32 lanes read their own warp's slot. Each lane should read another one.": 32 * of_warp,
        "This is 32 times the sum: every lane had the total before the last warp_sum.": 32 * total,
    }
    got = _sums(trial, x, causes)
    require_numbers(got, "sums", "Or is the array not __shared__? Then each thread has its own.")
    got.close("sums", total, mistakes)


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


@check("A3.layernorm_backward", points=4, difficulty=3, minutes=30, banned=ATOMICS)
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
