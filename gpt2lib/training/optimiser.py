"""From the ranks' gradients to the next weights, with the optimiser whole or sharded (ZeRO-1)."""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gpt2lib.cuda.arrays import Array, beside
from gpt2lib.cuda.optimiser import AdamW, OptimiserState
from gpt2lib.cuda.update import DECAYED
from gpt2lib.distributed.communicator import Communicator
from gpt2lib.distributed.data_parallel import reduce_block
from gpt2lib.distributed.meeting import Meeting
from gpt2lib.distributed.shards import Piece, pieces_of, shard_bounds
from gpt2lib.training.engine import Engine


class Owned(NamedTuple):
    """Parameters that this rank updates: where they are in the model, and in its own state."""

    name: str
    in_model: slice
    in_state: slice


def owned_slices(pieces: list[Piece], rank: int, world_size: int) -> list[Owned]:
    """A slice of every piece. The state holds them end to end, as llm.c's does."""
    owned, at = [], 0
    for piece in pieces:
        start, stop = shard_bounds(piece.stop - piece.start, rank, world_size)
        in_model = slice(piece.start + start, piece.start + stop)
        owned.append(Owned(piece.name, in_model, slice(at, at + stop - start)))
        at += stop - start
    return owned


def _whole_tensors(owned: list[Owned]) -> list[Owned]:
    """With nothing sharded, a tensor's layers lie side by side, and take one launch."""
    merged = []
    for name, group in groupby(owned, lambda part: part.name):
        parts = list(group)
        whole = slice(parts[0].in_model.start, parts[-1].in_model.stop)
        merged.append(Owned(name, whole, whole))
    return merged


class Optimiser:
    """`m`, `v` and `masters` hold this rank's parameters. In fp32 the weights are the masters."""

    def __init__(
        self,
        engine: Engine,
        flat_params: np.ndarray,
        meeting: Meeting,
        communicator: Communicator,
        zero: bool,
        keep_masters: bool,
    ) -> None:
        self._engine, self._meeting, self._communicator = engine, meeting, communicator
        self.sharded = zero and meeting.world_size > 1
        self._pieces = pieces_of(engine.config)
        share = (meeting.rank, meeting.world_size) if self.sharded else (0, 1)
        owned = owned_slices(self._pieces, *share)
        self._owned = owned if self.sharded else _whole_tensors(owned)
        self.size: int = owned[-1].in_state.stop
        self.m, self.v = self._zeros(self.size), self._zeros(self.size)
        self.masters = None
        if keep_masters and engine.precision != "fp32":
            self.masters = beside(engine.grads, self.mine(flat_params))
        self._grads = self._zeros(self.size + -self.size % 4) if self.sharded else engine.grads

    def _zeros(self, n: int) -> Array:
        return np.zeros_like(self._engine.grads, shape=n)

    def mine(self, flat: Array) -> Array:
        """This rank's share of a whole (N,) array, in the order of its state."""
        return np.concatenate([flat[o.in_model] for o in self._owned]) if self.sharded else flat

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.m, self.v, self.masters) if array is not None)

    def reduce(self, layer: int | None) -> None:
        """Start summing a block's gradients over the ranks; with None, those outside the blocks."""
        grads = self._engine.grads
        if not self.sharded:
            reduce_block(grads, self._pieces, layer, self._communicator)
            return
        pairs = [(p, o) for p, o in zip(self._pieces, self._owned, strict=True) if p.layer == layer]
        slices = [self._grads[owned.in_state] for _, owned in pairs]
        self._communicator.reduce_scatter(slices, [grads[p.start : p.stop] for p, _ in pairs])

    def norm(self) -> float:
        """The length of the summed gradient, the same on every rank. It waits for the sums."""
        self._communicator.wait()
        squares = self._meeting.share(self._engine.squared_norm(self._grads))
        return math.sqrt(sum(squares) if self.sharded else squares[0])

    def update(self, step: int, settings: AdamW, grad_scale: float) -> None:
        """AdamW's update number `step`, counting from 1. Every rank ends with all the weights."""
        for name, in_model, in_state in self._owned:
            if in_model.start == in_model.stop:
                continue
            weights = self._engine.weights[in_model]
            if self.masters is None:
                masters = weights.astype(np.float32, copy=False)
            else:
                masters = self.masters[in_state]
            rest = self.m[in_state], self.v[in_state], self._grads[in_state]
            own = settings if name in DECAYED else settings._replace(weight_decay=0.0)
            state = OptimiserState(weights, masters, *rest)
            self._engine.adamw(state, in_model.start, step, own, grad_scale)
        self.gather_weights()

    def set_masters(self, masters: np.ndarray) -> None:
        """From a checkpoint. fp32 weights take them in: the model file may have been bf16."""
        if self.masters is not None:
            self.masters[...] = beside(self.m, masters)
        elif self._engine.precision == "fp32":
            for _, in_model, in_state in self._owned:
                self._engine.weights[in_model] = beside(self.m, masters[in_state])

    def gather_weights(self) -> None:
        if self.sharded:
            weights = self._engine.weights
            self._communicator.all_gather([weights[p.start : p.stop] for p in self._pieces])
            self._communicator.wait()
