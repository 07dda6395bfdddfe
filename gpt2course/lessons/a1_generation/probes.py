"""Probes for A1/05_generation."""

import numpy as np

from gpt2course.lessons.a1_gpt2.probes import Arrays, watched_operations


def step(
    logits: np.ndarray, cache: np.ndarray, params: Arrays, token: int, position: int
) -> tuple[np.ndarray, np.ndarray, Arrays, list[str]]:
    """The logits, the cache and the parameters afterwards, and the operations that were used."""
    from gpt2lib.cpu.generation import cached_step

    ops, called = watched_operations()
    cached_step(logits, cache, dict(params), token, position, ops)
    return logits, cache, params, sorted(called)
