"""Which GPU, or how many cores, each rank gets."""

import math
import os
import socket
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from gpt2lib.distributed.meeting import Meeting, MeetingFailed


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
        raise MeetingFailed(f"rank {rank} on {hosts[rank]} sees no GPU; see CUDA_VISIBLE_DEVICES")
    return local_rank(hosts, rank) % min(visible, gpus_per_node)


def placement_of(cards: Sequence[Sequence[str]]) -> Placement:
    """From each rank's host and bus id. Indices would not do: ranks may each see only their own."""
    distinct = {tuple(card) for card in cards}
    return Placement(len(distinct) < len(cards), len({host for host, _ in distinct}) == 1)


def take_gpu(meeting: Meeting, gpus_per_node: int) -> Placement:
    import cupy

    from gpt2lib.cuda.device import card

    try:
        visible = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError:  # CUDA reports a count of none as an error
        visible = 0
    host = socket.gethostname()
    device = cupy.cuda.Device(device_for(meeting.share(host), meeting.rank, visible, gpus_per_node))
    device.use()
    card.cache_clear()
    return placement_of(meeting.share([host, device.pci_bus_id]))


def _quota() -> float:
    """How many cores' worth of time a container may use."""
    try:
        allowed, period = Path("/sys/fs/cgroup/cpu.max").read_text(encoding="ascii").split()
        return int(allowed) / int(period)
    except (OSError, ValueError):  # there is no such file, or it says "max"
        return math.inf


def take_cores(meeting: Meeting) -> None:
    """Use the cores that this rank was given, sharing those that other ranks were given too."""
    import numba
    from threadpoolctl import threadpool_limits

    bound = hasattr(os, "sched_getaffinity")  # macOS binds no process to cores
    host, mine = (
        socket.gethostname(),
        os.sched_getaffinity(0) if bound else range(os.cpu_count() or 1),
    )
    here = [cores for where, cores in meeting.share([host, sorted(mine)]) if where == host]
    fair = sum(Fraction(1, sum(core in cores for cores in here)) for core in mine)
    threads = max(1, int(min(fair, _quota() / len(here))))
    numba.set_num_threads(min(threads, numba.get_num_threads()))
    threadpool_limits(threads)
