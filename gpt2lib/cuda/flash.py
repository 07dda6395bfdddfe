# Built from the notebook A3/06_flash_attention. Change it there, not here.
"""Launchers of flash attention on the tensor cores: bf16, with heads of 64 channels."""

from gpt2lib.arrays import Array, is_bfloat16
from gpt2lib.cuda.attention import attention_delta, head_size
from gpt2lib.cuda.launch import blocks_for, launch

SPAN = 64


def suits_flash(out: Array, lse: Array) -> bool:
    return is_bfloat16(out) and head_size(out, lse) == SPAN


def flash_grid(out: Array, lse: Array) -> tuple[int, int, int]:
    if not suits_flash(out, lse):
        raise ValueError(f"flash attention needs bfloat16, and heads of {SPAN} channels")
    B, NH, T = lse.shape
    return blocks_for(T, SPAN), NH, B


def flash_forward(out: Array, lse: Array, qkv: Array) -> None:
    """Fill out (B, T, C) and the float32 lse (B, NH, T) from qkv (B, T, 3C)."""
    launch("flash_forward", flash_grid(out, lse), 128, (out, lse, qkv, lse.shape[2]))


def flash_backward(dqkv: Array, dout: Array, out: Array, lse: Array, qkv: Array) -> None:
    """Write dqkv (B, T, 3C). `out` and `lse` are the forward pass's."""
    args = dqkv, dout, lse, attention_delta(dout, out, lse), qkv, lse.shape[2]
    for kernel in ("flash_backward_queries", "flash_backward_keys"):
        launch(kernel, flash_grid(out, lse), 128, args)
