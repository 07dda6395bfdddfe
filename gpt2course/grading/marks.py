"""One student's marks in one chapter. The export, the feedback and the report all read these."""

import glob
import os
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from nbgrader.api import MissingEntry

from gpt2course.course.catalog import METADATA, Row
from gpt2course.course.notebook_files import Cell, read_notebook
from gpt2course.grading.attention import Submission


@dataclass(frozen=True)
class CheckMark:
    row: Row
    notebook: str
    status: str
    mistake: str
    points: float
    worth: float
    by_hand: bool

    @property
    def counted(self) -> bool:
        """A skipped check that was then marked by hand counts after all."""
        return self.status != "SKIP" or self.by_hand


@dataclass(frozen=True)
class Marks:
    stage: str  # "graded", "to mark by hand", "not graded" or "not submitted"
    problems: list[str]
    max_score: float
    max_written_score: float
    checks: list[CheckMark] = field(default_factory=list)
    timestamp: datetime | None = None
    raw_score: float = 0.0
    penalty: float = 0.0
    skipped_points: float = 0.0
    written_score: float = 0.0
    written_to_mark: bool = False

    @property
    def autograded(self) -> bool:
        return self.stage in ("graded", "to mark by hand")

    @property
    def score(self) -> float:
        return max(0.0, self.raw_score - self.penalty)

    @property
    def status(self) -> str:
        return f"needs attention: {'; '.join(self.problems)}" if self.problems else self.stage


def grade_id(cell: Cell) -> str | None:
    return cell["metadata"].get("nbgrader", {}).get("grade_id")


def _check_marks(submission: Any, folder: Path) -> list[CheckMark]:
    marks = []
    for notebook in sorted(submission.notebooks, key=lambda notebook: notebook.name):
        path = folder / f"{notebook.name}.ipynb"
        grades = {grade.name: grade for grade in notebook.grades}
        for cell in read_notebook(path)["cells"] if grades and path.is_file() else []:
            facts = cell["metadata"].get(METADATA, {})
            if grade_id(cell) in grades and "row" in facts and "status" in facts:
                grade = grades[grade_id(cell)]
                verdict = (facts["status"], facts.get("mistake") or "")
                points = (grade.score, grade.max_score, grade.manual_score is not None)
                marks.append(CheckMark(Row(**facts["row"]), notebook.name, *verdict, *points))
    return marks


def handed_in(course: Any, chapter: str) -> list[str]:
    """The students with a folder for the chapter, whatever it holds."""
    path = course.format_path(course.submitted_directory, "\0", chapter)
    before, _, after = path.partition("\0")
    folders = filter(os.path.isdir, glob.glob(f"{glob.escape(before)}*{glob.escape(after)}"))
    return sorted(folder.removeprefix(before).removesuffix(after) for folder in folders)


def marks_of(gradebook: Any, course: Any, chapter: str, student: str) -> Marks:
    """`course` is nbgrader's CourseDirectory."""
    assignment = gradebook.find_assignment(chapter)
    files = Submission(course, student, chapter)
    submitted, autograded, problems = files.submitted, files.autograded, files.problems()
    out_of = (assignment.max_code_score, assignment.max_written_score)
    if submitted.is_dir() and not autograded.is_dir():
        return Marks("not graded", problems, *out_of)
    try:
        submission = gradebook.find_submission(chapter, student)
    except MissingEntry:
        return Marks("not graded" if submitted.is_dir() else "not submitted", problems, *out_of)

    checks = _check_marks(submission, autograded)
    skipped = float(sum(check.worth for check in checks if not check.counted))
    grades = [grade for notebook in submission.notebooks for grade in notebook.grades]
    return Marks(
        "to mark by hand" if submission.needs_manual_grade else "graded",
        problems,
        max_score=assignment.max_code_score - skipped,
        max_written_score=assignment.max_written_score,
        checks=checks,
        timestamp=submission.timestamp,
        raw_score=submission.code_score,
        penalty=submission.late_submission_penalty,
        skipped_points=skipped,
        written_score=submission.written_score,
        written_to_mark=any(unmarked(grade) for grade in grades if grade.cell_type == "markdown"),
    )


def unmarked(grade: Any) -> bool:
    return grade.auto_score is None and grade.manual_score is None
