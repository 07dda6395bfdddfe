"""The checks of the whole backward pass: on a tiny random model, and on GPT-2 124M."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course import data
from gpt2course.checking.definition import check
from gpt2course.checking.trial import Failed, Trial
from gpt2course.data import real
from gpt2course.data.store import find_whole
from gpt2course.lessons.a2_training import probes
from gpt2course.lessons.a2_training.calls import leading_to, slip_in
from gpt2course.lessons.a2_training.figures import loss_curves
from gpt2course.lessons.a2_training.probes import Tensors
from gpt2course.lessons.a2_training.shared import IN_A_BLOCK, SHORT_CUTS, shapes_of
from gpt2course.lessons.common import oracle

# A gradient passes through up to 80 float32 operations, there and back, and not through one.
CHAIN_TOLERANCE = 1e-4

# llm.c's test: its settings, PyTorch's loss before each step, and its absolute tolerances.
ADAMW = {"lr": 1e-4, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.01}
LOSSES = (
    *(5.270007, 4.059707, 3.375123, 2.800783, 2.315382),
    *(1.849029, 1.394656, 0.999147, 0.624080, 0.376511),
)
LOSS_TOLERANCE, GRADIENT_TOLERANCE = 1e-2, 2e-2
# Nearly every gradient is smaller than the absolute tolerance; this one makes zeros fail.
RELATIVE_TOLERANCE = 1e-3
GRADIENT_BYTES = 500_000_000

_SHAPES = (
    "An operation was given an array of the wrong shape. Compare the order of its arguments with "
    "the table, and inside the loop use one block's slice of each tensor."
)
_WIPED = (
    '`dacts["logits"]` was cleared, but it holds the gradient that the pass starts from. Clear '
    "only what is added to."
)
_ERRORS = {
    "An operation got too few or too many arguments. A missing bias is passed as None.": "argument",
    "A name is not in that dictionary. `dacts` has only those of `scratch_shapes`, and a block's "
    "slice has nothing from outside the blocks.": "KeyError",
    "The stream has 2L + 1 states, numbered 0 to 2L, and the blocks are 0 to L − 1.": "IndexError",
    _SHAPES: "ValueError",
}


@check("A2.gpt2_backward", points=12, difficulty=3, minutes=35, banned=SHORT_CUTS)
def gpt2_backward(trial: Trial) -> None:
    """The whole backward pass, with tied weights"""
    B, T, NH = trial.sizes(3, high=6)
    C, V = NH * int(trial.rng.integers(4, 7)), int(trial.rng.integers(9, 14))
    _backward_case(trial, {"P": T + 2, "V": V, "L": 3, "NH": NH, "C": C, "Vp": V + 3}, B, T)
    _backward_case(trial, {"P": T + 1, "V": V, "L": 2, "NH": 1, "C": C + 1, "Vp": V}, 1, T + 1)


def _backward_case(trial: Trial, sizes: dict[str, int], B: int, T: int) -> None:
    shapes, V = shapes_of(sizes), sizes["V"]
    params = {
        name: trial.normal(*shape, mean=name in ("ln1w", "ln2w", "lnfw"), std=shape[-1] ** -0.5)
        for name, shape in shapes.items()
    }
    start = {name: trial.normal(*shape, std=0.3) for name, shape in shapes.items()}
    tokens, dlogits = trial.tokens(B, T, below=V), trial.normal(B, T, sizes["Vp"])
    dlogits[..., V:] = 0
    with trial.errors_mean(_ERRORS):
        got = trial.probe(
            probes.backward, sizes=sizes, params=params, grads=start, tokens=tokens, dlogits=dlogits
        )
    if got["changed"]:
        mistake = "The first arguments of a backward operation are written to: pass gradients."
        trial.fail(f"it changed its input {got['changed'][0]}", mistake=mistake)

    expected = _autograd(params, tokens, dlogits, sizes["NH"])
    unskipped = _autograd(params, tokens, dlogits, sizes["NH"], skip_path=False)
    for name, at in _last_first(sizes["L"]):
        label = f'grads["{name}"]' + "".join(f"[{i}]" for i in at)
        before, right = start[name][at], expected[name][at]
        mistakes = {
            "`grads` was cleared or overwritten. It accumulates: clearing is up to the caller.": (
                right
            ),
            "The gradient went back through the branches only. It also passes straight along the "
            "stream, across each residual addition.": before + unskipped[name][at],
        }
        if name == "lnfb" and got["dlogits_wiped"]:
            mistakes[_WIPED] = before
        if name == "wte":
            tied = "`wte` is used twice, and its gradient is the sum of both parts. This lacks the"
            mistakes[f"{tied} classifier's."] = before + expected["encoder"]
            mistakes[f"{tied} encoder's."] = before + right - expected["encoder"]
            mistakes[f"{tied} classifier's, which was wiped out."] = expected["encoder"]
        try:
            trial.close(label, got["grads"][name][at], before + right, mistakes, CHAIN_TOLERANCE)
        except Failed as failed:
            otherwise = (
                "This is the first gradient to go wrong, counting from the logits. Check that each "
                "call's `dout` is what the calls before it wrote, and which slice of the stream's "
                "gradient each one adds to."
            )
            mistake = failed.mistake or slip_in(got["calls"], sizes["L"]) or otherwise
            detail = f"{failed.detail}\n{leading_to(got['calls'], label)}".strip()
            trial.fail(failed.message, detail, mistake)
    if not any(op == "matmul_backward" for op, _ in got["calls"]):
        mistake = "Call the operations through `ops`, so that faster ones can be swapped in."
        trial.fail("the gradients are right, but it does not use `ops`", mistake=mistake)
    _check_announcements(trial, got["announced"], got["too_early"], sizes["L"])


def _check_announcements(trial: Trial, announced: list[int], too_early: list[int], L: int) -> None:
    """A pass may keep silent, since the model then announces for it. What it says must be true."""
    if too_early:
        mistake = "A trainer sends a block's gradients at once, so announce it after its last call."
        trial.fail(f"block {too_early[0]}'s gradients changed after `block_done`", mistake=mistake)
    if len(set(announced) & set(range(L))) != len(announced):
        mistake = "Announce each block once, by its number, from 0 to L − 1."
        trial.fail(f"`block_done` was told {announced}", mistake=mistake)


def _last_first(L: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each tensor or block's slice, in the order in which the backward pass completes them."""
    yield from (("lnfb", ()), ("lnfw", ()))
    for layer in reversed(range(L)):
        yield from ((name, (layer,)) for name in reversed(IN_A_BLOCK))
    yield from (("wpe", ()), ("wte", ()))


