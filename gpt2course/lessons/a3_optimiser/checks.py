"""Checks for A3/08_optimiser."""

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.no_warnings import no_warnings
from gpt2course.checking.trial import Trial
from gpt2course.lessons.common.kernel_checks import (
    ATOMICS,
    BF16_TOLERANCE,
    Launched,
    a_gpu,
    launch,
    require_bandwidth,
    rounded,
)

_NORM_CAUSES = {
    "out-of-bounds": "The loop must stop at n floats, which is n / 4 float4s. And `partials` has "
    "one element for each block, not for each thread.",
    "misaligned": "A float4 starts at a multiple of 4 floats: both the start and the stride of "
    "an index that counts floats need that factor.",
    "divergent-barrier": "Every thread must call `block_sum`, once, after its loop.",
    "uninitialized": "Every thread must call `block_sum`, even one with nothing to add.",
    "race": "Let one thread write the block's total, from `block_sum`, to the block's own element.",
    "unwritten": "Every block writes its own element of `partials`, even if its sum is 0. Assign "
    "to it, and let no thread return early.",
}


@check("A3.sum_of_squares", points=2, difficulty=2, minutes=15, banned=ATOMICS)
def sum_of_squares(trial: Trial) -> None:
    """Each block's sum of squares, by a grid-stride loop"""
    turns, extra = trial.sizes(2, low=3)
    _norm_case(trial, trial.normal(4 * (turns * 3 * 64 + 64 + extra)), blocks=3, threads=64)
    _norm_case(trial, trial.normal(4 * (96 + extra), std=100), blocks=4, threads=96)


