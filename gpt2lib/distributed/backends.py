"""MPI for ranks on the CPU, NCCL for ranks on GPUs, and which cores or GPU each rank takes."""

import importlib
import math
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from gpt2lib.arrays import Array
from gpt2lib.cuda.device import card
from gpt2lib.distributed.collectives import nccl_communicator
from gpt2lib.distributed.parallel import all_bounds
from gpt2lib.distributed.process_group import ProcessGroup, RendezvousFailed

_WATCHDOG = """
import os, select, sys, time
if not select.select([0], [], [], float(sys.argv[1]))[0]:
    print(sys.argv[2], file=sys.stderr, flush=True)
    time.sleep(0.2)
    if os.getppid() == int(sys.argv[3]):
        os.kill(os.getppid(), 9)
"""


class Placement(NamedTuple):
    sharing: bool  # some two ranks of the job have the same card
    one_host: bool


def local_rank(hosts: Sequence[str], rank: int) -> int:
    """How many of the ranks before this one are on its host."""
    return list(hosts[:rank]).count(hosts[rank])


def device_for(hosts: Sequence[str], rank: int, visible: int, gpus_per_node: int) -> int:
    """An index among the `visible` GPUs, which CUDA_VISIBLE_DEVICES chooses and orders.

    A host's ranks take the first `gpus_per_node` in turn, and share them if they are too few.
    """
    if min(visible, gpus_per_node) < 1:
        raise RendezvousFailed(
            f"rank {rank} on {hosts[rank]} sees no GPU; see CUDA_VISIBLE_DEVICES"
        )
    return local_rank(hosts, rank) % min(visible, gpus_per_node)


def placement_of(cards: Sequence[Sequence[str]]) -> Placement:
    """From each rank's host and bus id. Indices would not do: ranks may each see only their own."""
    distinct = {tuple(card) for card in cards}
    return Placement(len(distinct) < len(cards), len({host for host, _ in distinct}) == 1)


def take_gpu(group: ProcessGroup, gpus_per_node: int) -> Placement:
    import cupy

    try:
        visible = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError:  # CUDA reports a count of none as an error
        visible = 0
    host = socket.gethostname()
    device = cupy.cuda.Device(device_for(group.share(host), group.rank, visible, gpus_per_node))
    device.use()
    card.cache_clear()
    return placement_of(group.share([host, device.pci_bus_id]))


def _quota() -> float:
    """How many cores' worth of time a container may use."""
    try:
        allowed, period = Path("/sys/fs/cgroup/cpu.max").read_text(encoding="ascii").split()
        return int(allowed) / int(period)
    except (OSError, ValueError):  # there is no such file, or it says "max"
        return math.inf


def take_cores(group: ProcessGroup) -> None:
    """Use the cores that this rank was given, sharing those that other ranks were given too."""
    import numba
    from threadpoolctl import threadpool_limits

    bound = hasattr(os, "sched_getaffinity")  # macOS binds no process to cores
    host, mine = (
        socket.gethostname(),
        os.sched_getaffinity(0) if bound else range(os.cpu_count() or 1),
    )
    here = [cores for where, cores in group.share([host, sorted(mine)]) if where == host]
    fair = sum(Fraction(1, sum(core in cores for cores in here)) for core in mine)
    threads = max(1, int(min(fair, _quota() / len(here))))
    numba.set_num_threads(min(threads, numba.get_num_threads()))
    threadpool_limits(threads)


@contextmanager
def _time_limit(seconds: float, message: str) -> Iterator[None]:
    """Say so and die, if the block takes longer. MPI holds the interpreter while it starts, so the
    clock is kept by another process, which leaves when its standard input closes."""
    command = [sys.executable, "-IS", "-c", _WATCHDOG, str(seconds), message, str(os.getpid())]
    with subprocess.Popen(command, stdin=subprocess.PIPE):
        yield


class MpiGroup:
    """The launcher ends every rank when one dies."""

    def __init__(self, expected: int, timeout: float) -> None:
        late = f"error: not all of the {expected} ranks arrived within {timeout:g} s"
        with _time_limit(timeout, late):
            self.mpi = _load_mpi()  # it waits for all the ranks
        self.world = self.mpi.COMM_WORLD
        self.rank, self.world_size = self.world.Get_rank(), self.world.Get_size()
        if self.world_size != expected:
            raise RendezvousFailed(
                f"the launcher started {expected} ranks, but MPI counts {self.world_size}: mpi4py "
                "uses another MPI than the launcher's. Use its own mpiexec, or meet by tcp or fs"
            )

    def share(self, value: Any) -> list[Any]:
        _wait(self.mpi, [self.world.Ibarrier()])
        return list(self.world.allgather(value))

    def leave(self) -> None:
        self.share(None)

    def abort(self, status: int) -> NoReturn:
        sys.stdout.flush()
        sys.stderr.flush()
        time.sleep(0.2)  # or the launcher may be gone before it has passed on the message
        self.world.Abort(status)
        raise SystemExit(status)


