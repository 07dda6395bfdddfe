"""The mutants of an exercise, and a seeded choice among them."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from gpt2course.authoring.mutation import cuda, python
from gpt2course.authoring.mutation.edits import Edit
from gpt2course.course import stubs
from gpt2course.course.catalog import Exercise

Item = TypeVar("Item")


@dataclass(frozen=True)
class Mutant:
    exercise: str
    line: str  # as it was; "[2] " in front means the second such line of the solution
    becomes: str
    source: str  # the whole answer cell

    @property
    def key(self) -> tuple[str, str, str]:
        """Holds no position, so it outlasts edits to other lines."""
        return self.exercise, self.line, self.becomes

    def __str__(self) -> str:
        return f"{self.exercise}: {self.line}  ->  {self.becomes}"


def _plain(text: str, exercise: Exercise) -> str:
    """On one line, without comments."""
    return " ".join(re.sub(r"  //.*" if exercise.file else r"  #.*", "", text).split())


def _mutant(exercise: Exercise, edit: Edit) -> Mutant:
    cell = exercise.cell
    changed = cell[: edit.start] + edit.new + cell[edit.stop :]
    first, last = cell.rfind("\n", 0, edit.start) + 1, cell.index("\n", edit.stop)
    line = _plain(cell[first:last], exercise)
    becomes = _plain(changed[first : last + len(changed) - len(cell)], exercise)
    earlier = Counter(_plain(text, exercise) for text in cell[:first].split("\n"))[line]
    line = f"[{earlier + 1}] {line}" if earlier else line
    return Mutant(exercise.id, line, becomes, stubs.solution(changed))


def all_mutants(exercise: Exercise) -> list[Mutant]:
    """One for each change that lies within a solution region."""
    regions = stubs.regions(exercise.cell)
    edits = (cuda if exercise.file else python).edits(exercise.cell)
    inside = [e for e in sorted(edits) if any(a <= e.start and e.stop <= b for a, b in regions)]
    return list({(m := _mutant(exercise, edit)).key: m for edit in inside}.values())


def draw(
    items: Iterable[Item], count: int, seed: int, name: Callable[[Item], object]
) -> list[Item]:
    """A random `count` of them, in their order. Each draws its own lot, from the seed and its name.

    So adding or removing one item changes the choice by at most one.
    """
    listed = list(items)
    lots = [hashlib.sha256(f"{seed} {name(item)}".encode()).digest() for item in listed]
    drawn = set(sorted(lots)[:count])
    return [item for item, lot in zip(listed, lots, strict=True) if lot in drawn]


def chosen_mutants(exercise: Exercise, count: int, seed: int) -> list[Mutant]:
    return draw(all_mutants(exercise), count, seed, str)
