"""A launch's arguments: arrays are copied into global memory, and scalars packed as CuPy does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ptxsim.datatypes import BFLOAT16
from ptxsim.errors import BadLaunch
from ptxsim.memory import Buffer, Space
from ptxsim.names import pointee
from ptxsim.ptx import Variable
from ptxsim.tensor_map import MAP_BYTES, TensorMap

ALIGNMENT = 256  # of every allocation on a GPU


def _is_float(dtype: np.dtype) -> bool:
    return dtype.kind == "f" or dtype == BFLOAT16


def is_buffer(value: Any, parameter: Variable, declared: str) -> bool:
    """An array is passed as a pointer, unless it is one struct that is passed by value."""
    if not isinstance(value, np.ndarray):
        return False
    by_value = parameter.type == "b8" or (declared != "" and "*" not in declared)
    return not (by_value and value.size == 1 and value.nbytes == parameter.size)


def require_buffer(array: np.ndarray, parameter: Variable, name: str, declared: str) -> None:
    if parameter.size != 8 or parameter.type in ("b8", "f64"):
        raise BadLaunch(f"{name} is not a pointer, but was given an array")
    if not (array.flags.c_contiguous or array.flags.f_contiguous):
        raise BadLaunch(
            f"{name} is a view with gaps, and a kernel sees only its first address. "
            "Pass np.ascontiguousarray of it"
        )
    if array.dtype.hasobject:
        raise BadLaunch(f"{name} is an array of Python objects")
    # numpy's defaults are the usual slip. Other mismatches are more often meant.
    expected = pointee(declared)
    if expected is not None and array.dtype in (np.float64, np.int64) and expected != array.dtype:
        raise BadLaunch(f"{name} is {declared}, but the array is {array.dtype}, not {expected}")


def require_tensor_map(value: TensorMap, parameter: Variable, name: str) -> None:
    if parameter.size != MAP_BYTES:
        raise BadLaunch(
            f"for a tensor map, declare {name} as `const __grid_constant__ CUtensorMap`"
        )
    if not isinstance(value.mapped, np.ndarray) or _skew(value.mapped) % 16:
        raise BadLaunch(f"{name} must map a numpy array that starts at a multiple of 16 bytes")


def scalar_bytes(value: Any, parameter: Variable, name: str, declared: str) -> bytes:
    if value is None and parameter.size == 8:
        return bytes(8)
    if not isinstance(value, bool | int | float | complex | np.generic | np.ndarray):
        raise BadLaunch(f"{name} must be a numpy array or a number, not {type(value).__name__}")
    scalar = np.asarray(value)
    wants_float = parameter.type[0] == "f" or declared in ("float", "double")
    wants_integer = parameter.type[0] in "us" and not wants_float
    advice = f"np.{'float' if wants_float else 'int'}{8 * parameter.size}({value})"
    if scalar.dtype.kind in "iu" and wants_integer and scalar.nbytes > parameter.size:
        # A GPU is handed the low bytes of a Python int, which is right if it fits in them.
        if -(1 << (8 * parameter.size - 1)) <= int(scalar) < 1 << (8 * parameter.size):
            return scalar.tobytes()[: parameter.size]
        raise BadLaunch(f"{name} = {value} does not fit in {8 * parameter.size} bits")
    wrong_kind = (wants_float and not _is_float(scalar.dtype)) or (
        wants_integer and parameter.size > 2 and _is_float(scalar.dtype)
    )
    if scalar.nbytes != parameter.size or wrong_kind or scalar.dtype.hasobject:
        how = (
            f"Pass {advice}" if wants_float or wants_integer else f"It takes {parameter.size} bytes"
        )
        raise BadLaunch(f"{name} was given as {scalar.dtype}, which a GPU would misread. {how}")
    return scalar.tobytes()


def point_into(struct: np.ndarray, memory: Space, arrays: Sequence[tuple[str, np.ndarray]]) -> None:
    """Where the struct's bytes hold an address inside one of the arrays, put the simulated one."""
    words = struct[: len(struct) // 8 * 8].view(np.int64)
    for i, word in enumerate(words.tolist()):
        for index, (_, array) in enumerate(arrays):
            if 0 <= (offset := word - array.ctypes.data) < array.nbytes:
                words[i] = memory.address_of(index) + offset


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, order="A").view(np.uint8)


def _skew(array: np.ndarray) -> int:
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    return int(array.ctypes.data - root.ctypes.data) % ALIGNMENT


def copy_in(space: str, arrays: Sequence[tuple[str, np.ndarray]]) -> Space:
    """Arrays that overlap here share their bytes there too, though each has its own bounds."""
    starts: dict[int, int] = {}
    shift = end = used = 0
    for index in sorted(range(len(arrays)), key=lambda i: arrays[i][1].ctypes.data):
        array = arrays[index][1]
        pointer = array.ctypes.data
        if pointer >= end:
            shift = -(-used // ALIGNMENT) * ALIGNMENT + _skew(array) - pointer
        end = max(end, pointer + array.nbytes)
        starts[index], used = pointer + shift, end + shift
    buffers = [Buffer(n, a.nbytes, starts[i], a.dtype, _skew(a)) for i, (n, a) in enumerate(arrays)]
    memory = Space(space, buffers)
    for index, (_, array) in enumerate(arrays):
        memory.bytes_of(index)[:] = _bytes(array)
    return memory


def copy_out(memory: Space, arrays: Sequence[tuple[str, np.ndarray]]) -> None:
    for writable in (True, False):  # a read-only view of a written array is up to date by then
        for index, (name, array) in enumerate(arrays):
            if array.flags.writeable != writable:
                continue
            if not np.array_equal(memory.bytes_of(index), _bytes(array)):
                if not writable:
                    raise BadLaunch(f"the kernel wrote to {name}, which is a read-only array")
                _bytes(array)[:] = memory.bytes_of(index)
