"""Checks for labs/03_never_the_same."""

import re
from contextlib import ExitStack

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.no_warnings import no_warnings
from gpt2course.checking.trial import Trial, Written
from gpt2course.course import cuda_cells
from gpt2course.lessons.common import kernel_checks as kernels
from gpt2course.lessons.labs_never_the_same import probes

# The grid's block b plays the part of block order[b], so `order` is the order of arrival.
SCHEDULED = """#include "add_in_order.cuh"
extern "C" __global__ void try_add_in_order(
    float* total, float* shares, int* tickets, const int* order, const float* added, int blocks) {
    int block = order[blockIdx.x];
    add_in_order(total, shares, tickets, block, blocks, added[block]);
}"""
CAUSES = {
    "race": "A slot is read with nothing to order the read after its write. Each block needs "
    "a fence between its write and its ticket, and the last one another before it reads. "
    "Only the last may read the others' slots, or write the total.",
    "unwritten": "No block took itself for the last, or it added to the total and did not "
    "replace it. atomicAdd returns the count from before, so the tickets start at 0.",
    "hang": "A block waits for another, which may not have started. Let each take its ticket "
    "and leave.",
    "out-of-bounds": "There are `blocks` slots, numbered from 0, and one counter.",
}


def _shares(trial: Trial, blocks: int) -> np.ndarray:
    return trial.rng.uniform(500, 1200, blocks).astype(np.float32)


def _walk(trial: Trial, total: float, seen: np.ndarray, shares: np.ndarray) -> list[int]:
    not_found = (
        "No block wrote the value that it looks for. A block wrote seen + shares, added in "
        "float32; subtracting a share does not undo the rounding. And stop at 0."
    )
    with ExitStack() as searches:  # an array, a list, a dictionary and a generator fail differently
        for error in ("IndexError", "not in list", "KeyError", "StopIteration"):
            searches.enter_context(trial.errors_mean({not_found: error}))
        got = trial.call(total=total, seen=seen, shares=shares).returned
    if not isinstance(got, list | np.ndarray):
        trial.fail(f"it should return a list of block numbers, not {type(got).__name__}")
    return np.asarray(got).tolist()


@check("labs.surviving_blocks", points=3, difficulty=2, minutes=15, seconds=10)
def surviving_blocks(trial: Trial) -> None:
    """The chain of additions that led to a total, without those that were lost"""
    for blocks, kept in ((9, 4), (40, 40), (60, 25), (5, 1)):
        shares, seen = _shares(trial, blocks), np.zeros(blocks, np.float32)
        chain = trial.rng.permutation(blocks)[:kept].tolist()
        totals = np.cumsum([0, *shares[chain]], dtype=np.float32)
        seen[:] = trial.rng.choice(totals[:-1], blocks)
        seen[chain] = totals[:-1]
        # Blocks are lost without a trace only if they wrote a value of their own.
        lost = np.setdiff1d(np.arange(blocks), chain)
        shares[lost[np.isin((seen + shares)[lost], totals)]] += 1
        mistakes = {
            "These are the right blocks, latest first. Return the earliest first.": chain[::-1],
            "This lists every block, those whose additions were overwritten too.": (
                np.argsort(seen, kind="stable").tolist()
            ),
            "The block that saw 0 is missing. Its share counts too.": chain[1:],
            "These are the right blocks, but not in the order in which they added.": sorted(chain),
        }
        trial.equal("the chain", _walk(trial, float(totals[-1]), seen, shares), chain, mistakes)
    # Blocks 1 and 3 wrote the same value, and block 0 one that is merely near it.
    shares = np.array([4096.001, 4096, 0.5, 4096], np.float32)
    seen = np.array([0, 0, 4096, 0], np.float32)
    mistakes = {
        "Of two blocks that wrote the same value, take the lower-numbered.": [3, 2],
        "This takes a block that wrote nearly the right value. Compare with `==`.": [0, 2],
    }
    trial.equal("the chain", _walk(trial, 4096.5, seen, shares), [1, 2], mistakes)


