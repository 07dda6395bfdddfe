"""What guarantees that one access comes before another: barriers, fences with atomics, and waits.

Time is a count of instructions. Most kernels need only a few times for each thread, which are in
`Clocks`. A kernel with mbarriers, named barriers or Hopper's engines gets a *vector clock* for each
thread: a row of `known` that says up to which time the thread has seen

    columns 0 to P     the accesses of each of its block's P threads,
    columns P to 2P    those of them that a proxy fence has shown to the engines,
    column 2P          other blocks' atomics,
    and after that     the work of each *agent*, which runs on while threads do other things.

Lanes count from the start of the batch.
"""

from typing import NamedTuple

import numpy as np

from ptxsim.detectors.shadow import Clocks
from ptxsim.geometry import WARP, Geometry

GROUPS_KEPT = 16  # of each thread's latest commits


class Agent(NamedTuple):
    """kind is "load" (owner: an mbarrier's address), "wgmma" (a warpgroup), or "source" or
    "store" for a bulk store's reading and writing (a thread)."""

    kind: str
    owner: int


def longer(row: np.ndarray, length: int) -> np.ndarray:
    """With zeros added to the last axis, if it is shorter."""
    missing = length - row.shape[-1]
    return np.pad(row, [(0, 0)] * (row.ndim - 1) + [(0, missing)]) if missing > 0 else row


