"""Moving values between registers, types and address spaces."""

from collections.abc import Callable

import ml_dtypes
import numpy as np

from ptxsim.datatypes import BITS, DTYPES, FLOATS, FP8, INTEGERS, PAIRS, bits, size_of
from ptxsim.instructions.decoder import Lanes, Op, Run, spread
from ptxsim.instructions.floating import Function, finisher
from ptxsim.instructions.rounding import MODES, exact_sum, flush, narrow
from ptxsim.machine import Machine
from ptxsim.memory import SPACES, TAG_SHIFT
from ptxsim.ptx import Group, items_of

_TO_WHOLE: dict[str, Function] = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


def move(op: Op) -> Run:
    """Also packs {low, high} into one register, and unpacks it."""
    type = op.take_type()
    target, source = op.operands
    if not isinstance(target, Group) and not isinstance(source, Group):
        return op.elementwise(np.copy, type, type)
    targets, sources = items_of(target), items_of(source)
    piece, part = (f"b{8 * size_of(type) // len(side)}" for side in (sources, targets))
    readers = [op.reader(operand, piece) for operand in sources]
    writers = [op.writer(operand, part) for operand in targets]

    def run(machine: Machine, lanes: Lanes) -> None:
        joined = np.stack([spread(read(machine, lanes), lanes) for read in readers], axis=1)
        for write, column in zip(writers, joined.view(DTYPES[part]).T, strict=True):
            write(machine, lanes, column)

    return run


def _integer_to_integer(op: Op, to: np.dtype) -> Function:
    if not op.take("sat"):
        return lambda x: x.astype(to)
    limits = np.iinfo(to)
    return lambda x: np.clip(
        x, max(limits.min, np.iinfo(x.dtype).min), min(limits.max, np.iinfo(x.dtype).max)
    )


def _integer_to_float(op: Op, to: np.dtype) -> Function:
    mode = op.take(*MODES) or "rn"
    op.take("ftz")

    def function(x: np.ndarray) -> np.ndarray:
        if x.itemsize < 8:
            return narrow(x.astype(np.float64), None, to, mode)
        low = x & 0xFFFFFFFF  # each half fits in a float64, though the whole may not
        return narrow(*exact_sum((x - low).astype(np.float64), low.astype(np.float64)), to, mode)

    return function


def _float_to_integer(op: Op, to: np.dtype) -> Function:
    """A value out of range gives the nearest integer that there is."""
    whole, ftz, limits = _TO_WHOLE[op.need(*_TO_WHOLE)], op.take("ftz"), np.iinfo(to)
    op.take("sat")

    def function(x: np.ndarray) -> np.ndarray:
        value = whole((flush(x) if ftz and x.itemsize == 4 else x).astype(np.float64))
        result = np.maximum(value, limits.min).astype(to)
        result[value >= limits.max] = limits.max
        bits(result)[np.isnan(value)] = (
            1 << (limits.bits - 1) if 8 in (x.itemsize, to.itemsize) else 0
        )
        return result

    return function


def _float_to_float(op: Op, to: np.dtype) -> Function:
    whole = _TO_WHOLE.get(op.take(*_TO_WHOLE) or "")
    mode, ftz = op.take(*MODES) or "rn", op.take("ftz")

    def single(x: np.ndarray) -> np.ndarray:
        return flush(x) if ftz and x.dtype == np.float32 else x

    def function(x: np.ndarray) -> np.ndarray:
        if x.dtype == np.float32 and mode == "rn" and not whole:
            return single(x).astype(to)
        value = single(x).astype(np.float64)
        return single(narrow(whole(value) if whole else value, None, to, mode))

    return function


def _to_tf32(x: np.ndarray) -> np.ndarray:
    """Keeps 10 bits of the mantissa, with ties away from zero."""
    return np.where(np.isfinite(x), (bits(x) + 0x1000) & 0xFFFFE000, bits(x))


def _convert_fp8(op: Op, narrows: bool) -> Run:
    """Two numbers at a time. One that is too large gives the largest, and never infinity."""
    dtype, finish = FP8[op.need("e4m3x2", "e5m2x2")[:4]], finisher(op)
    op.need("rn")
    if not narrows:
        wide = op.need("f16x2")
        return op.elementwise(
            lambda x: finish(x.view(dtype).astype("f2")).reshape(-1, 2), wide, "b16"
        )
    op.need("satfinite")
    source, largest = op.need("f32", "f16x2"), float(ml_dtypes.finfo(dtype).max)

    def function(*values: np.ndarray) -> np.ndarray:
        pairs = np.column_stack(np.broadcast_arrays(*values[::-1])).astype(np.float32)
        narrow = bits(finish(pairs).clip(-largest, largest).astype(dtype))
        return np.where(np.isnan(pairs), np.uint8(0x7F), narrow).view(np.uint16)[:, 0]

    return op.elementwise(function, "b16", *[source] * (2 if source == "f32" else 1))


def convert(op: Op) -> Run:
    if eight := [modifier for modifier in op.modifiers if modifier[:4] in FP8]:
        return _convert_fp8(op, narrows=eight[0] != op.modifiers[-1])
    if op.take("tf32"):
        op.need("rna")
        return op.elementwise(_to_tf32, "b32", op.need("f32"))
    to, source = op.take_type(), op.take_type({*INTEGERS, *FLOATS})
    if to in INTEGERS:
        integer = _integer_to_integer if source in INTEGERS else _float_to_integer
        return op.elementwise(integer(op, DTYPES[to]), to, source)
    finish = finisher(op)
    one = (_integer_to_float if source in INTEGERS else _float_to_float)(op, DTYPES[to])
    if to not in PAIRS:
        return op.elementwise(lambda x: finish(one(x)), to, source)

    def pair(high: np.ndarray, low: np.ndarray) -> np.ndarray:
        return finish(np.stack(np.broadcast_arrays(one(low), one(high)), axis=1))

    return op.elementwise(pair, to, source, source)


def take_space(op: Op) -> str:
    space = op.take(*SPACES, "shared::cta", "shared::cluster", "param::entry") or "generic"
    return space.partition("::")[0]


def convert_address(op: Op) -> Run:
    from_generic, space = op.take("to"), take_space(op)
    tag = np.array([SPACES.index(space) << TAG_SHIFT], BITS[8])
    return op.elementwise(lambda a: a - tag if from_generic else a + tag, op.need("u64"), "u64")


def is_in_space(op: Op) -> Run:
    tag = SPACES.index(take_space(op))
    return op.elementwise(lambda a: a >> TAG_SHIFT == tag, "pred", "u64")


DECODERS: dict[str, Callable[[Op], Run]] = {
    "mov": move,
    "cvt": convert,
    "cvta": convert_address,
    "isspacep": is_in_space,
}
