"""How ranks find each other, and then pass small values around."""

import os
from pathlib import Path
from typing import Any, NoReturn, Protocol

METHODS = ("mpi", "tcp", "fs")
# Where launchers put the number of ranks and this one's rank: Open MPI, MPICH, Slurm.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)
_TORCHRUN = ("WORLD_SIZE", "RANK", "MASTER_ADDR", "MASTER_PORT")


class MeetingFailed(RuntimeError):
    """The ranks did not all come together."""


class Meeting(Protocol):
    rank: int
    world_size: int

    def share(self, value: Any) -> list[Any]:
        """Every rank's value, in the order of the ranks. It is a barrier too. Values are JSON's."""

    def leave(self) -> None:
        """End in good order. Every rank calls it."""

    def abort(self, status: int) -> NoReturn:
        """End this rank at once, and with it the others."""


class Alone:
    rank, world_size = 0, 1

    def share(self, value: Any) -> list[Any]:
        return [value]

    def leave(self) -> None:
        pass

    def abort(self, status: int) -> NoReturn:
        raise SystemExit(status)


def _launcher() -> tuple[str, ...] | None:
    """torchrun may itself have been started by srun or mpiexec, whose variables then remain."""
    order = (_TORCHRUN,) if "TORCHELASTIC_RUN_ID" in os.environ else (*_LAUNCHERS, _TORCHRUN)
    return next((names for names in order if set(names) <= os.environ.keys()), None)


def launched_as() -> tuple[int, int] | None:
    """The rank and the number of ranks, if mpiexec, srun or torchrun started this process."""
    names = _launcher()
    return (int(os.environ[names[1]]), int(os.environ[names[0]])) if names else None


def meet(
    method: str = "mpi",
    rank: int | None = None,
    world_size: int | None = None,
    address: str = "",
    folder: str = "",
    timeout: float = 300.0,
) -> Meeting:
    """Wait for all the ranks. The launcher supplies a rank or a world size that is not given."""
    launched = launched_as()
    if method == "mpi" and launched is None and (world_size or 1) > 1:
        raise MeetingFailed(
            f"{world_size} ranks were asked for, but no launcher started this process. "
            f"Run it as `mpiexec -n {world_size} python -m ...`, or meet by tcp or fs"
        )
    rank = (launched or (0, 1))[0] if rank is None else rank
    world_size = (launched or (0, 1))[1] if world_size is None else world_size
    if method == "mpi" and launched and launched[1] > 1 and _launcher() != _TORCHRUN:
        from gpt2lib.distributed.mpi import MpiMeeting

        return MpiMeeting(launched[1], timeout)
    if not 0 <= rank < world_size:
        raise MeetingFailed(f"there is no rank {rank} among {world_size}")
    if world_size == 1:
        return Alone()

    from gpt2lib.distributed import rendezvous

    if method == "mpi" and _launcher() == _TORCHRUN:
        return rendezvous.by_torchrun(rank, world_size, timeout)
    if method == "tcp" and address:
        return rendezvous.by_tcp(address, rank, world_size, timeout)
    if method == "fs" and folder:
        return rendezvous.by_folder(Path(folder), rank, world_size, timeout, address)
    raise MeetingFailed("to meet by tcp give rank 0's address (-ps), and by fs a folder (-pf)")
