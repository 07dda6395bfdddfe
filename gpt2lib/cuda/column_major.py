# Built from the notebook A3/04_tensor_cores. Change it there, not here.
"""Our row-major product, put as a column-major library wants it."""

from typing import NamedTuple

from gpt2lib.arrays import Array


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
