# Built from the notebook A3/04_tensor_cores. Change it there, not here.
"""The launcher of the tensor-core matrix product."""

import numpy as np

from gpt2lib.cuda.arrays import Array, scratch
from gpt2lib.cuda.launch import blocks_for, launch
from gpt2lib.cuda.matmul import layout
from gpt2lib.cuda.partials import add_partials
from gpt2lib.cuda.shapes import product_sizes, require_tensor_core_operands

BLOCK, DEPTH, BAND = 128, 64, 8  # as in the kernel
SHARED_BYTES = 2 * 2 * BLOCK * DEPTH * 2  # two slices of two tiles, in bf16


def splits_for(M: int, N: int, K: int) -> int:
    """Into how many parts to cut a long K, so that a small output still makes enough blocks."""
    tiles = blocks_for(M, BLOCK) * blocks_for(N, BLOCK)
    return max(1, min(1024 // tiles, K // (16 * DEPTH)))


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
    grid = BAND * blocks_for(M, BAND * BLOCK) * blocks_for(N, BLOCK), splits
    args = target, a, b, bias, M, N, K, accumulate and splits == 1
    macros = layout(out, a_transposed, b_transposed)
    launch("matmul_tensor_cores", grid, 128, args, SHARED_BYTES, **macros)
    if splits > 1:
        add_partials(out, target)
