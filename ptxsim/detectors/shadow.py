"""The race detector's inner loop: who last touched each piece of memory, and was it in order?

A *record* is an access: its time in the high 32 bits, its lane plus one in the low. Zero is no
access, and a negative record is an access in the background, such as a cp.async.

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
    known: np.ndarray  # by lane of the batch, and each of the `span` around it: see order.py
    agent: np.ndarray  # by time: the column of `known` that says when that access has ended, or 0
    released: np.ndarray  # by lane: the last fence that it has followed with an atomic
    block_released: np.ndarray  # by block: the last barrier that came before such a fence
    acquired: np.ndarray  # by lane: the last atomic that it, or one it has waited for, executed
    ticket: np.ndarray  # by lane: the last atomic whose result it looks at
    padded: int
    span: int  # a warp, or with vector clocks the block
    first: int  # the batch's first lane


@numba.njit(cache=True, inline="always")
def _plainly_ordered(
    record: int, lane: int, block_start: int, block_end: int, barrier: int
) -> bool:
    """The usual cases, from numbers alone: handing on the arrays of `Clocks` takes far longer."""
    other = (record & 0xFFFFFFFF) - 1
    before_barrier = block_start <= other < block_end and record >> 32 < barrier
    return record == 0 or (record > 0 and (other == lane or before_barrier))


@numba.njit(cache=True)
def _ordered(record: int, lane: int, block: int, clocks: Clocks) -> bool:
    """Whether the recorded access is certain to happen before what this lane does now."""
    time, other = abs(record) >> 32, (abs(record) & 0xFFFFFFFF) - 1
    thread = other - block * clocks.padded
    if record < 0:
        column = clocks.agent[time] if time < len(clocks.agent) else 0
        if column == 0 or 0 <= thread < clocks.padded:
            return column > 0 and time < clocks.known[lane - clocks.first, column]
    elif 0 <= thread < clocks.padded:
        if other == lane or time < clocks.barrier[block]:
            return True
        same_warp = other >> 5 == lane >> 5
        if same_warp and time < clocks.warp[lane >> 5]:
            return True
        in_span = same_warp or clocks.span > 32
        if in_span and time < clocks.known[lane - clocks.first, thread % clocks.span]:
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
    block = start = end = barrier = 0
    for i in range(len(lanes)):
        lane, place = lanes[i], places[i]
        if lane >= end:
            block = lane // clocks.padded
            start, end = block * clocks.padded, (block + 1) * clocks.padded
            barrier = clocks.barrier[block]
        record = (now << 32 | (lane + 1)) * (-1 if in_flight else 1)
        for piece in range(place >> shift, ((place + width - 1) >> shift) + 1):
            if len(used) and not used[i, (piece << shift) - place]:
                continue
            last = writes[piece]
            doubtful = racer < 0 and not _plainly_ordered(last, lane, start, end, barrier)
            if doubtful and not _ordered(last, lane, block, clocks):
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
                        earlier = others[kind, piece, slot]
                        doubtful = not _plainly_ordered(earlier, lane, start, end, barrier)
                        if doubtful and not _ordered(earlier, lane, block, clocks):
                            racer, rival, rival_action = i, earlier, kind
                            break
            if action == WRITE:
                writes[piece] = record
                continue
            if last == 0 and unwritten < 0:
                unwritten = i
            latest = others[action, piece, 0]
            other = (abs(latest) & 0xFFFFFFFF) - 1
            if latest != 0 and (other != lane or (latest < 0) != in_flight):
                distance = 1 if other >> 5 == lane >> 5 else 2 if start <= other < end else 3
                others[action, piece, distance] = latest
            others[action, piece, 0] = record
    if action != WRITE:
        seen[action] = True
    return racer, rival, rival_action, unwritten
