# Built from the notebooks named below. Change it there, not here.
"""Data parallelism: ranks sum their gradients, and under ZeRO-1 each updates only its slices."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpt2lib.architecture import layout_of
from gpt2lib.arrays import Array
from gpt2lib.config import Config
from gpt2lib.data.loader import DataLoader
from gpt2lib.distributed.process_group import Communicator, ProcessGroup
from gpt2lib.interfaces import Engine, OptimiserState, UpdateRule

# From A4/02_data_parallel


def average_gradients(grads: Array, communicator: Communicator) -> None:
    """Replace this rank's gradients by the mean of all the ranks'. Every rank calls it.

    grads: (N,) float32, updated in place, and ready to use when this returns
    """
    communicator.all_reduce([grads])
    communicator.wait()
    grads /= communicator.world_size


class Piece(NamedTuple):
    """One tensor of one block, or a tensor outside the blocks: flat[start:stop]."""

    name: str
    layer: int | None
    start: int
    stop: int


def pieces_of(config: Config) -> list[Piece]:
    """In the order of the flat buffer: by tensor, then by layer."""
    pieces = []
    for name, tensor in layout_of(config).items():
        layers: list[int | None] = [*range(config.L)] if tensor.per_block else [None]
        size = (tensor.stop - tensor.start) // len(layers)
        for layer, start in zip(layers, range(tensor.start, tensor.stop, size), strict=True):
            pieces.append(Piece(name, layer, start, start + size))
    return pieces


def reduce_block(
    grads: Array, pieces: list[Piece], layer: int | None, communicator: Communicator
) -> None:
    """Start summing one layer's gradients over the ranks, in place. Do not wait for it.

    grads:  (N,) float32, the whole flat buffer
    pieces: all of its pieces, from `pieces_of`
    layer:  a block's number, or None for the tensors outside the blocks
    """
    if communicator.world_size == 1:
        return
    views = [grads[p.start : p.stop] for p in pieces if p.layer == layer]
    communicator.all_reduce(views)


# Starts summing one block's gradients over the ranks; given None, those outside the blocks.
Reduce = Callable[[int | None], None]


def accumulate(
    engine: Engine, loader: DataLoader, passes: int, meeting: ProcessGroup, reduce: Reduce
) -> float:
    """Start the ranks' sum of the step's mean gradient, and return its mean loss.

    Each rank makes `passes` passes. Only the last reduces, and it sends each block's gradients
    while it works on the next. The caller waits for the sums.
    """
    scale = 1 / (passes * meeting.world_size)
    engine.grads.fill(0)
    loss = 0.0
    for number in range(1, passes + 1):
        tokens, targets = loader.next_batch()
        block_done = reduce if number == passes else lambda layer: None
        loss += engine.accumulate(tokens, targets, scale, block_done)
    reduce(None)  # wte is complete only now, since the encoder adds to it last
    return float(sum(meeting.share(loss)) * scale)


# From A4/03_zero


def shard_bounds(n: int, rank: int, world_size: int) -> tuple[int, int]:
    """This rank's (start, stop) among n items. It is empty if they are equal.

    Rank r starts at exactly floor(n r / world_size), and stops where rank r + 1 would start.
    The communicators and the checkpoints rely on these very bounds.
    """
    return n * rank // world_size, n * (rank + 1) // world_size


def all_bounds(n: int, world_size: int) -> list[tuple[int, int]]:
    """Every rank's (start, stop), in the order of the ranks."""
    return [shard_bounds(n, rank, world_size) for rank in range(world_size)]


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
    engine: Engine, grads: Array, meeting: ProcessGroup, communicator: Communicator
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
    settings: UpdateRule,
    grad_scale: float,
) -> None:
    """Make one update of the owned slices. On return, every rank has all the new weights.

    engine.weights: (N,), updated; `pieces` cover it
    state:          updated; its grads have arrived, and may be used up
    owned:          this rank's slices, some perhaps empty; engine.layout[name] is one's tensor
    """
    for part in owned:
        name, in_model, in_state = part
        if in_model.start == in_model.stop:
            continue
        rest = state.m[in_state], state.v[in_state], state.grads[in_state]
        arrays = OptimiserState(engine.weights[in_model], masters_of(part, engine, state), *rest)
        settings.update(engine.adamw, engine.layout[name], arrays, in_model.start, step, grad_scale)
    communicator.all_gather([engine.weights[p.start : p.stop] for p in pieces])
    communicator.wait()
