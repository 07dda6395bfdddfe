"""What became of each submission: whether it is graded, and what could not be, and why."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from nbgrader.coursedir import CourseDirectory

from gpt2course.course import catalog
from gpt2course.grading.handed_in import is_clutter, on_disk
from gpt2lib.files import write_file

WHOLE_SUBMISSION = ""


@dataclass
class Record:
    """Kept beside a submission's folder in autograded/, where no student's file can land."""

    tried: str = ""  # the digest of the files when they were last looked at
    graded: str = ""  # the digest of the files that the gradebook's scores are for
    unfinished: str = ""  # why the next run must grade it again
    problems: dict[str, list[str]] = field(default_factory=dict)  # by the notebook's name


class Submission:
    """One student's chapter. Its folder in autograded/ exists only when it is wholly graded."""

    def __init__(self, course: CourseDirectory, student: str, chapter: str) -> None:
        self.student, self.chapter = student, chapter
        self.submitted = Path(course.format_path(course.submitted_directory, student, chapter))
        self.autograded = Path(course.format_path(course.autograded_directory, student, chapter))
        self._record = self.autograded.with_name(f".{self.autograded.name}.json")

    def digest(self) -> str:
        total = hashlib.sha256()
        for file in on_disk(self.submitted):
            total.update(str(file.relative).encode(errors="replace") + b"\0")
            try:
                with open(file.path, "rb") as stream:
                    total.update(hashlib.file_digest(stream, "sha256").digest())
            except OSError:
                total.update(b"unreadable")
        return total.hexdigest()

    def record(self) -> Record | None:
        try:
            return Record(**json.loads(self._record.read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            return Record(unfinished=f"{self._record.name} is damaged")

    def save(self, record: Record) -> None:
        write_file(self._record, json.dumps(asdict(record), indent=1).encode())

    def _misplaced(self) -> list[str]:
        """Work that lies beside the chapter's folder would pass for nothing handed in."""
        home = self.submitted.parent
        if self.submitted.is_dir() or home.name != self.student or not home.is_dir():
            return []
        names = {path.name for path in home.iterdir() if not is_clutter(path.name)}
        strays = ", ".join(sorted(names.difference(catalog.load().chapters)))
        advice = (
            f"there is no folder {self.chapter}, but there is {strays}: move it into its chapter's"
        )
        return [advice] if strays else []

    def problems(self) -> list[str]:
        record = self.record()
        if record is None:
            return self._misplaced()
        found = [problem for _, some in sorted(record.problems.items()) for problem in some]
        if record.unfinished:
            return [f"{record.unfinished}: run `nbgrader autograde {self.chapter}` again", *found]
        if record.tried and self.submitted.is_dir() and record.tried != self.digest():
            return [f"the files have changed: run `nbgrader autograde {self.chapter}` again"]
        return found


def problems(course_root: Path, student: str, chapter: str) -> list[str]:
    """What could not be graded in this submission, and why: a line for each thing."""
    return Submission(CourseDirectory(root=str(course_root)), student, chapter).problems()
