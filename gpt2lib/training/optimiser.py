"""From the ranks' gradients to the next weights, with the optimiser whole or sharded (ZeRO-1)."""

import math
from itertools import groupby

import numpy as np

from gpt2lib.arrays import Array, beside
from gpt2lib.distributed.communicator import Communicator, OneRank
from gpt2lib.distributed.data_parallel import reduce_block
from gpt2lib.distributed.meeting import Meeting
from gpt2lib.distributed.shards import pieces_of
from gpt2lib.distributed.zero import Owned, RankState, owned_slices, sharded_norm, sharded_update
from gpt2lib.interfaces import AdamW, Engine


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
        if self.sharded:
            return sharded_norm(self._engine, self._grads, self._meeting, self._communicator)
        self._communicator.wait()
        return math.sqrt(self._meeting.share(self._engine.squared_norm(self._grads))[0])

    def update(self, step: int, settings: AdamW, grad_scale: float) -> None:
        """AdamW's update number `step`, counting from 1. Every rank ends with all the weights."""
        state = RankState(self.masters, self.m, self.v, self._grads)
        owners = self._communicator if self.sharded else OneRank()  # who else has new weights
        sharded_update(
            self._engine, state, self._owned, self._pieces, owners, step, settings, grad_scale
        )

    def set_masters(self, masters: np.ndarray) -> None:
        """From a checkpoint. fp32 weights take them in: the model file may have been bf16."""
        if self.masters is not None:
            self.masters[...] = beside(self.m, masters)
        elif self._engine.precision == "fp32":
            for _, in_model, in_state in self._owned:
                self._engine.weights[in_model] = beside(self.m, masters[in_state])

    def gather_weights(self) -> None:
        """After `set_masters` on every rank: take the other ranks' slices."""
        if self.sharded:
            weights = self._engine.weights
            self._communicator.all_gather([weights[p.start : p.stop] for p in self._pieces])
            self._communicator.wait()
