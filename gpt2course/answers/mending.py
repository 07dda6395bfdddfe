"""Undoing two slips of editing that leave a saved notebook unlike the one that was run."""

import ast
import re
from collections.abc import Sequence

from gpt2course.course import cuda_cells
from gpt2course.course.catalog import Exercise
from gpt2course.course.statements import parse

_INDENTED = re.compile(r"(\s*\n)?[ \t]+(?!def |class |import |from |@)\S")


def _continues(head: str, cell: str, exercise: Exercise) -> bool:
    """Whether `cell` is the rest of the function that `head` breaks off."""
    if exercise.file:
        code = cuda_cells.code_of(head)
        return code.count("{") > code.count("}") and not cuda_cells.is_cuda(cell)
    if not _INDENTED.match(cell) or re.search(rf"\b{exercise.name}\b", cell):
        return False
    try:
        last = parse(f"{head}\n{cell}")[-1].node
    except (SyntaxError, ValueError, RecursionError, IndexError):
        return False
    return isinstance(last, ast.FunctionDef) and last.name == exercise.name


def mended(cells: Sequence[str], exercise: Exercise, attempts: Sequence[int]) -> list[str]:
    """With an answer that was cut in two joined again, and no copy of the stub to hide it.

    `attempts` are the places of the cells that are versions of the exercise.
    """
    result = list(cells)
    stubs = [place for place in attempts if cells[place].split() == exercise.stub.split()]
    for place in attempts:
        if place in stubs:
            result[place] = "" if len(stubs) < len(attempts) else cells[place]
            continue
        head, end = cells[place], place + 1
        while end < len(cells) and _continues(head, cells[end], exercise):
            head, end = f"{head}\n{cells[end]}", end + 1
        code = cuda_cells.code_of(head) if exercise.file else ""
        if code.count("{") == code.count("}"):  # else a brace is missing, which the compiler says
            result[place:end] = [head, *[""] * (end - place - 1)]
    return result
