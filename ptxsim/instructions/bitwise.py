"""Logic, shifts and bit fields. numpy's shifts, like PTX's, clamp a distance that is too large."""

from collections.abc import Callable

import numpy as np

from ptxsim.datatypes import INTEGERS, bits, size_of
from ptxsim.instructions.decoder import Op, Run
from ptxsim.ptx import Number

_LOGICAL = {*INTEGERS, "pred"}


def _logic(function: Callable[..., np.ndarray], operands: int) -> Callable[[Op], Run]:
    def decode(op: Op) -> Run:
        type = op.take_type(_LOGICAL)
        return op.elementwise(function, type, *[type] * operands)

    return decode


def _distance(n: np.ndarray, like: np.ndarray) -> np.ndarray:
    return np.minimum(n, 64).astype(like.dtype)


def _ones(count: np.ndarray, like: np.ndarray) -> np.ndarray:
    return ~(~np.zeros(1, like.dtype) << _distance(count, like))


def _bit_length(x: np.ndarray) -> np.ndarray:
    x = bits(x)
    for step in (1, 2, 4, 8, 16, 32):  # copy the highest one into every bit below it
        x = x | (x >> step)
    return np.bitwise_count(x).astype(np.int64)


def shift(op: Op) -> Run:
    type, function = op.take_type(INTEGERS), np.left_shift if op.name == "shl" else np.right_shift
    return op.elementwise(lambda a, n: function(a, _distance(n, a)), type, type, "u32")


def funnel_shift(op: Op) -> Run:
    left, clamp = op.need("l", "r") == "l", op.need("clamp", "wrap") == "clamp"

    def function(low: np.ndarray, high: np.ndarray, n: np.ndarray) -> np.ndarray:
        both, n = high.astype(np.uint64) << 32 | low, np.minimum(n, 32) if clamp else n & 31
        return (both << n) >> 32 if left else both >> n

    return op.elementwise(function, op.need("b32"), "b32", "b32", "u32")


def count_bits(op: Op) -> Run:
    type = op.take_type(("b32", "b64"))
    if op.name == "popc":
        return op.elementwise(np.bitwise_count, "u32", type)
    return op.elementwise(lambda a: 8 * size_of(type) - _bit_length(a), "u32", type)


def find_bit(op: Op) -> Run:
    as_shift, type = op.take("shiftamt"), op.take_type(INTEGERS)

    def function(a: np.ndarray) -> np.ndarray:
        length = _bit_length(np.where(a < 0, ~a, a))
        return np.where(length == 0, -1, 8 * a.itemsize - length if as_shift else length - 1)

    return op.elementwise(function, "u32", type)


def reverse_bits(op: Op) -> Run:
    def function(a: np.ndarray) -> np.ndarray:
        flipped = np.packbits(np.unpackbits(a.view(np.uint8)), bitorder="little")
        return flipped.view(a.dtype).byteswap()

    type = op.take_type(("b32", "b64"))
    return op.elementwise(function, type, type)


def extract_field(op: Op) -> Run:
    def function(a: np.ndarray, start: np.ndarray, length: np.ndarray) -> np.ndarray:
        start, length = start & 0xFF, length & 0xFF
        field = (a >> _distance(start, a)) & _ones(length, a)
        if a.dtype.kind == "u":
            return field
        negative = ((a >> _distance(start + length - 1, a)) & 1 == 1) & (length > 0)
        return np.where(negative, field | ~_ones(length, a), field)

    type = op.take_type(INTEGERS)
    return op.elementwise(function, type, type, "u32", "u32")


def insert_field(op: Op) -> Run:
    def function(field: np.ndarray, a: np.ndarray, start: np.ndarray, n: np.ndarray) -> np.ndarray:
        start = _distance(start & 0xFF, a)
        mask = _ones(n & 0xFF, a) << start
        return (a & ~mask) | ((field << start) & mask)

    type = op.take_type(("b32", "b64"))
    return op.elementwise(function, type, type, type, "u32", "u32")


def make_mask(op: Op) -> Run:
    clamp = op.need("clamp", "wrap") == "clamp"

    def function(start: np.ndarray, length: np.ndarray) -> np.ndarray:
        start, length = (start, length) if clamp else (start & 31, length & 31)
        return _ones(length, start) << _distance(start, start)

    return op.elementwise(function, op.need("b32"), "u32", "u32")


def permute_bytes(op: Op) -> Run:
    def function(a: np.ndarray, b: np.ndarray, selectors: np.ndarray) -> np.ndarray:
        both, result = b.astype(np.uint64) << 32 | a, np.zeros(1, np.uint64)
        for i in range(4):
            selector = selectors >> (4 * i)
            byte = (both >> (8 * (selector & 7))) & 0xFF
            result = result | np.where(selector & 8, (byte >> 7) * 0xFF, byte) << (8 * i)
        return result

    return op.elementwise(function, op.need("b32"), "b32", "b32", "b32")


def truth_table(op: Op) -> Run:
    table = op.operands[-1]
    if not isinstance(table, Number):
        op.refuse(" with a predicate")

    def function(a: np.ndarray, b: np.ndarray, c: np.ndarray, _: np.ndarray) -> np.ndarray:
        result = np.zeros(1, np.uint32)
        for row in (row for row in range(8) if int(table.value) >> row & 1):
            result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (
                c if row & 1 else ~c
            )
        return result

    return op.elementwise(function, op.need("b32"), "b32", "b32", "b32", "b32")


DECODERS: dict[str, Callable[[Op], Run]] = {
    "and": _logic(np.bitwise_and, 2),
    "or": _logic(np.bitwise_or, 2),
    "xor": _logic(np.bitwise_xor, 2),
    "not": _logic(np.invert, 1),
    "cnot": _logic(lambda a: a == 0, 1),
    "shl": shift,
    "shr": shift,
    "shf": funnel_shift,
    "popc": count_bits,
    "clz": count_bits,
    "bfind": find_bit,
    "brev": reverse_bits,
    "bfe": extract_field,
    "bfi": insert_field,
    "bmsk": make_mask,
    "prmt": permute_bytes,
    "lop3": truth_table,
}