@check("labs.replay_sum", points=2, difficulty=1, minutes=5)
def replay_sum(trial: Trial) -> None:
    """A float32 sum in a given order, to the last bit"""
    blocks = int(trial.rng.integers(200, 300))
    shares = _shares(trial, blocks)
    for count in (blocks, blocks // 2):
        order = trial.rng.permutation(blocks)[:count]
        total, expected = np.float32(0), np.empty(count, np.float32)
        for place, block in enumerate(order):
            expected[place] = total = total + shares[block]
        precise = np.cumsum(shares[order], dtype=np.float64)
        in_float64 = "These were added in float64. The GPU rounds to float32 after every addition."
        mistakes = {
            in_float64: precise,
            f"{in_float64} Rounding at the end is not the same.": precise.astype(np.float32),
            "This adds the shares in block order, and ignores `order`.": np.cumsum(shares),
            "`order` lists the blocks as they came. This reads it as each block's place.": (
                np.cumsum(shares[np.argsort(order)])
            ),
            "This is only the last total. Return the total after each addition.": expected[-1],
        }
        got = trial.call(shares=shares, order=order.tolist()).returned
        trial.close("the replay", got, expected, mistakes, tolerance=0)


def _arrive(
    trial: Trial,
    order: np.ndarray,
    added: np.ndarray,
    total: Written,
    shares: np.ndarray,
    tickets: np.ndarray,
) -> kernels.Launched:
    """Let the blocks in `order` call the answer. There are len(added) in all."""
    memory = {"total": total, "shares": trial.updated(shares), "tickets": trial.updated(tickets)}
    arguments = memory | {"order": order, "added": added, "blocks": len(added)}
    return kernels.launch(
        trial, "try_add_in_order", len(order), 1, arguments, source=SCHEDULED, causes=CAUSES
    )


def _require_waiting_for_a_straggler(trial: Trial, added: np.ndarray) -> None:
    """ptxsim's blocks run in step, so a block that is really late needs a launch of its own."""
    order = trial.rng.permutation(len(added)).astype(np.int32)
    untouched, tickets = trial.normal(1), np.zeros(1, np.int32)
    early = _arrive(trial, order[:-1], added, trial.updated(untouched), 0 * added, tickets)
    if early["total"] != untouched:
        trial.fail(
            "the total was written while one block had yet to arrive",
            mistake="Only the holder of the last ticket may sum. Each block takes one ticket, "
            "and the first gets number 0.",
        )
    _arrive(trial, order[-1:], added, trial.output(1), early["shares"], early["tickets"])


def _require_readers_fence(trial: Trial) -> None:
    """To ptxsim, any atomic receives what was published. So this fence is sought in the text."""
    code = cuda_cells.code_of(trial.probe(probes.text_of, file=trial.exercise.file))
    if not re.search(r"(atomic|atom\.).*(fence|membar)|acq_rel", code, re.DOTALL):
        trial.fail(
            "no fence follows the ticket",
            mistake="The reader needs a fence too, between its ticket and its reads. ptxsim has "
            "no caches to go stale, but a GPU has.",
        )


@check("labs.add_in_order", points=5, difficulty=2, minutes=15)
def add_in_order(trial: Trial) -> None:
    """A sum across blocks in one launch, with no race and the same bits on any schedule"""
    blocks = int(trial.rng.integers(33, 48))
    # Sizes that lie far apart, so that nearly every order rounds differently.
    added = trial.normal(blocks) * np.logspace(0, 2, blocks, dtype=np.float32)
    before = trial.normal(blocks, mean=3)
    scale = float(np.abs(added).sum() + np.abs(before).sum())
    slots, totals = before + added, set()
    for _ in range(10):
        order = trial.rng.permutation(blocks).astype(np.int32)
        got = _arrive(trial, order, added, trial.output(1), before, np.zeros(1, np.int32))
        mistakes = {
            "This overwrites the slot. Add to it: it may hold earlier batches.": added,
            "The shares are in the order of arrival. A block's slot is number `block`, whatever "
            "its ticket or its blockIdx.": before + added[order],
        }
        got.close("shares", slots, mistakes)
        exact = slots.sum(dtype=np.float64, keepdims=True)
        mistakes = {
            "The first slot was left out of the sum.": exact - slots[0],
            "The last slot was left out of the sum.": exact - slots[-1],
            "This is one slot. Add them all up.": slots[-1:],
        }
        # Any order of n additions is within n roundings of the terms' sizes.
        got.close("total", exact, mistakes, blocks * 2.0**-24 * scale / abs(exact[0]))
        totals.add(float(got["total"][0]))
    if len(totals) > 1:
        trial.fail(
            f"ten schedules gave {len(totals)} different totals",
            mistake="The order of the additions depends on which block comes when. The last "
            "block must add the slots in the same order, whichever block it is.",
        )
    _require_waiting_for_a_straggler(trial, added)
    _require_readers_fence(trial)


never_the_same_no_warnings = no_warnings("labs.never_the_same_no_warnings", points=1)
