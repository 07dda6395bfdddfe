"""Finds barriers that only some threads reach.

Leaving the kernel by `return` is allowed: nobody waits for a thread that has gone. Going *around* a
barrier is the bug. A GPU cannot tell the two apart, but the code can: a thread went around if it
made a store in the part of the kernel after the barrier, or if no `return` lay on its way.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ptxsim.flow import Block
from ptxsim.machine import Machine
from ptxsim.program import Code, Program

_NAMES = {"bar.warp": "__syncwarp()", "bar": "__syncthreads()", "shfl": "shuffle", "vote": "vote"}


def _describe(code: Code) -> tuple[str, int]:
    assert code.last
    instruction = code.last.instruction
    names = (name for prefix, name in _NAMES.items() if instruction.opcode.startswith(prefix))
    return next(names, instruction.mnemonic), instruction.line


class BarrierWatch:
    def __init__(self, machine: Machine, program: Program) -> None:
        self._machine, self._program = machine, program
        self._last_return = max(program.returns & set(program.own_lines), default=-1)
        self._last_store = np.full(machine.size, -1)  # the rank of the block that it was in
        self._last_barrier = np.zeros(machine.size, np.int64)  # a line that it has left behind
        self._copies = Counter(
            code.last.instruction.line
            for code in program.code
            if code.last and code.last.collective
        )
        self._anyone_left = False

    def stored(self, code: Code, lanes: np.ndarray) -> None:
        self._last_store[lanes] = code.block.rank

    def left(self) -> None:
        self._anyone_left = True

    def _comes_after(self, code: Code, barrier: Code) -> bool:
        if code.block not in barrier.block.reaches or barrier.block in code.block.reaches:
            return False
        assert code.store
        # The compiler may share one store between `{ out[i] = 0; return; }` and the kernel's end.
        near = (code.store.line, code.store.line + 1)
        if code.store.merged or not self._program.returns.isdisjoint(near):
            return False
        line = _describe(barrier)[1]
        return any(
            self._program.returns.isdisjoint(range(fork, line if line > fork else code.store.line))
            for fork in self._forks(barrier.block, code.block)
        )

    def _forks(self, barrier: Block, store: Block) -> Iterator[int]:
        """The lines of the branches at which a thread can turn from the barrier to the store."""
        for block in (code.block for code in self._program.code):
            ways = [{way, *way.reaches} for way in block.successors] if block.targets else []
            turns = any(store in way and barrier not in way for way in ways)
            if block.last and turns and any(barrier in way for way in ways):
                yield block.last.line

    def passing(self, barrier: Code, lanes: np.ndarray, masks: np.ndarray | None) -> None:
        """These lanes are about to pass: everyone that they wait for has arrived, or has left."""
        machine = self._machine
        name, line = _describe(barrier)
        if masks is not None and (absent := masks >> (lanes & 31) & 1 == 0).any():
            i = absent.argmax()
            did = f"executes this {name}, but is not in its mask {masks[i]:#010x}"
            machine.report("divergent-barrier", line, lanes[i], did)
        if self._anyone_left:
            self._check_stores(barrier, lanes, masks)
        if masks is None:
            if self._anyone_left:
                self._check_returns(barrier, lanes)
            if line in self._program.own_lines and not self._repeats(barrier):
                self._last_barrier[lanes] = line

    def _repeats(self, barrier: Code) -> bool:
        """Whether the barrier is in a loop, which may have been unrolled into copies."""
        copies = self._copies[_describe(barrier)[1]]
        return copies > 1 or barrier.block in barrier.block.reaches

    def _check_returns(self, barrier: Code, lanes: np.ndarray) -> None:
        machine, geometry = self._machine, self._machine.geometry
        gone = np.flatnonzero(~machine.alive)
        gone = gone[gone % geometry.padded < geometry.threads]
        gone = gone[np.isin(gone // geometry.padded, lanes // geometry.padded)]
        gone = gone[self._last_barrier[gone] > self._last_return]
        if len(gone):
            name, line = _describe(barrier)
            did = (
                f"went around this {name}, which others of its block reach. "
                "Move it out of the `if` or the loop, so that every thread executes it"
            )
            machine.report("divergent-barrier", line, gone[0], did)

    def _check_stores(self, barrier: Code, lanes: np.ndarray, masks: np.ndarray | None) -> None:
        machine = self._machine
        name, line = _describe(barrier)
        gone = np.flatnonzero(~machine.alive & (self._last_store >= 0))
        if masks is None:
            padded = machine.geometry.padded
            gone = gone[np.isin(gone // padded, lanes // padded)]
        else:
            expected = np.zeros(machine.size // 32, np.uint32)
            np.bitwise_or.at(expected, lanes >> 5, masks)
            gone = gone[expected[gone >> 5] >> (gone & 31) & 1 == 1]
        for rank, first in zip(*np.unique(self._last_store[gone], return_index=True), strict=True):
            code = self._program.code[rank]
            if code.store and self._comes_after(code, barrier):
                did = (
                    f"went around this {name} and on to line {code.store.line}, while others "
                    "wait here for it. Every thread that goes on must pass through it"
                )
                machine.report("divergent-barrier", line, gone[first], did)

    def stuck(
        self, barrier: Code, lanes: np.ndarray, others: list[tuple[Code, np.ndarray]]
    ) -> None:
        """These lanes wait for threads that will never come."""
        machine = self._machine
        name, line = _describe(barrier)
        assert barrier.last and barrier.last.collective
        collective = barrier.last.collective
        group = collective.group_of(machine, lanes[:1])
        for code, elsewhere in others:
            rivals = elsewhere[collective.group_of(machine, elsewhere) == group]
            if len(rivals):
                other_name, other_line = _describe(code)
                rival = machine.geometry.describe(machine.first + rivals[0])
                did = (
                    f"waits at this {name} for {rival}, which waits at a different "
                    f"{other_name}, at line {other_line}"
                )
                machine.report("divergent-barrier", line, lanes[0], did, other_line)
                return
        team = "128 threads of its warpgroup" if collective.whole > 32 else "32 threads of its warp"
        did = f"reaches this {name} without all {team}"
        machine.report("divergent-barrier", line, lanes[0], did)
