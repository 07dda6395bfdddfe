"""The operations of a training step, on the book's kernels alone."""

from functools import partial
from typing import Any

from gpt2lib.cuda import attention, flash, linear
from gpt2lib.cuda.arrays import Array, bfloat16
from gpt2lib.cuda.classifier import classifier
from gpt2lib.cuda.elementwise import gelu_backward, gelu_forward
from gpt2lib.cuda.encoder import encoder_backward, encoder_forward
from gpt2lib.cuda.layernorm import layernorm_backward, layernorm_forward, residual_layernorm_forward
from gpt2lib.cuda.matmul import matmul_tiled
from gpt2lib.cuda.tensor_cores import matmul_tensor_cores

__all__ = [
    "attention_backward",
    "attention_forward",
    "classifier",
    "encoder_backward",
    "encoder_forward",
    "gelu_backward",
    "gelu_forward",
    "layernorm_backward",
    "layernorm_forward",
    "matmul_backward",
    "matmul_forward",
    "residual_layernorm_forward",
]


def _product(out: Array, a: Array, *rest: Any, **layout: bool) -> None:
    (matmul_tensor_cores if a.dtype == bfloat16 else matmul_tiled)(out, a, *rest, **layout)


matmul_forward = partial(linear.matmul_forward, product=_product)
matmul_backward = partial(linear.matmul_backward, product=_product)


def attention_forward(out: Array, lse: Array, qkv: Array) -> None:
    if flash.suits_flash(out, lse):
        flash.flash_forward(out, lse, qkv)
    else:
        attention.attention_forward(out, lse, qkv)


def attention_backward(dqkv: Array, dout: Array, out: Array, lse: Array, qkv: Array) -> None:
    if flash.suits_flash(out, lse):
        flash.flash_backward(dqkv, dout, out, lse, qkv)
    else:
        attention.attention_backward(dqkv, dout, out, lse, qkv)
