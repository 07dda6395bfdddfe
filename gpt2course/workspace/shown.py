"""What a kernel can learn of the notebook on the screen, which may not be what it has run."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpt2course.answers.errors import Unanswered, Unreadable
from gpt2course.answers.extract import Answer, as_history, attempts, extract
from gpt2course.course.catalog import Exercise, Lesson
from gpt2course.course.notebook_files import code_cells, read_notebook
from gpt2course.errors import CourseError


def notebook_file(shell: Any, usual: Path) -> Path:
    """The file that Jupyter or VS Code started this kernel for, or else the workspace's own."""
    named = shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
    return Path(named).resolve() if named.endswith(".ipynb") and os.path.isfile(named) else usual


def _answer(exercise: Exercise, lesson: Lesson, history: list[str]) -> str | None:
    try:
        return extract(exercise, lesson, history).source
    except Unanswered:
        return None
    except Unreadable as reason:
        return str(reason)


class Shown:
    """Compares the cells that this kernel has run with those that the notebook has now."""

    def __init__(self) -> None:
        self._ran: dict[str, float] = {}  # when each cell's text last ran

    def note_run(self, info: Any) -> None:
        self._ran[info.raw_cell.strip()] = time.time()

    def _cells(self, shell: Any, file: Path) -> tuple[list[str], float]:
        """The code cells, and when they were so. Our JupyterLab extension sends them along."""
        request = getattr(shell, "parent_header", None) or {}
        if cells := request.get("metadata", {}).get("shown_cells"):
            return cells, time.time()
        with suppress(OSError, CourseError):
            saved_at = file.stat().st_mtime
            return code_cells(read_notebook(file)), saved_at
        return [], 0.0

    def history(
        self, shell: Any, file: Path, exercise: Exercise, lesson: Lesson
    ) -> tuple[list[str], str | None]:
        """The cells to take the answer from, and a name whose cell has changed since it ran."""
        history: list[str] = list(shell.history_manager.input_hist_raw)
        tries = [cell for cell in history if attempts(cell, exercise.name, exercise.file)]
        used = dict.fromkeys(tries[-1:], exercise.file or exercise.name)
        with suppress(Unanswered, Unreadable):
            if isinstance(answer := extract(exercise, lesson, history), Answer):
                own = [s for s in answer.statements if s.cell > 0 and s.binds]
                used = {history[s.cell]: min(s.binds) for s in own} | used

        cells, as_of = self._cells(shell, file)
        present = {cell.strip() for cell in cells}
        changed = [
            name
            for cell, name in used.items()
            if cell.strip() not in present and self._ran.get(cell.strip(), as_of) < as_of
        ]
        if not changed:
            return history, None
        now = as_history(cells, exercise, lesson)
        shown = _answer(exercise, lesson, now)
        if shown is None:  # a stub again, as after `reset`
            return now, None
        return history, None if shown == _answer(exercise, lesson, history) else changed[-1]
