"""Finds a wgmma's sums being read before the wgmma.wait_group that covers it."""

import numpy as np

from ptxsim.dataflow import results, sources
from ptxsim.detectors.order import Agent
from ptxsim.geometry import WARPGROUP
from ptxsim.machine import Machine
from ptxsim.program import Step

# Compilers copy and spill sums at any time, and the assembler then undoes that, or waits.
_COPIES = ("mov", "selp", "st.local")


class SumWatch:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._issued: dict[str, np.ndarray] = {}  # by register and lane: the wgmma's time, or 0
        self._names: dict[Step, tuple[list[str], list[str]]] = {}

    def before(self, step: Step, lanes: np.ndarray) -> None:
        instruction, issued = step.instruction, self._issued
        if step not in self._names:
            read, written = sources(instruction), results(instruction)
            self._names[step] = [r.name for r in read], [r.name for r in written]
        read_names, written_names = self._names[step]
        if instruction.opcode.startswith("wgmma.mma_async"):
            return self._mark(
                written_names, lanes, self._machine.launch.order.tick(instruction.line)
            )
        times = [issued[name][lanes] for name in read_names if name in issued]
        if times and instruction.opcode.startswith(_COPIES):
            return self._mark(written_names, lanes, np.max(times, axis=0))
        if times:
            self._check(np.max(times, axis=0), lanes, instruction.line)
        self._mark([name for name in written_names if name in issued], lanes, 0)

    def _mark(self, names: list[str], lanes: np.ndarray, times: np.ndarray | int) -> None:
        for name in names:
            if name not in self._issued:
                self._issued[name] = np.zeros(self._machine.size, np.int32)
            self._issued[name][lanes] = times

    def _check(self, times: np.ndarray, lanes: np.ndarray, line: int) -> None:
        machine, order = self._machine, self._machine.launch.order
        groups = range(-(-machine.geometry.padded // WARPGROUP))
        columns = np.array([order.column(Agent("wgmma", group)) for group in groups])
        ended = order.clocks.known[lanes, columns[lanes % machine.geometry.padded // WARPGROUP]]
        if (early := times > ended).any():
            other = order.lines[times[early.argmax()]]
            did = (
                f"reads sums that the wgmma at line {other} may still be adding to. A "
                "wgmma.commit_group, and then a wgmma.wait_group that covers it, must come first"
            )
            machine.report("race", line, lanes[early.argmax()], did, other)
