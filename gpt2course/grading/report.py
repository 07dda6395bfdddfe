"""`gpt2course report`: how a class did on each exercise, and the mistakes that it made most."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook, MissingEntry
from nbgrader.coursedir import CourseDirectory
from traitlets.config import PyFileConfigLoader

from gpt2course.course import catalog
from gpt2course.errors import CourseError
from gpt2course.grading.marks import Marks, handed_in, marks_of
from gpt2course.grading.report_figures import commonest_mistakes, scores_by_exercise

MISTAKES_SHOWN = 10


@dataclass
class Tally:
    students: int = 0
    verdicts: dict[str, Counter[str]] = field(default_factory=dict)  # by check
    points: dict[str, list[float]] = field(default_factory=dict)  # by check, where they count
    mistakes: Counter[tuple[str, str]] = field(default_factory=Counter)  # by (check, sentence)
    unnamed: int = 0  # failures that match no known mistake

    def mean(self, id: str) -> str:
        points, worth = self.points.get(id), catalog.load().row(id).points
        return f"{sum(points) / len(points):.1f} / {worth}" if points else "not counted"


def tally(everyone: Iterable[Marks]) -> Tally:
    result = Tally()
    for marks in everyone:
        result.students += bool(marks.checks)
        for check in marks.checks:
            result.verdicts.setdefault(check.row.id, Counter())[check.status] += 1
            if check.counted:
                result.points.setdefault(check.row.id, []).append(check.points)
            if check.status == "FAIL" and check.mistake:
                result.mistakes[check.row.id, check.mistake] += 1
            elif check.status == "FAIL":
                result.unnamed += 1
    return result


def _course(root: Path) -> Any:
    if not (root / "nbgrader_config.py").is_file():
        raise CourseError(f"{root} has no nbgrader_config.py: run this in the class's folder")
    config = PyFileConfigLoader("nbgrader_config.py", path=str(root)).load_config()
    return CourseDirectory(config=config)


def _class_marks(root: Path, chapter: str) -> dict[str, Marks]:
    course = _course(root)
    if not any(Path(course.root, course.autograded_directory).glob(f"*/{chapter}")):
        raise CourseError(f"nothing to report yet: run `nbgrader autograde {chapter}` first")
    with Gradebook(course.db_url, course.course_id) as gradebook:
        try:
            ids = sorted({s.id for s in gradebook.students} | set(handed_in(course, chapter)))
            return {id: marks_of(gradebook, course, chapter, id) for id in ids}
        except MissingEntry:
            raise CourseError(f"the gradebook has no assignment {chapter}") from None


def report(root: Path, chapter: str) -> None:
    ids = [row.id for lesson in catalog.load().chapter(chapter) for row in lesson.rows]
    everyone = _class_marks(root, chapter)
    counted = tally(everyone.values())
    if not counted.students:
        raise CourseError(f"no submission of {chapter} has verdicts: `nbgrader export` says why")
    commonest = counted.mistakes.most_common(MISTAKES_SHOWN)

    print(f"\n{chapter}: {counted.students} autograded submissions. Mean points:")
    for id in ids:
        print(f"  {id:<36}{counted.mean(id):>12}")
    print("\nCommonest mistakes:" if commonest else "\nNo failure matches a known mistake.")
    for (id, sentence), count in commonest:
        print(f"  {count:>3}  {id}: {sentence}")
    for student, marks in everyone.items():
        if marks.problems or marks.stage == "not graded":
            print(f"\n{student} {marks.status}")

    verdicts = {id: counted.verdicts.get(id, Counter()) for id in ids}
    title = f"{chapter}, {counted.students} submissions"
    pictures = {
        "scores.png": scores_by_exercise(title, verdicts, [counted.mean(id) for id in ids]),
        "mistakes.png": commonest_mistakes(title, commonest, counted.unnamed),
    }
    folder = root / "reports" / chapter
    folder.mkdir(parents=True, exist_ok=True)
    print()
    for name, picture in pictures.items():
        (folder / name).write_bytes(picture.png)
        print(f"wrote {folder / name}")
