"""NCCL, through CuPy: the communicator for arrays on GPUs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import cupy
from cupy.cuda import nccl

from gpt2lib.arrays import Array
from gpt2lib.distributed.joining import nccl_communicator
from gpt2lib.distributed.meeting import Meeting, MeetingFailed
from gpt2lib.distributed.placement import Placement
from gpt2lib.distributed.shards import all_bounds


def _pretend_to_be_apart(rank: int, one_host: bool) -> None:
    """NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts.

    The results are right, but the bytes then cross a socket, so speeds mean nothing.
    """
    os.environ["NCCL_HOSTID"] = f"gpt2lib-rank-{rank}"
    if one_host:
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_IB_DISABLE", "1")


class NcclCommunicator:
    """It has a stream of its own, so that kernels launched later run beside its transfers."""

    def __init__(self, meeting: Meeting, placement: Placement) -> None:
        if not nccl.available:
            raise MeetingFailed("NCCL does not load; `gpt2course doctor` says how to mend that")
        self.rank, self.world_size = meeting.rank, meeting.world_size
        self.sharing = placement.sharing
        if placement.sharing:
            _pretend_to_be_apart(self.rank, placement.one_host)
        self._nccl = nccl_communicator(nccl, meeting)
        self._stream = cupy.cuda.Stream(non_blocking=True)

    @contextmanager
    def _group(self) -> Iterator[int]:
        """Calls that NCCL may merge, and that start once the work launched so far is done."""
        self._stream.wait_event(cupy.cuda.get_current_stream().record())
        nccl.groupStart()
        try:
            yield self._stream.ptr
        finally:
            nccl.groupEnd()

    def all_reduce(self, arrays: Sequence[Array]) -> None:
        with self._group() as stream:
            for array in arrays:
                at = array.data.ptr
                self._nccl.allReduce(at, at, array.size, nccl.NCCL_FLOAT32, nccl.NCCL_SUM, stream)

    def reduce_scatter(self, slices: Sequence[Array], arrays: Sequence[Array]) -> None:
        summed = nccl.NCCL_FLOAT32, nccl.NCCL_SUM
        with self._group() as stream:
            for mine, array in zip(slices, arrays, strict=True):
                at = array.data.ptr
                if array.size % self.world_size == 0:
                    self._nccl.reduceScatter(at, mine.data.ptr, mine.size, *summed, stream)
                    continue
                # NCCL's own call needs equal slices.
                for owner, (start, stop) in enumerate(all_bounds(array.size, self.world_size)):
                    source, count = at + 4 * start, stop - start
                    self._nccl.reduce(source, mine.data.ptr, count, *summed, owner, stream)

    def all_gather(self, arrays: Sequence[Array]) -> None:
        with self._group() as stream:
            for array in arrays:
                parts = [array[a:b] for a, b in all_bounds(array.size, self.world_size)]
                if array.size % self.world_size == 0:
                    mine = parts[self.rank]
                    at, to = mine.data.ptr, array.data.ptr
                    self._nccl.allGather(at, to, mine.nbytes, nccl.NCCL_UINT8, stream)
                    continue
                for owner, part in enumerate(parts):
                    at = part.data.ptr
                    self._nccl.broadcast(at, at, part.nbytes, nccl.NCCL_UINT8, owner, stream)

    def exchange(self, outgoing: Array, to: int, incoming: Array, source: int) -> None:
        with self._group() as stream:
            self._nccl.send(outgoing.data.ptr, outgoing.nbytes, nccl.NCCL_UINT8, to, stream)
            self._nccl.recv(incoming.data.ptr, incoming.nbytes, nccl.NCCL_UINT8, source, stream)

    def wait(self) -> None:
        cupy.cuda.get_current_stream().wait_event(self._stream.record())
