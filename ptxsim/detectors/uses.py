"""Finds which bytes of each load a thread goes on to use.

A compiler moves a load out of its `if`, widens it over fields that nobody reads, and copies a
struct's padding. None of that is the programmer's doing, so a read is a bug only if its value is
used. To know, a launch that blames a read is run again with a trace, which is then read backwards.

A register's *need* has a bit for each of its bytes that reaches memory or decides anything, and
eight places higher a bit for each that does so other than by being copied.
"""

import functools
from collections import defaultdict
from types import SimpleNamespace
from typing import Any

import numpy as np

from ptxsim.dataflow import registers_in, results, sources
from ptxsim.datatypes import BITS, size_of
from ptxsim.instructions import ARITHMETIC
from ptxsim.instructions.decoder import Lanes, Op, spread
from ptxsim.machine import Machine
from ptxsim.program import Step
from ptxsim.ptx import Number, Register, items_of

_COPIED, _USED = np.uint16(0x00FF), np.uint16(0xFFFF)
# These only move bytes about, if their operands from this one on are constants.
_MOVES = {"mov": 2, "cvt": 2, "shl": 2, "shr": 2, "and": 2, "or": 3, "bfe": 2, "bfi": 3, "prmt": 3}

Routes = dict[tuple[Register, Register], np.ndarray]


def _routes(step: Step) -> Routes | None:
    """For each result and source of an instruction that moves bytes: the source's need, by the
    result's. It is found by trying the instruction, with each byte flipped in a lane of its own."""
    instruction, opcode = step.instruction, step.instruction.opcode
    controls = instruction.operands[_MOVES.get(instruction.mnemonic, 0) :]
    converts = instruction.mnemonic == "cvt" and (
        Op(instruction, {}).is_floating or "sat" in opcode
    )
    special = any(getattr(o, "type", "") in ("special", "pred") for o in instruction.operands)
    if converts or special or not step.run or not all(isinstance(c, Number) for c in controls):
        return None
    flips = np.array([0xFF << 8 * byte for byte in range(8)] + [0], np.uint64)
    bits = (np.arange(256)[:, None] >> np.arange(8)) & 1
    routes = {}
    for source in sources(instruction):
        registers = {r.name: np.zeros(9, BITS[size_of(r.type)]) for r in sources(instruction)}
        registers[source.name] = flips.astype(BITS[size_of(source.type)])
        bench: Any = SimpleNamespace(size=9, registers=registers)
        step.run(bench, np.arange(9))
        for result in results(instruction):
            values = registers[result.name].astype(np.uint64)
            changed = (values[:8] ^ values[8]).view(np.uint8).reshape(8, 8) != 0
            routes[result, source] = ((bits @ changed.T > 0) @ (1 << np.arange(8))).astype("u2")
    return routes


class UseTracer:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._trace: list[tuple[Step, Lanes, Lanes, int, list[np.ndarray]]] = []
        self._needs: dict[Register, np.ndarray] = defaultdict(lambda: np.zeros(machine.size, "u2"))
        self._routes = functools.cache(_routes)

    def before(self, step: Step, lanes: Lanes) -> None:
        machine, instruction = self._machine, step.instruction
        enabled = lanes if step.guard is None else lanes[step.guard(machine, lanes)]
        deciding = {"selp": slice(3, 4), "and.pred": slice(1, 3), "or.pred": slice(1, 3)}
        which = deciding.get(instruction.opcode) or deciding.get(instruction.mnemonic) or slice(0)
        readers = [Op(instruction, {}).reader(o, "pred") for o in instruction.operands[which]]
        flags = [spread(read(machine, enabled), enabled).copy() for read in readers]
        self._trace.append((step, lanes, enabled, machine.launch.loads, flags))

    def needs_of_loads(self) -> dict[int, np.ndarray]:
        """By a load's number: (lanes, bytes), 0 if unused, 1 if only copied, and else 2."""
        found = {}
        for step, lanes, enabled, number, flags in reversed(self._trace):
            instruction = step.instruction
            wanted = {result: self._take(result, enabled) for result in results(instruction)}
            if instruction.mnemonic in ARITHMETIC and ".cc" not in instruction.opcode:
                self._pass_back(step, enabled, wanted, flags)
            elif instruction.mnemonic == "st":
                self._add(registers_in(instruction.operands[:1]), enabled, _USED)
                self._add(registers_in(instruction.operands[1:]), enabled, _COPIED)
            else:
                self._add(sources(instruction), enabled, _USED)
            if instruction.mnemonic in ("ld", "ldu") and len(enabled):
                nothing = np.zeros(len(enabled), "u2")
                targets = [registers_in([item]) for item in items_of(instruction.operands[0])]
                need = np.stack([wanted[t[0]] if t else nothing for t in targets], 1)[:, :, None]
                byte = np.arange(size_of(Op(instruction, {}).take_type()), dtype="u2")
                levels = (need >> byte & 1) + (need >> byte + 8 & 1)
                if levels.min() < 2:
                    found[number] = levels.reshape(len(enabled), -1).astype(np.uint8)
            self._add(registers_in([instruction.guard]), lanes, _USED)
        return found

    def _take(self, register: Register, lanes: Lanes) -> np.ndarray:
        need = self._needs[register][lanes]
        self._needs[register][lanes] = 0
        return need

    def _add(self, registers: list[Register], lanes: Lanes, need: np.ndarray | np.uint16) -> None:
        for register in registers:
            self._needs[register][lanes] |= need

    def _pass_back(
        self, step: Step, lanes: Lanes, wanted: dict[Register, np.ndarray], flags: list[np.ndarray]
    ) -> None:
        instruction = step.instruction
        routes = self._routes(step) if instruction.mnemonic in _MOVES else None
        for result, need in wanted.items():
            whole = _USED * (need != 0)
            if instruction.mnemonic == "selp":
                shares = [need * flags[0], need * ~flags[0], whole]
            elif flags:  # a side of `a && b` or `a || b` counts unless the other has decided
                shares = [whole * (flag ^ (instruction.mnemonic == "or")) for flag in flags[::-1]]
            elif routes is not None:
                for source in sources(instruction):
                    route = routes[result, source]
                    self._add([source], lanes, route[need & 0xFF] | route[need >> 8] << 8)
                continue
            else:
                shares = [whole] * (len(instruction.operands) - 1)
            for operand, share in zip(instruction.operands[1:], shares, strict=True):
                self._add(registers_in([operand]), lanes, share)
