# Built from the notebook A3/03_matmul. Change it there, not here.
"""Launchers of the tiled matrix product and of the bias gradient."""

import numpy as np

from gpt2lib.cuda.arrays import Array, scratch
from gpt2lib.cuda.launch import blocks_for, launch
from gpt2lib.cuda.partials import add_partials
from gpt2lib.cuda.shapes import as_rows, packs_in, product_sizes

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
