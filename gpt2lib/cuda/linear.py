# Built from the notebook A3/03_matmul. Change it there, not here.
"""A linear layer's two passes, as three matrix products."""

from collections.abc import Callable

from gpt2lib.cuda.arrays import Array
from gpt2lib.cuda.matmul import bias_backward
from gpt2lib.cuda.shapes import as_rows

Product = Callable[..., None]  # any function with the arguments of matmul_tiled


def matmul_forward(
    out: Array, x: Array, weight: Array, bias: Array | None, product: Product
) -> None:
    """out (B, T, OC) = x (B, T, C) @ weight.T + bias."""
    product(as_rows(out), as_rows(x), weight, bias, b_transposed=True)


def matmul_backward(
    dx: Array,
    dweight: Array,
    dbias: Array | None,
    dout: Array,
    x: Array,
    weight: Array,
    product: Product,
) -> None:
    """dx is written. dweight and dbias are float32, and accumulate."""
    if dbias is not None:
        bias_backward(dbias, dout)
    product(as_rows(dx), as_rows(dout), weight)
    product(dweight, as_rows(dout), as_rows(x), a_transposed=True, accumulate=True)
