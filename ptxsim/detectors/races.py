"""Finds races, and reads of shared memory that nothing has written.

The simulator runs threads in step, which hides races: the numbers come out right without the
barrier. So it asks instead whether anything *guarantees* the order of two accesses to one place.
"""

import numpy as np

from ptxsim.dataflow import Signals
from ptxsim.detectors.shadow import ATOMIC, KEPT, READ, SWAP, WRITE, Clocks, touch
from ptxsim.findings import Findings
from ptxsim.geometry import WARP, Geometry
from ptxsim.memory import Access, Space

VERBS = {READ: "reads", ATOMIC: "atomically updates", SWAP: "atomically updates", WRITE: "writes"}
_NO_VALUES = np.empty((0, 0), np.uint8)
_ALL_USED = np.empty((0, 0), bool)


class _Shadow:
    """Mostly zeros, which take no memory until they are touched."""

    def __init__(self, space: Space, piece: int) -> None:
        self.shift = piece.bit_length() - 1
        self.writes = np.zeros(space.data.size >> self.shift, np.int64)
        self.others = np.zeros((3, len(self.writes), KEPT), np.int64)
        self.seen = np.zeros(3, bool)
        self.polled = np.zeros(len(self.writes), bool)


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
        self, geometry: Geometry, findings: Findings, pieces: dict[str, int], signals: Signals
    ) -> None:
        """`pieces` is the size of the kernel's narrowest access to each space."""
        self._geometry, self._findings, self._pieces = geometry, findings, pieces
        self._signals, self.blames_a_read = signals, False
        self._shadows: dict[str, _Shadow] = {}
        self._lines = [0]  # the source line of each moment so far
        blocks, lanes = geometry.blocks, geometry.blocks * geometry.padded

        def never(size: int) -> np.ndarray:
            return np.zeros(size, np.int32)

        self._clocks = Clocks(
            barrier=never(blocks),
            warp=never(lanes // WARP),
            met=never(0),
            released=never(lanes),
            block_released=never(blocks),
            acquired=never(lanes),
            ticket=never(lanes),
            padded=geometry.padded,
            first=0,
        )
        self._fenced, self._barrier_at_fence = never(lanes), never(lanes)

    def begin_batch(self, first: int, lanes: int) -> None:
        self._clocks = self._clocks._replace(first=first, met=np.zeros((lanes, WARP), np.int32))
        self._shadows.pop("shared", None)

    def _tick(self, line: int = 0) -> int:
        self._lines.append(line)
        return len(self._lines) - 1

    def _shadow(self, space: Space, name: str = "") -> _Shadow:
        name = name or space.name
        if name not in self._shadows:
            self._shadows[name] = _Shadow(space, self._pieces[space.name])
        return self._shadows[name]

    # What orders accesses. Lanes count from the start of the batch.

    def barrier(self, lanes: np.ndarray) -> None:
        clocks, lanes = self._clocks, lanes + self._clocks.first
        blocks, now = lanes // clocks.padded, self._tick()
        # After fences and then a barrier, any one thread's atomic publishes the block's work.
        fenced = blocks[self._fenced[lanes] > clocks.barrier[blocks]]
        if len(fenced):
            self._barrier_at_fence[lanes[np.isin(blocks, fenced)]] = now
        clocks.barrier[blocks] = now
        self._share_acquired(lanes, blocks)

    def warp_barrier(self, lanes: np.ndarray, masks: np.ndarray) -> None:
        clocks, now = self._clocks, self._tick()
        whole = masks == 0xFFFFFFFF
        clocks.warp[(lanes[whole] + clocks.first) >> 5] = now
        for mask in np.unique(masks[~whole]):
            members = lanes[masks == mask]
            # Each learns of the others' accesses, and of all that those had learnt.
            known = np.zeros((len(clocks.met) // WARP, WARP), np.int32)
            np.maximum.at(known, members >> 5, clocks.met[members])
            known[:, (int(mask) >> np.arange(WARP)) & 1 == 1] = now
            clocks.met[members] = known[members >> 5]
        self._share_acquired(lanes + clocks.first, (lanes + clocks.first) >> 5)

    def _share_acquired(self, lanes: np.ndarray, groups: np.ndarray) -> None:
        acquired = self._clocks.acquired
        if acquired[lanes].any():
            latest = np.zeros(groups[-1] - groups[0] + 1, np.int32)
            np.maximum.at(latest, groups - groups[0], acquired[lanes])
            acquired[lanes] = latest[groups - groups[0]]

    def fence(self, lanes: np.ndarray) -> None:
        lanes = lanes + self._clocks.first
        self._fenced[lanes] = self._tick()
        self._barrier_at_fence[lanes] = self._clocks.barrier[lanes // self._clocks.padded]

    def _signal(self, lanes: np.ndarray, now: int) -> None:
        """An atomic publishes what came before the thread's last fence, and sees others'."""
        clocks = self._clocks
        clocks.released[lanes] = self._fenced[lanes]
        np.maximum.at(clocks.block_released, lanes // clocks.padded, self._barrier_at_fence[lanes])
        clocks.acquired[lanes] = now

    # The accesses themselves

    def _touch(
        self,
        shadow: _Shadow,
        access: Access,
        action: int,
        now: int,
        values: np.ndarray | None,
        in_flight: bool = False,
        used: np.ndarray = _ALL_USED,
    ) -> tuple[int, int, int, int]:
        stored = _NO_VALUES if values is None else np.ascontiguousarray(values).view(np.uint8)
        lanes = access.lanes + self._clocks.first
        return touch(
            *(action, lanes, access.places, access.width, now, in_flight, stored, used),
            *(access.space.data, shadow.shift, shadow.writes, shadow.others, shadow.seen),
            self._clocks,
        )

    def check_volatile_store(self, access: Access, values: np.ndarray) -> None:
        """`volatile` makes a flag, but no atomic: where nobody polls, two such stores race."""
        polled = self._shadow(access.space).polled
        shadow = self._shadow(access.space, "volatile")
        used = ~polled[access.places >> shadow.shift, None].repeat(access.width, axis=1)
        # Threads that each add 1 store the same value, and all but one of the sums is lost.
        compared = None if access.line in self._signals.updates else values
        racer, record, *_ = self._touch(
            shadow, access, WRITE, self._tick(access.line), compared, used=used
        )
        if racer >= 0:
            why = "`volatile` does not make an update atomic, so one of them can be lost"
            self._report(access, racer, WRITE, record, WRITE, why)

    def check(
        self,
        access: Access,
        action: int,
        values: np.ndarray | None = None,
        in_flight: bool = False,
        needs: np.ndarray | None = None,
    ) -> None:
        """Call this before a store changes memory. `needs` is as in uses.py."""
        shadow, now = self._shadow(access.space), self._tick(access.line)
        if action in (ATOMIC, SWAP):
            self._signal(access.lanes + self._clocks.first, now)
            if access.line in self._signals.tickets:
                self._clocks.ticket[access.lanes + self._clocks.first] = now
            if access.line in self._signals.polls:
                shadow.polled[access.places >> shadow.shift] = True
        used = _ALL_USED if needs is None else _used(access, shadow, needs)
        racer, record, rival_action, unwritten = self._touch(
            shadow, access, action, now, values, in_flight, used
        )
        if racer >= 0:
            self._report(access, racer, action, record, rival_action)
        if unwritten >= 0 and access.space.name == "shared":
            self._check_unwritten(access, shadow, unwritten, action)

    def _check_unwritten(self, access: Access, shadow: _Shadow, i: int, action: int) -> None:
        if action == SWAP or shadow.others[SWAP, access.places[i] >> shadow.shift, 0]:
            return  # an exchange gives the place a value
        self.blames_a_read |= action == READ
        did = f"{VERBS[action]} {access.describe(i)} in shared memory, which nothing has written"
        lane = access.lanes[i] + self._clocks.first
        self._findings.add("uninitialized", access.line, lane, did, access.buffer_name(i))

    def landed(self, access: Access) -> None:
        """A cp.async has been waited for: from now on it is an ordinary write."""
        shadow, now = self._shadow(access.space), self._tick(access.line)
        pieces = (access.places[:, None] >> shadow.shift) + np.arange(access.width >> shadow.shift)
        shadow.writes[pieces] = (now << 32 | (access.lanes + self._clocks.first + 1))[:, None]

    def _report(
        self, access: Access, i: int, action: int, record: int, rival_action: int, why: str = ""
    ) -> None:
        self.blames_a_read |= READ in (action, rival_action)
        lane, padded = access.lanes[i] + self._clocks.first, self._clocks.padded
        rival, other_line = (abs(record) & 0xFFFFFFFF) - 1, self._lines[abs(record) >> 32]
        verb = VERBS[rival_action]
        if record < 0:
            verb, why = "copies to with cp.async", "That copy has not been waited for"
        elif why:
            pass
        elif rival // padded != lane // padded:
            why = "Blocks run in no set order, and no barrier spans them"
        elif rival_action == action == WRITE and other_line == access.line:
            why = "Any one of their values may be the one that stays"
        elif rival >> 5 == lane >> 5:
            why = "Even within a warp, that takes a __syncwarp() or __syncthreads() between them"
        else:
            why = "No __syncthreads() lies between them"
        did = (
            f"{VERBS[action]} {access.describe(i)} in {access.space.name} memory, which "
            f"{self._geometry.describe(rival)} {verb} at line {other_line}. "
            f"Nothing fixes their order. {why}"
        )
        self._findings.add("race", access.line, lane, did, access.buffer_name(i), other_line)
