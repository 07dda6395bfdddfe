"""Training on several ranks. Here a process joins its job, by the way that fits its launcher."""

import os
from pathlib import Path

from gpt2lib.cuda.device import card
from gpt2lib.distributed import backends, sockets
from gpt2lib.distributed.process_group import (
    Communicator,
    OneRank,
    ProcessGroup,
    RendezvousFailed,
    SingleProcess,
)

METHODS = ("mpi", "tcp", "fs")
# Where launchers put the number of ranks and this one's rank: Open MPI, MPICH, Slurm.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)
_TORCHRUN = ("WORLD_SIZE", "RANK", "MASTER_ADDR", "MASTER_PORT")


def _launcher() -> tuple[str, ...] | None:
    """torchrun may itself have been started by srun or mpiexec, whose variables then remain."""
    order = (_TORCHRUN,) if "TORCHELASTIC_RUN_ID" in os.environ else (*_LAUNCHERS, _TORCHRUN)
    return next((names for names in order if set(names) <= os.environ.keys()), None)


def launched_as() -> tuple[int, int] | None:
    """The rank and the number of ranks, if mpiexec, srun or torchrun started this process."""
    names = _launcher()
    return (int(os.environ[names[1]]), int(os.environ[names[0]])) if names else None


def init_process_group(
    method: str = "mpi",
    rank: int | None = None,
    world_size: int | None = None,
    address: str = "",
    folder: str = "",
    timeout: float = 300.0,
) -> ProcessGroup:
    """Wait for all the ranks. The launcher supplies a rank or a world size that is not given."""
    launched = launched_as()
    if method == "mpi" and launched is None and (world_size or 1) > 1:
        raise RendezvousFailed(
            f"{world_size} ranks were asked for, but no launcher started this process. "
            f"Run it as `mpiexec -n {world_size} python -m ...`, or meet by tcp or fs"
        )
    rank = (launched or (0, 1))[0] if rank is None else rank
    world_size = (launched or (0, 1))[1] if world_size is None else world_size
    if method == "mpi" and launched and launched[1] > 1 and _launcher() != _TORCHRUN:
        return backends.MpiGroup(launched[1], timeout)
    if not 0 <= rank < world_size:
        raise RendezvousFailed(f"there is no rank {rank} among {world_size}")
    if world_size == 1:
        return SingleProcess()

    if method == "mpi" and _launcher() == _TORCHRUN:
        return sockets.by_torchrun(rank, world_size, timeout)
    if method == "tcp" and address:
        return sockets.by_tcp(address, rank, world_size, timeout)
    if method == "fs" and folder:
        return sockets.by_folder(Path(folder), rank, world_size, timeout, address)
    raise RendezvousFailed("to meet by tcp give rank 0's address (-ps), and by fs a folder (-pf)")


def connect(group: ProcessGroup, device: str, gpus_per_node: int = 8) -> Communicator:
    """The communicator for "cpu" or "cuda" arrays. It also gives this rank its GPU or its cores."""
    if group.world_size == 1:
        return OneRank()
    devices = group.share(device)
    for rank, other in enumerate(devices):
        if other != devices[0]:
            raise RendezvousFailed(
                f"rank 0 is on {devices[0]}, and rank {rank} on {other}: "
                "give all the same --device, and see CUDA_VISIBLE_DEVICES"
            )
    # With no GPU anywhere, "cuda" is ptxsim, whose arrays are numpy's.
    if device == "cuda" and any(group.share(card() is not None)):
        return backends.NcclCommunicator(group, backends.take_gpu(group, gpus_per_node))
    backends.take_cores(group)
    if isinstance(group, sockets.SocketGroup):
        return sockets.SocketCommunicator(group)
    assert isinstance(group, backends.MpiGroup)
    return backends.MpiCommunicator(group)
