"""What the checks of backward passes share: autograd, the `=` or `+=` verdict, and time limits."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from gpt2course.checking.trial import Mistakes, Trial

SECONDS_AT_SCALE = 5


def autograd(
    forward: Callable[..., torch.Tensor], dout: Any, *inputs: np.ndarray
) -> list[np.ndarray]:
    """The gradient of each input, by PyTorch in float64."""
    leaves = [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in inputs]
    upstream = torch.tensor(dout, dtype=torch.float64)
    with torch.enable_grad():
        return [grad.numpy() for grad in torch.autograd.grad(forward(*leaves), leaves, upstream)]


def accumulated(
    trial: Trial,
    name: str,
    got: np.ndarray,
    start: np.ndarray,
    gradient: np.ndarray,
    why: str,
    mistakes: Mistakes | None = None,
) -> None:
    """Fail unless `got` is start + gradient. `mistakes` are wrong gradients, without the start."""
    untouched_where_zero = np.where(gradient == 0, start, gradient)
    known = {
        f"`{name}` has not changed. `{name} = {name} + ...` only points the name at a new array, "
        "and a returned value is ignored: use `+=`.": start,
        f"This is `=` where `+=` is needed: what `{name}` held was lost. {why}": gradient,
        f"This is `=` where `+=` is needed, in the rows that were read. {why}": (
            untouched_where_zero
        ),
        "The sign is wrong. Add the gradient; stepping against it is the optimiser's job.": (
            start - gradient
        ),
    }
    for sentence, wrong in (mistakes or {}).items():
        known[sentence] = start + wrong
        known[f"{sentence} Also, `{name}` needs `+=`, not `=`."] = wrong
    trial.close(name, got, start + gradient, known)


def overwritten(
    trial: Trial,
    name: str,
    got: np.ndarray,
    start: np.ndarray,
    gradient: np.ndarray,
    mistakes: Mistakes | None = None,
    array: str | None = None,
) -> None:
    """Fail unless `got` is the gradient alone. `array` names the argument, if `name` is a part.

    A finite `start` lets `+=` be told from an array that was never written, which NaN would not.
    """
    array = array or name
    known = {
        f"This still holds what it held. `{array} = ...` only points the name at a new array, and "
        f"a returned value is ignored: assign to `{array}[...]`.": start,
        f"This is `+=` where `=` is needed. `{array}` arrives holding rubbish, and has no other "
        "source: overwrite it.": start + gradient,
    }
    for sentence, wrong in (mistakes or {}).items():
        known[sentence] = wrong
        known[f"{sentence} Also, `{array}` needs `=`, not `+=`."] = start + wrong
    trial.close(name, got, gradient, known)


def fast_enough(
    trial: Trial, lengths: Sequence[int], arguments: Callable[[int], dict[str, Any]], advice: str
) -> None:
    """Time the answer at GPT-2's width, on arguments(T) for each T.

    The lengths rise, because a notebook cannot stop a slow answer: it should fail on a short one.
    """
    for T in lengths:
        given = arguments(T)
        with trial.within(SECONDS_AT_SCALE, f"one call at GPT-2's width with T = {T}", advice):
            trial.call(**given)
