"""Putting an assembled library on disk, and into this process, so that no stale code can run."""

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

from gpt2course.answers.assemble import Files


def write_whole(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_library(folder: Path, files: Files) -> None:
    """Write the files that differ, and drop what Python and numba had compiled from them."""
    for name, data in files.items():
        path = folder / name
        if path.is_file() and path.read_bytes() == data:
            continue
        write_whole(path, data)
        # Both caches go by time and size, which two edits within a second can leave the same.
        for compiled in (path.parent / "__pycache__").glob(f"{path.stem}.*"):
            compiled.unlink(missing_ok=True)


def forget_imported_library() -> dict[str, ModuleType]:
    """Make the next `import gpt2lib` read the disk again. Returns the modules dropped."""
    names = [name for name in sys.modules if name.partition(".")[0] == "gpt2lib"]
    importlib.invalidate_caches()
    return {name: sys.modules.pop(name) for name in names}
