"""Probes for primers/02_autodiff, whose exercises take and return more than arrays."""

import importlib
from typing import Any

import numpy as np

MODULE = "gpt2lib.primers.autodiff"


def wave(x: np.ndarray, weights: np.ndarray) -> float:
    """A function in which every entry's slope depends on all the others."""
    return float(np.sin((weights * x).sum()))


def slopes_of_wave(x: np.ndarray, weights: np.ndarray, h: float) -> tuple[Any, np.ndarray]:
    """The answer's gradient, and x as it was left."""
    module = importlib.import_module(MODULE)
    return module.numerical_gradient(lambda moved: wave(moved, weights), x, h), x


def loss_and_gradients(params: list[np.ndarray], x: np.ndarray, labels: np.ndarray) -> Any:
    """None if the loss is no Node. A parameter that the loss does not reach has a zero gradient."""
    module = importlib.import_module(MODULE)
    nodes = [module.Node(param) for param in params]
    loss = module.classifier_loss(nodes, x, labels)
    if not isinstance(loss, module.Node):
        return None
    found = module.gradients(loss)
    return loss.value, [found.get(node, np.zeros_like(node.value)) for node in nodes]
