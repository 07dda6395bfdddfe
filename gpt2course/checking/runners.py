"""The two places where a probe can run: this process (a notebook), or a worker (the grader)."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from gpt2course import layout, probes
from gpt2course.checking import wire
from gpt2course.checking.worker import describe, run_probe
from gpt2course.library.disk import forget_imported_library

LARGEST_REPLY = 1 << 30

# Runs (probe, its arguments, seconds allowed) and returns the probe's value.
Runner = Callable[[Callable[..., Any], dict[str, Any], float], Any]


class Raised(Exception):
    """The student's code raised an exception. In a notebook that is this one's __cause__."""

    def __init__(self, types: list[str], text: str, where: list[str]) -> None:
        super().__init__(f"{types[0]}: {text}" if text else types[0])
        self.types, self.text, self.where = types, text, where


class Crashed(Exception):
    """The worker died, or answered with nonsense."""


class OutOfTime(Exception):
    """The worker was stopped at the deadline."""


@contextlib.contextmanager
def in_process(parent: Path, prepare: Callable[[], None] = lambda: None) -> Iterator[Runner]:
    """While this is open, `gpt2lib` means the one in `parent`. Only an interrupt stops a probe."""

    def run(probe: Callable[..., Any], arguments: dict[str, Any], seconds: float) -> Any:
        request = wire.decode(wire.encode((probe.__module__, probe.__name__, arguments)))
        try:
            prepare()
            return wire.decode(wire.encode(run_probe(*request)))
        except (Exception, SystemExit) as error:
            raise Raised(**describe(error)) from error

    set_aside = forget_imported_library()
    sys.path.insert(0, str(parent))
    try:
        yield run
    finally:
        sys.path.remove(str(parent))
        forget_imported_library()
        sys.modules.update(set_aside)


def _how_it_ended(status: int) -> str:
    if status >= 0:
        return f"it ended the process (exit status {status})"
    if status == -signal.SIGKILL:
        return "it was killed, most likely for using too much memory"
    return (
        f"it crashed the process ({signal.strsignal(-status)}). "
        "In compiled code, that is usually an index outside an array"
    )


@contextlib.contextmanager
def in_worker(parent: Path, folder: Path) -> Iterator[Runner]:
    """A fresh process that works in `folder` and imports the gpt2lib in `parent`."""
    ours, theirs = Pipe()
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "gpt2course.checking.worker", parent, str(theirs.fileno())],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": layout.python_path(), "TMPDIR": str(folder)},
        pass_fds=[theirs.fileno()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    theirs.close()
    late = threading.Event()

    def kill() -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    def expire() -> None:
        late.set()
        kill()

    def run(probe: Callable[..., Any], arguments: dict[str, Any], seconds: float) -> Any:
        request = wire.encode((probe.__module__, probe.__name__, arguments))
        timer = threading.Timer(seconds, expire)
        timer.start()
        try:
            ours.send_bytes(request)
            message = ours.recv_bytes(LARGEST_REPLY)
        except (EOFError, OSError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)
            kill()
            status = process.wait()
            raise (OutOfTime() if late.is_set() else Crashed(_how_it_ended(status))) from None
        finally:
            timer.cancel()
        try:
            reply = wire.decode(message)
            if "value" in reply:
                return reply["value"]
            raised = Raised(**reply["error"])
        except Exception:
            raise Crashed("it sent the grader something that is not a result") from None
        raise raised

    try:
        yield run
    finally:
        kill()
        process.wait()
        ours.close()


class SharedWorker:
    """Opens runners on one lasting worker, which saves starting ptxsim for every CUDA answer.

    It is never for a student's Python, which could leave things behind for the next check.
    """

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._runner: Runner | None = None

    @contextlib.contextmanager
    def __call__(self, parent: Path, folder: Path) -> Iterator[Runner]:
        fresh = True

        def run(probe: Callable[..., Any], arguments: dict[str, Any], seconds: float) -> Any:
            nonlocal fresh
            if self._runner is None:
                self._runner = self._stack.enter_context(in_worker(parent, parent))
            try:
                if fresh:  # or it would launch what it compiled for the last answer
                    self._runner(probes.forget_library, {}, seconds)
                    fresh = False
                return self._runner(probe, arguments, seconds)
            except BaseException:  # the process may be dead, or its GPU context spoilt
                self.close()
                raise

        yield run

    def close(self) -> None:
        self._runner = None
        self._stack.close()
