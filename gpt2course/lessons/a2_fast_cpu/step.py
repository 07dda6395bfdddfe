"""The training step of GPT-2 124M that is timed: its inputs, PyTorch's version, and the record."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gpt2lib.config import Config
from gpt2lib.gpt2 import Tensors, block_parameters, named_views, parameter_shapes, total_size


def recorded() -> dict[str, Any]:
    """What `python benchmarks/cpu_step.py --record` last wrote."""
    return dict(json.loads(Path(__file__).with_name("cpu_step.json").read_bytes()))


def random_weights(config: Config) -> np.ndarray:
    """A flat buffer at GPT-2's initial scale, the same at every call."""
    shapes = parameter_shapes(config)
    flat = np.random.default_rng(0).standard_normal(total_size(shapes), np.float32)
    flat *= 0.02
    params = named_views(flat, shapes)
    for name in ("ln1w", "ln2w", "lnfw"):
        params[name] += 1
    return flat


def pytorch_step(
    config: Config, tokens: np.ndarray, targets: np.ndarray, lr: float, weight_decay: float
) -> Callable[[], float]:
    """Eager PyTorch at its best: fused attention and AdamW, and no slicing of stacked tensors."""
    # Imported here, so that a process that times gpt2lib is not charged for PyTorch's memory.
    import torch
    from torch.nn import functional as F

    from gpt2course.lessons.common.oracle import block

    def leaves(arrays: Tensors) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(array).requires_grad_() for name, array in arrays.items()}

    ids, answers = torch.from_numpy(tokens), torch.from_numpy(targets)
    params = named_views(random_weights(config), parameter_shapes(config))
    params["wte"] = params["wte"][: config.V]
    outer = leaves({name: params[name] for name in ("wte", "wpe", "lnfw", "lnfb")})
    blocks = [leaves(block_parameters(params, layer)) for layer in range(config.L)]
    everything = [tensor for group in (outer, *blocks) for tensor in group.values()]
    optimizer = torch.optim.AdamW(everything, lr, weight_decay=weight_decay, fused=True)

    def step() -> float:
        optimizer.zero_grad()
        x = F.embedding(ids, outer["wte"]) + outer["wpe"][: ids.shape[1]]
        for weights in blocks:
            x = block(x, weights, config.NH)
        x = F.layer_norm(x, (config.C,), outer["lnfw"], outer["lnfb"])
        loss = F.cross_entropy(F.linear(x, outer["wte"]).flatten(0, 1), answers.flatten())
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
