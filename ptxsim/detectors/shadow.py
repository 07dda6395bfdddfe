"""The race detector's inner loop: who last touched each piece of memory, and was it in order?

A *record* is an access: its time in the high 32 bits, its lane plus one in the low. Zero is no
access, and a negative record is a cp.async that is still in flight.

Each piece of memory keeps its last write, and four each of its reads, its atomics and its swaps:
the latest, and an earlier one from another thread, another warp and another block. Whoever writes
next, one of those four is as far from the writer as any access that was forgotten.
"""

from typing import NamedTuple

import numba
import numpy as np

READ, ATOMIC, SWAP, WRITE = range(4)
KEPT = 4


class Clocks(NamedTuple):
    """When threads last synchronised. Lanes and blocks count from the start of the launch."""

    barrier: np.ndarray  # by block: its last __syncthreads
    warp: np.ndarray  # by warp: its last __syncwarp of all 32 threads
    met: np.ndarray  # by lane of the batch, and lane of its warp: their last partial __syncwarp
    released: np.ndarray  # by lane: the last fence that it has followed with an atomic
    block_released: np.ndarray  # by block: the last barrier that came before such a fence
    acquired: np.ndarray  # by lane: the last atomic that it, or one it has waited for, executed
    ticket: np.ndarray  # by lane: the last atomic whose result it looks at
    padded: int
    first: int  # the batch's first lane


@numba.njit(cache=True, inline="always")
def _ordered(record: int, lane: int, block: int, clocks: Clocks) -> bool:
    """Whether the recorded access is certain to happen before what this lane does now."""
    if record <= 0:
        return record == 0
    time, other = record >> 32, (record & 0xFFFFFFFF) - 1
    if other == lane:
        return True
    if 0 <= other - block * clocks.padded < clocks.padded:
        if time < clocks.barrier[block]:
            return True
        if other >> 5 == lane >> 5 and (
            time < clocks.warp[lane >> 5] or time < clocks.met[lane - clocks.first, other & 31]
        ):
            return True
    released = max(clocks.released[other], clocks.block_released[other // clocks.padded])
    return time < released and time < clocks.acquired[lane]


@numba.njit(cache=True)
def _took_last_ticket(latest: int, lane: int, clocks: Clocks) -> bool:
    """Atomics on one place form a queue, so whoever has the last one's result follows them all."""
    if latest <= 0 or clocks.ticket[(latest & 0xFFFFFFFF) - 1] < latest >> 32:
        return False
    return _ordered(latest, lane, lane // clocks.padded, clocks)


@numba.njit(cache=True)
def _same_value(
    record: int, now: int, i: int, lanes: np.ndarray, values: np.ndarray, old: np.ndarray
) -> bool:
    """Whether lane i writes what the recorded write did. Their order then makes no difference."""
    if record < 0 or len(values) == 0:
        return False
    if record >> 32 == now:  # the same instruction, whose values are not in memory yet
        old = values[np.searchsorted(lanes, (record & 0xFFFFFFFF) - 1)]
    same = True
    for byte in range(len(old)):
        same &= old[byte] == values[i, byte]
    return same


@numba.njit(cache=True)
def touch(
    action: int,
    lanes: np.ndarray,
    places: np.ndarray,
    width: int,
    now: int,
    in_flight: bool,
    values: np.ndarray,  # (lanes, width) bytes for a store, else empty
    used: np.ndarray,  # (lanes, width): the bytes of a load that count; empty if all do
    data: np.ndarray,
    shift: int,  # a piece of memory is 2**shift bytes
    writes: np.ndarray,  # (pieces,)
    others: np.ndarray,  # (3, pieces, KEPT)
    seen: np.ndarray,  # (3,): which of `others` have ever been used
    clocks: Clocks,
) -> tuple[int, int, int, int]:
    """Record an instruction's accesses. Returns the index of the first lane that races (or -1), the
    record and action that it races with, and the index of the first that finds nothing written."""
    racer, rival, rival_action, unwritten = -1, 0, 0, -1
    block, block_end = 0, 0
    for i in range(len(lanes)):
        lane, place = lanes[i], places[i]
        if lane >= block_end:
            block = lane // clocks.padded
            block_end = (block + 1) * clocks.padded
        record = now << 32 | (lane + 1)
        for piece in range(place >> shift, ((place + width - 1) >> shift) + 1):
            if len(used) and not used[i, (piece << shift) - place]:
                continue
            last = writes[piece]
            if racer < 0 and not _ordered(last, lane, block, clocks):
                harmless = _same_value(last, now, i, lanes, values, data[place : place + width])
                if not harmless:
                    racer, rival, rival_action = i, last, WRITE
            for kind in range(3):
                # A plain read beside compare-and-swap is how every such loop begins.
                clash = action == WRITE or action + kind == READ + ATOMIC
                if clash and seen[kind] and racer < 0:
                    resets = action == WRITE and kind != READ
                    if resets and _took_last_ticket(others[kind, piece, 0], lane, clocks):
                        continue
                    for slot in range(KEPT):
                        if not _ordered(others[kind, piece, slot], lane, block, clocks):
                            racer, rival, rival_action = i, others[kind, piece, slot], kind
                            break
            if action == WRITE:
                writes[piece] = -record if in_flight else record
                continue
            if last == 0 and unwritten < 0:
                unwritten = i
            latest = others[action, piece, 0]
            other = (latest & 0xFFFFFFFF) - 1
            if latest != 0 and other != lane:
                same_block = block_end - clocks.padded <= other < block_end
                distance = 1 if other >> 5 == lane >> 5 else 2 if same_block else 3
                others[action, piece, distance] = latest
            others[action, piece, 0] = record
    if action != WRITE:
        seen[action] = True
    return racer, rival, rival_action, unwritten