def _autograd(
    params: Tensors, tokens: np.ndarray, dlogits: np.ndarray, NH: int, skip_path: bool = True
) -> Tensors:
    """The 16 gradients in float64, and under "encoder" the encoder's part of wte's."""
    w = {name: torch.tensor(array).double().requires_grad_() for name, array in params.items()}
    w["encoder"] = w["wte"].clone()
    x = F.embedding(torch.tensor(tokens), w["encoder"]) + w["wpe"][: tokens.shape[1]]
    for layer in range(len(w["ln1w"])):
        block = {name: w[name][layer] for name in IN_A_BLOCK}
        if skip_path:
            x = oracle.block(x, block, NH)
        else:
            for silenced in ("fcproj", "attproj"):  # a block without one branch is the other half
                half = block | {name: 0 * block[name] for name in (f"{silenced}w", f"{silenced}b")}
                x = oracle.block(x, half, NH) - x + x.detach()
    logits = F.linear(F.layer_norm(x, x.shape[-1:], w["lnfw"], w["lnfb"]), w["wte"])
    gradients = torch.autograd.grad(logits, list(w.values()), torch.tensor(dlogits).double())
    return {name: gradient.numpy() for name, gradient in zip(w, gradients, strict=True)}


def _the_real_data() -> str | None:
    weights = data.find_gpt2()
    if weights and find_whole(real.VAL):
        return None
    missing = "Tiny Shakespeare's validation tokens" if weights else "GPT-2's weights"
    return f"{missing} are not on this machine; `gpt2course data` fetches them"


@check(
    "A2.gpt2_124M",
    points=4,
    exercise="A2.gpt2_backward",
    banned=SHORT_CUTS,
    seconds=900,
    needs=_the_real_data,
    seeded=False,
)
def gpt2_124M(trial: Trial) -> None:
    """GPT-2 124M: PyTorch's 16 gradients, and its loss over ten steps"""
    weights, shard = data.find_gpt2(), find_whole(real.VAL)
    assert weights and shard
    if shutil.disk_usage(trial.folder).free < GRADIENT_BYTES:
        trial.skip("the gradients need 500 MB of temporary disk space; set TMPDIR to where it is")
    ids = np.fromfile(shard, "<u2", count=4 * 64 + 1, offset=1024).astype(np.int32)
    batch = {"tokens": ids[:-1].reshape(4, 64), "targets": ids[1:].reshape(4, 64)}

    trial.probe(probes.save_gradients, weights=weights, folder=trial.folder, **batch)
    _compare_saved_gradients(trial, weights, **batch)

    losses = trial.probe(
        probes.training_losses, weights=weights, steps=len(LOSSES), adamw=ADAMW, **batch
    )
    trial.pictures.append(loss_curves(losses, LOSSES, "llm.c's published", LOSS_TOLERANCE))
    for step, (loss, expected) in enumerate(zip(losses, LOSSES, strict=True)):
        if not abs(loss - expected) <= LOSS_TOLERANCE:
            trial.fail(
                f"the loss at step {step} is {loss:.4f}, not {expected:.4f}",
                mistake="The first gradients were right. Look for something that one pass leaves "
                "behind for the next, or at the update.",
            )


def _compare_saved_gradients(
    trial: Trial, weights: Path, tokens: np.ndarray, targets: np.ndarray
) -> None:
    gradients = oracle.Oracle.from_huggingface(weights).gradients(tokens, targets)
    for name in reversed(oracle.NAMES):
        label, expected = f'grads["{name}"]', gradients.pop(name)
        try:
            got = np.load(trial.folder / f"{name}.npy", mmap_mode="r", allow_pickle=False)
        except (OSError, EOFError):
            trial.fail(f"{label} could not be saved and read back")
        try:
            trial.close(label, got, expected, tolerance=RELATIVE_TOLERANCE)
        except Failed as failed:
            advice = "Pass `A2.gpt2_backward` first: on its small model, it can name the mistake."
            trial.fail(failed.message, failed.detail, advice)
        worst = np.abs(got - expected).max()
        if worst > GRADIENT_TOLERANCE:
            trial.fail(f"an entry of {label} is off by {worst:.1e}, allowed {GRADIENT_TOLERANCE}")
