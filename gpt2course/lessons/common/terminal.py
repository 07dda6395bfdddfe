"""A terminal for a notebook's cells: real processes, which import the student's gpt2lib."""

import importlib.util
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from gpt2course import layout
from gpt2course.errors import CourseError

_STEP = re.compile(r"step +(\d+)/")


class Terminal:
    """Works in `folder`, a new one in the workspace, which `close` removes."""

    def __init__(self) -> None:
        library = importlib.util.find_spec("gpt2lib")
        assert library and library.origin
        workspace = Path(library.origin).parents[1]
        self._scratch = tempfile.TemporaryDirectory(prefix="terminal_", dir=workspace)
        self.folder = Path(self._scratch.name)
        self._environment = os.environ | {
            "PYTHONPATH": layout.python_path(workspace),
            "PYTHONUTF8": "1",
            "OPENBLAS_NUM_THREADS": "1",  # a small model's products are not worth sharing out
            "MALLOC_TOP_PAD_": str(64 << 20),  # or glibc returns numpy's temporaries at every step
        }

    def run(self, command: str, every: int = 1, ctrl_c_after: int | None = None) -> None:
        """Run `python ...` or `gpt2course ...`, and print what it prints.

        Of the trainer's steps, only one in `every` is shown. Ctrl-C follows step `ctrl_c_after`.
        Paths are shown from the scratch folder on, since its own name changes every time.
        """
        program, *words = shlex.split(command)
        start = [sys.executable] if program == "python" else [sys.executable, "-m", program]
        with subprocess.Popen(
            [*start, *words],
            cwd=self.folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ) as process:
            try:
                for line in process.stdout or ():
                    step = int(found[1]) if (found := _STEP.match(line)) else 0
                    if step == ctrl_c_after:
                        process.send_signal(signal.SIGINT)
                    if step % every == 0:
                        print(line.replace(f"{self.folder.resolve()}/", ""), end="", flush=True)
                status = process.wait()
            finally:
                process.kill()  # if the cell was interrupted
        if status == 128 + signal.SIGINT and ctrl_c_after is not None:
            print(f"[exit status {status}]")
        elif status:
            raise CourseError(f"`{command}` ended with status {status}")

    def close(self) -> None:
        self._scratch.cleanup()
