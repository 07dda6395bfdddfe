"""Timing all-reduce, for A4's first notebook and for benchmarks/ranks.py."""

import statistics
import time

import numpy as np

from gpt2lib.arrays import Array, on_gpu, to_device
from gpt2lib.distributed.process_group import Communicator, ProcessGroup

SIZES = [32 * 4**power for power in range(11)]  # 32 bytes to 32 MiB
WARM_UP = 2


def placed(array: np.ndarray, where: str) -> Array:
    return to_device(array) if where == "cuda" else array


def _seconds(communicator: Communicator, array: Array, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        communicator.all_reduce([array])
        communicator.wait()
    if on_gpu(array):
        array.device.synchronize()  # there, `wait` holds back later kernels and not Python
    return (time.perf_counter() - start) / calls


def time_all_reduce(
    meeting: ProcessGroup, communicator: Communicator, where: str = "cpu", repeats: int = 5
) -> dict[str, list[float]]:
    """The seconds for each of SIZES: the median, over the repeats, of the slowest rank's time."""
    medians = []
    for nbytes in SIZES:
        array = placed(np.zeros(nbytes // 4, np.float32), where)
        calls = 4 if nbytes < 2**20 else 1
        _seconds(communicator, array, WARM_UP)
        times = []
        for _ in range(repeats):
            meeting.share(None)  # so that all start together
            times.append(max(meeting.share(_seconds(communicator, array, calls))))
        medians.append(statistics.median(times))
    return {"bytes": [*SIZES], "seconds": medians}
