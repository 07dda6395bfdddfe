"""Defining a check, and finding the checks of a notebook."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gpt2course.checking.trial import Trial
from gpt2course.course.catalog import Row, lesson_module


@dataclass(frozen=True)
class Check:
    row: Row
    run: Callable[[Trial], None]
    banned: Sequence[str]
    seconds: float
    seeded: bool
    needs: Callable[[], str | None] = lambda: None


def check(
    id: str,
    *,
    points: int,
    difficulty: int = 1,
    minutes: int = 0,
    stretch: bool = False,
    banned: Sequence[str] = (),
    exercise: str | None = None,
    seconds: float = 60,
    timed: bool = False,
    seeded: bool = True,
    needs: Callable[[], str | None] = lambda: None,
) -> Callable[[Callable[[Trial], None]], Check]:
    """Make a function into a check. Its docstring's first line goes into the scoring table.

    difficulty  1 to 3; with `minutes`, it is shown above the exercise
    stretch     True if it goes beyond the main ideas; the others are marked "core"
    banned      dotted names that the answer may not use, such as "numpy.random";
                for a CUDA answer, identifiers such as "atomicAdd"
    exercise    for a second check of an exercise, that exercise's id; it installs nothing
    seconds     the CPU time that the answer may take in all
    timed       True if the check has a speed limit; the line above the exercise then says so
    seeded      False if the inputs are fixed, so that a run on hidden inputs would add nothing
    needs       says what this machine lacks, if anything; the check then skips, answered or not
    """

    def define(run: Callable[[Trial], None]) -> Check:
        summary = (run.__doc__ or "").partition("\n")[0].removesuffix(".")
        row = Row(id, exercise or id, points, difficulty, minutes, summary, timed, stretch)
        return Check(row, run, banned, seconds, seeded, needs)

    return define


def checks_of(lesson_id: str) -> dict[str, Check]:
    module = lesson_module(lesson_id, "checks")
    return {c.row.id: c for c in vars(module).values() if isinstance(c, Check)}
