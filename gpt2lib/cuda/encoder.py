# Built from the notebook A3/07_two_ends. Change it there, not here.
"""Launchers of the encoder, and the sort that makes its gradient deterministic."""

import numpy as np

from gpt2lib.arrays import Array
from gpt2lib.cuda.launch import blocks_for, launch, packs_in
from gpt2lib.cuda.matmul import bias_backward


def encoder_forward(out: Array, tokens: Array, wte: Array, wpe: Array) -> None:
    """Fill out (B, T, C) from int32 tokens (B, T)."""
    B, T, C = out.shape
    grid = blocks_for(B * T * packs_in(C, out), 256)
    launch("encoder_forward", grid, 256, (out, tokens, wte, wpe, B * T, T, C))


def group_by_token(tokens: np.ndarray, V: int) -> tuple[np.ndarray, np.ndarray]:
    """On the host: token v stands at order[starts[v] : starts[v + 1]] of the flattened batch."""
    flat = tokens.ravel().astype(np.min_scalar_type(V))  # numpy sorts 16-bit keys much faster
    order = np.argsort(flat, kind="stable").astype(np.int32)
    starts = np.zeros(V + 1, np.int32)
    np.cumsum(np.bincount(flat, minlength=V), out=starts[1:])
    return order, starts


def encoder_backward(dwte: Array, dwpe: Array, dout: Array, order: Array, starts: Array) -> None:
    """Add dout (B, T, C) to the float32 gradients of both tables."""
    B, T, C = dout.shape
    threads = min(32 * blocks_for(C, 32), 1024)
    launch("encoder_backward", len(starts) - 1, threads, (dwte, dout, order, starts, C))
    # Every sequence adds the same rows of wpe, just as every token adds the same bias.
    bias_backward(dwpe[:T].reshape(T * C), dout.reshape(B, T * C))
