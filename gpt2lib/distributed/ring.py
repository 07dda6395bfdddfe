# Built from the notebook A4/01_collectives. Change it there, not here.
"""Collectives by hand: each rank talks only to its neighbours in a ring."""

from gpt2lib.arrays import Array, scratch
from gpt2lib.distributed.communicator import Communicator
from gpt2lib.distributed.shards import all_bounds


def ring_reduce_scatter(array: Array, communicator: Communicator) -> None:
    """Leave in this rank's own slice of `array` that slice's sum over all the ranks.

    array: (n,), float32, of the same length on every rank. Slice k is all_bounds(n, W)[k].
           The other slices may be left holding anything.
    """
    rank, W = communicator.rank, communicator.world_size
    slices = [array[start:stop] for start, stop in all_bounds(len(array), W)]
    after, before = (rank + 1) % W, (rank - 1) % W
    for step in range(W - 1):
        outgoing, total = slices[(rank - 1 - step) % W], slices[(rank - 2 - step) % W]
        incoming = scratch(array, total.shape)
        communicator.exchange(outgoing, after, incoming, before)
        communicator.wait()
        total += incoming


def ring_all_gather(array: Array, communicator: Communicator) -> None:
    """Fill every slice of `array` with what the rank that owns it has there.

    array: (n,), float32, of the same length on every rank. Slice k is all_bounds(n, W)[k].
           At first only this rank's own slice is right.
    """
    rank, W = communicator.rank, communicator.world_size
    slices = [array[start:stop] for start, stop in all_bounds(len(array), W)]
    after, before = (rank + 1) % W, (rank - 1) % W
    for step in range(W - 1):
        outgoing, incoming = slices[(rank - step) % W], slices[(rank - 1 - step) % W]
        communicator.exchange(outgoing, after, incoming, before)
        communicator.wait()


def ring_all_reduce(array: Array, communicator: Communicator) -> None:
    """Replace the float32 `array` by its sum over the ranks."""
    ring_reduce_scatter(array, communicator)
    ring_all_gather(array, communicator)
