"""An answer is a function's latest definition, with the imports, helpers and constants it uses."""

import ast
import builtins
import re
from collections.abc import Sequence
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager

from gpt2course.answers.cuda import CudaAnswer, extract_cuda
from gpt2course.answers.errors import Unanswered, Unreadable
from gpt2course.answers.mending import mended
from gpt2course.answers.moved import migrate
from gpt2course.course import cuda_cells
from gpt2course.course.catalog import Exercise, Lesson
from gpt2course.course.notebook_files import conflict_in
from gpt2course.course.statements import Statement, parse

_PYTHON_CELL_MAGIC = re.compile(r"\A\s*%%(time|capture|prun)\b.*")


@dataclass(frozen=True)
class Answer:
    statements: list[Statement]
    # Variables of other cells that the function reads; more often a slip than a constant.
    strays: list[str]

    @property
    def source(self) -> str:
        return "\n\n\n".join(statement.text for statement in self.statements) + "\n"

    @property
    def uses(self) -> set[str]:
        return {name for statement in self.statements for name in statement.uses}


def defines(cell: str, name: str) -> bool:
    """Whether the cell has a `def name`, be the rest of it valid or not."""
    return re.search(rf"^ ?def\s+{name}\b", cell, re.MULTILINE) is not None


def attempts(cell: str, name: str, file: str | None) -> bool:
    """Whether the cell is a version of an exercise. A kernel's Python launcher is not."""
    return cuda_cells.file_of(cell) == file if file else defines(cell, name)


def is_stub(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef):
        return False
    body = node.body[1:] if ast.get_docstring(node) is not None else node.body
    return len(body) == 1 and ast.unparse(body[0]).startswith("raise NotImplementedError")


def as_history(cells: Sequence[str], exercise: Exercise, lesson: Lesson) -> list[str]:
    """A saved notebook's code cells, ordered as if it had just been run down to the check.

    What lies below the check comes first, so it counts only where nothing above defines the name.
    """
    places = [i for i, cell in enumerate(cells) if attempts(cell, exercise.name, exercise.file)]
    cells = mended(cells, exercise, places)
    if exercise.file:
        return cells
    last = max((i for i, cell in enumerate(cells) if defines(cell, exercise.name)), default=-1)
    others = [other.name for other in lesson.python_exercises if other is not exercise]
    cut = last + 1
    while cut < len(cells) and not (
        re.search(rf"check\(.{re.escape(exercise.id)}.\)", cells[cut])
        or any(defines(cells[cut], other) for other in others)
    ):
        cut += 1
    return [*cells[cut:], *cells[:cut]]


def _read(history: Sequence[str], name: str, ipython: bool) -> list[Statement]:
    as_python = TransformerManager().transform_cell if ipython else str
    statements: list[Statement] = []
    broken = None
    for number, cell in enumerate(history):
        if cuda_cells.is_cuda(cell):
            continue
        python = _PYTHON_CELL_MAGIC.sub("", cell.replace("\r\n", "\n"))
        try:
            statements += parse(as_python(python), number)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            broken = error if defines(cell, name) else broken
        else:
            broken = None if defines(cell, name) else broken
    if broken is not None:
        reason = str(broken).replace("<unknown>, ", "").replace("<cell>, ", "")
        raise Unreadable(f"the cell that defines {name} is not valid Python: {reason}")
    return statements


class _Slice:
    """Collects the statements that one definition depends on."""

    def __init__(self, statements: list[Statement], lesson: Lesson, main: Statement) -> None:
        self.statements, self.lesson, self.main = statements, lesson, main
        self.exercises = {exercise.name for exercise in lesson.python_exercises}
        self.other_answers = {s.cell for s in statements if s.binds & self.exercises} - {main.cell}
        self.taken: set[Statement] = set()
        self.missing: set[str] = set()

    def take(self, statement: Statement) -> None:
        if statement in self.taken or statement.key in self.lesson.exported_keys:
            return
        self.taken.add(statement)
        earlier = self.statements[: self.statements.index(statement)]
        for name in statement.uses_now - self.exercises:
            before = [s for s in earlier if name in s.binds]
            if before or name not in statement.binds:
                self._take_binding(name, before or self._bindings(name))
        for name in statement.uses_later - self.exercises:
            self._take_binding(name, self._bindings(name))

    def _bindings(self, name: str) -> list[Statement]:
        return [s for s in self.statements if name in s.binds]

    def _take_binding(self, name: str, candidates: list[Statement]) -> None:
        if not candidates:
            self.missing.add(name)
            return
        # The latest wins, but the page's own cells and other answers do not displace a name
        # that the answer's cell defines.
        if any(s.cell == self.main.cell for s in candidates):
            candidates = [s for s in candidates if s.cell == self.main.cell or self._is_added(s)]
        binding = candidates[-1]
        self.take(binding)
        if binding.is_import:  # `import a.b` and `import a.c` both bind a, and both are needed
            self.taken.update(s for s in candidates if s.text.startswith(f"import {name}."))
        elif binding in self.taken:
            for later in self.statements[self.statements.index(binding) + 1 :]:
                if later.cell == binding.cell and name in later.changes:
                    self.take(later)

    def _is_added(self, statement: Statement) -> bool:
        given = statement.key in self.lesson.given_keys
        return not given and statement.cell not in self.other_answers


def extract(
    exercise: Exercise, lesson: Lesson, history: Sequence[str], ipython: bool = True
) -> Answer | CudaAnswer:
    """The answer in these cells, oldest first. Raises Unanswered or Unreadable."""
    latest = [cell for cell in history if attempts(cell, exercise.name, exercise.file)][-1:]
    if conflict := conflict_in("".join(latest)):
        raise Unreadable(f"the cell of {exercise.name} cannot be read: {conflict}")
    if exercise.file:
        return extract_cuda(exercise, lesson, history)
    name = exercise.name
    statements = [*lesson.imports, *_read(history, name, ipython)]
    bindings = [s for s in statements if name in s.binds and not s.is_import]
    if not bindings:
        raise Unanswered(f"no cell defines {name}")
    main = ([s for s in bindings if s.is_definition] or bindings)[-1]
    if is_stub(main.node):
        raise Unanswered("not written yet")

    needed = _Slice(statements, lesson, main)
    for binding in bindings[bindings.index(main) :]:  # the definition, and any `f = wrap(f)`
        if binding.cell == main.cell:
            needed.take(binding)

    unknown = needed.missing - set(dir(builtins)) - lesson.exported_names
    if unknown and any(s.is_import and s.text.endswith("*") for s in statements):
        raise Unreadable(
            f"{name} uses {', '.join(sorted(unknown))}, perhaps from an `import *`. "
            "A library cannot take that in: import each name that you use"
        )
    taken = [s for s in statements if s in needed.taken]
    variables = [s for s in taken if s.cell != main.cell and not (s.is_import or s.is_definition)]
    strays = {name for s in variables for name in s.binds} & main.uses_later
    answer = Answer(taken, sorted(strays))
    source = migrate(answer.source)
    return answer if source == answer.source else Answer(parse(source), answer.strays)
