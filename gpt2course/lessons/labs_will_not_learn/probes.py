"""Probes for labs/01_will_not_learn, whose exercises take functions."""

import importlib
from typing import Any

import numpy as np

MODULE = "gpt2lib.labs.will_not_learn"


def influence(table: np.ndarray, mixing: np.ndarray, tokens: np.ndarray, b: int, t: int) -> Any:
    """On a linear model that, like the real one, reuses its buffer. Also gives the tokens back."""
    buffer = np.empty((*tokens.shape, len(table)))

    def logits_of(ids: np.ndarray) -> np.ndarray:
        buffer[...] = np.tensordot(mixing, table[ids])
        return buffer

    return importlib.import_module(MODULE).influence(logits_of, tokens, b, t), tokens


def call_attention(qkv: np.ndarray, result: np.ndarray) -> Any:
    """What it returns when the layer returns `result`, and each (x, mask) that the layer got."""
    given = []

    def layer(x: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        given.append([np.array(x), None if mask is None else np.array(mask)])
        return result.copy()

    return importlib.import_module(MODULE).call_attention(qkv, layer), given
