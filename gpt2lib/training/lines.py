# Built from the notebook A5/02_checkpoints. Change it there, not here.
"""A log's lines: on the disk once written, and read back whole after a crash."""

import os
import re
from pathlib import Path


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
