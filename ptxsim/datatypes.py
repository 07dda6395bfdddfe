"""PTX's types as numpy's."""

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)

INTEGERS = {
    f"{letter}{bits}": np.dtype(f"{code}{bits // 8}")
    for letter, code in (("b", "u"), ("u", "u"), ("s", "i"))
    for bits in (8, 16, 32, 64)
}
FLOATS = {"f16": np.dtype("f2"), "bf16": BFLOAT16, "f32": np.dtype("f4"), "f64": np.dtype("f8")}
# No register has these types: they come in pairs from `cvt`, and in tiles to the tensor cores.
FP8 = {"e4m3": np.dtype(ml_dtypes.float8_e4m3fn), "e5m2": np.dtype(ml_dtypes.float8_e5m2)}
# Two numbers in one 32-bit register. They are read as an array of shape (lanes, 2).
PAIRS = {"f16x2": FLOATS["f16"], "bf16x2": BFLOAT16}
DTYPES: dict[str, np.dtype] = {**INTEGERS, **FLOATS, **PAIRS, "pred": np.dtype(bool)}

# Registers and memory hold bits; an instruction's type says what they mean.
BITS: dict[int, np.dtype] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def size_of(type: str) -> int:
    return 4 if type in PAIRS else DTYPES[type].itemsize


def is_float(type: str) -> bool:
    return type in FLOATS or type in PAIRS


def bits(values: np.ndarray) -> np.ndarray:
    return values.view(BITS[values.itemsize])
