# Built from the notebook A4/01_collectives. Change it there, not here.
"""Collectives: by hand in a ring, through NCCL, and the speed of the links that carry them."""

from typing import Any

from gpt2lib.arrays import Array, scratch
from gpt2lib.distributed.parallel import all_bounds
from gpt2lib.distributed.process_group import Communicator, ProcessGroup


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


def nccl_communicator(nccl: Any, meeting: ProcessGroup) -> Any:
    """This rank's nccl.NcclCommunicator, joined with those of all the other ranks.

    nccl: the module cupy.cuda.nccl. Every rank calls this, and has already chosen its GPU.
    """
    offered = nccl.get_unique_id().hex() if meeting.rank == 0 else None
    unique_id = bytes.fromhex(meeting.share(offered)[0])
    return nccl.NcclCommunicator(meeting.world_size, unique_id, meeting.rank)


def bus_bandwidth(collective: str, nbytes: int, seconds: float, world_size: int) -> float:
    """The bytes a second that each rank of a ring must send, to finish in this time.

    collective: "all_reduce", "reduce_scatter" or "all_gather"
    nbytes:     the size of the whole array on one rank
    """
    trips = {"all_reduce": 2, "reduce_scatter": 1, "all_gather": 1}[collective]
    return trips * (world_size - 1) / world_size * nbytes / seconds
