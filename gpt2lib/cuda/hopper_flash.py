"""Launchers of flash attention on TMA and wgmma. Grouped queries need no copies here."""

from gpt2lib.arrays import Array, scratch
from gpt2lib.cuda.attention import SPAN, suits_flash
from gpt2lib.cuda.hopper import boxes_of
from gpt2lib.cuda.launch import TensorMap, as_rows, launch

SHARED_BYTES = 6 * 8192 + 2048  # `Tiles`, in hopper_flash.cuh


def suits(out: Array, lse: Array) -> bool:
    """bf16, heads of 64 channels, and sequences of whole tiles."""
    return suits_flash(out, lse) and lse.shape[2] % SPAN == 0


def _sizes(out: Array, lse: Array, qkv: Array) -> tuple[int, int, int, int]:
    """A sequence's tiles, NH, B, and how many heads of queries share one of keys."""
    if not suits(out, lse):
        raise ValueError(f"this needs bfloat16, heads of {SPAN}, and T to be a multiple of {SPAN}")
    (B, NH, T), C = lse.shape, out.shape[2]
    return T // SPAN, NH, B, 2 * C // (qkv.shape[2] - C)


def forward(out: Array, lse: Array, qkv: Array) -> None:
    """As `flash_forward`."""
    tiles, NH, B, group = _sizes(out, lse, qkv)
    args = out, lse, boxes_of(as_rows(qkv))
    launch("hopper_flash_forward", (tiles, NH, B), 128, args, SHARED_BYTES, GROUP=group)


def backward(dqkv: Array, dout: Array, out: Array, lse: Array, qkv: Array) -> None:
    """As `flash_backward`."""
    tiles, NH, B, group = _sizes(out, lse, qkv)
    delta, boxes = scratch(lse, lse.shape), [boxes_of(as_rows(array)) for array in (qkv, dout)]
    args = [dqkv, delta, dout, out, lse, *boxes]
    launch("hopper_flash_queries", (tiles, NH, B), 128, args, SHARED_BYTES, GROUP=group)
    args = [dqkv, *boxes, *(TensorMap(as_rows(array), box=(1, SPAN)) for array in (lse, delta))]
    launch("hopper_flash_keys", (tiles, NH // group, B), 128, args, SHARED_BYTES, GROUP=group)
