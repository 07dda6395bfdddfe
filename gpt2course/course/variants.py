"""Wrong answers that people really write, and right ones that differ from the solution.

Each lesson lists them in its mistakes.py. An answer is a list of edits of the solution,
`[old, new, old, new, ...]`, so these tables give away parts of the solutions.

    MISTAKES             rows of (check id, words that the verdict must hold, edits)
    OTHER_RIGHT_ANSWERS  rows of (check id, edits)

An exercise's first row of MISTAKES is one that the verdict names as its likely mistake.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpt2course.course import catalog
from gpt2course.errors import CourseError


@dataclass(frozen=True)
class Variant:
    """An answer that is the solution with some edits."""

    check: str  # the id of the check that it fails, or passes
    edits: tuple[str, ...]
    words: str = ""  # for a wrong one, a part of the verdict's explanation

    @property
    def source(self) -> str:
        """The whole answer cell."""
        return edited(self.check, self.edits)


def edited(check: str, edits: Sequence[str]) -> str:
    """The solution that this check is about, with every `old` replaced by its `new`, in turn."""
    course = catalog.load()
    exercise = course.exercise(course.row(check).exercise)
    source = exercise.solution
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        if old not in source:
            raise CourseError(f"the solution of {exercise.id} has no {old!r}")
        source = source.replace(old, new)
    return source


def wrong_answers(check: str) -> list[Variant]:
    return [Variant(id, tuple(edits), words) for id, words, edits in _rows(check, "MISTAKES")]


def right_answers(check: str) -> list[Variant]:
    return [Variant(id, tuple(edits)) for id, edits in _rows(check, "OTHER_RIGHT_ANSWERS")]


def _rows(check: str, table: str) -> list[Any]:
    module = catalog.lesson_module(catalog.load().lesson_of(check).id, "mistakes")
    return [row for row in getattr(module, table) if row[0] == check]
