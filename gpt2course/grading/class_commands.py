"""`gpt2course roster`, `collect` and `extend`: what nbgrader has no command for."""

import argparse
import math
import unicodedata
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook, MissingEntry
from nbgrader.apps import NbGrader
from nbgrader.auth import Authenticator

from gpt2course.course import catalog
from gpt2course.errors import CourseError
from gpt2course.grading import canvas_zip, roster
from gpt2course.grading.attention import Submission
from gpt2course.grading.gradebook import renew_penalties


def _extend(app: Any, book: Any, chapter: str, student: str, days: float) -> str:
    if not (math.isfinite(days) and 0 <= days <= 366):
        raise CourseError("--days must be between 0 and 366")
    try:
        entries = book.find_assignment(chapter).submissions
    except MissingEntry:
        entries = []
    by_id = {unicodedata.normalize("NFC", entry.student_id): entry for entry in entries}
    if (entry := by_id.get(unicodedata.normalize("NFC", student))) is None:
        raise CourseError(
            f"{student} has no graded {chapter}. An extension belongs to a submission, "
            f"so give it after `nbgrader autograde {chapter}`"
        )
    if entry.duedate is None:
        raise CourseError(f"{chapter} has no due date: `nbgrader db assignment add` sets one")
    book.grant_extension(chapter, entry.student_id, days=days)
    renew_penalties(app, [Submission(app.coursedir, entry.student_id, chapter)])
    book.db.expire_all()
    penalty = entry.late_submission_penalty
    return f"{student}'s {chapter} is due at {entry.duedate} UTC. The late penalty is {penalty:g}."


def run(args: argparse.Namespace) -> int:
    if not Path("nbgrader_config.py").is_file():
        raise CourseError("run this in the class's folder, which holds nbgrader_config.py")
    app = NbGrader()
    app.initialize([])
    course = app.coursedir
    with Gradebook(course.db_url, course.course_id, Authenticator(parent=app)) as book:
        if args.command == "roster":
            print(roster.enrol(book, roster.read_roster(args.file, args.encoding)))
            return 0
        chapter = catalog.load().chapter(args.chapter.upper())[0].chapter
        if args.command == "extend":
            print(_extend(app, book, chapter, args.student, args.days))
            return 0
        lines, left = canvas_zip.collect(book, course, chapter, args.download)
    print("\n".join([*lines, *(f"NOT COLLECTED: {line}" for line in left)]))
    return 1 if left else 0
