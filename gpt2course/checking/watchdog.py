"""The thread that stops a worker when it uses more than it may."""

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path

import psutil

from gpt2course.checking import limits

_LOOK_EVERY = 0.2


class Watchdog:
    """Follows a process and all that it starts. Calls `stop` with a reason, or None if it ended.

    The kernel's own limits are for one process or one file, and some do not bind root.
    """

    def __init__(self, pid: int, folder: Path, stop: Callable[[str | None], None]) -> None:
        self._process, self._folder, self._stop = psutil.Process(pid), folder, stop
        self._started: list[psutil.Process] = []
        self._over = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def processes(self) -> list[psutil.Process]:
        """As last seen."""
        return [self._process, *self._started]

    def kill_descendants(self) -> None:
        self._over.set()
        for process in self.descendants():
            with contextlib.suppress(psutil.Error):
                process.kill()

    def descendants(self) -> list[psutil.Process]:
        """With those seen earlier, whose parents may have ended since."""
        found = [process for process in self._started if process.is_running()]
        with contextlib.suppress(psutil.Error):
            found += self._process.children(recursive=True)
        self._started = list(dict.fromkeys(found))
        return self._started

    def _watch(self) -> None:
        while not self._over.wait(_LOOK_EVERY):
            if (reason := self._excess()) or self._has_ended():
                self._stop(reason)
                return

    def _has_ended(self) -> bool:
        try:
            return self._process.status() == psutil.STATUS_ZOMBIE
        except psutil.Error:
            return True

    def _excess(self) -> str | None:
        processes = [self._process, *self.descendants()]
        if len(processes) > limits.PROCESSES:
            return "it started far too many processes"
        threads = memory = 0
        for process in processes:
            with contextlib.suppress(psutil.Error):
                threads += process.num_threads()
                memory += process.memory_info().rss
        if threads > limits.THREADS:
            return "it started far too many threads"
        if memory > limits.MEMORY_BYTES:
            return "it used far too much memory"
        return limits.TOO_MANY_FILES if _is_overfull(self._folder) else None


def _is_overfull(folder: Path) -> bool:
    count = size = 0
    waiting = [str(folder)]
    while waiting:
        with contextlib.suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
                if count > limits.FILES or size > limits.FOLDER_BYTES:
                    return True
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return False