def _load_mpi() -> Any:
    try:
        return importlib.import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        raise RendezvousFailed(f"MPI does not load ({error}): `pip install mpi4py mpich`") from None


def _wait(mpi: Any, requests: list[Any]) -> None:
    """MPI's own wait spins, which starves the other ranks where they outnumber the cores."""
    while not mpi.Request.Testall(requests):
        time.sleep(0)


class MpiCommunicator:
    def __init__(self, group: MpiGroup) -> None:
        self.rank, self.world_size = group.rank, group.world_size
        self._mpi, self._world = group.mpi, group.world.Dup()
        self._requests: list[Any] = []

    def _started(self, request: Any) -> None:
        self._requests.append(request)
        self._mpi.Request.Testall(self._requests)  # MPI moves data only while it is being called

    def all_reduce(self, arrays: Sequence[np.ndarray]) -> None:
        for array in arrays:
            self._started(self._world.Iallreduce(self._mpi.IN_PLACE, array))

    def reduce_scatter(self, slices: Sequence[np.ndarray], arrays: Sequence[np.ndarray]) -> None:
        for mine, array in zip(slices, arrays, strict=True):
            counts = [stop - start for start, stop in all_bounds(len(array), self.world_size)]
            self._started(self._world.Ireduce_scatter(array, mine, counts))

    def all_gather(self, arrays: Sequence[np.ndarray]) -> None:
        for array in arrays:
            bounds = np.array(all_bounds(len(array), self.world_size)) * array.itemsize
            counts, starts = (bounds[:, 1] - bounds[:, 0]).tolist(), bounds[:, 0].tolist()
            layout = [array.view(np.uint8), counts, starts, self._mpi.BYTE]
            self._started(self._world.Iallgatherv(self._mpi.IN_PLACE, layout))

    def exchange(self, outgoing: np.ndarray, to: int, incoming: np.ndarray, source: int) -> None:
        self._started(self._world.Irecv(incoming.view(np.uint8), source))
        self._started(self._world.Isend(outgoing.view(np.uint8), to))

    def wait(self) -> None:
        _wait(self._mpi, self._requests)
        self._requests.clear()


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

    def __init__(self, group: ProcessGroup, placement: Placement) -> None:
        import cupy
        from cupy.cuda import nccl

        if not nccl.available:
            raise RendezvousFailed("NCCL does not load; `gpt2course doctor` says how to mend that")
        self.rank, self.world_size = group.rank, group.world_size
        self.sharing = placement.sharing
        if placement.sharing:
            _pretend_to_be_apart(self.rank, placement.one_host)
        self._cuda, self._api = cupy.cuda, nccl
        self._nccl = nccl_communicator(nccl, group)
        self._stream = cupy.cuda.Stream(non_blocking=True)

    @contextmanager
    def _batch(self) -> Iterator[int]:
        """Calls that NCCL may merge, and that start once the work launched so far is done."""
        self._stream.wait_event(self._cuda.get_current_stream().record())
        self._api.groupStart()
        try:
            yield self._stream.ptr
        finally:
            self._api.groupEnd()

    def all_reduce(self, arrays: Sequence[Array]) -> None:
        with self._batch() as stream:
            for array in arrays:
                at = array.data.ptr
                self._nccl.allReduce(
                    at, at, array.size, self._api.NCCL_FLOAT32, self._api.NCCL_SUM, stream
                )

    def reduce_scatter(self, slices: Sequence[Array], arrays: Sequence[Array]) -> None:
        summed = self._api.NCCL_FLOAT32, self._api.NCCL_SUM
        with self._batch() as stream:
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
        with self._batch() as stream:
            for array in arrays:
                parts = [array[a:b] for a, b in all_bounds(array.size, self.world_size)]
                if array.size % self.world_size == 0:
                    mine = parts[self.rank]
                    at, to = mine.data.ptr, array.data.ptr
                    self._nccl.allGather(at, to, mine.nbytes, self._api.NCCL_UINT8, stream)
                    continue
                for owner, part in enumerate(parts):
                    at = part.data.ptr
                    self._nccl.broadcast(at, at, part.nbytes, self._api.NCCL_UINT8, owner, stream)

    def exchange(self, outgoing: Array, to: int, incoming: Array, source: int) -> None:
        with self._batch() as stream:
            self._nccl.send(outgoing.data.ptr, outgoing.nbytes, self._api.NCCL_UINT8, to, stream)
            self._nccl.recv(
                incoming.data.ptr, incoming.nbytes, self._api.NCCL_UINT8, source, stream
            )

    def wait(self) -> None:
        self._cuda.get_current_stream().wait_event(self._stream.record())
