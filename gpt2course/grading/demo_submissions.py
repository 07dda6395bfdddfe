"""Synthetic submissions: the solutions, with the lessons' listed mistakes made in them."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpt2course import layout
from gpt2course.checking.verdict import Status
from gpt2course.course import catalog
from gpt2course.course import variants as mistakes
from gpt2course.course.catalog import Exercise
from gpt2course.course.notebook_files import notebook_bytes, read_notebook
from gpt2course.workspace.merge import exercise_of

Kind = Literal["right", "partial", "blank", "broken"]

_WRITTEN = "A synthetic answer, to try marking on. It has a formula: $\\sum_i p_i = 1$."
_COSTLY = re.compile("slow|memory|endless|stopped")  # such mistakes run into a limit first
_FAULTS = ("raise SystemExit(1)", "return (")


@dataclass(frozen=True)
class Submission:
    student: str  # "demo-partial-03"
    chapter: str
    answers: dict[str, str]  # by exercise
    deserved: dict[str, Status]  # by exercise, for the notebooks that can be read
    cut_off: str | None = None  # the lesson whose file ends halfway

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for lesson in catalog.load().chapter(self.chapter):
            notebook = read_notebook(layout.ASSIGNMENTS / f"{lesson.id}.ipynb")
            for cell in notebook["cells"]:
                if id := exercise_of(cell):
                    cell["source"] = self.answers.get(id, cell["source"])
                elif self.answers and cell["metadata"].get("nbgrader", {}).get("solution"):
                    cell["source"] = _WRITTEN
            data = notebook_bytes(notebook)
            data = data[: len(data) // 2] if lesson.id == self.cut_off else data
            (folder / f"{lesson.name}.ipynb").write_bytes(data)


def _right(exercise: Exercise, rng: random.Random) -> str:
    others = [variant.source for variant in mistakes.right_answers(exercise.id)]
    return rng.choice([exercise.solution, *others])


def _wrong(exercise: Exercise, rng: random.Random) -> str | None:
    """As in a real class, a few mistakes are far commoner than the rest."""
    if sum(row.exercise == exercise.id for row in catalog.load().rows.values()) > 1:
        return None  # the tables do not say what its other checks make of a mistake
    known = [v for v in mistakes.wrong_answers(exercise.id) if not _COSTLY.search(v.words)]
    weights = [1 / rank**2 for rank in range(1, len(known) + 1)]
    return rng.choices(known, weights)[0].source if known else None


def _signed(source: str, exercise: Exercise, student: str) -> str:
    """So that no two students hand in the same text."""
    if exercise.file:
        return f"{source}\n// {student}"
    return source.replace('"""', f'"""[{student}] ', 1)


def _submission(kind: Kind, number: int, chapter: str) -> Submission:
    student = f"demo-{kind}-{number:02}"
    rng = random.Random(f"{chapter} {student}")
    lessons = [lesson for lesson in catalog.load().chapter(chapter) if lesson.exercises]
    exercises = [exercise for lesson in lessons for exercise in lesson.exercises]
    reached = {
        "right": len(exercises),
        "partial": rng.randint(len(exercises) * 2 // 3, len(exercises)),
        "blank": 0,
        "broken": len(exercises) // 3,
    }[kind]
    faulty = [exercise for exercise in exercises[:reached] if not exercise.file][-len(_FAULTS) :]
    faults = dict(zip(faulty, _FAULTS, strict=False)) if kind == "broken" else {}

    answers: dict[str, str] = {}
    deserved: dict[str, Status] = {exercise.id: "TODO" for exercise in exercises}
    for exercise in exercises[:reached]:
        slips = kind == "partial" and rng.random() < catalog.load().row(exercise.id).difficulty / 4
        wrong = _wrong(exercise, rng) if slips else None
        if exercise in faults:
            wrong = exercise.stub.replace("raise NotImplementedError", faults[exercise])
        answers[exercise.id] = _signed(wrong or _right(exercise, rng), exercise, student)
        deserved[exercise.id] = "FAIL" if wrong else "PASS"
    if kind != "broken" or number % 2 == 0:
        return Submission(student, chapter, answers, deserved)
    for exercise in lessons[-1].exercises:
        del deserved[exercise.id]
    return Submission(student, chapter, answers, deserved, cut_off=lessons[-1].id)


def submissions(chapter: str, kinds: Iterable[Kind]) -> Iterator[Submission]:
    """One of each kind given. The same arguments always give the same submissions."""
    made: Counter[Kind] = Counter()
    for kind in kinds:
        made[kind] += 1
        yield _submission(kind, made[kind], chapter)
