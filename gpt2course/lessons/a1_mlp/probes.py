"""Probes for A1/02_mlp."""

import tracemalloc

import numpy as np


def matmul_peak_bytes(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> int:
    """The most memory that the linear layer holds at once, beyond its arguments."""
    from gpt2lib.plain import matmul_forward

    out = np.empty((*x.shape[:2], len(weight)), np.float32)
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        held, _ = tracemalloc.get_traced_memory()
        matmul_forward(out, x, weight, bias)
        return tracemalloc.get_traced_memory()[1] - held
    finally:
        tracemalloc.stop()


def matmul_last_tokens(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Each sequence's last output. Sending all of them would take longer than the product."""
    from gpt2lib.plain import matmul_forward

    out = np.full((*x.shape[:2], len(weight)), np.nan, np.float32)
    matmul_forward(out, x, weight, bias)
    return out[:, -1]


def gelu_in_place(x: np.ndarray) -> np.ndarray:
    from gpt2lib.plain import gelu_forward

    gelu_forward(x, x)
    return x
