"""A run's folder: its checkpoints' names, who may write there, and what may be removed."""

import fcntl
import os
import re
from pathlib import Path
from typing import IO

_OF_A_CHECKPOINT = re.compile(r"(?:model|state|extra)_(\d{8})(?:_\d{5})?\.(?:bin|json)")


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable, as fsync does a file's contents."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        raise OSError(f"{folder}: cannot be written: {error.strerror}") from None
    finally:
        os.close(descriptor)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: IO[str] | None = None

    def model(self, step: int) -> Path:
        return self.path / f"model_{step:08d}.bin"

    def state(self, step: int, rank: int) -> Path:
        return self.path / f"state_{step:08d}_{rank:05d}.bin"

    def extra(self, step: int) -> Path:
        return self.path / f"extra_{step:08d}.json"

    def done(self, step: int) -> Path:
        return self.path / f"DONE_{step:08d}"

    def steps(self) -> list[int]:
        """Of the whole checkpoints, oldest first."""
        return sorted(int(path.name[5:]) for path in self.path.glob("DONE_" + 8 * "[0-9]"))

    def claim(self, resume: bool) -> None:
        """Become the only trainer here. The system frees the lock however the process ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock = open(self.path / ".lock", "a")  # noqa: SIM115
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(
                f"{self.path}: another trainer is running in this folder; stop it, or change -o"
            ) from None
        if self.steps() and not resume:
            raise ValueError(
                f"{self.path}: holds an earlier run's checkpoints, up to step {self.steps()[-1]}. "
                "Give -y 1 to resume it, or another -o to start afresh"
            )
        for partial in self.path.glob(".*.partial"):  # from a write that was killed
            partial.unlink()

    def release(self) -> None:
        if self._lock:
            self._lock.close()

    def mark_done(self, step: int) -> None:
        sync_folder(self.path)  # the files' names reach the disk before the mark does
        self.done(step).touch()
        sync_folder(self.path)

    def prune(self, keep: int, permanent_every: int) -> None:
        """Remove all but the newest `keep` checkpoints and the permanent ones. 0 keeps all."""
        if not keep or not (steps := self.steps()):
            return
        oldest_kept = steps[-keep:][0]

        def old(step: int) -> bool:
            return step < oldest_kept and not (permanent_every and step % permanent_every == 0)

        for step in filter(old, steps):
            self.done(step).unlink()  # first, so that half a checkpoint never counts as one
        sync_folder(self.path)
        for path in list(self.path.iterdir()):  # with what a crash left of any older checkpoint
            if (found := _OF_A_CHECKPOINT.fullmatch(path.name)) and old(int(found[1])):
                path.unlink()
