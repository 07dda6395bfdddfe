"""Checks for A4/02_data_parallel."""

import math
from collections import Counter
from typing import Any, NoReturn

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial
from gpt2course.lessons.a4_data_parallel import probes
from gpt2course.lessons.common.kernel_checks import a_gpu
from gpt2course.lessons.common.oracle import NAMES, Oracle
from gpt2course.lessons.common.small_gpt2 import (
    PASS_TOLERANCE,
    Sizes,
    random_parameters,
    random_sizes,
    shapes_of,
)

CALL_ERRORS = {
    "`all_reduce` takes a list of arrays, even when there is only one.": "not one array",
    "Every rank must make the same calls: one that stays out leaves the others waiting.": (
        "Deadlock"
    ),
    "The ranks sent arrays of different lengths. What is sent may not depend on the rank.": (
        "Mismatch"
    ),
    "The communicator's calls return nothing: they work in place.": "NoneType",
}


@check("A4.average_gradients", points=8, difficulty=1, minutes=10)
def average_gradients(trial: Trial) -> None:
    """The ranks' mean gradient, in place"""
    for W, n in zip((3, 2, 1, 4), trial.sizes(4, low=11, high=40), strict=True):
        _average_case(trial, trial.normal(W, n, mean=0.5))


def _average_case(trial: Trial, grads: np.ndarray) -> None:
    W, total = len(grads), grads.sum(axis=0, dtype=np.float64)
    with trial.errors_mean(CALL_ERRORS):
        results = trial.probe(probes.average, grads=grads)
    for rank, got in enumerate(results):
        if got["unfinished"] and W > 1:
            trial.fail(
                "it returned while the sum was still on its way",
                mistake="`all_reduce` only starts the work. The result is there after `wait`.",
            )
        if got["touched"]:
            trial.fail(
                "it changed an array that was being summed",
                mistake="Between `all_reduce` and `wait` the array belongs to the communicator. "
                "Divide before the one, or after the other.",
            )
        undivided = (
            "It returns the mean, but the caller looks for it in `grads`."
            if got["returned"]
            else "This is the ranks' sum. Either it was not divided by their number, or "
            "`grads = ...` pointed the name at a new array."
        )
        mistakes = {
            undivided: total,
            "`grads` is as it was. Was a copy summed, or the name pointed at a new array?": (
                grads[rank]
            ),
            "This is the rank's own gradient, divided. The others' never reached it.": (
                grads[rank] / W
            ),
            "It was divided by the number of ranks twice.": total / W**2,
            "It was divided by the number of parameters, not of ranks.": total / len(total),
            "`//` rounds down to a whole number.": total // W,
        }
        trial.close(f"grads on rank {rank} of {W}", got["grads"], total / W, mistakes)


