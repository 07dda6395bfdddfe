# Built from the notebook A3/03_matmul. Change it there, not here.
"""Matrix products, tiled and on the tensor cores, and a linear layer's two passes."""

from collections.abc import Callable

import numpy as np

from gpt2lib.arrays import Array, scratch
from gpt2lib.cuda.launch import as_rows, blocks_for, launch, packs_in, product_sizes
from gpt2lib.cuda.layernorm import add_partials

TILE = 32


def layout(out: Array, a_transposed: bool, b_transposed: bool) -> dict[str, int]:
    """The macros of product.cuh."""
    return {
        "A_TRANSPOSED": a_transposed,
        "B_TRANSPOSED": b_transposed,
        "FLOAT_RESULT": out.dtype == np.float32,
    }


def matmul_tiled(
    out: Array,
    a: Array,
    b: Array,
    bias: Array | None = None,
    a_transposed: bool = False,
    b_transposed: bool = False,
    accumulate: bool = False,
) -> None:
    """out = A @ B + bias, or out += that. `a` and `b` hold A and B, or their transposes."""
    M, N, K = product_sizes(out, a, b, a_transposed, b_transposed)
    grid = blocks_for(N, TILE), blocks_for(M, TILE)
    args = out, a, b, bias, M, N, K, accumulate
    launch("matmul_tiled", grid, (TILE, TILE), args, **layout(out, a_transposed, b_transposed))


def bias_backward(dbias: Array, dout: Array) -> None:
    """dbias (C,), in float32, += the sum of the rows of dout (..., C)."""
    N, C = as_rows(dout).shape
    across = blocks_for(packs_in(C, dout), 32)
    each = max(16, blocks_for(N * across, 4096))  # rows: few enough to keep a large card busy
    down = blocks_for(N, each)
    partials = scratch(dout, (down, C))
    launch("bias_backward", (across, down), 32, (partials, dout, N, C, each))
    add_partials(dbias, partials)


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
