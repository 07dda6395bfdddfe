"""A CUDA answer is the whole of the latest `%%cuda` cell that has the exercise's file name."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gpt2course.answers.errors import Unanswered, Unreadable
from gpt2course.answers.moved import migrate
from gpt2course.course import cuda_cells, stubs
from gpt2course.course.catalog import Exercise, Lesson
from gpt2course.course.statements import parse

_SYSTEM_HEADER = re.compile(r"<(?!/|.*\.\.|.*\.cu>)[\w./+-]+>")


@dataclass(frozen=True)
class CudaAnswer:
    source: str  # the cell, with its magic on line 1

    @property
    def uses(self) -> set[str]:
        """The names of the headers that it includes, as an exercise would be called."""
        return {name.strip('"').removesuffix(".cuh") for name in cuda_cells.includes(self.source)}


def _without_includes(cell: str) -> str:
    """The stub of an earlier release may have included other headers."""
    return re.sub(r'#include"\w+\.cuh"', "", cuda_cells.squeezed(cell))


def is_untouched(cell: str, exercise: Exercise) -> bool:
    return _without_includes(cell) == _without_includes(exercise.stub)


def _is_python(cell: str) -> bool:
    try:
        parse(cell)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


def _is_mislabelled(cell: str, exercise: Exercise, lesson: Lesson) -> bool:
    """Whether the cell holds the exercise's functions, under no file name of the page."""
    if cuda_cells.file_of(cell) in lesson.cuda_files:
        return False
    wanted = cuda_cells.functions(exercise.stub)
    wanted = wanted & {exercise.name} or wanted
    return bool(wanted) and wanted <= cuda_cells.functions(cell) and not _is_python(cell)


def extract_cuda(exercise: Exercise, lesson: Lesson, history: Sequence[str]) -> CudaAnswer:
    """The answer in these cells, oldest first. Raises Unanswered or Unreadable."""
    magic = f"{cuda_cells.MAGIC} {exercise.file}"
    named = [i for i, cell in enumerate(history) if cuda_cells.file_of(cell) == exercise.file]
    if named and not is_untouched(cell := history[named[-1]], exercise):
        if cuda_cells.squeezed(stubs.CUDA_PLACEHOLDER).rstrip(";") in cuda_cells.squeezed(cell):
            raise Unreadable(
                f"the stub's `{stubs.CUDA_PLACEHOLDER}` is still there. "
                "Write the part that it stands for, and delete it"
            )
        return CudaAnswer(migrate(cuda_cells.with_first_line(cell, magic)))
    for cell in reversed(history[named[-1] + 1 :] if named else history):
        if _is_mislabelled(cell, exercise, lesson):
            first = cell.strip().splitlines()[0]
            raise Unreadable(
                f"a cell holds the code of {exercise.file}, but its first line is `{first}`. "
                f"It must be `{magic}`"
            )
    raise Unanswered("not written yet" if named else f"no cell starts with `{magic}`")


def broken_rule(answer: CudaAnswer, banned: Sequence[str], headers: Collection[str]) -> str | None:
    """Why this answer is not accepted, if it is not. `headers` are the library's .cuh files."""
    words = set(re.findall(r"\w+", cuda_cells.code_of(answer.source)))
    for word in banned:
        if word in words:
            return f"it uses `{word}`, which is ruled out here"
    for name in cuda_cells.includes(answer.source):
        if not (_SYSTEM_HEADER.fullmatch(name) or name in (f'"{h}"' for h in headers)):
            return (
                f"it has `#include {name}`. An answer may include a standard `<header>`, or a "
                ".cuh file of the library by its bare name in quotes. "
                "Put your own helpers in the answer's cell"
            )
    return None