class Order:
    def __init__(self, geometry: Geometry, vector_clocks: bool) -> None:
        self.vector_clocks, self._padded = vector_clocks, geometry.padded
        self.lines = [0]  # the source line of each moment so far
        blocks, lanes = geometry.blocks, geometry.blocks * geometry.padded

        def never(size: int) -> np.ndarray:
            return np.zeros(size, np.int32)

        self.clocks = Clocks(
            barrier=never(blocks),
            warp=never(lanes // WARP),
            known=never(0),
            agent=never(0),
            released=never(lanes),
            block_released=never(blocks),
            acquired=never(lanes),
            ticket=never(lanes),
            padded=geometry.padded,
            span=geometry.padded if vector_clocks else WARP,
            first=0,
        )
        self._fenced, self._barrier_at_fence = never(lanes), never(lanes)
        self._warp_at_fence = never(lanes)
        self._any_atomic = False
        self._columns: dict[Agent, int] = {}
        self._commits: dict[str, np.ndarray] = {}

    def begin_batch(self, first: int, lanes: int) -> None:
        columns = 2 * self._padded + 1 if self.vector_clocks else WARP
        self.clocks = self.clocks._replace(first=first, known=np.zeros((lanes, columns), np.int32))
        self._columns, self._commits = {}, {}

    def tick(self, line: int = 0, agent: Agent | None = None) -> int:
        self.lines.append(line)
        now = len(self.lines) - 1
        if agent:
            column = self.column(agent)
            if now >= len(self.clocks.agent):
                self.clocks = self.clocks._replace(agent=longer(self.clocks.agent, 2 * now))
            self.clocks.agent[now] = column
        return now

    # Barriers

    def _meet(self, lanes: np.ndarray, groups: np.ndarray, now: int) -> None:
        """Each learns of the accesses of the others in its group, and of all that they knew."""
        known, opens = self.clocks.known, np.diff(groups, prepend=-1) != 0
        known[lanes, lanes % self.clocks.span] = now
        known[lanes] = np.maximum.reduceat(known[lanes], np.flatnonzero(opens))[opens.cumsum() - 1]

    def barrier(self, lanes: np.ndarray) -> None:
        clocks, now = self.clocks, self.tick()
        everyone = lanes + clocks.first
        blocks = everyone // clocks.padded
        # After fences and then a barrier, any one thread's atomic publishes the block's work.
        fenced = blocks[self._fenced[everyone] > clocks.barrier[blocks]]
        if len(fenced):
            self._barrier_at_fence[everyone[np.isin(blocks, fenced)]] = now
        clocks.barrier[blocks] = now
        if self.vector_clocks:
            self._meet(lanes, blocks, now)
        self.share_acquired(lanes, clocks.padded)

    def warp_barrier(self, lanes: np.ndarray, masks: np.ndarray) -> None:
        clocks, now = self.clocks, self.tick()
        whole = masks == 0xFFFFFFFF
        clocks.warp[(lanes[whole] + clocks.first) >> 5] = now
        for mask in np.unique(masks if self.vector_clocks else masks[~whole]):
            members = lanes[masks == mask, None]
            named = np.flatnonzero(int(mask) >> np.arange(WARP) & 1)  # some of them may have left
            clocks.known[members, (members % clocks.span & -WARP) + named] = now
            self._meet(members[:, 0], members[:, 0] >> 5, now)
        self.share_acquired(lanes, WARP)

    def release(self, lanes: np.ndarray, into: np.ndarray) -> np.ndarray:
        """A barrier's own vector clock, once these threads of one block have arrived at it."""
        known = self.clocks.known
        known[lanes, lanes % self._padded] = self.tick()
        known[lanes, 2 * self._padded] = self.clocks.acquired[lanes + self.clocks.first]
        return np.maximum(known[lanes].max(axis=0), longer(into, known.shape[1]))

    def acquire(self, lanes: np.ndarray, clock: np.ndarray) -> None:
        known, acquired = self.clocks.known, self.clocks.acquired[self.clocks.first :]
        known[lanes] = np.maximum(known[lanes], longer(clock, known.shape[1]))
        acquired[lanes] = np.maximum(acquired[lanes], known[lanes, 2 * self._padded])

    # Fences and atomics

    def share_acquired(self, lanes: np.ndarray, group_size: int) -> None:
        """What one thread has learnt from an atomic, its warp or its block now knows."""
        if self._any_atomic:
            acquired, groups = self.clocks.acquired[self.clocks.first :], lanes // group_size
            latest = np.zeros(groups[-1] + 1, np.int32)
            np.maximum.at(latest, groups, acquired[lanes])
            acquired[lanes] = latest[groups]

    def fence(self, lanes: np.ndarray) -> None:
        lanes = lanes + self.clocks.first
        self._fenced[lanes] = self.tick()
        self._barrier_at_fence[lanes] = self.clocks.barrier[lanes // self._padded]
        self._warp_at_fence[lanes] = self.clocks.warp[lanes >> 5]

    def signal(self, lanes: np.ndarray, now: int) -> None:
        """An atomic publishes all that came before the thread's last fence, and sees others'."""
        clocks, own, self._any_atomic = self.clocks, lanes + self.clocks.first, True
        clocks.acquired[own] = now
        fenced, blocks, released = self._fenced[own], own // self._padded, clocks.released
        released[own] = np.maximum(released[own], fenced)
        np.maximum.at(clocks.block_released, blocks, self._barrier_at_fence[own])
        if (warp_met := self._warp_at_fence[own, None]).any():
            np.maximum.at(released.reshape(-1, WARP), own >> 5, warp_met)
        if self.vector_clocks and fenced.any():
            seen = np.minimum(clocks.known[lanes, : self._padded], fenced[:, None])
            np.maximum.at(released.reshape(-1, self._padded), blocks, seen)

    # Hopper's engines

    def column(self, agent: Agent) -> int:
        if agent not in self._columns:
            self._columns[agent] = column = 2 * self._padded + 1 + len(self._columns)
            self.clocks = self.clocks._replace(known=longer(self.clocks.known, column + 16 & -16))
        return self._columns[agent]

    def proxy_fence(self, lanes: np.ndarray) -> None:
        known, padded = self.clocks.known, self._padded
        known[lanes, lanes % padded] = self.tick()
        known[lanes, padded : 2 * padded] = known[lanes, :padded]

    def is_fenced(self, lanes: np.ndarray, writers: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Whether an engine that these lanes start is sure to see those threads' stores."""
        return times < self.clocks.known[lanes, self._padded + writers % self._padded]

    def _groups(self, queue: str) -> np.ndarray:
        if queue not in self._commits:
            self._commits[queue] = np.zeros((len(self.clocks.known), GROUPS_KEPT), np.int32)
        return self._commits[queue]

    def commit(self, queue: str, lanes: np.ndarray) -> None:
        times = self._groups(queue)
        times[lanes, 1:] = times[lanes, :-1]
        times[lanes, 0] = self.tick()

    def wait(self, queue: str, lanes: np.ndarray, groups_left: int, kind: str, size: int) -> None:
        """Each lane sees its agent of this kind, which `size` threads share, end earlier groups."""
        known, owners = self.clocks.known, lanes % self._padded // size
        for agent, column in self._columns.items():
            if agent.kind == kind and groups_left < GROUPS_KEPT:
                own = lanes[owners == agent.owner]
                ended = self._groups(queue)[own, groups_left]
                known[own, column] = np.maximum(known[own, column], ended)
