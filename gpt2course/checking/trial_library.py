"""The gpt2lib in which one answer after another is tried."""

from collections.abc import Mapping
from pathlib import Path

from gpt2course.answers.assemble import BORROWED_LIST, Files, assemble, built_modules, library_path
from gpt2course.answers.disk import write_library
from gpt2course.course import catalog
from gpt2course.course.catalog import Catalog


class TrialLibrary:
    """Assembling a whole library takes longer than most checks, so it redoes only what changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._course: Catalog | None = None
        self._answers: dict[str, str] = {}
        self._files: Files = {}

    def hold(self, answers: Mapping[str, str]) -> None:
        """Leave these answers in it, and the reference for all else."""
        course = catalog.load().graded
        if course is not self._course:
            self._files = assemble(course, answers)
        else:
            changed = [id for id in course.exercises if answers.get(id) != self._answers.get(id)]
            paths = {library_path(course.exercises[id]) for id in changed}
            self._files |= built_modules(course, answers, mark_borrowed=True, only=paths)
            borrowed = course.exercises.keys() - answers.keys() - course.withheld
            self._files[BORROWED_LIST] = "".join(
                f"{id}\n" for id in course.exercises if id in borrowed
            ).encode()
        self._course, self._answers = course, dict(answers)
        # All of it, since the last answer may have changed any file.
        write_library(self._folder, self._files | _extras(answers))


def _extras(answers: Mapping[str, str]) -> Files:
    """A primer's or a lab's files exist only here, and only once it has an answer."""
    lessons = catalog.load().lessons.values()
    begun = (x for x in lessons if x.is_extra and any(e.id in answers for e in x.exercises))
    return built_modules(Catalog(begun), answers)
