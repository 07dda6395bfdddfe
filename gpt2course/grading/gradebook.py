"""Our steps on nbgrader's gradebook: scores that keep marks given by hand, and late penalties."""

import math
from collections.abc import Sequence
from typing import Any

import nbformat
from nbgrader import preprocessors
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.plugins import LateSubmissionPlugin
from traitlets import Float

from gpt2course.course import catalog
from gpt2course.errors import CourseError
from gpt2course.grading.attention import Submission
from gpt2course.grading.marking import release_of

_DAY = 24 * 60 * 60


class SaveAutoGrades(preprocessors.SaveAutoGrades):
    """A mark given by hand needs a second look only if the student has handed in something new."""

    def _add_score(self, cell: Any, resources: Any) -> None:
        name = cell.metadata.nbgrader.grade_id
        grade = self.gradebook.find_grade(
            name, self.notebook_id, self.assignment_id, self.student_id
        )
        settled = grade.manual_score is not None and not grade.needs_manual_grade
        super()._add_score(cell, resources)
        if settled and resources["unchanged"]:
            grade.needs_manual_grade = False
            self.gradebook.db.commit()


class LatePenalty(LateSubmissionPlugin):
    """Takes a share of the checks' points. Written answers are outside the 100, and keep theirs."""

    percent_per_day = Float(
        0, min=0, max=100, help="The share of the points earned that each day begun costs."
    ).tag(config=True)

    def late_submission_penalty(
        self, student_id: str, score: float, total_seconds_late: float
    ) -> float | None:
        if not self.percent_per_day:
            return super().late_submission_penalty(student_id, score, total_seconds_late)
        step = self.parent
        notebook = step.gradebook.find_submission_notebook(
            step.notebook_id, step.assignment_id, student_id
        )
        percent = min(100, self.percent_per_day * math.ceil(total_seconds_late / _DAY))
        return float(notebook.code_score * percent / 100)


def require_chapter(book: Any, chapter: str) -> None:
    """Raises CourseError unless the gradebook has the checks that the course has now."""
    advice = f"run `nbgrader generate_assignment {chapter}`"
    try:
        notebooks = book.find_assignment(chapter).notebooks
    except MissingEntry:
        notebooks = []
    if not notebooks:
        raise CourseError(f"the gradebook does not have {chapter} yet: {advice}")
    entered = {(n.name, cell.name, cell.max_score) for n in notebooks for cell in n.grade_cells}
    wanted = {
        (lesson.name, marks["grade_id"], marks["points"])
        for lesson in catalog.load().chapter(chapter)
        for cell in release_of(lesson)["cells"]
        if (marks := cell["metadata"].get("nbgrader", {})).get("grade")
    }
    if changed := sorted({name for _, name, _ in wanted ^ entered}):
        raise CourseError(f"the gradebook and the course differ on {', '.join(changed)}: {advice}")


def is_scored(book: Any, submission: Submission) -> bool:
    """Whether every check has a score."""
    try:
        notebooks = book.find_submission(submission.chapter, submission.student).notebooks
    except MissingEntry:
        return False
    checks = (grade for n in notebooks for grade in n.grades if grade.cell_type == "code")
    return all(grade.auto_score is not None for grade in checks)


def resources(converter: Any, submission: Submission, notebook: str) -> dict[str, Any]:
    """What nbgrader's preprocessors need to find a notebook's entry."""
    names = {"student": submission.student, "assignment": submission.chapter, "notebook": notebook}
    return {"nbgrader": names | {"db_url": converter.coursedir.db_url}}


def renew_penalties(converter: Any, graded: Sequence[Submission]) -> None:
    """Follow a new due date, extension or rate, without running anyone's code again."""
    with Gradebook(converter.coursedir.db_url, converter.coursedir.course_id) as book:
        affected = [
            (submission, notebook.name)
            for submission in graded
            if is_scored(book, submission)
            for entry in [book.find_submission(submission.chapter, submission.student)]
            for notebook in entry.notebooks
            if entry.total_seconds_late > 0 or notebook.late_submission_penalty
        ]
    step = preprocessors.AssignLatePenalties(parent=converter)
    for submission, name in affected:
        step.preprocess(nbformat.v4.new_notebook(), resources(converter, submission, name))
