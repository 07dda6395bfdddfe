"""Measures what some processes take of an allowance, and says when it is spent."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable

import psutil

from gpt2course.checking.allowance import Allowance

TICK = 0.1
# With no CPU time at all for this long, it has stopped itself or is stuck in a driver.
STUCK_SECONDS = 300.0

_IDLE = (psutil.STATUS_SLEEPING, psutil.STATUS_IDLE, psutil.STATUS_ZOMBIE)


class Stopwatch:
    """While this is open, a thread looks at the processes, and calls `ring` once if time is up.

    Sleep is counted in that thread's ticks, which stand still when the machine is suspended.
    """

    def __init__(
        self,
        allowance: Allowance,
        processes: Callable[[], Iterable[psutil.Process]],
        ring: Callable[[], None],
        at_least: float = 0.0,
    ) -> None:
        self._allowance, self._processes, self._ring = allowance, processes, ring
        self._at_least = at_least
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._computing = self._asleep = self._own_cpu = 0.0
        self._cpu_before, self._start = self._cpu(processes()), time.monotonic()

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *exception: object) -> None:
        self._over.set()
        self._thread.join()
        self._charge(self._processes())
        elapsed = time.monotonic() - self._start
        self._allowance.held_up += max(0.0, elapsed - self._computing - self._asleep)

    def _cpu(self, processes: Iterable[psutil.Process]) -> float:
        """With that of the children that have ended, and less this thread's."""
        total = 0.0
        for process in processes:
            with contextlib.suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
                if process.pid == os.getpid():
                    total -= self._own_cpu
        return total

    def _charge(self, processes: Iterable[psutil.Process]) -> float:
        # Many cores at once cost an answer no more than one does.
        used = min(self._cpu(processes) - self._cpu_before, time.monotonic() - self._start)
        gain = max(0.0, used - self._computing)
        self._computing += gain
        self._allowance.computing += gain
        return gain

    def _watch(self) -> None:
        stuck = 0.0
        while not self._over.wait(TICK):
            processes = list(self._processes())
            self._own_cpu = time.thread_time()
            gain = self._charge(processes)
            stuck = 0.0 if gain else stuck + TICK
            # Only Linux tells a thread that waits for a core from one that sleeps.
            if gain < TICK / 2 and not (any(map(_has_work, processes)) if psutil.LINUX else gain):
                self._asleep += TICK - gain
                self._allowance.asleep += TICK - gain
            if self._allowance.is_spent(self._at_least) or stuck > STUCK_SECONDS:
                self._ring()
                return


def _has_work(process: psutil.Process) -> bool:
    try:
        threads = {thread.id for thread in process.threads()} - {threading.get_native_id()}
        return any(psutil.Process(id).status() not in _IDLE for id in threads)
    except psutil.Error:
        return False
