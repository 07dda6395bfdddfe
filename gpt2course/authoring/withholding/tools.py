"""Running the programs that build the site and the wheel."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from gpt2course import layout
from gpt2course.errors import CourseError


def run_tool(name: str, command: Sequence[str | Path], folder: Path) -> None:
    """Quietly, unless it fails."""
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PYTHONPATH": layout.python_path()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        raise CourseError(f"{name} failed, so nothing was published:\n{done.stdout[-4000:]}")
