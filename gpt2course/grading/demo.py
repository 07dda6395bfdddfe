"""`gpt2course demo`: a synthetic class, in a course folder of its own."""

import itertools
import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from nbgrader.api import Gradebook

from gpt2course import layout
from gpt2course.course import catalog
from gpt2course.errors import CourseError
from gpt2course.grading.demo_submissions import Kind, Submission, submissions
from gpt2course.grading.report import report
from gpt2lib.files import atomic_folder

MARKER = ".demonstration"
# The first four are one of each, so that even the smallest class has them all.
_MIX: list[Kind] = [
    *("right", "partial", "blank", "broken"),
    *("partial", "partial", "partial", "right", "partial", "partial", "broken", "partial"),
]
SMALLEST = 4

_CONFIG = '''\
"""nbgrader's settings for the demonstration class."""

from pathlib import Path

from gpt2course.grading.configure import configure

root = Path(__file__).resolve().parent
c = get_config()
configure(c, root=root)

# Whatever your own settings and environment say, this class stays in this folder.
c.CourseDirectory.db_url = f"sqlite:///{root / 'gradebook.db'}"
for step in ("source", "submitted", "autograded", "feedback"):
    c.CourseDirectory[f"{step}_directory"] = step
(root / "exchange").mkdir(exist_ok=True)
c.Exchange.root = str(root / "exchange")
'''


def nbgrader_command(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "nbgrader", *arguments]


def nbgrader(root: Path, *arguments: str, log_level: str = "ERROR") -> None:
    command = nbgrader_command(*arguments, f"--log-level={log_level}")
    if subprocess.run(command, cwd=root).returncode:
        raise CourseError(f"`nbgrader {' '.join(arguments)}` failed in {root}, as it says above")


def _claim(root: Path, plan: dict[str, object]) -> None:
    """Only ever a new folder, an empty one, or that of the same demonstration."""
    marker, text = root / MARKER, f"{json.dumps(plan)}\n"
    if marker.is_file():
        if marker.read_text(encoding="utf-8") != text:
            raise CourseError(
                f"{root} holds another demonstration: delete it, or name a new folder"
            )
        return
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise CourseError(
            f"{root} is not empty, and a demonstration must not mix with a real class: "
            "name a new folder"
        )
    root.mkdir(parents=True, exist_ok=True)
    marker.write_text(text, encoding="utf-8")


def make_class(root: Path, chapter: str, handed_in: Sequence[Submission]) -> None:
    """A course folder in which these submissions wait for `nbgrader autograde`."""
    _claim(root, {"chapter": chapter, "students": [s.student for s in handed_in]})
    if (root / "submitted").exists():  # it is put there last
        return
    (root / ".gitignore").write_text("*\n")
    (root / "nbgrader_config.py").write_text(_CONFIG)
    shutil.copytree(layout.SOURCE / chapter, root / "source" / chapter, dirs_exist_ok=True)
    nbgrader(root, "generate_assignment", chapter, "--force")
    with (
        atomic_folder(root / "submitted") as draft,
        Gradebook(f"sqlite:///{root.resolve() / 'gradebook.db'}", "gpt2course") as gradebook,
    ):
        for submission in handed_in:
            name = {"last_name": "Synthetic", "first_name": submission.student}
            gradebook.update_or_create_student(submission.student, **name)
            submission.write(draft / submission.student / chapter)


def demo(root: Path, chapter: str, students: int) -> None:
    catalog.load().chapter(chapter)
    if students < SMALLEST:
        raise CourseError(f"--students is at least {SMALLEST}: right, partial, blank and broken")
    kinds = itertools.islice(itertools.cycle(_MIX), students)
    print(f"Making {students} synthetic submissions of {chapter} in {root}", flush=True)
    make_class(root, chapter, list(submissions(chapter, kinds)))
    jobs = 2 if students > SMALLEST else 1  # a second process takes seconds to start
    print(f"Autograding them into {root / 'autograded'}", flush=True)
    nbgrader(root, "autograde", chapter, f"--Autograde.jobs={jobs}", log_level="INFO")
    print(f"Writing {root / 'feedback'} and {root / 'grades.csv'}", flush=True)
    nbgrader(root, "generate_feedback", chapter, "--force")
    nbgrader(root, "export")
    report(root, chapter)
    print(f"\nTo mark the written answers, run `jupyter lab` in {root} and open Formgrader.")
