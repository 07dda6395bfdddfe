# Built from the notebook A5/02_checkpoints. Change it there, not here.
"""What lets a run outlive a crash: writes that are safe at any moment, and restoring its state."""

import os
import re
from pathlib import Path

from gpt2lib.arrays import beside
from gpt2lib.training.run import RankState, Run


def append_line(path: Path, line: str) -> None:
    """Add the line and a newline to the end of the file. They are on the disk when this returns."""
    with open(path, "ab") as file:
        file.write(f"{line}\n".encode())
        file.flush()
        os.fsync(file.fileno())


def lines_before(path: Path, step: int) -> list[bytes]:
    """The whole lines of earlier steps, each with its newline. The file is only read.

    A line starts like b"s:12 trl:" in main.log, and like b"12,train," in log.csv.
    """
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    whole = re.compile(rb"(?:s:)?(\d+)[ ,].*\n")
    return [line for line in lines if (found := whole.fullmatch(line)) and int(found[1]) < step]


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable, as fsync does a file's contents."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(path: Path, contents: bytes) -> None:
    """Give the file these contents, atomically and durably. An error leaves no partial file."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def commit_checkpoint(done: Path, old: dict[Path, list[Path]]) -> None:
    """Make a newly written checkpoint count, and remove those that are no longer wanted.

    done: the new checkpoint's mark, which does not exist yet
    old:  for each checkpoint to remove, its mark and its other files; all in the folder of `done`
    """
    sync_folder(done.parent)  # the new files before their mark
    done.touch()
    sync_folder(done.parent)  # the new mark before the old ones go
    for mark in old:
        mark.unlink()
    sync_folder(done.parent)  # the old marks go before their files
    for files in old.values():
        for path in files:
            path.unlink()


def restore_state(run: Run, state: RankState, windows: dict[str, list[float]]) -> None:
    """Make a fresh run, which already has the saved weights, go on as the saved one would have.

    state.m, state.v: float32 (n,), for the n parameters that this rank's optimiser holds
    state.masters:    the same, or None
    state.loader:     as the loader's get_state gave it
    state.step:       the next step to take
    """
    optimiser = run.optimiser
    optimiser.m[...] = beside(optimiser.m, state.m)
    optimiser.v[...] = beside(optimiser.v, state.v)
    if state.masters is not None:
        optimiser.set_masters(state.masters)
    run.loader.set_state(state.loader)
    run.step = state.step
    run.windows = windows
