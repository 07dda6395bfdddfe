"""Probes for A1/04_gpt2."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


def watched_operations() -> tuple[ModuleType, set[str]]:
    """The plain operations, and a set that collects the names of those that get called."""
    from gpt2lib import plain
    from gpt2lib.interfaces import OPERATIONS

    ops, called = ModuleType("ops"), set()

    def watch(name: str) -> Callable[..., Any]:
        def operation(*args: Any, **kwargs: Any) -> Any:
            called.add(name)
            return getattr(plain, name)(*args, **kwargs)

        return operation

    for name in OPERATIONS:
        setattr(ops, name, watch(name))
    return ops, called


def shapes(sizes: dict[str, int]) -> Any:
    from gpt2lib.config import Config
    from gpt2lib.gpt2 import parameter_shapes

    return parameter_shapes(Config(**sizes))


def views(flat: np.ndarray, shapes: dict[str, tuple[int, ...]]) -> tuple[Any, Any]:
    """The tensors as they are returned, and again after the buffer has been zeroed."""
    from gpt2lib.gpt2 import named_views

    tensors = named_views(flat, shapes)
    if not isinstance(tensors, dict):
        return tensors, tensors
    before = {name: np.array(tensor) for name, tensor in tensors.items()}
    flat[...] = 0
    return before, tensors


def forward(acts: Arrays, params: Arrays, tokens: np.ndarray) -> tuple[Arrays, Arrays, list[str]]:
    """The caller's activations and parameters afterwards, and the operations that were used."""
    from gpt2lib.gpt2 import gpt2_forward

    ops, called = watched_operations()
    gpt2_forward(dict(acts), dict(params), tokens, ops)
    return acts, params, sorted(called)


def _load_124M(folder: str) -> tuple[Any, Arrays]:
    """A tensor at a time, in half the time of `load_model`, which first vets the whole file."""
    from safetensors import safe_open

    from gpt2lib.config import Config
    from gpt2lib.gpt2 import named_views, parameter_shapes, total_size
    from gpt2lib.huggingface import _pairs

    config = Config.from_descriptor("d12")
    shapes = parameter_shapes(config)
    params = named_views(np.zeros(total_size(shapes), np.float32), shapes)
    with safe_open(Path(folder, "model.safetensors"), "numpy") as file:
        for ours, layer, theirs in _pairs(config.L):
            tensor = file.get_tensor(theirs)
            if layer is None:
                params[ours][: len(tensor)] = tensor
            else:
                for row in range(0, len(tensor), 64):  # in strips that stay in the cache
                    params[ours][layer].T[row : row + 64] = tensor[row : row + 64]
    return config, params


def pretrained(folder: str, tokens: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """The (B, T, V) logits and the mean loss of GPT-2 124M, which is in this folder."""
    from gpt2lib import plain
    from gpt2lib.gpt2 import activation_shapes, allocate, gpt2_forward

    config, params = _load_124M(folder)
    acts = allocate(activation_shapes(config, *tokens.shape))
    gpt2_forward(acts, params, tokens, plain)
    plain.crossentropy_forward(acts["losses"], acts["probs"], acts["logits"], targets, config.V)
    return acts["logits"][..., : config.V], float(acts["losses"].mean(dtype=np.float64))
