"""Which of the files in a folder is a lesson's notebook, whatever it is called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from gpt2course import layout
from gpt2course.answers.errors import Unanswered, Unreadable
from gpt2course.answers.extract import as_history, attempts, extract
from gpt2course.course import catalog
from gpt2course.course.catalog import Exercise, Lesson
from gpt2course.course.notebook_files import code_cells, fingerprint, read_notebook
from gpt2course.errors import CourseError
from gpt2course.grading.handed_in import File, files_in
from gpt2course.workspace.merge import released_cells

_SETUP = re.compile(r"""(?:^|; )setup\(["'](\w+/\w+)["'][,)]""", re.MULTILINE)


@dataclass(frozen=True)
class Seen:
    """What a look at one file showed."""

    file: File
    lessons: frozenset[str] = frozenset()
    error: str = ""  # why it cannot be read
    cells: tuple[str, ...] = ()  # their fingerprints
    untouched: bool = False
    is_reference: bool = False  # the instructor's copy, with the solutions between their markers


@cache
def _released(lesson: Lesson) -> set[str]:
    return released_cells(read_notebook(layout.ASSIGNMENTS / f"{lesson.id}.ipynb"))


def _traces(lesson: Lesson, cells: Sequence[str]) -> int:
    """How many of the lesson's exercises and checks are in these cells."""
    answers = sum(any(attempts(c, e.name, e.file) for c in cells) for e in lesson.exercises)
    return answers + sum(any(f'check("{row.id}")' in c for c in cells) for row in lesson.rows)


def _lessons_in(cells: Sequence[str], named: set[str]) -> set[str]:
    """What the cells say counts for more than the file's name."""
    lessons = catalog.load().lessons
    declared = {id for cell in cells for id in _SETUP.findall(cell)} & lessons.keys()
    if found := declared | {id for id in named if _traces(lessons[id], cells)}:
        return found
    traces = {id: _traces(lesson, cells) for id, lesson in lessons.items()}
    most = max(traces.values())
    return {id for id, count in traces.items() if count == most} if most else named


@lru_cache(maxsize=256)  # `./grade` asks about the same folder for every lesson
def _look_at(file: File, version: tuple[int, ...]) -> Seen:
    lessons = catalog.load().lessons
    named = {id for id, lesson in lessons.items() if lesson.name in file.relative.name.lower()}
    try:
        if file.is_zip:
            file.contents()
            raise CourseError(f"{file}: a zip inside too many others")
        notebook = read_notebook(file)
    except CourseError as error:
        return Seen(file, frozenset(named), str(error))
    code = code_cells(notebook)
    found = _lessons_in(code, named)
    cells = tuple(fingerprint(cell["source"]) for cell in notebook["cells"])
    released = released_cells(notebook)
    given = released.union(*(_released(lessons[id]) for id in found), [fingerprint("")])
    is_reference = not released and any(
        exercise.cell in code for id in found for exercise in lessons[id].exercises
    )
    return Seen(file, frozenset(found), "", cells, given.issuperset(cells), is_reference)


def look_through(files: Sequence[File]) -> list[Seen]:
    """The notebooks among these files, and the zips that could not be opened."""
    seen = []
    for file in files:
        if file.is_notebook or file.is_zip:
            status = file.path.stat()
            seen.append(_look_at(file, (status.st_ctime_ns, status.st_mtime_ns, status.st_size)))
    # Someone who hands in their whole clone hands in its source/ too.
    return [s for s in seen if not (s.is_reference and "source" in s.file.relative.parts)]


def _is_answered(exercise: Exercise, lesson: Lesson, cells: Sequence[str]) -> bool:
    try:
        extract(exercise, lesson, as_history(cells, exercise, lesson))
    except Unanswered:
        return False
    except Unreadable:
        return True
    return True


def _rank(seen: Seen, lesson: Lesson) -> tuple[int, ...]:
    cells = code_cells(read_notebook(seen.file))
    answers = sum(_is_answered(exercise, lesson, cells) for exercise in lesson.exercises)
    name = str(seen.file.relative)
    in_place = (name == f"{lesson.id}.ipynb", name == f"{lesson.name}.ipynb")
    return (answers > 0, *in_place, answers, seen.file.path.stat().st_mtime_ns)


def candidates(lesson: Lesson, seen: Sequence[Seen]) -> list[Seen]:
    """The lesson's notebooks that differ, the one to grade first and unreadable ones last.

    One with answers is preferred, then the one under the lesson's own name, then the fullest.
    """
    damaged = [s for s in seen if lesson.id in s.lessons and s.error]
    readable = [s for s in seen if lesson.id in s.lessons and not s.error]
    readable = [s for s in readable if not s.untouched] or readable[:1]
    if len(readable) > 1:
        readable.sort(key=lambda s: _rank(s, lesson), reverse=True)
    distinct: dict[tuple[str, ...], Seen] = {}
    for one in readable:
        distinct.setdefault(one.cells, one)
    return [*distinct.values(), *damaged]


def find_notebook(lesson: Lesson, root: Path) -> File | None:
    """The notebook to grade, which `read_notebook` reads or says what is wrong with."""
    files = files_in(root)
    if (own := root / lesson.chapter).is_symlink():
        files += [File(root, path) for path in sorted(own.glob("*.ipynb"))]
    found = candidates(lesson, look_through(files))
    return found[0].file if found else None
