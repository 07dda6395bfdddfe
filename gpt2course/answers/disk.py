"""Putting an assembled library on disk, and into this process, so that no stale code can run."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

from gpt2course.answers.assemble import Files
from gpt2lib.files import write_file


def write_library(folder: Path, files: Files, durable: bool = False) -> None:
    """Write the files that differ, and drop what Python and numba had compiled from them."""
    for name, data in files.items():
        path = folder / name
        if path.is_file() and path.read_bytes() == data:
            continue
        write_file(path, data, durable)
        # Both caches go by time and size, which two edits within a second can leave the same.
        for compiled in (path.parent / "__pycache__").glob(f"{path.stem}.*"):
            compiled.unlink(missing_ok=True)


def forget_imported_library() -> dict[str, ModuleType]:
    """Make the next `import gpt2lib` read the disk again. Returns the modules dropped."""
    names = [name for name in sys.modules if name.partition(".")[0] == "gpt2lib"]
    importlib.invalidate_caches()
    return {name: sys.modules.pop(name) for name in names}
