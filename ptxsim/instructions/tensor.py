"""The tensor cores' instructions. A matrix is spread over the registers of a warp's 32 threads.

Every matrix is made of tiles of 8 rows, a register to a tile. Thread t holds part of row t // 4:
the (t % 4)th 32 bits of it, which is two 16-bit numbers or one tf32.
"""

from collections.abc import Callable

import numpy as np

from ptxsim.datatypes import DTYPES, FP8, bits
from ptxsim.detectors.shadow import READ, WRITE
from ptxsim.geometry import WARP
from ptxsim.instructions.convert import take_space
from ptxsim.instructions.decoder import Collective, Lanes, Op, Reader
from ptxsim.instructions.transfer import read_all
from ptxsim.machine import Machine
from ptxsim.ptx import Number, items_of


def numbers_in(raw: np.ndarray, type: str) -> np.ndarray:
    """The bits as numbers of a tensor core's type, in float64."""
    if type == "tf32":
        return (raw.view(np.uint32) & 0xFFFFE000).view(np.float32).astype(np.float64)
    return raw.view((DTYPES | FP8)[type]).astype(np.float64)


def of_whole_warp(
    op: Op, compute: Callable[..., list[np.ndarray]], inputs: list[Reader], writes: bool = True
) -> Collective:
    op.need("sync")
    op.need("aligned")
    outputs = [op.writer(operand, "b32") for operand in items_of(op.operands[0]) if writes]
    return Collective(compute, inputs, outputs, op.reader(Number(-1), "b32"), WARP)


def load_matrix(op: Op) -> Collective:
    """Threads 8i to 8i + 7 give the addresses of the rows of tile i."""
    op.need("m8n8")
    op.need("b16")
    tiles, transposed, space = int(op.need("x1", "x2", "x4")[1]), op.take("trans"), take_space(op)
    op.access = space, 16

    def compute(machine: Machine, lanes: Lanes, addresses: np.ndarray) -> list[np.ndarray]:
        giving = lanes & 31 < 8 * tiles
        accesses = machine.resolve(space, lanes[giving], addresses[giving], 16, op.line, READ)
        for access in accesses:
            machine.observe(access, READ, pairs=False)
        loaded = read_all(accesses, lanes[giving], DTYPES["b16"], 8).reshape(-1, tiles, 8, 8)
        loaded = loaded.swapaxes(2, 3) if transposed else loaded
        return [
            np.ascontiguousarray(loaded[:, i]).reshape(-1).view(np.uint32) for i in range(tiles)
        ]

    return of_whole_warp(op, compute, [op.address(op.operands[1], space)])


def store_matrix(op: Op) -> Collective:
    """The reverse of load_matrix."""
    op.need("m8n8")
    op.need("b16")
    tiles, transposed, space = int(op.need("x1", "x2", "x4")[1]), op.take("trans"), take_space(op)
    op.access = space, 16

    def compute(machine: Machine, lanes: Lanes, *inputs: np.ndarray) -> list[np.ndarray]:
        giving, (addresses, *registers) = lanes & 31 < 8 * tiles, inputs
        held = np.stack([tile.view(np.uint16).reshape(-1, 8, 8) for tile in registers], axis=1)
        rows = (held.swapaxes(2, 3) if transposed else held).copy().reshape(-1, 8)
        for access in machine.resolve(space, lanes[giving], addresses[giving], 16, op.line, WRITE):
            machine.observe(access, WRITE, rows[access.chosen], pairs=False)
            access.space.write(access.places, rows[access.chosen])
        return []

    registers = [op.reader(register, "b32") for register in items_of(op.operands[1])]
    return of_whole_warp(op, compute, [op.address(op.operands[0], space), *registers], writes=False)


def _tile(register: np.ndarray, type: str) -> np.ndarray:
    """(warps, 8, columns) in float64."""
    return numbers_in(register, type).reshape(len(register) // WARP, 8, -1)


def multiply_matrices(op: Op) -> Collective:
    """D (16, 8) = A (16, K) @ B (K, 8) + C. The sum is exact, and then rounded once."""
    shape = op.need("m16n8k16", "m16n8k8", "m16n8k4")
    op.need("row")
    op.need("col")
    result, source = op.need("f32", "f16"), op.need("f16", "bf16", "tf32")
    op.need(source)
    op.need(result)
    across = int(shape.partition("k")[2]) // (4 if source == "tf32" else 8)  # tiles along K
    groups = [items_of(operand) for operand in op.operands]
    accumulators = 4 if result == "f32" else 2
    if [len(group) for group in groups] != [accumulators, 2 * across, across, accumulators]:
        op.refuse(" with this number of registers")

    def compute(machine: Machine, lanes: Lanes, *registers: np.ndarray) -> list[np.ndarray]:
        tiles = [_tile(register, source) for register in registers[: 3 * across]]
        a = np.block([tiles[0 : 2 * across : 2], tiles[1 : 2 * across : 2]])
        b_transposed = np.concatenate(tiles[2 * across :], axis=2)
        # A thread holds two neighbours in a row of C, and the two that are eight rows below them.
        c = np.stack(registers[3 * across :], axis=1).view(DTYPES[result])
        c = c.reshape(-1, 8, 4, 2, 2).transpose(0, 3, 1, 2, 4).reshape(-1, 16, 8)
        d = (a @ b_transposed.swapaxes(1, 2) + c).astype(DTYPES[result])
        d = d.reshape(-1, 2, 8, 4, 2).transpose(0, 2, 3, 1, 4).reshape(len(lanes), 4)
        return list(bits(np.ascontiguousarray(d)).view(np.uint32).T)

    inputs = [op.reader(operand, "b32") for group in groups[1:] for operand in group]
    return of_whole_warp(op, compute, inputs)


DECODERS: dict[str, Callable[[Op], Collective]] = {
    "ldmatrix": load_matrix,
    "stmatrix": store_matrix,
    "mma": multiply_matrices,
}
