"""MPI, through mpi4py: a way to meet, and the communicator for numpy arrays."""

import importlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

from gpt2lib.distributed.meeting import MeetingFailed
from gpt2lib.distributed.shards import all_bounds

_WATCHDOG = """
import os, select, sys, time
if not select.select([0], [], [], float(sys.argv[1]))[0]:
    print(sys.argv[2], file=sys.stderr, flush=True)
    time.sleep(0.2)
    if os.getppid() == int(sys.argv[3]):
        os.kill(os.getppid(), 9)
"""


@contextmanager
def _time_limit(seconds: float, message: str) -> Iterator[None]:
    """Say so and die, if the block takes longer. MPI holds the interpreter while it starts, so the
    clock is kept by another process, which leaves when its standard input closes."""
    command = [sys.executable, "-IS", "-c", _WATCHDOG, str(seconds), message, str(os.getpid())]
    with subprocess.Popen(command, stdin=subprocess.PIPE):
        yield


class MpiMeeting:
    """The launcher ends every rank when one dies."""

    def __init__(self, expected: int, timeout: float) -> None:
        late = f"error: not all of the {expected} ranks arrived within {timeout:g} s"
        with _time_limit(timeout, late):
            self.mpi = _load_mpi()  # it waits for all the ranks
        self.world = self.mpi.COMM_WORLD
        self.rank, self.world_size = self.world.Get_rank(), self.world.Get_size()
        if self.world_size != expected:
            raise MeetingFailed(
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
        raise MeetingFailed(f"MPI does not load ({error}): `pip install mpi4py mpich`") from None


def _wait(mpi: Any, requests: list[Any]) -> None:
    """MPI's own wait spins, which starves the other ranks where they outnumber the cores."""
    while not mpi.Request.Testall(requests):
        time.sleep(0)


class MpiCommunicator:
    def __init__(self, meeting: MpiMeeting) -> None:
        self.rank, self.world_size = meeting.rank, meeting.world_size
        self._mpi, self._world = meeting.mpi, meeting.world.Dup()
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