def _pieces(sizes: Sizes) -> list[probes.PieceFields]:
    pieces: list[probes.PieceFields] = []
    for name, shape in shapes_of(sizes).items():
        layers = range(sizes["L"]) if "{}" in NAMES[name] else [None]
        for layer in layers:
            start = pieces[-1][3] if pieces else 0
            pieces.append((name, layer, start, start + math.prod(shape) // len(layers)))
    return pieces


@check("A4.reduce_block", points=8, difficulty=2, minutes=15, stretch=True)
def reduce_block(trial: Trial) -> None:
    """One block's sum, started and not waited for"""
    sizes = random_sizes(trial)
    pieces, last = _pieces(sizes), sizes["L"] - 1
    for W, layer in ((3, 1), (2, None), (2, 0), (3, last), (1, 1), (1, None)):
        _block_case(trial, trial.normal(W, pieces[-1][3], mean=0.5), pieces, layer)
    large = _pieces(sizes | {"C": 256, "Vp": 2048})
    allocated = trial.probe(probes.bytes_allocated_alone, pieces=large, layers=[last, None])
    if allocated > 1 << 18:
        trial.fail(
            f"correct, but with one rank it allocates {allocated / 1e6:.1f} MB",
            mistake="The trainer calls this for every block of every step, even with one rank. "
            "Slices cost next to nothing; masks, index arrays and copies grow with the model.",
        )


def _block_case(
    trial: Trial, grads: np.ndarray, pieces: list[probes.PieceFields], layer: int | None
) -> None:
    W, total = len(grads), grads.sum(axis=0, dtype=np.float64)
    errors = {
        "A piece only says where the numbers are. Send that part of `grads`.": "is no array",
        "`layer` may be None, which cannot be an index or be ordered.": "NoneType",
    }
    with trial.errors_mean(errors | CALL_ERRORS):
        results = trial.probe(probes.reduce_one, grads=grads, pieces=pieces, layer=layer)

    def places(*layers: int | None) -> np.ndarray:
        return np.concatenate([np.arange(a, b) for _, its, a, b in pieces if its in layers])

    def summed(rank: int, where: Any, values: np.ndarray = total) -> np.ndarray:
        result = grads[rank].astype(np.float64)
        result[where] = values[where]
        return result

    own = places(layer)
    for rank, got in enumerate(results):
        if got["copied"]:
            trial.fail(
                "it gave `all_reduce` a copy, so the sum does not land in grads",
                mistake="Joining pieces, indexing by an array and arithmetic all make a copy. "
                "A slice is a view.",
            )
        if got["waited"]:
            trial.fail(
                "it waited for the sum",
                mistake="While it waits, the backward pass stands still, and nothing overlaps. "
                "The caller waits, once, after the last block.",
            )
        mistakes = {
            f"Nothing was summed for layer={layer}. Both 0 and None are false in an `if`, and "
            "both have pieces.": grads[rank],
            "The whole buffer was summed, with the blocks that are not finished yet.": total,
            "This sums everything from the first piece to the last. Other layers' pieces lie "
            "between them.": summed(rank, slice(own[0], own[-1] + 1)),
            "Block 0 and the tensors outside the blocks were confused: 0 and None are both "
            "false, but they are not equal.": summed(rank, places(None if layer == 0 else 0)),
            "This sums the tensors outside the blocks along with a block. They go once, when "
            "`layer` is None.": summed(rank, places(layer or 0, None)),
            "This is the mean. Only sum here: the passes have already divided.": (
                summed(rank, own, total / W)
            ),
            "Each piece runs one too far: `stop` is already one past its end.": (
                summed(rank, np.minimum(np.union1d(own, own + 1), len(total) - 1))
            ),
        }
        name = f"grads on rank {rank} of {W} (layer={layer})"
        trial.close(name, got["grads"], summed(rank, own), mistakes)
        if got["sent"] > len(own):
            trial.fail(
                f"it sent {got['sent']} numbers, and layer={layer} has {len(own)}",
                mistake="A piece was sent more than once, and would be summed again. Is the call "
                "inside the loop that builds the list?",
            )


@check("A4.accumulate", points=12, difficulty=3, minutes=25, seconds=180)
def accumulate(trial: Trial) -> None:
    """A step's passes, with the sums behind the last"""
    _scripted_cases(trial)
    _real_case(trial, "cpu")


@check(
    "A4.data_parallel_on_gpu",
    points=4,
    exercise="A4.accumulate",
    needs=a_gpu,
    seeded=False,
    seconds=180,
)
def data_parallel_on_gpu(trial: Trial) -> None:
    """The same gradient from CUDA kernels and NCCL"""
    _scripted_cases(trial)  # they name a mistake at once, where real ranks might hang
    _real_case(trial, "cuda")


def _scripted_cases(trial: Trial) -> None:
    many = trial.sizes(1, low=4, high=6)[0]
    for W, passes in ((3, many), (2, 1), (1, 3), (1, 1)):
        L, n = trial.sizes(2, low=3, high=7)
        _scripted_case(trial, trial.normal(W, passes, L + 1, n), trial.normal(W, passes, mean=5))


def _scripted_case(trial: Trial, gradients: np.ndarray, losses: np.ndarray) -> None:
    W, passes, rows, n = gradients.shape
    stale = trial.normal(rows, n)
    errors = {
        "The engine always calls `block_done`. To have nothing happen, give it a function that "
        "does nothing; and pass `reduce` itself, without calling it.": "object is not callable",
        "`share` carries only what JSON can hold. Make the number a Python float.": (
            "JSON serializable"
        ),
        "The engine calls `block_done` with one argument, the layer.": "0 positional arguments",
        "Every rank must call `share` and `reduce`: one that stays out leaves the others "
        "waiting.": "Deadlock",
        "`next_batch` gives a pair, the tokens and then their targets, and moves on each time "
        "that it is called.": "do not belong",
        "`engine.accumulate` takes four arguments: tokens, targets, scale and block_done.": (
            "accumulate() missing"
        ),
    }
    with trial.errors_mean(errors):
        results = trial.probe(probes.scripted_step, stale=stale, gradients=gradients, losses=losses)
    gradients, losses = gradients.astype(np.float64), losses.astype(np.float64)
    mean = gradients.mean(axis=(0, 1))
    for rank, got in enumerate(results):
        where = f"on rank {rank} of {W} (passes={passes})"
        _require_batches(trial, got, passes)
        if W > 1:
            _require_schedule(trial, got["reductions"], passes, L=rows - 1)
        if got["replaced"]:
            trial.fail(
                "it replaced engine.grads by another array",
                mistake="The model goes on writing to the old one. Change it in place.",
            )
        mistakes = {
            "The last step's gradients are still in it: zero them first.": mean + W * stale,
            "The scale allows for the passes, but not for the ranks. `reduce` only sums.": mean * W,
            "The scale allows for the ranks, but not for the passes.": mean * passes,
            "The scale multiplies by W, and should divide. Are brackets missing?": mean * W**2,
            "The scale multiplies by the passes, and should divide. Are brackets missing?": (
                mean * passes**2
            ),
            "This is the sum over all the batches: `scale` should make it their mean.": (
                mean * W * passes
            ),
            "Only the last pass is in it. Zero the gradients once, before the first.": (
                gradients[:, -1].mean(axis=0) / passes
            ),
            "The engine already takes the mean over a batch's tokens: leave B and T out.": mean / 6,
        }
        trial.close(f"the gradient {where}", got["grads"], mean, mistakes)
        loss = losses.mean()
        mistakes = {
            "This is the rank's own mean loss. The other ranks saw other tokens.": (
                losses[rank].mean()
            ),
            "This is the rank's own part of the mean. Add the other ranks' parts.": (
                losses[rank].mean() / W
            ),
            "The losses were not divided by the number of ranks.": loss * W,
            "The losses were not divided by the number of passes.": loss * passes,
            "This is the sum of the losses: the engine's `scale` applies only to the gradient.": (
                losses.sum()
            ),
            "Only the last pass's loss was kept.": losses[:, -1].mean(),
            "Only the last pass's loss was kept: add them up.": losses[:, -1].mean() / passes,
        }
        trial.close(f"the loss {where}", got["loss"], np.array(loss), mistakes)


def _require_batches(trial: Trial, got: dict[str, Any], passes: int) -> None:
    if len(got["batches"]) != passes:
        trial.fail(
            f"it made {len(got['batches'])} passes, not {passes}",
            mistake="`passes` is what each rank makes, the last one included.",
        )
    if sorted(got["batches"]) != list(range(passes)) or got["drawn"] != passes:
        trial.fail(
            f"it drew {got['drawn']} batch(es) for {passes} passes, and used {got['batches']}",
            mistake="Each pass takes one new batch. The loader already skips the other ranks'.",
        )


def _require_schedule(trial: Trial, reductions: list[Any], passes: int, L: int) -> None:
    """A reduction is (its layer, the passes begun, the parts that the latest had finished)."""

    def fail(message: str, mistake: str) -> NoReturn:
        calls = [f"reduce({layer}) in pass {number}" for layer, number, _ in reductions]
        detail = ", ".join(calls[: L + 2] + ["..."] * (len(calls) > L + 2))
        trial.fail(message, detail and f"With passes={passes} and L={L}: {detail}", mistake)

    if any(number < passes for _, number, _ in reductions):
        fail(
            "it started a sum before the last pass",
            "Only the last pass reduces. Later passes would add to an array that is being summed, "
            "and a second sum would count the first one W times.",
        )
    counts = Counter(layer for layer, _, _ in reductions)
    if any(layer not in counts for layer in range(L)):
        fail(
            "some blocks were never summed over the ranks",
            "The last pass must get `reduce` as its `block_done`. Does your test for the last "
            "pass ever come true? The call for None leaves out the blocks.",
        )
    if None not in counts:
        fail(
            "the tensors outside the blocks were never summed over the ranks",
            "The engine announces only blocks. The embeddings need a call of your own.",
        )
    if max(counts.values()) > 1:
        fail("some gradients were summed twice", "Each layer, and None, is reduced exactly once.")
    if any(done < (L + 1 if layer is None else L - layer) for layer, _, done in reductions):
        fail(
            "it started to sum gradients that were not complete",
            "A block is complete when the engine announces it; the embeddings only when the "
            "pass has returned.",
        )
    if all(done > L for _, _, done in reductions):
        fail(
            "every sum started after the backward pass had ended",
            "Nothing overlaps. Let the engine call `reduce` as it finishes each block.",
        )


def _real_case(trial: Trial, device: str) -> None:
    """Two processes, two steps: each rank's gradient is PyTorch's for the whole batch."""
    W, passes, steps, B, T = 2, 3, 2, 2, 8
    sizes = {"P": 11, "V": 29, "L": 3, "NH": 2, "C": 16, "Vp": 32}
    params = random_parameters(trial, sizes)
    params["wte"][sizes["V"] :] = 0
    per_step = W * passes * B * T
    tokens = trial.tokens(steps * per_step + 1, below=sizes["V"])
    job = {"sizes": sizes, "tokens": tokens.tolist(), "B": B, "T": T, "device": device}
    job["weights"] = _flat(params).tolist()
    results = trial.probe(probes.real_steps, job=job, W=W, passes=passes, steps=steps)
    oracle = Oracle(params, sizes["NH"], sizes["V"])
    for step in range(steps):
        text = tokens[step * per_step : (step + 1) * per_step + 1]
        batch = text[:-1].reshape(-1, T), text[1:].reshape(-1, T)
        gradient, mean_loss = _flat(oracle.gradients(*batch)), np.array(oracle.loss(*batch))
        for rank in range(W):
            loss, grads = results[rank][step]
            where = f"of step {step + 1} on rank {rank} of {W} real processes"
            trial.close(f"the gradient {where}", grads, gradient, tolerance=PASS_TOLERANCE)
            trial.close(f"the loss {where}", loss, mean_loss)


def _flat(tensors: dict[str, np.ndarray]) -> np.ndarray:
    return np.concatenate([tensors[name].ravel() for name in NAMES])
