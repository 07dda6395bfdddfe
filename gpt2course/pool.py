"""Working on several tasks at once, each in a process.

Python's own pools will not do, since there the death of one process ends the others' work.
"""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Literal, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")
Tools = TypeVar("Tools")


class Died(ChildProcessError):
    """Takes the place of the result of a task whose process ended."""

    def __init__(self) -> None:
        super().__init__("its process was killed, perhaps for want of memory")


def _stop_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _serve(work: Callable[..., Any], tools: Callable[[], Any], pipe: Connection) -> None:
    # Ctrl-C is for the parent, whose SIGTERM then unwinds the work and closes the tools.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    with suppress(KeyboardInterrupt, EOFError, ConnectionError), tools() as opened:
        while True:
            task = pipe.recv()
            try:
                outcome: tuple[Any, Any] = work(opened, task), None
            except Exception as error:
                error.add_note(traceback.format_exc())
                outcome = None, error
            pipe.send(outcome)


class _Job:
    def __init__(self, work: Callable[..., Any], tools: Callable[[], Any], start: str) -> None:
        context: Any = multiprocessing.get_context(start)
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(work, tools, theirs))
        self._process.start()
        theirs.close()

    def stop(self) -> None:
        self._process.terminate()
        self._process.join(timeout=10)
        self._process.kill()
        self.pipe.close()


def each(
    work: Callable[[Tools, Task], Result],
    tools: Callable[[], AbstractContextManager[Tools]],
    tasks: Sequence[Task],
    jobs: int,
    *,
    spoils: Callable[[Result], bool] = lambda _: False,
    start: Literal["spawn", "fork"] = "spawn",
) -> Generator[tuple[int, Result | Died], None, None]:
    """Each task's index and result, as they finish. No more than `jobs` results are ever held.

    A process opens `tools()` once, for all its tasks. After a result that `spoils` it, a new
    process takes its place. What `work` raises is raised here, and stops the others.
    Where one process would be spawned, this one does the work.
    """
    if start == "spawn" and min(jobs, len(tasks)) == 1:
        with tools() as opened:
            yield from ((index, work(opened, task)) for index, task in enumerate(tasks))
        return
    waiting = list(enumerate(tasks))[::-1]
    busy: dict[Any, tuple[_Job, int]] = {}

    def go_on(job: _Job) -> None:
        index, task = waiting.pop()
        busy[job.pipe] = job, index
        with suppress(ConnectionError):  # its death is noticed below
            job.pipe.send(task)

    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                go_on(_Job(work, tools, start))
            job, index = busy.pop(wait(list(busy))[0])
            try:
                result, error = job.pipe.recv()
            except (EOFError, ConnectionError):
                result, error = Died(), None
            if waiting and not (error or isinstance(result, Died) or spoils(result)):
                go_on(job)
            else:
                job.stop()
            if error:
                raise error
            yield index, result
    finally:
        for job, _ in busy.values():
            job.stop()
