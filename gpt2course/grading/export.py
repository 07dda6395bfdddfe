"""`nbgrader export`, with the points that `./grade` gives: a table of everything, or Canvas's."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from nbgrader.api import Student
from nbgrader.plugins import ExportPlugin
from traitlets import Bool

from gpt2course.grading.marks import Marks, handed_in, marks_of
from gpt2lib.files import atomic_write

# nbgrader's own columns, then ours.
COLUMNS = [
    *("assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email"),
    *("raw_score", "late_submission_penalty", "score", "max_score"),
    *("skipped_points", "written_score", "max_written_score", "status"),
]
# Canvas knows these by their place as well as by their name.
CANVAS_COLUMNS = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]
POINTS_POSSIBLE = "Points Possible"

# After a semicolon too, since that is where Excel starts a new cell in much of Europe.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


def as_text(value: str) -> str:
    """With an apostrophe wherever a spreadsheet could see the start of a formula."""
    return _FORMULA.sub(r"\1'", re.sub(r"[\x00-\x1f]", " ", value))


class _Export(ExportPlugin):
    for_excel = Bool(
        False, help="Start with a byte order mark, without which Excel garbles accents."
    ).tag(config=True)

    def _chosen(self, kind: str, known: dict[str, Any], asked: Iterable[Any]) -> list[Any]:
        names = set(map(str, asked))
        if unknown := names - set(known):
            self.parent.fail("The gradebook has no %s %s", kind, ", ".join(sorted(unknown)))
        return [value for name, value in known.items() if not names or name in names]

    def _assignments(self, gradebook: Any) -> list[Any]:
        known = {assignment.name: assignment for assignment in gradebook.assignments}
        return self._chosen("assignment", known, self.assignment)

    def _students(self, gradebook: Any) -> list[Any]:
        known = {student.id: student for student in gradebook.students}
        # One whose submission could not be graded at all may never have reached the gradebook.
        names = [assignment.name for assignment in gradebook.assignments]
        for id in sorted({id for name in names for id in handed_in(self.parent.coursedir, name)}):
            known.setdefault(id, Student(id=id))
        return self._chosen("student", known, self.student)

    def _marks(self, gradebook: Any, assignment: Any, student: Any) -> Marks:
        marks = marks_of(gradebook, self.parent.coursedir, assignment.name, student.id)
        if marks.problems or marks.stage == "not graded":
            self.log.warning("%s, %s: %s", student.id, assignment.name, marks.status)
        return marks

    def _write(self, default: str, rows: Sequence[Sequence[Any]]) -> None:
        table = io.StringIO()
        csv.writer(table, lineterminator="\n").writerows(
            [as_text(value) if isinstance(value, str) else value for value in row] for row in rows
        )
        text, destination = table.getvalue(), Path(self.to or default)
        self.log.info("Exporting grades to %s", destination)
        try:
            with atomic_write(destination) as file:
                file.write(text.encode("utf-8-sig" if self.for_excel else "utf-8"))
        except OSError as error:
            self.parent.fail("Cannot write %s: %s", destination, error.strerror or error)


class ScoresCsv(_Export):
    """A skipped check leaves `max_score`, and written answers have columns of their own."""

    def export(self, gradebook: Any) -> None:
        rows = [
            _row(assignment, student, self._marks(gradebook, assignment, student))
            for assignment in self._assignments(gradebook)
            for student in self._students(gradebook)
        ]
        self._write("grades.csv", [COLUMNS, *([row.get(c) for c in COLUMNS] for row in rows)])


def _row(assignment: Any, student: Any, marks: Marks) -> dict[str, Any]:
    row = {
        "assignment": assignment.name,
        "duedate": assignment.duedate,
        "timestamp": marks.timestamp,
        "student_id": student.id,
        "last_name": student.last_name,
        "first_name": student.first_name,
        "email": student.email,
        "max_score": marks.max_score,
        "skipped_points": marks.skipped_points if marks.autograded else None,
        "max_written_score": marks.max_written_score,
        "status": marks.status,
    }
    scores = {
        "raw_score": marks.raw_score,
        "late_submission_penalty": marks.penalty,
        "score": marks.score,
        "written_score": marks.written_score,
    }
    nothing_known = marks.problems and not (marks.raw_score or marks.written_score)
    return row if marks.stage == "not graded" or nothing_known else row | scores


class CanvasCsv(_Export):
    """For Canvas's Grades, Import. A mark that is not settled is left empty."""

    accept_attention = Bool(
        False, help="Also write the scores of submissions that need attention."
    ).tag(config=True)

    def export(self, gradebook: Any) -> None:
        students = self._students(gradebook)
        columns: list[list[Any]] = []  # each is a title, its points possible, and the marks
        for assignment in self._assignments(gradebook):
            marks = [self._marks(gradebook, assignment, student) for student in students]
            if not any(m.autograded for m in marks):
                continue  # an empty column would wipe what Canvas has
            settled = [m if self._is_settled(m) else None for m in marks]
            out_of = assignment.max_code_score
            scores = (_scaled(m, out_of) if m else None for m in settled)
            columns.append([assignment.name, out_of, *scores])
            if assignment.max_written_score:
                scores = (m.written_score if m and not m.written_to_mark else None for m in settled)
                columns.append(
                    [f"{assignment.name} written", assignment.max_written_score, *scores]
                )
        if not columns:
            self.parent.fail("Nothing has been autograded yet, so there is nothing for Canvas")
        people = [CANVAS_COLUMNS, [POINTS_POSSIBLE, "", "", "", ""], *map(self._who, students)]
        rows = zip(people, *columns, strict=True)
        self._write("canvas.csv", [[*person, *marks] for person, *marks in rows])

    def _is_settled(self, marks: Marks) -> bool:
        return marks.autograded and (self.accept_attention or not marks.problems)

    def _who(self, student: Any) -> list[str]:
        """Canvas matches a row by its own id for the student, else by login, else by name."""
        if not student.lms_user_id and as_text(student.id) != student.id:
            self.log.warning(
                "%r looks like a formula, so it is written as %r, which Canvas will not match. "
                "Give the student an lms_user_id",
                student.id,
                as_text(student.id),
            )
        name = ", ".join(filter(None, [student.last_name, student.first_name])) or student.id
        name = name.replace(POINTS_POSSIBLE, "")  # Canvas would take the row for that one
        return [name, student.lms_user_id or "", "", student.id, ""]


def _scaled(marks: Marks, out_of: float) -> float | None:
    """Canvas has one denominator for a whole column, so a SKIP has to leave it by scaling."""
    return round(marks.score * out_of / marks.max_score, 2) if marks.max_score else None
