"""Matrix products by cuBLASLt, through nvmath's bindings. Importing this needs both."""

import functools
from typing import Any

import cupy
import numpy as np
from nvmath import CudaDataType
from nvmath.bindings import cublas, cublasLt

from gpt2lib.cuda.arrays import Array, bfloat16
from gpt2lib.cuda.column_major import cublaslt_call
from gpt2lib.cuda.shapes import product_sizes

WORKSPACE_BYTES = 32 << 20
_TYPES = {bfloat16: CudaDataType.CUDA_R_16BF, np.dtype(np.float32): CudaDataType.CUDA_R_32F}
_ZERO, _ONE = np.zeros(1, np.float32), np.ones(1, np.float32)


@functools.cache
def handle() -> int:
    return int(cublasLt.create())


@functools.cache
def _workspace() -> Array:
    return cupy.empty(WORKSPACE_BYTES, np.uint8)


def _set(operation: int, attribute: str, value: Any, dtype: type) -> None:
    held: np.ndarray = np.array([value], dtype)
    name = cublasLt.MatmulDescAttribute[attribute]
    cublasLt.matmul_desc_set_attribute(operation, name, held.ctypes.data, held.nbytes)


@functools.cache
def _operation(transa: bool, transb: bool, has_bias: bool, tf32: bool) -> int:
    arithmetic = cublas.ComputeType["COMPUTE_32F_FAST_TF32" if tf32 else "COMPUTE_32F"]
    operation = cublasLt.matmul_desc_create(arithmetic, CudaDataType.CUDA_R_32F)
    _set(operation, "TRANSA", transa, np.int32)
    _set(operation, "TRANSB", transb, np.int32)
    if has_bias:
        _set(operation, "EPILOGUE", cublasLt.Epilogue.BIAS, np.uint32)
    return int(operation)


@functools.cache
def _matrix(dtype: np.dtype, rows: int, columns: int, leading: int, transposed: bool) -> int:
    rows, columns = (columns, rows) if transposed else (rows, columns)
    return int(cublasLt.matrix_layout_create(_TYPES[dtype], rows, columns, leading))


def matmul_cublaslt(
    out: Array,
    a: Array,
    b: Array,
    bias: Array | None = None,
    a_transposed: bool = False,
    b_transposed: bool = False,
    accumulate: bool = False,
    tf32: bool = False,
) -> None:
    """As matmul_tiled. The library's first heuristic picks the algorithm, so runs repeat."""
    product_sizes(out, a, b, a_transposed, b_transposed)
    call = cublaslt_call(a, b, a_transposed, b_transposed)
    operation = _operation(call.transa, call.transb, bias is not None, tf32)
    if bias is not None:
        _set(operation, "BIAS_POINTER", bias.data.ptr, np.uint64)
    result = out.data.ptr, _matrix(out.dtype, call.m, call.n, call.ldc, False)
    cublasLt.matmul(
        handle(),
        operation,
        _ONE.ctypes.data,
        *(call.A.data.ptr, _matrix(a.dtype, call.m, call.k, call.lda, call.transa)),
        *(call.B.data.ptr, _matrix(a.dtype, call.k, call.n, call.ldb, call.transb)),
        (_ONE if accumulate else _ZERO).ctypes.data,
        *result,  # C, which is added in
        *result,  # D, which is written
        0,  # no algorithm is named
        *(_workspace().data.ptr, WORKSPACE_BYTES),
        cupy.cuda.get_current_stream().ptr,
    )
