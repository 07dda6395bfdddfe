"""The operations of a training step, with products by cuBLASLt and attention by cuDNN."""

import functools
import importlib
from types import SimpleNamespace
from typing import Any

from gpt2lib.cuda import linear, own
from gpt2lib.cuda.arrays import Array, bfloat16
from gpt2lib.cuda.attention import head_size

_MODULES = {"cuBLASLt": "gpt2lib.cuda.cublaslt", "cuDNN": "gpt2lib.cuda.cudnn_attention"}


@functools.cache
def _library(name: str) -> Any:
    return importlib.import_module(_MODULES[name])


@functools.cache
def missing() -> dict[str, str]:
    """The libraries that do not load here, each with the reason."""
    reasons = {}
    for name in _MODULES:
        try:
            _library(name).handle()
        except Exception as error:  # each loader has exceptions of its own
            reasons[name] = f"{type(error).__name__}: {error}".splitlines()[0]
    return reasons


def _product(*arrays: Any, **layout: bool) -> None:
    _library("cuBLASLt").matmul_cublaslt(*arrays, **layout)


matmul_forward = functools.partial(linear.matmul_forward, product=_product)
matmul_backward = functools.partial(linear.matmul_backward, product=_product)


def _suits_cudnn(out: Array, lse: Array) -> bool:
    HS = head_size(out, lse)
    return bool(out.dtype == bfloat16 and HS % 8 == 0 and HS <= 128 and lse.shape[2] > 1)


# Both kinds of attention keep the same lse, so either can follow the other.
def attention_forward(out: Array, lse: Array, qkv: Array) -> None:
    if not (_suits_cudnn(out, lse) and _library("cuDNN").try_forward(out, lse, qkv)):
        own.attention_forward(out, lse, qkv)


def attention_backward(dqkv: Array, dout: Array, out: Array, lse: Array, qkv: Array) -> None:
    if not (_suits_cudnn(out, lse) and _library("cuDNN").try_backward(dqkv, dout, out, lse, qkv)):
        own.attention_backward(dqkv, dout, out, lse, qkv)


def with_tf32() -> SimpleNamespace:
    """These operations, with float32 products on the tensor cores."""
    product = functools.partial(_product, tf32=True)
    ops = SimpleNamespace(**{name: getattr(own, name) for name in own.__all__})
    ops.matmul_forward = functools.partial(linear.matmul_forward, product=product)
    ops.matmul_backward = functools.partial(linear.matmul_backward, product=product)
    return ops


def __getattr__(name: str) -> Any:
    """Every other operation is the book's own."""
    if name in own.__all__:
        return getattr(own, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
