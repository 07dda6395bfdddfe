"""A time limit for Python that runs in this process, as a notebook's checks do."""

import contextlib
import functools
import signal
import sys
import threading
import time
from collections.abc import Iterator

import psutil
from threadpoolctl import threadpool_limits

from gpt2course.checking.allowance import Allowance
from gpt2course.checking.stopwatch import TICK, Stopwatch

# An import that is cut short can spoil the kernel, so a brief limit is only measured afterwards.
SHORTEST_SECONDS = 20.0


class Alarm(BaseException):
    """Like an interrupt, it passes through an `except Exception`."""


def _debugging() -> bool:
    debugpy = sys.modules.get("debugpy")
    return bool(sys.gettrace() or (debugpy and debugpy.is_client_connected()))


class Descendants:
    """Lists this process and those that it starts from now on, such as ranks."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._earlier = set(self._process.children(recursive=True))
        self._started: set[psutil.Process] = set()
        self._listed_at = time.monotonic()

    def __call__(self) -> list[psutil.Process]:
        if time.monotonic() - self._listed_at > TICK:  # listing takes longer than most probes
            self._started = set(self._process.children(recursive=True)) - self._earlier
            self._listed_at = time.monotonic()
        return [self._process, *self._started]


@contextlib.contextmanager
def alarm_after(allowance: Allowance, processes: Descendants) -> Iterator[None]:
    """Raise Alarm in the code that is running then, unless somebody is stepping through it."""
    if threading.current_thread() is not threading.main_thread():
        with Stopwatch(allowance, processes, lambda: None):
            yield
        return

    def interrupt(*_: object) -> None:
        if not _debugging():
            raise Alarm

    ring = functools.partial(signal.pthread_kill, threading.get_ident(), signal.SIGALRM)
    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        with contextlib.ExitStack() as stack:
            if allowance.seconds < SHORTEST_SECONDS:
                # On a busy machine, threads spin while they wait for each other. As in the grader.
                stack.enter_context(threadpool_limits(1, "blas"))
            stack.enter_context(Stopwatch(allowance, processes, ring, SHORTEST_SECONDS))
            yield
    finally:
        signal.signal(signal.SIGALRM, before or signal.SIG_DFL)
