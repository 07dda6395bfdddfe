"""Arrays on either device, numpy's or CuPy's, and bfloat16, which numpy lacks."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

Array: TypeAlias = Any  # numpy.ndarray or cupy.ndarray; CuPy need not be installed


def is_bfloat16(array: Array) -> bool:
    return bool(array.dtype.type.__name__ == "bfloat16")


def on_gpu(array: Array) -> bool:
    return type(array).__module__.startswith("cupy")


def to_device(array: np.ndarray, dtype: DTypeLike | None = None) -> Array:
    """A copy on the GPU, converted to `dtype` if one is given."""
    import cupy

    return cupy.asarray(np.ascontiguousarray(array, dtype))


def to_host(array: Array) -> np.ndarray:
    """A numpy copy. bf16 becomes float32, which holds it exactly."""
    host = array.get() if on_gpu(array) else array
    return host.astype(np.float32) if is_bfloat16(host) else np.array(host)


def beside(other: Array, array: np.ndarray) -> Array:
    """A copy of a numpy array, in the memory where `other` lives."""
    return to_device(array) if on_gpu(other) else np.array(array, order="C")


def scratch(other: Array, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """Unwritten floats beside `other`. For ptxsim they are NaN, so that relying on them shows."""
    if on_gpu(other):
        import cupy

        return cupy.empty(shape, dtype)
    return np.full_like(other, np.nan, dtype, order="C", shape=shape)


def from_bfloat16(bits: np.ndarray) -> np.ndarray:
    """The float32 values of these uint16 bit patterns, each the upper half of a float32; exact."""
    wide = bits.astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


def to_bfloat16(values: np.ndarray) -> np.ndarray:
    """The uint16 bit patterns nearest to these float32 values; a tie goes to the even one."""
    bits = values.view(np.uint32)
    rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    # Rounding could carry a NaN's payload into infinity, or round past it to zero.
    return np.where(np.isnan(values), 0x7FC0, rounded).astype(np.uint16)
