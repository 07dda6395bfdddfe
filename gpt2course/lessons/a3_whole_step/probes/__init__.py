"""Probes for A3/09_whole_step."""

import inspect
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpt2course.lessons.a3_whole_step.probes import numpy_ops

Tensors = dict[str, np.ndarray]
# An operation's name, what each of its arguments is called, and its trouble, if it had any:
# "shapes" that do not fit, or an "overlap" of output and input, on which a kernel would race.
Call = tuple[str, dict[str, str], str]


def _recording(owners: Mapping[str, Tensors], calls: list[Call]) -> Any:
    """The numpy operations, noting which tensors each call was given."""
    names = {id(x): f'{owner}["{name}"]' for owner in owners for name, x in owners[owner].items()}
    names[id(None)] = "None"

    def wrap(op: str) -> Callable[..., None]:
        function = getattr(numpy_ops, op)

        def recorded(*args: Any, **kwargs: Any) -> None:
            given = inspect.signature(function).bind(*args, **kwargs).arguments
            first, *rest = given.values()
            overlap = any(np.shares_memory(first, other) for other in rest)
            trouble = "overlap" if overlap and op.startswith(("matmul", "attention")) else ""
            try:
                with np.errstate(all="ignore"):
                    function(**given)
            except ValueError:
                trouble = "shapes"
            calls.append((op, {k: names.get(id(x), "…") for k, x in given.items()}, trouble))

        return recorded

    return SimpleNamespace(**{op: wrap(op) for op in numpy_ops.__all__})


def _buffers(sizes: dict[str, int], filled: Tensors) -> tuple[Tensors, Tensors]:
    """A block's activations and gradients, sharing memory as in the model. NaN unless `filled`."""
    from gpt2lib.config import Config
    from gpt2lib.cuda.memory import FLOAT32, allocate

    def new(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        return np.full(shape, np.nan, dtype)

    B, T, _ = filled["x"].shape
    _, blocks, dacts = allocate(Config(**sizes), B, T, FLOAT32, 0, new)
    for name, values in filled.items():
        blocks[0][name][...] = values
    # Views, so that two names for one array can be told apart.
    return blocks[0], {name: array.view() for name, array in dacts.items()}


def forward(sizes: dict[str, int], filled: Tensors, p: Tensors) -> dict[str, Any]:
    from gpt2lib.cuda.step import block_forward

    a, _ = _buffers(sizes, filled)
    calls: list[Call] = []
    # Copies of the dictionaries: only what is written into the arrays counts.
    block_forward(dict(a), dict(p), _recording({"a": a, "p": p}, calls))
    return {"a": a, "p": p, "calls": calls}


def backward(
    sizes: dict[str, int], filled: Tensors, p: Tensors, g: Tensors, dout: np.ndarray
) -> dict[str, Any]:
    from gpt2lib.cuda.step import block_backward

    a, d = _buffers(sizes, filled)
    d["stream"][...] = dout
    calls: list[Call] = []
    ops = _recording({"g": g, "d": d, "a": a, "p": p}, calls)
    block_backward(dict(g), dict(d), dict(a), dict(p), ops)
    return {"g": g, "d": d, "a": a, "p": p, "calls": calls}


def training_step(
    sizes: dict[str, int],
    flat: np.ndarray,
    tokens: np.ndarray,
    targets: np.ndarray,
    settings: dict[str, float],
) -> dict[str, Any]:
    """One step of the real kernels on ptxsim, with as many buffers shared as can be."""
    from gpt2lib.config import Config
    from gpt2lib.cuda.model import GPT2

    model = GPT2(Config(**sizes), flat, precision="fp32", simulate=True, recompute=2)
    loss = model.forward_backward(tokens, targets)
    model.update(**settings)
    return {"loss": loss, "grads": model.grads, "flat": model.flat_params}


def update(
    arrays: Tensors,
    shapes: dict[str, tuple[int, ...]],
    step: int,
    settings: dict[str, float],
    clip: float | None,
    bf16: bool,
) -> tuple[Any, Tensors]:
    """What `gpt2_update` returns, and the five arrays as it leaves them."""
    from ml_dtypes import bfloat16

    from gpt2lib.arrays import to_host
    from gpt2lib.cuda.step import gpt2_update
    from gpt2lib.interfaces import AdamW, OptimiserState

    weights = arrays["masters"].astype(bfloat16) if bf16 else arrays["masters"]
    state = OptimiserState(weights, **arrays)
    norm = gpt2_update(state, shapes, step, AdamW(**settings), clip)
    return norm, {name: to_host(array) for name, array in state._asdict().items()}


def utilisation(sizes: dict[str, int], T: int, tokens_per_second: float, peak: float) -> Any:
    from gpt2lib.config import Config
    from gpt2lib.cuda.step import mfu

    return mfu(Config(**sizes), T, tokens_per_second, peak)
