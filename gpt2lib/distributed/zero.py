# Built from the notebook A4/03_zero. Change it there, not here.
"""ZeRO-1: each rank keeps the optimiser's state for its own slices alone."""

import math
from typing import NamedTuple

import numpy as np

from gpt2lib.arrays import Array
from gpt2lib.distributed.communicator import Communicator
from gpt2lib.distributed.meeting import Meeting
from gpt2lib.distributed.shards import Piece, shard_bounds
from gpt2lib.gpt2 import DECAYED
from gpt2lib.interfaces import AdamW, Engine, OptimiserState


class Owned(NamedTuple):
    """Parameters that this rank updates: where they are in the model, and in its own state."""

    name: str
    in_model: slice
    in_state: slice


def owned_slices(pieces: list[Piece], rank: int, world_size: int) -> list[Owned]:
    """This rank's slice of every piece, empty ones included, under the piece's name.

    in_model: slice(start, stop) of the whole flat buffer
    in_state: slice(start, stop) of arrays that hold only these slices, end to end from 0
    """
    owned, at = [], 0
    for piece in pieces:
        start, stop = shard_bounds(piece.stop - piece.start, rank, world_size)
        in_model = slice(piece.start + start, piece.start + stop)
        owned.append(Owned(piece.name, in_model, slice(at, at + stop - start)))
        at += stop - start
    return owned


def sharded_norm(
    engine: Engine, grads: Array, meeting: Meeting, communicator: Communicator
) -> float:
    """The length of the whole summed gradient. Every rank calls it, and all get the same.

    grads: this rank's slices of that gradient, which the communicator may still be writing
    """
    communicator.wait()
    squares = meeting.share(engine.squared_norm(grads))
    return math.sqrt(sum(squares))


class RankState(NamedTuple):
    """What a rank keeps for the parameters that it owns. All are float32, indexed by `in_state`."""

    masters: Array | None  # None where the weights serve as their own masters
    m: Array
    v: Array
    grads: Array  # already summed over the ranks


def masters_of(part: Owned, engine: Engine, state: RankState) -> Array:
    """The float32 values that AdamW steps, for one owned slice."""
    if state.masters is None:
        return engine.weights[part.in_model].astype(np.float32, copy=False)
    return state.masters[part.in_state]


def sharded_update(
    engine: Engine,
    state: RankState,
    owned: list[Owned],
    pieces: list[Piece],
    communicator: Communicator,
    step: int,
    settings: AdamW,
    grad_scale: float,
) -> None:
    """Take one AdamW step on the owned slices. On return, every rank has all the new weights.

    engine.weights: (N,), updated; `pieces` cover it
    state:          updated; its grads have arrived, and may be used up
    owned:          this rank's slices, some perhaps empty; only those named in DECAYED decay
    """
    for part in owned:
        name, in_model, in_state = part
        if in_model.start == in_model.stop:
            continue
        rest = state.m[in_state], state.v[in_state], state.grads[in_state]
        arrays = OptimiserState(engine.weights[in_model], masters_of(part, engine, state), *rest)
        own = settings if name in DECAYED else settings._replace(weight_decay=0.0)
        engine.adamw(arrays, in_model.start, step, own, grad_scale)
    communicator.all_gather([engine.weights[p.start : p.stop] for p in pieces])
    communicator.wait()
