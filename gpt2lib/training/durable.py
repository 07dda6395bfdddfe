# Built from the notebook A5/02_checkpoints. Change it there, not here.
"""Changes to a folder that are safe wherever a crash interrupts them."""

import os
from pathlib import Path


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
