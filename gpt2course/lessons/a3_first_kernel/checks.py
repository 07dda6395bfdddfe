"""Checks for A3/01_first_kernel.

A kernel's launches go from easy to awkward, so that the first to fail points at one mistake.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course.checking.definition import check
from gpt2course.checking.no_warnings import no_warnings
from gpt2course.checking.trial import FLOAT32_TOLERANCE, Failed, Trial
from gpt2course.lessons.a3_first_kernel import probes
from gpt2course.lessons.common import kernel_checks as kernels
from gpt2course.lessons.common.kernel_checks import Launched, rounded
from gpt2course.lessons.common.unset_variables import require_numbers

WARP, PACK_BYTES = 32, 16
SCALE, CUBIC = np.sqrt(2 / np.pi), 0.044715
EXTREMES = np.array([-100, -30, -11, -10, 10, 11, 30, 100], np.float32)

_BLOCKS = (
    "One block works, but several do not. `threadIdx.x` starts again in each block: count the "
    "threads of the blocks before this one, `blockDim.x` in each."
)
_GUARD = (
    "The grid has more threads than there is work, and a spare one goes on. Look at your guard: "
    "the last element is n − 1."
)
_SIXTEEN = (
    "All 16 bytes must move, and no more: count with `PACK`, not 4 or 8. `memcpy` takes its "
    "destination first, and its size in bytes, not in elements."
)

_CONVERT = (
    "It works for floats, but not for bf16. Then a pack has 8 numbers, and each must be "
    "converted between `real` and `float`: copying its bytes is not enough."
)

_TABULATE = """#include "gelu.cuh"
extern "C" __global__ void tabulate(float* values, float* slopes, const float* x) {
    values[threadIdx.x] = gelu(x[threadIdx.x]);
    slopes[threadIdx.x] = gelu_slope(x[threadIdx.x]);
}"""

# One kernel for both directions, so that it is compiled once. Only one runs in a launch.
_MOVE_PACKS = """#include "pack.cuh"
extern "C" __global__ void move_packs(real* memory, float* pack, int storing) {
    int i = threadIdx.x * PACK;
    if (storing) {
        Pack given;
        for (int k = 0; k < PACK; k++) given[k] = pack[i + k];
        store_pack(memory + i, given);
    } else {
        Pack loaded = load_pack(memory + i);
        for (int k = 0; k < PACK; k++) pack[i + k] = loaded[k];
    }
}"""


def _gelu_and_slope(x: np.ndarray, form: str = "tanh") -> tuple[np.ndarray, np.ndarray]:
    leaf = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    values = F.gelu(leaf, approximate=form)
    (slopes,) = torch.autograd.grad(values.sum(), leaf)
    return values.detach().numpy(), slopes.numpy()


def _per_pack(bf16: bool) -> int:
    return PACK_BYTES // (2 if bf16 else 4)


@contextmanager
def _otherwise(mistake: str) -> Iterator[None]:
    """Name the mistake behind a failure for which nothing closer was found."""
    try:
        yield
    except Failed as failed:
        failed.mistake = failed.mistake or mistake
        raise


@check("A3.residual_forward", points=2, difficulty=1, minutes=10)
def residual_forward(trial: Trial) -> None:
    """The residual sum, with a thread for each element"""
    blocks, spare = trial.sizes(2, low=3, high=7)
    within = {
        "unwritten": "Even in one block, some elements get no sum. Each thread needs an index of "
        "its own, and must assign to `out` there, not add to it. Is your guard the right way round?"
    }
    _residual_case(trial, 1, 64, 64, False, within)
    across = dict.fromkeys(("unwritten", "out-of-bounds"), _BLOCKS)
    _residual_case(trial, blocks, 64, blocks * 64, False, across)
    for bf16 in (False, True):
        _residual_case(trial, blocks + 1, 96, blocks * 96 - spare, bf16, {"out-of-bounds": _GUARD})


def _residual_case(
    trial: Trial, blocks: int, threads: int, n: int, bf16: bool, causes: dict[str, str]
) -> None:
    a, b = (rounded(trial.normal(n, std=3), bf16) for _ in range(2))
    arguments = {"out": trial.output(n), "a": a, "b": b, "n": n}
    got = kernels.launch(
        trial, "residual_forward", blocks, threads, arguments, bf16=bf16, causes=causes
    )
    a, b = a.astype(np.float64), b.astype(np.float64)
    mistakes = {
        "This is `a` alone: `b` was never added.": a,
        "This is `a + a`.": 2 * a,
        "Every thread adds the first elements: `*a` is `a[0]`.": np.full(n, a[0] + b[0]),
        "The sum went through an `int`, which drops the fraction.": np.trunc(a + b),
    }
    with _otherwise("An output starts as NaN: assign to it, and do not add to it."):
        got.close("out", a + b, mistakes)
    requests, warps = got.counts[0].store_requests, blocks * threads // WARP
    if requests > 2 * warps:
        trial.fail(
            f"the sums are right, but {warps} warps made {requests} requests to store them",
            mistake="A thread loops over the array. The grid is the loop: each thread does one "
            "element.",
        )


@check("A3.gelu", points=2, difficulty=1, minutes=10)
def gelu(trial: Trial) -> None:
    """GELU and its slope as device functions, in floats and finite from −100 to 100"""
    x = trial.normal(75, std=2)
    got = _tabulated(trial, x)
    x = x.astype(np.float64)
    values, slopes = _gelu_and_slope(x)
    exact_values, exact_slopes = _gelu_and_slope(x, "none")
    u, du = SCALE * (x + CUBIC * x**3), SCALE * (1 + 3 * CUBIC * x**2)
    gate = (1 + np.tanh(u)) / 2
    bend = 2 * x * gate * (1 - gate)
    erf = "This is the GELU that is defined by erf. GPT-2 uses the tanh form."
    halved = "The exponent is −2u, and this matches −u."
    wrong_values = {
        "Everything is 0. Dividing integers drops the remainder, so `1 / 2` is 0.": 0 * x,
        "This is the gate alone: multiply it by x.": gate,
        "The gate is half of 1 + tanh u, and the half is missing.": 2 * values,
        "The exponent has the wrong sign.": x * (1 - gate),
        "`GELU_SCALE` multiplies the cubic term too.": (
            x * (1 + np.tanh(SCALE * x + CUBIC * x**3)) / 2
        ),
        halved: x / (1 + np.exp(-u)),
        erf: exact_values,
    }
    got.close("gelu(x)", values, wrong_values)
    wrong_slopes = {
        "This is the gate alone. The product rule gives a second term.": gate,
        "The product rule's first term, the gate, is missing.": bend * du,
        "The chain rule's factor du/dx is missing.": gate + bend,
        "The derivative of x³ is 3x², and the 3 is missing.": (
            gate + bend * SCALE * (1 + CUBIC * x**2)
        ),
        "du/dx lacks its factor `GELU_SCALE`.": gate + bend * du / SCALE,
        "The gate's derivative is 2g(1 − g), and the 2 is missing.": gate + bend * du / 2,
        erf: exact_slopes,
    }
    got.close("gelu_slope(x)", slopes, wrong_slopes)

    far = _tabulated(trial, EXTREMES)
    far_values, far_slopes = _gelu_and_slope(EXTREMES)
    with _otherwise(
        "It is right near 0, but not far from it. An exponential overflows to infinity there, and "
        "∞ / ∞ and 0 · ∞ are NaN. Let it appear once, in a denominator, or use `tanhf`."
    ):
        far.close("gelu(x)", far_values)
        far.close("gelu_slope(x)", far_slopes)
    if doubles := sorted(opcode for opcode in got.opcodes if "f64" in opcode):
        trial.fail(
            "the numbers are right, but it computes in double",
            f"it uses the instructions {', '.join(doubles)}",
            "A constant such as `0.5` is a double, and so is the result of `pow(x, 3)`. Give every "
            "constant and function its `f`.",
        )


def _tabulated(trial: Trial, x: np.ndarray) -> Launched:
    arguments = {"gelu(x)": trial.output(x.size), "gelu_slope(x)": trial.output(x.size), "x": x}
    causes = {"unwritten": "Each function must `return` its result."}
    return kernels.launch(trial, "tabulate", 1, x.size, arguments, source=_TABULATE, causes=causes)


@check("A3.pack", points=3, difficulty=2, minutes=20)
def pack(trial: Trial) -> None:
    """A pack loaded, and stored, by one 128-bit access"""
    threads = WARP + trial.sizes(1)[0]
    _pack_case(trial, threads, bf16=False)
    _pack_case(trial, threads, bf16=True)


def _pack_case(trial: Trial, threads: int, bf16: bool) -> None:
    shape = threads, _per_pack(bf16)
    values = trial.normal(*shape, std=3)
    stored = rounded(values, bf16)

    def moved(**arguments: object) -> Launched:
        causes = dict.fromkeys(("unwritten", "out-of-bounds"), _SIXTEEN)
        if not (bf16 or arguments["storing"]):
            causes["unwritten"] = f"Does `load_pack` `return` its pack? {_SIXTEEN}"
        return kernels.launch(
            trial,
            "move_packs",
            1,
            threads,
            arguments,
            bf16=bf16,
            floats=["pack"],
            source=_MOVE_PACKS,
            causes=causes,
        )

    def require_one(function: str, requests: int) -> None:
        warps = -(-threads // WARP)
        if requests > warps:
            trial.fail(
                f"{function} gives the right numbers, but in {requests / warps:g} accesses, not 1",
                mistake="Indexing a `real*`, or a `memcpy` with one, moves narrow pieces. Touch "
                "global memory only through a pointer to a whole `int4`.",
            )

    got = moved(memory=stored, pack=trial.output(*shape), storing=0)
    first = "Every number of a pack is its first one."
    with _otherwise(_CONVERT if bf16 else _SIXTEEN):
        got.close("pack", stored, {first: np.broadcast_to(stored[:, :1], shape)})
    require_one("load_pack", got.counts[0].load_requests)

    got = moved(memory=trial.output(*shape), pack=values, storing=1)
    mistakes = {
        first: np.broadcast_to(stored[:, :1], shape),
        "The last 16 bits are cut off here. `real(…)` rounds to the nearest.": (
            values.view(np.uint32) & 0xFFFF0000
        ).view(np.float32),
    }
    with _otherwise(_CONVERT if bf16 else _SIXTEEN):
        got.close("memory", stored, mistakes, FLOAT32_TOLERANCE)
    require_one("store_pack", got.counts[0].store_requests)


def _grids_of_packs(trial: Trial) -> Iterator[tuple[int, int, int, bool, dict[str, str]]]:
    """Blocks, threads, elements, whether in bf16, and what a finding would mean."""
    blocks, spare = trial.sizes(2, low=3, high=7)
    start = "The grid's thread number t starts at element t · PACK, and takes PACK elements."
    within = {
        "misaligned": f"A pack starts in the middle of another. {start}",
        "unwritten": "Store each pack: the output should be overwritten, not added to. And `n` "
        f"counts elements, not packs. {start}",
    }
    yield 1, 64, 64 * _per_pack(False), False, within
    across = f"{_BLOCKS} Then multiply all of that by `PACK`."
    kinds = ("unwritten", "out-of-bounds", "misaligned", "race")
    yield blocks, 64, blocks * 64 * _per_pack(False), False, dict.fromkeys(kinds, across)
    guard = {"out-of-bounds": f"{_GUARD} It counts elements, not packs."}
    yield blocks + 1, 96, (blocks * 96 - spare) * _per_pack(False), False, guard
    eight = dict.fromkeys(kinds, "It works for floats, but a pack of bf16 has 8. Write `PACK`.")
    yield blocks + 1, 96, (blocks * 96 - spare) * _per_pack(True), True, eight


def _require_packs(trial: Trial, got: Launched, arrays: int, n: int, bf16: bool) -> None:
    counts, needed = got.counts[0], arrays * n * (2 if bf16 else 4)
    if counts.bytes_per_access < PACK_BYTES:
        trial.fail(
            f"the numbers are right, but an access moves {counts.bytes_per_access:.3g} bytes on "
            f"average, not {PACK_BYTES}",
            mistake="Indexing an array in global memory moves one number. Go through `load_pack` "
            "and `store_pack`.",
        )
    if counts.bytes > needed:
        trial.fail(
            f"the numbers are right, but it moves {counts.bytes:,} bytes where {needed:,} will do",
            mistake="Load each pack once, before the loop, and store once, after it.",
        )
    if counts.coalescing < 0.9:
        trial.fail(
            f"the numbers are right, but it uses {counts.coalescing:.0%} of the sectors it moves",
            mistake="Neighbouring threads should take neighbouring packs.",
        )


def _inputs(trial: Trial, n: int, bf16: bool) -> np.ndarray:
    """±100 only in bf16's launch: beside them, an error in the small values would hardly count."""
    x = trial.normal(n, std=2)
    if bf16:
        x[: len(EXTREMES)] = EXTREMES
    return rounded(x, bf16)


