"""A run's folder: its checkpoints' names, who may write there, and what may be removed."""

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from gpt2lib.training.durable import commit_checkpoint

_OF_A_CHECKPOINT = re.compile(r"(?:model|state|extra)_(\d{8})(?:_\d{5})?\.(?:bin|json)")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the path in an error: the system's own message for a full disk does not."""
    try:
        yield
    except OSError as error:
        raise OSError(f"{path}: cannot be written: {error.strerror or error}") from None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.record = path, path / "run.json"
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

    def commit(self, step: int, keep: int, permanent_every: int) -> None:
        """Mark this step as done. Keep the newest `keep` (0: all) and the permanent ones."""
        oldest_kept = min(sorted({*self.steps(), step})[-keep:]) if keep else 0

        def unwanted(s: int) -> bool:
            return s < min(oldest_kept, step) and (not permanent_every or s % permanent_every > 0)

        old: dict[Path, list[Path]] = {self.done(s): [] for s in self.steps() if unwanted(s)}
        unmarked: list[Path] = []  # left by a crash
        for path in self.path.iterdir():
            if (found := _OF_A_CHECKPOINT.fullmatch(path.name)) and unwanted(int(found[1])):
                old.get(self.done(int(found[1])), unmarked).append(path)
        with writing(self.path):
            commit_checkpoint(self.done(step), old)
        for path in unmarked:
            path.unlink()
