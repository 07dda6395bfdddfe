"""Following a forward pass step by step, to name the first step that went wrong."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch.nn.functional as F

from gpt2course.checking.trial import Mistakes, Trial
from gpt2course.lessons.common.oracle import Weights
from gpt2course.lessons.common.small_gpt2 import PASS_TOLERANCE, Arrays, block_of, linear, norm

# An activation's name, which slice of it (None for the whole), and known wrong values for it.
Step = tuple[str, int | None, Mistakes]

NO_BIAS = "This linear layer's bias was left out."
NOT_NORMALISED = "This layer read the stream itself. It should read the layer norm's output."
NOT_ADDED = "The branch's result replaced the stream, and should be added to it."
ADDED_TO_NORM = "The branch was added to the layer norm's output. Add it to the stream itself."


def compare_in_order(trial: Trial, got: Arrays, expected: Weights, weights: Weights) -> None:
    _require_every_slice(trial, got)
    for name, index, mistakes in _steps(expected, weights):
        label = f'acts["{name}"]' + ("" if index is None else f"[{index}]")
        where: Any = ... if index is None else index
        if np.isnan(got[name][where]).all():
            trial.fail(
                f"{label} is still NaN, though every step before it is right",
                mistake="Its step is missing, writes to another array, or reads one that is not "
                "yet filled. Pass it as the operation's output, and assign nothing to it: the "
                "backward pass will look for it in the caller's array.",
            )
        trial.close(label, got[name][where], expected[name][where], mistakes, PASS_TOLERANCE)


def _require_every_slice(trial: Trial, got: Arrays) -> None:
    """A wrong index overwrites steps that were right, which would put the blame on them."""
    last_block, first_block = (np.isfinite(got["fch"][i]).all() for i in (-1, 0))
    if last_block and np.isnan(got["stream"][-2:]).all():
        trial.fail(
            'the last block ran, but the last slices of acts["stream"] were never written',
            mistake="Each block fills two new slices of the stream, so block l starts from "
            "slice 2l. Nothing is updated in place.",
        )
    if first_block and not last_block and np.isfinite(got["stream"]).all():
        trial.fail(
            "the stream is filled, but the last block's activations were never written",
            mistake="Each block keeps its own activations, in its own slice of each tensor.",
        )


def _steps(acts: Weights, weights: Weights) -> Iterator[Step]:
    stream, L = acts["stream"], len(weights["ln1w"])
    yield "stream", 0, {}
    for layer in range(L):
        yield from _attention_steps(acts, weights, layer)
        yield from _mlp_steps(acts, weights, layer)
    early = norm(stream[L], weights, "lnf"), norm(stream[-2], weights, "lnf")
    mistakes = {
        "The last layer norm read slice L of the stream, which has 2L + 1.": early[0],
        "The last layer norm read the stream before the last MLP was added.": early[1],
        "The last layer norm read the last block's input, and should read its output.": norm(
            stream[-3], weights, "lnf"
        ),
        "The last layer norm has a gain and a bias of its own.": norm(
            stream[-1], block_of(weights, -1), "ln2"
        ),
    }
    yield from _norm_steps(acts, "lnf", None, mistakes)
    yield "logits", None, {NOT_NORMALISED: F.linear(stream[-1], weights["wte"])}


def _norm_steps(acts: Weights, name: str, layer: int | None, mistakes: Mistakes) -> Iterator[Step]:
    rstd = acts[f"{name}_rstd"] if layer is None else acts[f"{name}_rstd"][layer]
    yield name, layer, mistakes
    yield f"{name}_mean", layer, {"`mean` and `rstd` were passed in the wrong order.": rstd}
    yield f"{name}_rstd", layer, {}


def _attention_steps(acts: Weights, weights: Weights, layer: int) -> Iterator[Step]:
    w, x = block_of(weights, layer), acts["stream"][2 * layer]
    ln1, atty = acts["ln1"][layer], acts["atty"][layer]
    mistakes = {
        "Every block used the first block's weights.": norm(x, block_of(weights, 0), "ln1"),
        "Every block read the embeddings. Each should read what the block before it left.": norm(
            acts["stream"][0], w, "ln1"
        ),
        "The first layer norm used the second one's gain and bias.": norm(x, w, "ln2"),
    }
    yield from _norm_steps(acts, "ln1", layer, mistakes)
    yield "qkv", layer, {NOT_NORMALISED: linear(x, w, "qkv"), NO_BIAS: F.linear(ln1, w["qkvw"])}
    yield "att", layer, {}
    yield "atty", layer, {}
    branch = linear(atty, w, "attproj")
    mistakes = {
        NOT_ADDED: branch,
        ADDED_TO_NORM: ln1 + branch,
        NO_BIAS: x + branch - w["attprojb"],
        "The heads' output went into the stream without its projection, `attproj`.": x + atty,
    }
    yield "stream", 2 * layer + 1, mistakes


def _mlp_steps(acts: Weights, weights: Weights, layer: int) -> Iterator[Step]:
    w, (x, middle) = block_of(weights, layer), acts["stream"][2 * layer : 2 * layer + 2]
    ln2 = acts["ln2"][layer]
    mistakes = {
        "The second layer norm read the stream before attention was added.": norm(x, w, "ln2"),
        "The second layer norm used the first one's gain and bias.": norm(middle, w, "ln1"),
    }
    yield from _norm_steps(acts, "ln2", layer, mistakes)
    mistakes = {
        NOT_NORMALISED: linear(middle, w, "fc"),
        NO_BIAS: F.linear(ln2, w["fcw"]),
        "GELU overwrote `fch`, which the backward pass needs. It fills `fch_gelu`.": (
            acts["fch_gelu"][layer]
        ),
        "The MLP read the first layer norm's output.": linear(acts["ln1"][layer], w, "fc"),
    }
    yield "fch", layer, mistakes
    yield "fch_gelu", layer, {}
    branch, without_gelu = (linear(acts[name][layer], w, "fcproj") for name in ("fch_gelu", "fch"))
    mistakes = {
        NOT_ADDED: branch,
        ADDED_TO_NORM: ln2 + branch,
        NO_BIAS: middle + branch - w["fcprojb"],
        "The MLP was added to the block's input, which loses what attention added.": x + branch,
        "The MLP's second layer read `fch`, from before GELU.": middle + without_gelu,
    }
    yield "stream", 2 * layer + 2, mistakes
