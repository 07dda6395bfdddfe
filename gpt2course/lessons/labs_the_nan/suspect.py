"""The suspect of labs/02_the_nan, and the recorder with which the reader follows a step."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpt2course.lessons.common.lab_bench import Operation, replaced, tiny_model
from gpt2lib.config import Config
from gpt2lib.cpu import GPT2

# GELU(x) = x * sigmoid(LINEAR * x + CUBIC * x³)
LINEAR = 2 * (2 / np.pi) ** 0.5
CUBIC = 0.044715 * LINEAR

# What each operation does to its first arguments: overwrite, or update. It only reads the rest.
_WRITES = {
    "encoder_forward": "o",
    "layernorm_forward": "ooo",
    "matmul_forward": "o",
    "attention_forward": "oo",
    "residual_forward": "o",
    "gelu_forward": "o",
    "crossentropy_forward": "oo",
    "crossentropy_backward": "o",
    "matmul_backward": "ouu",
    "layernorm_backward": "uuu",
    "residual_backward": "uo",
    "gelu_backward": "o",
    "attention_backward": "o",
    "encoder_backward": "uu",
    "adamw_update": "uuu",
}


def sigmoid_slope(z: np.ndarray) -> np.ndarray:
    e = np.exp(-z)
    return e / (1 + e) ** 2


def suspect(config: Config, slope: Callable[[np.ndarray], np.ndarray] = sigmoid_slope) -> GPT2:
    """The colleague's model, or with another `slope`, the reader's mended one."""

    def gelu_forward(out: np.ndarray, x: np.ndarray) -> None:
        out[...] = x / (1 + np.exp(-x * (LINEAR + CUBIC * x * x)))

    def gelu_backward(dx: np.ndarray, dout: np.ndarray, x: np.ndarray) -> None:
        z = x * (LINEAR + CUBIC * x * x)
        dx[...] = dout * (1 / (1 + np.exp(-z)) + x * slope(z) * (LINEAR + 3 * CUBIC * x * x))

    return tiny_model(config, gelu_forward=gelu_forward, gelu_backward=gelu_backward)


@dataclass(frozen=True)
class Call:
    """One operation: copies of the arrays that it read, and of those that it wrote."""

    name: str
    read: dict[str, np.ndarray]
    wrote: dict[str, np.ndarray]


def _recorded(name: str, operation: Operation, calls: list[Call]) -> Operation:
    labels = list(inspect.signature(operation).parameters)
    roles = _WRITES[name].ljust(len(labels), "r")

    def run(*arguments: Any) -> None:
        def copies(wanted: str) -> dict[str, np.ndarray]:
            named = zip(labels, roles, arguments, strict=False)
            return {k: a.copy() for k, r, a in named if r in wanted and isinstance(a, np.ndarray)}

        read = copies("ru")
        operation(*arguments)
        calls.append(Call(name, read, copies("ou")))

    return run


@contextmanager
def recording(model: GPT2) -> Iterator[list[Call]]:
    """Meanwhile, each operation that the model runs is added to the list."""
    calls: list[Call] = []
    ops = model.ops
    model.ops = replaced(ops, **{n: _recorded(n, getattr(ops, n), calls) for n in _WRITES})
    try:
        yield calls
    finally:
        model.ops = ops
