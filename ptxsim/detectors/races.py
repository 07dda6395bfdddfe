"""Finds races, and reads of shared memory that nothing has written.

The simulator runs threads in step, which hides races: the numbers come out right without the
barrier. So it asks instead whether anything *guarantees* the order of two accesses to one place.
"""

from dataclasses import dataclass

import numpy as np

from ptxsim.dataflow import Signals
from ptxsim.detectors.order import Agent, Order
from ptxsim.detectors.shadow import ATOMIC, KEPT, READ, SWAP, WRITE, touch
from ptxsim.findings import Findings
from ptxsim.geometry import Geometry
from ptxsim.memory import RESERVED, Access, Space

VERBS = {READ: "reads", ATOMIC: "atomically updates", SWAP: "atomically updates", WRITE: "writes"}
_NO_VALUES = np.empty((0, 0), np.uint8)
_ALL_USED = np.empty((0, 0), bool)


@dataclass(frozen=True)
class Background:
    """An access that goes on after its instruction, until it is waited for."""

    means: str  # as in "writes s[3] with cp.async"
    advice: str  # for whoever comes too early
    agent: Agent | None = None


class _Shadow:
    """Mostly zeros, which take no memory until they are touched."""

    def __init__(self, space: Space, piece: int) -> None:
        self.shift = piece.bit_length() - 1
        self.writes = np.zeros(space.data.size >> self.shift, np.int64)
        self.others = np.zeros((3, len(self.writes), KEPT), np.int64)
        self.seen = np.zeros(3, bool)
        self.polled = np.zeros(len(self.writes), bool)

    def pieces(self, access: Access) -> np.ndarray:
        return (access.places[:, None] >> self.shift) + np.arange(access.width >> self.shift)


def _used(access: Access, shadow: _Shadow, needs: np.ndarray) -> np.ndarray:
    """Which bytes of a load lie in a piece of memory that counts."""
    piece, unit = 1 << shadow.shift, access.buffer(0).padded_to
    levels = needs.reshape(len(needs), -1, piece).max(axis=2)
    if unit > piece:
        # Padding is never written, is only ever copied, and follows a field in its aligned unit.
        places = access.places[:, None] + np.arange(0, access.width, piece)
        around = ((places & -unit)[:, :, None] + np.arange(0, unit, piece)) >> shadow.shift
        beside_a_field = shadow.writes.take(around, mode="clip").any(axis=2)
        levels[(levels == 1) & (shadow.writes[places >> shadow.shift] == 0) & beside_a_field] = 0
    return (levels > 0).repeat(piece, axis=1)


