# Built from the notebooks named below. Change it there, not here.
"""Matrix products, tiled and on the tensor cores, and a linear layer's two passes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpt2lib.arrays import Array, scratch
from gpt2lib.cuda.launch import (
    as_rows,
    blocks_for,
    launch,
    packs_in,
    product_sizes,
    require_tensor_core_operands,
)
from gpt2lib.cuda.layernorm import add_partials

# From A3/03_matmul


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


# From A3/04_tensor_cores


BLOCK, DEPTH, BAND = 128, 64, 8  # as in the kernel
SHARED_BYTES = 2 * 2 * BLOCK * DEPTH * 2  # two slices of two tiles, in bf16
WAVE = 264  # an H100's. Following the reader's card would change the order of the additions


def fullness(blocks: int) -> float:
    """The share of their waves' places that this many blocks take up."""
    return blocks / (WAVE * blocks_for(blocks, WAVE))


def splits_for(M: int, N: int, K: int) -> int:
    """The fewest parts of K that fill their waves to 95%, or else those that come closest."""
    tiles = blocks_for(M, BLOCK) * blocks_for(N, BLOCK)
    choices = range(1, max(1, K // (16 * DEPTH)) + 1)
    return max(choices, key=lambda splits: min(fullness(splits * tiles), 0.95))


def matmul_tensor_cores(
    out: Array,
    a: Array,
    b: Array,
    bias: Array | None = None,
    a_transposed: bool = False,
    b_transposed: bool = False,
    accumulate: bool = False,
) -> None:
    """As matmul_tiled, for bf16 `a` and `b`. Every array's rows are multiples of 8 long."""
    M, N, K = product_sizes(out, a, b, a_transposed, b_transposed)
    require_tensor_core_operands(out, a, b)
    is_gradient = accumulate and bias is None and out.dtype == np.float32
    splits = splits_for(M, N, K) if is_gradient else 1
    target = scratch(out, (splits, M, N)) if splits > 1 else out
    grid = blocks_for(M, BLOCK) * blocks_for(N, BLOCK), splits
    args = target, a, b, bias, M, N, K, accumulate and splits == 1
    macros = layout(out, a_transposed, b_transposed)
    launch("matmul_tensor_cores", grid, 128, args, SHARED_BYTES, **macros)
    if splits > 1:
        launch("add_splits", blocks_for(M * N // 4, 256), 256, (out, target, splits, M * N // 4))


class Gemm(NamedTuple):
    """C (m, n) = op(A) (m, k) @ op(B) (k, n), with every matrix stored column by column.

    op transposes a matrix if its `trans` is set. A leading dimension, `ld`, is the distance from
    one stored column to the next.
    """

    transa: bool
    transb: bool
    m: int
    n: int
    k: int
    A: Array
    lda: int
    B: Array
    ldb: int
    ldc: int


def cublaslt_call(a: Array, b: Array, a_transposed: bool, b_transposed: bool) -> Gemm:
    """The call that leaves our row-major (M, N) product in C's memory. Nothing is copied.

    a: row-major (M, K), or (K, M) if a_transposed
    b: row-major (K, N), or (N, K) if b_transposed
    """
    M, K = a.shape[::-1] if a_transposed else a.shape
    N = b.shape[0] if b_transposed else b.shape[1]
    # The library sees each of our arrays transposed, so ask it for out.T = B.T @ A.T.
    return Gemm(b_transposed, a_transposed, N, M, K, b, b.shape[1], a, a.shape[1], N)
