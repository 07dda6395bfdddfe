# Built from the notebook A3/05_attention. Change it there, not here.
"""Launchers of the simple attention kernels, for either precision and any head size."""

from gpt2lib.arrays import Array, scratch
from gpt2lib.cuda.launch import blocks_for, launch

POSITIONS = 64  # for each block


def head_size(out: Array, lse: Array) -> int:
    return int(out.shape[2] // lse.shape[1])


def attention_forward(out: Array, lse: Array, qkv: Array) -> None:
    """Fill out (B, T, C) and the float32 lse (B, NH, T) from qkv (B, T, 3C)."""
    B, NH, T = lse.shape
    grid = blocks_for(T, POSITIONS), NH, B
    launch("attention_forward", grid, POSITIONS, (out, lse, qkv, T), HS=head_size(out, lse))


def attention_delta(dout: Array, out: Array, lse: Array) -> Array:
    """Each position's dout · out, head by head: float32, shaped like lse."""
    B, NH, T = lse.shape
    delta = scratch(lse, lse.shape)
    grid = blocks_for(T, 8), NH, B  # a block is 8 warps, and a warp takes one position
    launch("attention_delta", grid, 8 * 32, (delta, dout, out, T), HS=head_size(out, lse))
    return delta


def attention_backward(dqkv: Array, dout: Array, out: Array, lse: Array, qkv: Array) -> None:
    """Write dqkv (B, T, 3C). `out` and `lse` are the forward pass's."""
    B, NH, T = lse.shape
    args = dqkv, dout, lse, attention_delta(dout, out, lse), qkv, T
    for kernel in ("attention_backward_queries", "attention_backward_keys"):
        launch(kernel, (blocks_for(T, POSITIONS), NH, B), POSITIONS, args, HS=head_size(out, lse))
