# Built from the notebook A3/04_tensor_cores. Change it there, not here.
"""The launcher of the tensor-core matrix product."""

import numpy as np

from gpt2lib.arrays import Array, scratch
from gpt2lib.cuda.launch import blocks_for, launch, product_sizes, require_tensor_core_operands
from gpt2lib.cuda.matmul import layout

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