@check("A3.gelu_forward", points=2, difficulty=1, minutes=10)
def gelu_forward(trial: Trial) -> None:
    """GELU, with a thread for each pack"""
    for blocks, threads, n, bf16, causes in _grids_of_packs(trial):
        x = _inputs(trial, n, bf16)
        arguments = {"out": trial.output(n), "x": x, "n": n}
        got = kernels.launch(
            trial, "gelu_forward", blocks, threads, arguments, bf16=bf16, causes=causes
        )
        values, slopes = _gelu_and_slope(x)
        place = np.arange(n) % _per_pack(bf16)
        mistakes = {
            "This is `x` unchanged. `gelu` returns its result: put that in the pack.": x,
            "Only the first number of each pack went through GELU.": np.where(place, x, values),
            "Only 4 numbers of each pack went through GELU, and in bf16 it has 8. Write `PACK`.": (
                np.where(place < 4, values, x)
            ),
            "Every thread loads the first pack. Add its index to the pointer.": values[place],
            "This is GELU's slope, not GELU.": slopes,
        }
        got.close("out", values, mistakes)
        _require_packs(trial, got, 2, n, bf16)


@check("A3.gelu_backward", points=2, difficulty=1, minutes=10)
def gelu_backward(trial: Trial) -> None:
    """GELU's backward pass on packs, in place too"""
    for blocks, threads, n, bf16, causes in _grids_of_packs(trial):
        x, dout = _inputs(trial, n, bf16), rounded(trial.normal(n), bf16)
        values, slopes = _gelu_and_slope(x)
        mistakes = {
            "This is the slope alone. The chain rule multiplies it by `dout`.": slopes,
            "This multiplies by GELU, and should by its slope.": dout * values,
            "The slope is taken at `dout` here, and should be at `x`.": x
            * _gelu_and_slope(dout)[1],
            "`x` is never used: the slope is taken at `dout`.": dout * _gelu_and_slope(dout)[1],
            "This is `dout` unchanged.": dout,
            "Only 4 numbers of each pack were multiplied, and in bf16 it has 8. Write `PACK`.": (
                dout * np.where(np.arange(n) % 8 < 4, slopes, 1)
            ),
        }
        arguments = {"dx": trial.output(n), "dout": dout, "x": x, "n": n}
        got = kernels.launch(
            trial, "gelu_backward", blocks, threads, arguments, bf16=bf16, causes=causes
        )
        require_numbers(got, "dx")
        got.close("dx", dout * slopes, mistakes)
        if blocks == 1:
            _require_in_place(trial, dout, x, dout * slopes)
        _require_packs(trial, got, 3, n, bf16)


def _require_in_place(trial: Trial, dout: np.ndarray, x: np.ndarray, expected: np.ndarray) -> None:
    blocks = x.size // (WARP * _per_pack(False))
    got = trial.probe(probes.gelu_backward_in_place, gradient=dout, x=x, blocks=blocks)
    with _otherwise("Writing `dx` destroys `dout` when they are one array. Read before you write."):
        trial.close("dx, when it is also dout,", got, expected)


@check(
    "A3.gelu_bandwidth",
    points=2,
    exercise="A3.gelu_forward",
    needs=kernels.a_gpu,
    seeded=False,
    seconds=180,
)
def gelu_bandwidth(trial: Trial) -> None:
    """On a GPU, GELU reaches 60% of a copy's bandwidth"""
    gelu_forward.run(trial)
    advice = (
        "Each thread should load one pack, work on it in floats, and store it. If yours does, "
        "try `__expf` and `__fdividef` in `gelu`, and make sure that nothing else is using the GPU."
    )
    kernels.require_bandwidth(trial, "gelu", "vectorised", share=0.6, advice=advice)


first_kernel_no_warnings = no_warnings("A3.first_kernel_no_warnings", points=1)
