import subprocess
import sys
from pathlib import Path

import pytest

from gpt2course.course import catalog
from gpt2course.course.notebook_files import notebook_bytes, read_notebook
from gpt2course.workspace.commands import start
from gpt2course.workspace.merge import exercise_of


@pytest.fixture
def workspace(tmp_path):
    root = tmp_path / "my course é"
    start(root)
    return root


@pytest.fixture(scope="session")
def write_answer():
    """Types an answer, by default the right one, into an exercise's cell and saves the notebook."""

    def write(root: Path, id: str, source: str | None = None) -> Path:
        path = root / f"{catalog.load().lesson_of(id).id}.ipynb"
        notebook = read_notebook(path)
        (cell,) = (cell for cell in notebook["cells"] if exercise_of(cell) == id)
        cell["source"] = source or catalog.load().exercise(id).solution
        path.write_bytes(notebook_bytes(notebook))
        return path

    return write


@pytest.fixture(scope="session")
def run():
    """Runs `python -m ...` as from a terminal, and insists on the exit status."""

    def command(*arguments, cwd, status=0, python=sys.executable, env=None):
        done = subprocess.run(
            [python, "-m", *map(str, arguments)], cwd=cwd, capture_output=True, text=True, env=env
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return command
