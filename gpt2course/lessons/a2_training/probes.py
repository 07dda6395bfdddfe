"""Probes for A2/03_training."""

import copy
import inspect
import operator
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

Tensors = dict[str, np.ndarray]
# An operation's name, then for each argument what it is called and whether it held NaN.
Call = tuple[str, list[tuple[str, bool]]]


def _place(array: np.ndarray) -> tuple[int, tuple[int, ...]]:
    return array.ctypes.data, array.shape


def _recording(ops: ModuleType, owners: Mapping[str, Tensors], calls: list[Call]) -> ModuleType:
    """The same operations, noting which tensors each call was given."""
    from gpt2lib.interfaces import OPERATIONS

    names = {}
    for owner, tensors in owners.items():
        for name, tensor in tensors.items():
            names[_place(tensor)] = f'{owner}["{name}"]'
            if tensor.ndim > 1:
                names |= {_place(part): f'{owner}["{name}"][{i}]' for i, part in enumerate(tensor)}

    def describe(value: Any) -> tuple[str, bool]:
        if not isinstance(value, np.ndarray):
            return ("None" if value is None else "…"), False
        return names.get(_place(value), "…"), bool(np.isnan(value).any())

    def wrap(name: str) -> Callable[..., Any]:
        function = getattr(ops, name)

        def recorded(*args: Any, **kwargs: Any) -> Any:
            given = inspect.signature(function).bind(*args, **kwargs).args
            calls.append((name, [describe(value) for value in given]))
            return function(*args, **kwargs)

        return recorded

    recording = ModuleType("ops")
    vars(recording).update({name: wrap(name) for name in OPERATIONS})
    return recording


def backward(
    sizes: dict[str, int], params: Tensors, grads: Tensors, tokens: np.ndarray, dlogits: np.ndarray
) -> dict[str, Any]:
    """One forward and one backward pass: the gradients, the calls made, and any input altered."""
    from gpt2lib import plain
    from gpt2lib.config import Config
    from gpt2lib.gpt2 import (
        activation_shapes,
        allocate,
        block_parameters,
        gpt2_backward,
        gpt2_forward,
        scratch_shapes,
    )

    config = Config(**sizes)
    acts = allocate(activation_shapes(config, *tokens.shape))
    gpt2_forward(acts, params, tokens, plain)
    shapes = scratch_shapes(config, *tokens.shape)
    dacts = {name: np.full(shape, np.nan, np.float32) for name, shape in shapes.items()}
    dacts["logits"][...] = dlogits

    inputs = {f'acts["{name}"]': tensor for name, tensor in acts.items()}
    inputs |= {f'params["{name}"]': tensor for name, tensor in params.items()}
    before = {name: tensor.tobytes() for name, tensor in inputs.items()}
    calls: list[Call] = []
    owners = {"grads": grads, "dacts": dacts, "acts": acts, "params": params}
    ops = _recording(plain, owners, calls)
    announced: list[tuple[int, Tensors]] = []

    def block_done(layer: int) -> None:
        announced.append((operator.index(layer), copy.deepcopy(block_parameters(grads, layer))))

    vars(ops)["block_done"] = block_done
    # Copies of the dictionaries: as in the model, only what is written into the arrays counts.
    gpt2_backward(dict(grads), dict(dacts), dict(acts), dict(params), tokens, ops)
    changed = [name for name, tensor in inputs.items() if tensor.tobytes() != before[name]]
    wiped = not dacts["logits"].any()
    early = [
        layer
        for layer, then in announced
        if any(then[name].tobytes() != grads[name][layer].tobytes() for name in then)
    ]
    blocks = {"announced": [layer for layer, _ in announced], "too_early": early}
    return {"grads": grads, "calls": calls, "changed": changed, "dlogits_wiped": wiped} | blocks


def initialised(sizes: dict[str, int], seed: int) -> Tensors:
    """What `initialise` leaves in a buffer that starts as NaN."""
    from gpt2lib.config import Config
    from gpt2lib.data.mt19937 import MT19937
    from gpt2lib.gpt2 import initialise, named_views, parameter_shapes, total_size

    config = Config(**sizes)
    shapes = parameter_shapes(config)
    flat = np.full(total_size(shapes), np.nan, np.float32)
    initialise(named_views(flat, shapes), config, MT19937(seed))
    return named_views(flat, shapes)


def save_gradients(weights: str, tokens: np.ndarray, targets: np.ndarray, folder: str) -> None:
    """Write each gradient to NAME.npy. Together they are too large to send."""
    from gpt2lib.cpu.model import GPT2

    model = GPT2.load(weights, ops="plain")
    model.forward(tokens, targets)
    model.backward()
    for name, gradient in model.grads.items():
        np.save(Path(folder, f"{name}.npy"), gradient, allow_pickle=False)


def training_losses(
    weights: str, tokens: np.ndarray, targets: np.ndarray, steps: int, adamw: dict[str, float]
) -> list[float]:
    """The loss before each of these steps on one batch."""
    from gpt2lib.cpu.model import GPT2

    model = GPT2.load(weights, ops="plain")
    losses = [model.forward(tokens, targets)]
    while len(losses) < steps:
        model.zero_grad()
        model.backward()
        model.update(**adamw)
        losses.append(model.forward(tokens, targets))
    return losses
