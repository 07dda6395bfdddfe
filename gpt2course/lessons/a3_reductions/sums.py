"""Checks of the sums across a warp and a block, for A3/02_reductions."""

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial
from gpt2course.lessons.common import kernel_checks as kernels
from gpt2course.lessons.common.kernel_checks import ATOMICS, Launched
from gpt2course.lessons.common.unset_variables import require_numbers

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
    _block_sum_case(trial, trial.normal(1, 1, 31, 32, mean=1), once)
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
