"""Threads that wait for one another at a barrier, a shuffle or a tensor-core instruction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ptxsim.detectors.barriers import BarrierWatch
from ptxsim.findings import Stop
from ptxsim.geometry import WARP
from ptxsim.instructions.decoder import Collective, Lanes, Waiter, spread
from ptxsim.instructions.warp import ballot
from ptxsim.machine import Machine
from ptxsim.program import Code, Step

# When nobody can go on, an mbarrier's waiters are told "not yet" so often before it is a hang.
REFUSALS = 32


@dataclass(frozen=True)
class Party:
    """The lanes that wait at the end of one basic block."""

    code: Code
    lanes: Lanes

    @property
    def step(self) -> Step:
        assert self.code.last
        return self.code.last

    @property
    def collective(self) -> Collective:
        assert self.step.collective
        return self.step.collective

    def masks(self, machine: Machine) -> np.ndarray:
        assert self.collective.mask
        return spread(self.collective.mask(machine, self.lanes), self.lanes)


class Rendezvous:
    def __init__(
        self, machine: Machine, watch: BarrierWatch, resume: Callable[[Code, Lanes], None]
    ) -> None:
        """`resume` is called with lanes that have executed their instruction, and may go on."""
        self._machine, self._watch, self._resume = machine, watch, resume
        self._waiting: dict[int, Party] = {}
        self._at_gates: list[tuple[Code, Waiter]] = []
        self._refusals = 0

    def arrive(self, code: Code, lanes: Lanes) -> None:
        if code.last and code.last.wait:
            self._at_gates += [(code, w) for w in code.last.wait.begin(self._machine, lanes)]
            return
        if earlier := self._waiting.pop(code.block.rank, None):
            lanes = np.sort(np.concatenate([earlier.lanes, lanes]))
        party = Party(code, lanes)
        if party.collective.whole > WARP:  # the loads go first, so that a missing wait is a race
            self._waiting[code.block.rank] = party
        else:
            self._try([party])

    def retry(self) -> bool:
        """Release whoever can go now, perhaps because others have left. Whether anyone could."""
        if self._open_gates() or sum(self._try([party]) for party in self._take_all()):
            return True
        # A warp's threads may also meet at two copies of an instruction, in an `if` and its `else`.
        by_opcode: dict[object, list[Party]] = {}
        for party in self._take_all():
            across = party.collective.mask and not party.collective.whole
            key = party.step.instruction.opcode if across else party.code.block
            by_opcode.setdefault(key, []).append(party)
        return sum(self._try(parties) for parties in by_opcode.values()) > 0

    def break_deadlock(self) -> bool:
        """Report threads that wait for ever, and let some go on. Whether there were any."""
        if self._at_gates and self._gates_are_to_blame():
            return self._refuse_at_gates()
        parties = self._take_all()
        if not parties:
            return False
        first, *others = sorted(parties, key=lambda party: party.code.block.rank)
        self._watch.stuck(first.code, first.lanes, [(p.code, p.lanes) for p in others])
        self._waiting = {party.code.block.rank: party for party in others}
        if first.collective.whole:
            self._resume(first.code, first.lanes)  # without all its threads, it has no result
        else:
            self._execute([first])
        return True

    def _leave_gate(self, code: Code, waiter: Waiter, passed: bool) -> None:
        assert code.last and code.last.wait
        if answer := code.last.wait.answer:
            answer(self._machine, waiter.lanes, np.array([passed]))
        self._resume(code, waiter.lanes)

    def _open_gates(self) -> bool:
        waiting, self._at_gates = self._at_gates, []
        for code, waiter in waiting:
            if waiter.gate.lets_pass(waiter.lanes, waiter.parity):
                self._leave_gate(code, waiter, passed=True)
                self._refusals = 0
            else:
                self._at_gates.append((code, waiter))
        return len(self._at_gates) < len(waiting)

    def _gates_are_to_blame(self) -> bool:
        """Whether everyone else who waits does so for a thread that is held at a gate."""
        held = np.concatenate([waiter.lanes for _, waiter in self._at_gates])
        for party in self._waiting.values():
            size = WARP if party.collective.mask else self._machine.geometry.padded
            if not np.isin(party.lanes // size, held // size).any():
                return False
        return True

    def _refuse_at_gates(self) -> bool:
        """A test of an mbarrier may be only a look, so it fails first. If that is no help, stop."""
        waiting, self._at_gates = self._at_gates, []
        self._refusals += 1
        for code, waiter in waiting:
            if code.last and code.last.wait and code.last.wait.answer:
                self._leave_gate(code, waiter, passed=False)
            else:
                self._at_gates.append((code, waiter))
        if len(self._at_gates) < len(waiting) and self._refusals < REFUSALS:
            return True
        complaints = [
            waiter.gate.complaint(waiter.lanes[0], waiter.parity, code.last.instruction.line)
            for code, waiter in waiting
            if code.last
        ]
        # One wrong count makes every other wait endless too.
        for complaint in [c for c in complaints if c.kind == "mbarrier"] or complaints:
            self._machine.report(*complaint)
        raise Stop

    def _take_all(self) -> list[Party]:
        parties, self._waiting = list(self._waiting.values()), {}
        return parties

    def _complete(self, parties: list[Party]) -> Iterator[np.ndarray]:
        """For each party: which of its lanes have everyone that they wait for."""
        machine = self._machine
        if parties[0].collective.mask is None:
            blocks = parties[0].lanes // machine.geometry.padded
            alive = np.count_nonzero(machine.alive.reshape(machine.blocks, -1), axis=1)
            yield (np.bincount(blocks, minlength=machine.blocks) == alive)[blocks]
            return
        if (size := parties[0].collective.whole) > WARP:
            groups = parties[0].collective.group_of(machine, parties[0].lanes)
            yield (np.bincount(groups) == size)[groups]
            return
        missing = ~ballot(machine, np.concatenate([party.lanes for party in parties]))
        if not parties[0].collective.whole:  # nobody waits for a thread that has left
            missing &= np.packbits(machine.alive, bitorder="little").view(np.uint32)
        for party in parties:
            yield party.masks(machine) & missing[party.lanes >> 5] == 0

    def _try(self, parties: list[Party]) -> bool:
        going = []
        for party, complete in zip(parties, list(self._complete(parties)), strict=True):
            if complete.any():
                going.append(party if complete.all() else Party(party.code, party.lanes[complete]))
            if not complete.all():
                self._waiting[party.code.block.rank] = Party(party.code, party.lanes[~complete])
        for party in going:
            masks = party.masks(self._machine) if party.collective.mask else None
            self._watch.passing(party.code, party.lanes, masks)
        if going:
            self._execute(going)
        return bool(going)

    def _execute(self, parties: list[Party]) -> None:
        machine = self._machine
        lanes = np.concatenate([party.lanes for party in parties])
        order = np.argsort(lanes, kind="stable") if len(parties) > 1 else slice(None)
        inputs = [
            np.concatenate(
                [spread(p.collective.inputs[i](machine, p.lanes), p.lanes) for p in parties]
            )[order]
            for i in range(len(parties[0].collective.inputs))
        ]
        lanes = lanes[order]
        results = parties[0].collective.compute(machine, lanes, *inputs)
        for party in parties:
            own = np.searchsorted(lanes, party.lanes) if len(parties) > 1 else slice(None)
            for write, result in zip(party.collective.outputs, results, strict=False):
                write(machine, party.lanes, result[own])
            self._resume(party.code, party.lanes)
