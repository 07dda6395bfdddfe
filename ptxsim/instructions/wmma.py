"""The instructions behind <mma.h>. PTX leaves open which thread holds what; here a fragment is made
of tiles as in tensor.py, down and then across, and repeats if it has registers to spare."""

import functools
import re
from collections.abc import Callable

import numpy as np

from ptxsim.datatypes import DTYPES, bits, size_of
from ptxsim.detectors.shadow import READ, WRITE
from ptxsim.geometry import WARP
from ptxsim.instructions.convert import take_space
from ptxsim.instructions.decoder import Collective, Lanes, Op
from ptxsim.instructions.tensor import numbers_in, of_whole_warp
from ptxsim.instructions.transfer import read_all
from ptxsim.machine import Machine
from ptxsim.ptx import Number, items_of

_SHAPES = ("m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8")


def _sizes(op: Op) -> dict[str, tuple[int, int]]:
    """Each matrix's rows and columns. B is held transposed."""
    m, n, k = map(int, re.findall(r"\d+", op.need(*_SHAPES)))
    return {"a": (m, k), "b": (n, k), "c": (m, n), "d": (m, n)}


@functools.cache
def _places(shape: tuple[int, int], count: int, type: str) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each of a warp's (32, count) numbers."""
    together, down = 1 if type == "tf32" else 2, shape[0] // 8
    thread, (tile, within) = np.arange(WARP)[:, None], np.divmod(np.arange(count), together)
    columns = (tile // down * 4 + thread % 4) * together + within
    return tile % down * 8 + thread // 4, columns % shape[1]


def _move(op: Op, stores: bool) -> Collective:
    matrix, space, by_rows = op.need(*"abcd"), take_space(op), op.need("row", "col") == "row"
    shape, type = _sizes(op)[matrix], op.need("f16", "bf16", "tf32", "f32")
    size = 4 if type == "tf32" else size_of(type)
    registers, where = items_of(op.operands[stores]), op.operands[not stores]
    count = len(registers) * 4 // size
    rows, columns = _places(shape, count, type)
    outer, inner = (rows, columns) if by_rows != (matrix == "b") else (columns, rows)
    pitch = op.operands[2] if len(op.operands) > 2 else Number(int(inner.max()) + 1)
    op.access, action = (space, size), WRITE if stores else READ

    def compute(machine: Machine, lanes: Lanes, *inputs: np.ndarray) -> list[np.ndarray]:
        start, step = (value.astype(np.int64).reshape(-1, WARP, 1) for value in inputs[:2])
        if (bad := (start % 16 != 0) | (step * size % 16 != 0)).any():
            did = "moves a wmma fragment whose start or stride is not a multiple of 16 bytes"
            machine.report("misaligned", op.line, lanes[bad.argmax()], did)
        addresses, each = (start + (outer * step + inner) * size).ravel(), lanes.repeat(count)
        accesses = machine.resolve(space, each, addresses, size, op.line, action)
        for access in accesses:
            if access.space.name in ("global", "shared"):
                machine.launch.races.check(access, action)
        if not stores:
            values = read_all(accesses, each, np.dtype(f"u{size}"), 1)
            return list(values.reshape(len(lanes), -1).view(np.uint32).T)
        values = np.stack(inputs[2:], axis=1).view(f"u{size}").reshape(-1, 1)
        for access in accesses:
            access.space.write(access.places, values[access.chosen])
        return []

    inputs = [op.address(where, space), op.reader(pitch, "u32")]
    inputs += [op.reader(register, "b32") for register in registers if stores]
    return of_whole_warp(op, compute, inputs, writes=not stores)


def _multiply(op: Op) -> Collective:
    """The sum is exact, and then rounded once."""
    sizes, result = _sizes(op), op.need("f32", "f16")
    for _ in "ab":
        op.need("row", "col")
    source = op.take("bf16", "tf32") or "f16"
    if source != "f16":
        op.need(source)
    types = {"a": source, "b": source, "c": op.need("f32", "f16")}
    groups = [items_of(operand) for operand in op.operands[1:]]

    def compute(machine: Machine, lanes: Lanes, *registers: np.ndarray) -> list[np.ndarray]:
        matrices, rest = [], list(registers)
        for (name, type), group in zip(types.items(), groups, strict=True):
            held = numbers_in(np.stack([rest.pop(0) for _ in group], axis=1), type)
            held = held.reshape(len(lanes) // WARP, WARP, -1)
            rows, columns = _places(sizes[name], held.shape[2], type)
            matrices.append(np.zeros((len(held), *sizes[name])))
            matrices[-1][:, rows, columns] = held
        a, b, c = matrices
        rows, columns = _places(sizes["d"], 8, result)
        d = (a @ b.swapaxes(1, 2) + c)[:, rows, columns].astype(DTYPES[result], order="C")
        return list(bits(d).reshape(len(lanes), -1).view(np.uint32).T)

    return of_whole_warp(op, compute, [op.reader(r, "b32") for group in groups for r in group])


def wmma(op: Op) -> Collective:
    step = op.need("load", "store", "mma")
    return _multiply(op) if step == "mma" else _move(op, step == "store")


DECODERS: dict[str, Callable[[Op], Collective]] = {"wmma": wmma}
