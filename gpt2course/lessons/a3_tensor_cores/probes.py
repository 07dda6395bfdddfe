"""Probes for A3/04_tensor_cores."""

from typing import Any

import numpy as np


def described_call(
    a: np.ndarray, b: np.ndarray, a_transposed: bool, b_transposed: bool
) -> dict[str, Any] | str:
    """The Gemm's fields, or the type that came instead. A library sees only an array's address,
    so A and B become the name of the argument that starts there, or None."""
    from gpt2lib.cuda.matmul import Gemm, cublaslt_call

    names = {a.ctypes.data: "a", b.ctypes.data: "b"}
    call: Any = cublaslt_call(a, b, a_transposed, b_transposed)
    if not isinstance(call, Gemm):
        return type(call).__name__
    fields = call._asdict()
    for field in "AB":
        is_array = isinstance(fields[field], np.ndarray)
        fields[field] = names.get(fields[field].ctypes.data) if is_array else None
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in fields.items()}


def library_product(
    a: np.ndarray, b: np.ndarray, a_transposed: bool, b_transposed: bool, shape: list[int]
) -> np.ndarray:
    """The float32 product, by cuBLASLt on the GPU."""
    from gpt2lib.arrays import to_device, to_host
    from gpt2lib.cuda.vendor import matmul_cublaslt

    out = to_device(np.zeros(shape, np.float32))
    matmul_cublaslt(out, to_device(a), to_device(b), None, a_transposed, b_transposed)
    return to_host(out)
