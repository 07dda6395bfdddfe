"""Grading one mutant as the autograder would, at the least cost."""

import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from gpt2course.answers.extract import extract
from gpt2course.authoring.mutation.mutants import Mutant
from gpt2course.authoring.mutation.worker import ReusedWorker
from gpt2course.checking.definition import Check
from gpt2course.checking.judge import PUBLIC_SEED, Judge, find_check
from gpt2course.checking.runners import SharedWorker, in_worker
from gpt2course.checking.verdict import Verdict
from gpt2course.course import catalog
from gpt2course.course.catalog import WHOLE_NOTEBOOK
from gpt2course.errors import CourseError

HIDDEN_SEED = 1337
# A mutant may take this many times the solution's CPU time, and at least this many seconds.
PATIENCE, LEAST_SECONDS = 10, 5.0

# A mutant that fails in one of these ways says nothing about the check.
_NOT_COMPILING = (
    "it does not compile",
    "it uses something that ptxsim does not run",
    "it raised NameError",
    "it raised UnboundLocalError",
    "it raised TypingError",
    "numba cannot compile",
)
_TOO_LONG = ("stopped after", "correct, but too slow")


class Result(NamedTuple):
    fate: Literal["not compiling", "killed", "timed out", "survived"]
    check: str = ""  # the one that it failed
    message: str = ""


def checks_here(exercise: str) -> list[Check]:
    """The exercise's own check, and then its dearer ones, as far as this machine can run them."""
    rows = [row for row in catalog.load().rows.values() if row.exercise == exercise]
    checks = [find_check(row.id) for row in sorted(rows, key=lambda row: row.id != exercise)]
    return [check for check in checks if not check.needs()]


class Bench:
    """A trial library and workers, kept from one answer to the next."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._judge = Judge(Path(self._scratch.name))
        self._lasting = SharedWorker()
        self._reused = ReusedWorker()
        self._solution_seconds: dict[str, float] = {}

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *exception: object) -> None:
        self._lasting.close()
        self._reused.close()
        self._scratch.cleanup()

    def _verdict(self, check: Check, source: str, seed: int) -> Verdict:
        course = catalog.load()
        exercise = course.exercise(check.row.exercise)
        answer = extract(exercise, course.lesson_of(exercise.id), [source])
        if exercise.file:
            return self._judge(check, answer, self._lasting, seed=seed)
        if check.row.id == exercise.id:  # the other rows need gigabytes, or a GPU
            verdict = self._judge(check, answer, self._reused, seed=seed)
            if not self._reused.crashed:
                return verdict
        return self._judge(check, answer, in_worker, seed=seed)

    def solution_verdict(self, check: Check, seed: int) -> Verdict:
        course = catalog.load()
        if check.row.exercise == WHOLE_NOTEBOOK:
            solutions = {e: e.solution for e in course.lesson_of(check.row.id).cuda_exercises}
            return self._judge.warnings(check, solutions, self._lasting)
        return self._verdict(check, course.exercise(check.row.exercise).solution, seed)

    def _time_solution(self, check: Check) -> float:
        verdict = self.solution_verdict(check, PUBLIC_SEED)
        if verdict.status != "PASS":
            raise CourseError(
                f"the solution itself does not pass {check.row.id}, so its mutants would prove "
                f"nothing: {verdict.message}"
            )
        return verdict.seconds

    def _in_time(self, check: Check, source: str, seed: int) -> Verdict:
        id = check.row.id
        if id not in self._solution_seconds:
            self._solution_seconds[id] = self._time_solution(check)
        limit = min(max(PATIENCE * self._solution_seconds[id], LEAST_SECONDS), check.seconds)
        return self._verdict(dataclasses.replace(check, seconds=limit), source, seed)

    def _verdicts(self, mutant: Mutant) -> Iterator[Verdict]:
        for check in checks_here(mutant.exercise):
            for seed in (PUBLIC_SEED, HIDDEN_SEED) if check.seeded else (PUBLIC_SEED,):
                yield self._in_time(check, mutant.source, seed)

    def result(self, mutant: Mutant) -> Result:
        failed = next((v for v in self._verdicts(mutant) if v.status == "FAIL"), None)
        if failed is None:
            return Result("survived")
        how = failed.row.id, failed.message.partition("\n")[0]
        if failed.message.startswith(_NOT_COMPILING):
            return Result("not compiling", *how)
        return Result("timed out" if failed.message.startswith(_TOO_LONG) else "killed", *how)