class RaceDetector:
    def __init__(
        self,
        geometry: Geometry,
        order: Order,
        findings: Findings,
        pieces: dict[str, int],
        signals: Signals,
    ) -> None:
        """`pieces` is the size of the kernel's narrowest access to each space."""
        self._geometry, self._order, self._findings = geometry, order, findings
        self._pieces, self._signals, self.blames_a_read = pieces, signals, False
        self._shadows: dict[str, _Shadow] = {}
        self._backgrounds: dict[int, Background] = {}  # by time

    def begin_batch(self) -> None:
        self._shadows.pop("shared", None)

    def _shadow(self, space: Space, name: str = "") -> _Shadow:
        name = name or space.name
        if name not in self._shadows:
            self._shadows[name] = _Shadow(space, self._pieces[space.name])
        return self._shadows[name]

    def _touch(
        self,
        shadow: _Shadow,
        access: Access,
        action: int,
        now: int,
        values: np.ndarray | None,
        used: np.ndarray,
    ) -> tuple[int, int, int, int]:
        stored = _NO_VALUES if values is None else np.ascontiguousarray(values).view(np.uint8)
        lanes, in_flight = access.lanes + self._order.clocks.first, now in self._backgrounds
        return touch(
            *(action, lanes, access.places, access.width, now, in_flight, stored, used),
            *(access.space.data, shadow.shift, shadow.writes, shadow.others, shadow.seen),
            self._order.clocks,
        )

    def check_volatile_store(self, access: Access, values: np.ndarray) -> None:
        """`volatile` makes a flag, but no atomic: where nobody polls, two such stores race."""
        polled = self._shadow(access.space).polled
        shadow, now = self._shadow(access.space, "volatile"), self._order.tick(access.line)
        used = ~polled[access.places >> shadow.shift, None].repeat(access.width, axis=1)
        # Threads that each add 1 store the same value, and all but one of the sums is lost.
        compared = None if access.line in self._signals.updates else values
        racer, record, *_ = self._touch(shadow, access, WRITE, now, compared, used)
        if racer >= 0:
            why = "`volatile` does not make an update atomic, so one of them can be lost"
            self._report(access, racer, WRITE, now, record, WRITE, why)

    def check(
        self,
        access: Access,
        action: int,
        values: np.ndarray | None = None,
        background: Background | None = None,
        needs: np.ndarray | None = None,
    ) -> None:
        """Call this before a store changes memory. `needs` is as in uses.py."""
        order, shadow = self._order, self._shadow(access.space)
        now = order.tick(access.line, background.agent if background else None)
        if background:
            self._backgrounds[now] = background
        if action in (ATOMIC, SWAP):
            order.signal(access.lanes, now)
            if access.line in self._signals.tickets:
                order.clocks.ticket[access.lanes + order.clocks.first] = now
            if access.line in self._signals.polls:
                shadow.polled[access.places >> shadow.shift] = True
        used = _ALL_USED if needs is None else _used(access, shadow, needs)
        racer, record, rival, unwritten = self._touch(shadow, access, action, now, values, used)
        if racer >= 0:
            self._report(access, racer, action, now, record, rival)
        if access.space.name == "shared":
            if unwritten >= 0:
                self._check_unwritten(access, shadow, unwritten, action)
            if background and action == READ and racer < 0:
                self._check_proxy(access, shadow, now)

    def _check_unwritten(self, access: Access, shadow: _Shadow, i: int, action: int) -> None:
        if action == SWAP or shadow.others[SWAP, access.places[i] >> shadow.shift, 0]:
            return  # an exchange gives the place a value
        if access.buffer(i).name == RESERVED:
            return  # cooperative groups clear their barriers a bit at a time
        self.blames_a_read |= action == READ
        did = f"{VERBS[action]} {access.describe(i)} in shared memory, which nothing has written"
        lane = access.lanes[i] + self._order.clocks.first
        self._findings.add("uninitialized", access.line, lane, did, access.buffer_name(i))

    def _check_proxy(self, access: Access, shadow: _Shadow, now: int) -> None:
        """Hopper's engines reach shared memory by another path than a thread's stores."""
        records = shadow.writes[shadow.pieces(access)]
        writers, times = (records & 0xFFFFFFFF) - 1, records >> 32
        stale = (records > 0) & ~self._order.is_fenced(access.lanes[:, None], writers, times)
        if stale.any():
            i, piece = np.argwhere(stale)[0]
            why = "The writers need a fence.proxy.async between their stores and the barrier"
            self._report(access, i, READ, now, records[i, piece], WRITE, why)

    def landed(self, access: Access) -> None:
        """A cp.async has been waited for: from now on it is an ordinary write."""
        shadow, now = self._shadow(access.space), self._order.tick(access.line)
        lanes = access.lanes + self._order.clocks.first
        shadow.writes[shadow.pieces(access)] = (now << 32 | (lanes + 1))[:, None]

    def _why(self, lane: int, rival: int, one_store: bool) -> str:
        if rival // self._geometry.padded != lane // self._geometry.padded:
            return "Blocks run in no set order, and no barrier spans them"
        if one_store:
            return "Any one of their values may be the one that stays"
        if rival >> 5 == lane >> 5:
            return "Even within a warp, that takes a __syncwarp() or __syncthreads() between them"
        barrier = "barrier that joins the two" if self._order.vector_clocks else "__syncthreads()"
        return f"No {barrier} lies between them"

    def _report(
        self, access: Access, i: int, action: int, now: int, record: int, other: int, why: str = ""
    ) -> None:
        lane = access.lanes[i] + self._order.clocks.first
        rival, then = (abs(record) & 0xFFFFFFFF) - 1, abs(record) >> 32
        other_line, padded = self._order.lines[then], self._geometry.padded
        mine, theirs = self._backgrounds.get(now), self._backgrounds.get(then)
        self.blames_a_read |= (action == READ and not mine) or (other == READ and not theirs)
        if theirs and rival // padded == lane // padded:
            why = theirs.advice
        one_store = other == action == WRITE and other_line == access.line
        means, other_means = (f" with {side.means}" if side else "" for side in (mine, theirs))
        did = (
            f"{VERBS[action]} {access.describe(i)} in {access.space.name} memory{means}, which "
            f"{self._geometry.describe(rival)} {VERBS[other]}{other_means} at line {other_line}. "
            f"Nothing fixes their order. {why or self._why(lane, rival, one_store)}"
        )
        self._findings.add("race", access.line, lane, did, access.buffer_name(i), other_line)
