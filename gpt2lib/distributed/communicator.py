"""What ranks do with arrays. NCCL does it for arrays on GPUs, and MPI for numpy's."""

from collections.abc import Sequence
from typing import Protocol

from gpt2lib.arrays import Array
from gpt2lib.distributed.meeting import Meeting, MeetingFailed


class Communicator(Protocol):
    """Arrays are flat, and a rank's slice of one is given by `shard_bounds`.

    Every rank makes the same calls in the same order. Each call only starts its work: leave the
    arrays alone until `wait`.
    """

    rank: int
    world_size: int

    def all_reduce(self, arrays: Sequence[Array]) -> None:
        """Replace each float32 array by its sum over the ranks."""

    def reduce_scatter(self, slices: Sequence[Array], arrays: Sequence[Array]) -> None:
        """Write this rank's slice of each float32 array's sum over the ranks."""

    def all_gather(self, arrays: Sequence[Array]) -> None:
        """Each rank has its own slice of each array right. Fill in the others'."""

    def exchange(self, outgoing: Array, to: int, incoming: Array, source: int) -> None:
        """Send to one rank while receiving from another."""

    def wait(self) -> None:
        """Work that comes after this sees the results of all that was started."""


class OneRank:
    rank, world_size = 0, 1

    def all_reduce(self, arrays: Sequence[Array]) -> None:
        pass

    def reduce_scatter(self, slices: Sequence[Array], arrays: Sequence[Array]) -> None:
        for mine, array in zip(slices, arrays, strict=True):
            mine[...] = array

    def all_gather(self, arrays: Sequence[Array]) -> None:
        pass

    def exchange(self, outgoing: Array, to: int, incoming: Array, source: int) -> None:
        incoming[...] = outgoing

    def wait(self) -> None:
        pass


def connect(meeting: Meeting, device: str, gpus_per_node: int = 8) -> Communicator:
    """The communicator for "cpu" or "cuda" arrays. It also gives this rank its GPU or its cores."""
    from gpt2lib.cuda.device import card
    from gpt2lib.distributed import mpi, placement, star

    if meeting.world_size == 1:
        return OneRank()
    devices = meeting.share(device)
    for rank, other in enumerate(devices):
        if other != devices[0]:
            raise MeetingFailed(
                f"rank 0 is on {devices[0]}, and rank {rank} on {other}: "
                "give all the same --device, and see CUDA_VISIBLE_DEVICES"
            )
    # With no GPU anywhere, "cuda" is ptxsim, whose arrays are numpy's.
    if device == "cuda" and any(meeting.share(card() is not None)):
        from gpt2lib.distributed.nccl import NcclCommunicator

        return NcclCommunicator(meeting, placement.take_gpu(meeting, gpus_per_node))
    placement.take_cores(meeting)
    if isinstance(meeting, star.StarMeeting):
        return star.StarCommunicator(meeting)
    assert isinstance(meeting, mpi.MpiMeeting)
    return mpi.MpiCommunicator(meeting)