def _norm_case(trial: Trial, x: np.ndarray, blocks: int, threads: int) -> None:
    arguments = {"partials": trial.output(blocks), "x": x, "n": x.size}
    got = launch(trial, "sum_of_squares", blocks, threads, arguments, causes=_NORM_CAUSES)
    fours = np.square(x, dtype=np.float64).reshape(-1, 4)
    squares, place = fours.sum(axis=1), np.arange(len(fours))
    mistakes = {
        "The numbers were not squared.": x.sum(dtype=np.float64),
        "Each thread took one turn only. The grid is smaller than x, so it needs a loop.": (
            squares[: blocks * threads].sum()
        ),
        "This is each thread's last turn alone: add to its sum.": (
            squares[-blocks * threads :].sum()
        ),
        "The stride is one block here, and should be the whole grid.": (
            sum(squares[block * threads :].sum() for block in range(blocks))
        ),
        "The start counts floats, but the stride counts float4s, so the turns overlap.": (
            sum(squares[t :: blocks * threads // 4].sum() for t in range(blocks * threads))
        ),
        "This is thread 0's sum alone. Use what `block_sum` returns.": squares[::threads].sum(),
        "This is the first warp's sum alone. `block_sum` covers the whole block.": (
            squares[place % threads < 32].sum()
        ),
        "Only the first float of every four was counted.": fours[:, 0].sum(),
        "Each block took a square root. The launcher takes one, of the total.": (
            np.sqrt(np.bincount(place // threads % blocks, squares)).sum()
        ),
    }
    # How x is shared out among the blocks is the answer's own choice.
    for where, arrays in (("", got.simulated), ("on the GPU, ", got.on_gpu)):
        if arrays is not None:
            total = arrays["partials"].sum(dtype=np.float64)
            trial.close(f"{where}the sum of partials", total, squares.sum(), mistakes)
    if (moved := 32 * got.counts[0].load_sectors) > 1.5 * x.nbytes:
        trial.fail(
            f"correct, but it fetches {moved:,} bytes to read {x.nbytes:,}",
            mistake="At each turn, neighbouring threads should read neighbouring float4s, each "
            "by a single load.",
        )


_ROUND_EACH = """#include "stochastic_round.cuh"
extern "C" __global__ void round_each(float* out, const float* x, const int* noise) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = __bfloat162float(stochastic_round(x[i], noise[i]));
}"""
_DRAWS = 4096
_GAP = 1 << 16  # between neighbouring bf16 numbers, in the bits of a float


def _round_each(trial: Trial, bits: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each float's bits, beside the bits of its many roundings: on ptxsim, and on any GPU."""
    x = np.repeat(bits.astype(np.uint32)[:, None], _DRAWS, axis=1).view(np.float32)
    noise = trial.rng.integers(-(2**31), 2**31, x.shape, dtype=np.int32)
    noise[:, :2] = 0, -1  # no bit set, and every bit
    arguments = {"out": trial.output(*x.shape), "x": x, "noise": noise}
    got = launch(trial, "round_each", x.size // 256, 256, arguments, source=_ROUND_EACH)
    outs = [arrays["out"] for arrays in (got.simulated, got.on_gpu) if arrays is not None]
    return [pair for out in outs for pair in zip(x[:, 0], out, strict=True)]


@check("A3.stochastic_round", points=2, difficulty=2, minutes=15, stretch=True)
def stochastic_round(trial: Trial) -> None:
    """Rounding to bf16 that is right on average"""
    sizes = trial.rng.uniform(1, 2, 6) * [1, -1, 100, -100, 1e-6, -1e6]
    exact = rounded(sizes).view(np.uint32)
    shares = np.array([0.85, 0.3, 0.2, 0.65, 0.06, 0.94]) + trial.rng.uniform(-0.02, 0.02, 6)
    between = exact + (shares * _GAP).astype(np.uint32)
    below_two, infinities, nans = 0x3FFFC000, [0x7F800000, 0xFF800000], [0x7FFFFFFF, 0x7F800001]
    bits = np.array([*between, below_two, *exact[:2], 0, *infinities, *nans])
    for x, results in _round_each(trial, bits):
        if np.isfinite(x):
            _require_neighbours(trial, x, results)
            _require_fair(trial, x, results)
        elif len(changed := results[~np.isnan(results) if np.isnan(x) else results != x]):
            trial.fail(
                f"{x} became {changed[0]}",
                mistake="An infinity or a NaN must be dealt with before any arithmetic on its "
                "bits: a carry, or the loss of the lower half, can turn it into something else.",
            )


def _require_neighbours(trial: Trial, x: np.ndarray, results: np.ndarray) -> None:
    kept, dropped = divmod(int(x.view(np.uint32)), _GAP)
    steps = (results.view(np.uint32) // _GAP).astype(np.int64) - kept
    if len(strays := results[(steps != 0) & (steps != 1)]):
        if not results.view(np.uint32).any():
            mistake = (
                "The upper half of the bits is lost. Mind the brackets: `+` binds more tightly "
                "than `&`, so `a + b & c` masks the whole sum."
            )
        elif results[0].view(np.uint32) // _GAP == dropped:  # the first draw has no noise
            mistake = (
                "This is the lower half of the bits. `__ushort_as_bfloat16` takes the lowest 16, "
                "so the upper half must be moved down first."
            )
        elif len(np.unique(results)) > 2:
            mistake = "The noise reaches the bits that are kept. Use only 16 of its bits."
        else:
            mistake = (
                "The result is the upper half of the float's bits. A cast converts a value; "
                "`__float_as_uint` and `__ushort_as_bfloat16` keep the bits."
            )
        message = f"{x:.8g} became {strays[0]:.8g}, which is neither of its bf16 neighbours"
        trial.fail(message, mistake=mistake)
    if not dropped and steps.any():
        trial.fail(
            f"{x:.8g} is a bf16 number already, but became {results[steps.argmax()]:.8g}",
            mistake="When the dropped bits are all 0, no noise may cause a step, not even the "
            "smallest or the largest. Look for a `<=` that should be a `<`.",
        )


def _require_fair(trial: Trial, x: np.ndarray, results: np.ndarray) -> None:
    share, away = int(x.view(np.uint32)) % _GAP / _GAP, np.mean(np.abs(results) > np.abs(x))
    slack = 6 * np.sqrt(share * (1 - share) / _DRAWS)  # by chance, twice in a billion
    if abs(away - share) <= slack:
        return
    if away in (0, 1):
        mistake = "The noise never changes the result. It must span all 16 bits that are dropped."
    elif abs(away - (1 - share)) <= slack:
        mistake = "The two probabilities are swapped: the nearer neighbour is the likelier."
    elif abs(away - 0.5) <= 0.05:
        mistake = "This is a fair coin. The probability must follow the bits that are dropped."
    else:
        mistake = "The random number must be uniform over exactly 0 to 65,535."
    trial.fail(
        f"{x:.8g} was rounded away from zero {away:.1%} of the time, not {share:.1%}",
        mistake=mistake,
    )


_ROUND_WEIGHTS = """#include "round_weight.cuh"
extern "C" __global__ void round_weights(
    real* right, real* no_offset, const float* master, size_t offset, unsigned seed) {
    int i = threadIdx.x;
    right[i] = round_weight(master[i], offset + i, seed);
    no_offset[i] = round_weight(master[i], i, seed);
}"""
_ADAMW_CAUSES = {
    "out-of-bounds": "The grid has more threads than n, so it needs a guard. And `offset` is only "
    "for `round_weight`: the arrays already start at this tensor.",
    "unwritten": "Every parameter needs its `weight` written, from the new master. Its old value "
    "is never read.",
}


@check("A3.adamw", points=3, difficulty=2, minutes=20)
def adamw(trial: Trial) -> None:
    """AdamW on master weights, in one pass"""
    n, step = 200 + trial.sizes(1, high=50)[0], trial.sizes(1, low=3)[0]
    _adamw_case(trial, n, step, size=1)
    # Only where the gradients are near ε does it show where ε was put.
    _adamw_case(trial, n - 97, step=1, size=1e-6)
    _adamw_case(trial, n, step + 1, size=100, bf16=True)


def _adamw_case(trial: Trial, n: int, step: int, size: float, bf16: bool = False) -> None:
    master, grad = trial.normal(n), trial.normal(n, std=size)
    grad[::17] = 0
    m, v = trial.normal(n, std=0.3 * size), trial.normal(n, std=0.1 * size) ** 2 + 1e-3 * size**2
    if step == 1:
        m, v = np.zeros((2, n), np.float32)
    # As the kernel gets them: in float32, 1 - 0.999 is off by more than the tolerance.
    settings = np.array([0.1, 0.9, 0.999, 1e-7, 0.3, 0.7], np.float32)
    lr, beta1, beta2, eps, decay, scale = map(float, settings)
    c1, c2 = 1 - beta1**step, 1 - beta2**step
    offset, seed = trial.sizes(2, low=1000, high=9999)
    updated = {"master": master, "m": m, "v": v}
    arguments = {
        "weight": trial.output(n),
        **{name: trial.updated(array) for name, array in updated.items()},
        **{"grad": grad, "n": n, "offset": offset, "lr": lr, "beta1": beta1, "beta2": beta2},
        **{"eps": eps, "weight_decay": decay, "correction1": c1, "correction2": c2},
        **{"grad_scale": scale, "seed": seed},
    }
    floats = [*updated, "grad"]
    got = launch(
        trial, "adamw", n // 96 + 1, 96, arguments, bf16=bf16, floats=floats, causes=_ADAMW_CAUSES
    )

    p, raw = master.astype(np.float64), grad.astype(np.float64)
    g = scale * raw
    moments = []
    for name, old, beta, power, correction in (("m", m, beta1, 1, c1), ("v", v, beta2, 2, c2)):
        new = beta * old + (1 - beta) * g**power
        mistakes = {
            f"The new `{name}` was never stored.": old,
            f"`{name}` was stored with its correction, which is for this step only.": (
                new / correction
            ),
            f"`{name}` was given the gradient without `grad_scale`.": (
                beta * old + (1 - beta) * raw**power
            ),
            "Weight decay went into the gradient. AdamW keeps it out of the moments.": (
                beta * old + (1 - beta) * (g + decay * p) ** power
            ),
            "The gradient is not squared.": beta * old + (1 - beta) * g,
        }
        got.close(name, new, mistakes)
        moments.append(new)

    def update(m: np.ndarray, v: np.ndarray) -> np.ndarray:
        return -lr * (m / (np.sqrt(v) + eps) + decay * p)

    m_hat, v_hat = moments[0] / c1, moments[1] / c2
    right, shrink = update(m_hat, v_hat), -lr * decay * p
    mistakes = {
        "The new master was never stored.": 0 * p,
        "The corrections were not applied.": update(*moments),
        "The moments are divided by their corrections, not multiplied.": (
            update(moments[0] * c1, moments[1] * c2)
        ),
        "The step uses the old moments, and should use the new.": update(m / c1, v / c2),
        "This matches ε inside the square root.": shrink - lr * m_hat / np.sqrt(v_hat + eps),
        "There is no weight decay.": right - shrink,
        "The decay must be multiplied by `lr` too.": right - shrink - decay * p,
        "The master that decays is the one from before the step.": (
            (p + right - shrink) * (1 - lr * decay) - p
        ),
    }
    # An error in the step would be hidden by the size of the master itself.
    trial.close("the change in master", got["master"] - p, right, mistakes)
    got.close("master", p + right)
    if bf16:
        _require_rounded(trial, got, offset, seed)
    stale = {"`weight` was made from the old master, and should be from the new.": p}
    got.close("weight", p + right, stale, 2 * BF16_TOLERANCE if bf16 else None)


def _require_rounded(trial: Trial, got: Launched, offset: int, seed: int) -> None:
    """Any fair `stochastic_round` may be in the library, so ask it what it makes of the masters."""
    master, n = got["master"], len(got["master"])
    outputs = {"right": trial.output(n), "no_offset": trial.output(n)}
    arguments = {**outputs, "master": master, "offset": offset, "seed": seed}
    ways = launch(
        trial, "round_weights", 1, n, arguments, bf16=True, floats=["master"], source=_ROUND_WEIGHTS
    )
    mistakes = {
        "This is the nearest bf16. `round_weight` rounds stochastically.": rounded(master),
        "`round_weight` needs the parameter's place in the whole model, which counts from "
        "`offset`.": ways["no_offset"],
    }
    if np.allclose(got["weight"], master, rtol=2.0**-7, atol=0):
        mistakes[
            "Each weight is a neighbour of its master, but was rounded with the wrong noise. "
            "`round_weight` needs this very parameter's place in the model, and then `seed`."
        ] = got["weight"]
    trial.equal("weight", got["weight"], ways["right"], mistakes)


@check("A3.adamw_bandwidth", points=1, exercise="A3.adamw", needs=a_gpu, seeded=False, seconds=180)
def adamw_bandwidth(trial: Trial) -> None:
    """On a GPU, AdamW reaches 60% of a copy's bandwidth"""
    adamw.run(trial)
    advice = (
        "Neighbouring threads should take neighbouring parameters, and read and write each array "
        "once. Keep the arithmetic in floats: `1.0` and `pow` bring in doubles."
    )
    require_bandwidth(trial, "optimiser", "AdamW", share=0.6, advice=advice)


optimiser_no_warnings = no_warnings("A3.optimiser_no_warnings", points=1)
