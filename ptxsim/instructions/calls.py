"""Calls that leave the kernel: printf, a failed assert, and clang's maths library."""

import re
from collections.abc import Callable

import numpy as np

from ptxsim.compiler.libm import FUNCTIONS
from ptxsim.datatypes import DTYPES
from ptxsim.errors import Unsupported
from ptxsim.inliner import call_parts
from ptxsim.instructions.decoder import Lanes, Op, Run
from ptxsim.instructions.rounding import flush
from ptxsim.machine import Machine
from ptxsim.memory import SPACES, TAG_SHIFT, Access
from ptxsim.ptx import Symbol

PRINTED_LIMIT = 4096  # calls in one launch; a GPU's buffer is finite too
_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(hh|h|ll|l|z)?(.?)", re.DOTALL)


def _slot(op: Op, name: str) -> Callable[[Machine, Lanes], np.ndarray]:
    """Where each lane keeps one of the call's arguments or its result."""
    address = op.variable(Symbol(name)).address

    def places(machine: Machine, lanes: Lanes) -> np.ndarray:
        local = machine.spaces["local"]
        return local.buffers[local.window(address) - 1].start + lanes * local.stride

    return places


def _argument(op: Op, name: str, type: str) -> Callable[[Machine, Lanes], np.ndarray]:
    slot, dtype = _slot(op, name), DTYPES[type]
    return lambda machine, lanes: machine.spaces["local"].read(slot(machine, lanes), dtype, 1)[:, 0]


def _bytes_from(machine: Machine, lane: int, pointer: int) -> bytes:
    """From a generic address to the end of its buffer, or the first 4 KiB of that."""
    tag, address = divmod(int(pointer), 1 << TAG_SHIFT)
    space = machine.spaces[SPACES[tag if 0 <= tag < len(SPACES) else 0]]
    buffer, offset = space.identify(address)
    if buffer is None or not 0 <= offset < buffer.size:
        return b""
    copy = {"local": lane, "shared": lane // machine.geometry.padded}.get(space.name, 0)
    start = copy * space.stride + buffer.start
    return space.data[start + offset : start + min(buffer.size, offset + 4096)].tobytes()


def _string(machine: Machine, lane: int, pointer: int) -> str:
    return _bytes_from(machine, lane, pointer).partition(b"\0")[0].decode(errors="replace")


def _format(machine: Machine, lane: int, template: str, packed: bytes, line: int) -> str:
    position = 0

    def convert(match: re.Match[str]) -> str:
        nonlocal position
        flags, length, letter = match.groups()
        if letter == "%":
            return "%"
        if not letter or letter not in "diuxXocspfFeEgG":
            raise Unsupported(f"printf's `{match[0]}`", line)
        size = 8 if letter in "spfFeEgG" or length in ("l", "ll", "z") else 4
        start = -(-position // size) * size
        position = start + size
        raw = packed[start:position].ljust(size, b"\xff")
        if letter in "fFeEgG":
            return f"%{flags}{letter}" % np.frombuffer(raw, np.float64)[0]
        raw = raw[: {"h": 2, "hh": 1}.get(length, size)]
        number = int.from_bytes(raw, "little", signed=letter in "di")
        if letter == "s":
            return f"%{flags}s" % _string(machine, lane, number)
        return (
            f"{number:#x}"
            if letter == "p"
            else f"%{flags}{letter}" % (number & 0xFF if letter == "c" else number)
        )

    return _CONVERSION.sub(convert, template)


def _printf(op: Op, arguments: list[str]) -> Run:
    templates, values = (_argument(op, name, "s64") for name in arguments)

    def run(machine: Machine, lanes: Lanes) -> None:
        output, machine.recent = machine.launch.output, []
        if len(output) + len(lanes) > PRINTED_LIMIT:
            machine.launch.notes[op.line] = f"only the first {PRINTED_LIMIT} printf calls are shown"
            lanes = lanes[: PRINTED_LIMIT - len(output)]
        pointers = templates(machine, lanes), values(machine, lanes)
        for lane, template, packed in zip(lanes.tolist(), *pointers, strict=True):
            text, data = _string(machine, lane, template), _bytes_from(machine, lane, packed)
            output.append(_format(machine, lane, text, data, op.line))

    return run


def _failed_assert(op: Op, arguments: list[str]) -> Run:
    condition = _argument(op, arguments[0], "s64")

    def run(machine: Machine, lanes: Lanes) -> None:
        text = _string(machine, lanes[0], condition(machine, lanes)[0])
        machine.stop("assert", op.line, lanes[0], f"failed assert({text})")

    return run


def _maths(op: Op, name: str, result: str, arguments: list[str]) -> Run:
    dtype = np.dtype(f"f{op.variable(Symbol(result)).size}")
    slots = [_slot(op, variable) for variable in (*arguments, result)]
    flushed = flush if dtype == np.float32 else np.asarray  # kernels are compiled with -ftz=true

    def run(machine: Machine, lanes: Lanes) -> None:
        local = machine.spaces["local"]
        *inputs, output = (slot(machine, lanes) for slot in slots)
        values = [flushed(local.read(at, dtype, 1)).astype(np.float64) for at in inputs]
        local.write(output, flushed(FUNCTIONS[name](*values).astype(dtype)))
        machine.recent = [
            Access(local, op.line, dtype.itemsize, lanes, at, at, slice(None))
            for at in (*inputs, output)
        ]

    return run


def call(op: Op) -> Run:
    """The student's own functions were inlined before this."""
    op.take("uni")
    results, name, arguments = call_parts(op.instruction)
    if name == "vprintf":
        return _printf(op, arguments)
    if name == "__assertfail":
        return _failed_assert(op, arguments)
    if name in FUNCTIONS:
        return _maths(op, name, results[0], arguments)
    raise Unsupported(f"a call of `{name}`", op.line)


def trap(op: Op) -> Run:
    def run(machine: Machine, lanes: Lanes) -> None:
        machine.stop("assert", op.line, lanes[0], "executed a trap")

    return run


DECODERS: dict[str, Callable[[Op], Run]] = {"call": call, "trap": trap}
