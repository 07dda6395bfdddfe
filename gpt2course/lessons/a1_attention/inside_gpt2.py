"""Runs GPT-2 on a student's operations, for A1/03. It is kept off that page, since wiring the
operations together is the next notebook's exercise."""

from collections.abc import Callable
from typing import Any

import numpy as np

Attend = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


def look_inside(
    config: Any, params: dict[str, np.ndarray], ids: list[int], attend: Attend
) -> tuple[np.ndarray, np.ndarray]:
    """Every block's `qkv`, as (L, T, 3C), and its attention weights, as (L, NH, T, T)."""
    from gpt2lib.plain import (
        encoder_forward,
        gelu_forward,
        layernorm_forward,
        matmul_forward,
        residual_forward,
    )

    def apply(operation: Callable[..., None], x: np.ndarray, name: str, *more: Any) -> np.ndarray:
        weight, bias = params[f"{name}w"][layer], params[f"{name}b"][layer]
        out = np.empty((1, len(ids), len(bias)), np.float32)
        operation(out, *more, x, weight, bias)
        return out

    def enter(norm: str, linear: str) -> np.ndarray:
        statistics = np.empty((2, 1, len(ids)), np.float32)
        return apply(matmul_forward, apply(layernorm_forward, stream, norm, *statistics), linear)

    def leave(x: np.ndarray, linear: str) -> np.ndarray:
        total = np.empty_like(stream)
        residual_forward(total, stream, apply(matmul_forward, x, linear))
        return total

    stream = np.empty((1, len(ids), config.C), np.float32)
    encoder_forward(stream, np.array([ids]), params["wte"], params["wpe"])
    inputs, weights = [], []
    for layer in range(config.L):  # noqa: B007, since `apply` reads it
        inputs.append(enter("ln1", "qkv"))
        blended, att = attend(inputs[-1], config.NH)
        weights.append(att)
        stream = leave(blended, "attproj")
        hidden = enter("ln2", "fc")
        gelu_forward(hidden, hidden)
        stream = leave(hidden, "fcproj")
    return np.concatenate(inputs), np.concatenate(weights)
