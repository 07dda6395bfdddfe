"""The start of a deck's set-up cell, which gives its slides what the page's cells define."""

import contextlib
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython

from gpt2course import layout
from gpt2course.course import catalog, cuda_cells
from gpt2course.course.catalog import METADATA, Exercise, cell_text
from gpt2course.course.statements import parse
from gpt2course.errors import CourseError
from gpt2course.slides.deck import Deck


@dataclass(frozen=True)
class _Source:
    """Code that provides a name: an import, a definition or a CUDA cell."""

    name: str
    text: str
    is_import: bool = False


def _sources_in(text: str, module: str | None, in_library: bool) -> Iterator[_Source]:
    if file := cuda_cells.file_of(text):
        if not in_library:
            yield _Source(Path(file).stem, text)
        return
    for statement in parse(text):
        for name in sorted(statement.binds):
            if in_library:
                yield _Source(name, f"from {module} import {name}", is_import=True)
            elif module or statement.is_import or statement.is_definition:
                yield _Source(name, statement.text, statement.is_import)


@cache
def _sources(id: str) -> list[_Source]:
    course, sources = catalog.load(), list[_Source]()
    for cell in json.loads((layout.SOURCE / f"{id}.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            facts = cell["metadata"].get(METADATA, {})
            exercise, module = facts.get("exercise"), facts.get("module")
            text = course.exercise(exercise).solution if exercise else cell_text(cell)
            sources += _sources_in(text, module, bool(module) and not course.lesson(id).is_extra)
    return sources


def _words(texts: Iterable[str]) -> set[str]:
    return set(re.findall(r"\w+", "\n".join(texts)))


def _needed(id: str, names: set[str]) -> list[_Source]:
    """What provides these names, and those that it mentions in turn, in the page's order."""
    found = [source for source in _sources(id) if source.name in names]
    more = names | _words(source.text for source in found if not source.is_import)
    return found if more == names else _needed(id, more)


def set_up_cell(deck: Deck) -> str:
    """The deck's set-up, after a call of `prepare`."""
    ((_, set_up),) = deck.of_kind("set-up")
    cells = [part.text for _, part in deck.of_kind("code")]
    mentioned = _words([set_up.text, *cells, *(e.solution for e in deck.exercises)])
    names = sorted(mentioned & {source.name for source in _sources(deck.id)})
    cuda = [text for text in cells if cuda_cells.is_cuda(text)]
    call = f"prepare({deck.id!r}, {names!r}, {cuda!r})"
    return f"from {__name__} import prepare\n\n{call}\n{set_up.text}".strip()


def _outlast_stubs(shell: Any, exercises: Sequence[Exercise]) -> None:
    """Running an untouched stub must not take its function away from the other slides."""
    known = {e.stub: (e.name, shell.user_ns[e.name]) for e in exercises if e.name in shell.user_ns}

    def restore(result: Any) -> None:
        if found := known.get(result.info.raw_cell.strip()):
            shell.user_ns[found[0]] = found[1]

    shell.events.register("post_run_cell", restore)


def load_checks(id: str) -> None:
    """A check's first run would otherwise spend its seconds on importing PyTorch."""
    from gpt2course.checking.judge import find_check

    for exercise in catalog.load().lesson(id).exercises[:1]:
        find_check(exercise.id)


def prepare(id: str, names: Sequence[str], cuda: Sequence[str]) -> None:
    """Define these names as the page does, from the reference library, and compile these cells.

    None of it enters the history, where `check` would take it for the lecturer's answer.
    """
    from gpt2course.notebook import check, setup

    shell: Any = get_ipython()
    if shell is None:
        raise CourseError("a deck runs in a notebook: use `gpt2course slides`")
    with contextlib.redirect_stdout(io.StringIO()):  # it speaks to a student about their library
        setup(id)
    shell.user_ns["check"] = check
    wanted = set(names)
    if hasattr(shell, "kernel"):  # a lecture, in which anything may be typed
        wanted |= {source.name for source in _sources(id) if source.is_import}
        load_checks(id)
    for text in dict.fromkeys([*(source.text for source in _needed(id, wanted)), *cuda]):
        if cuda_cells.is_cuda(text):
            first, _, body = text.partition("\n")
            shell.run_cell_magic("cuda", first.removeprefix(cuda_cells.MAGIC).strip(), body)
        else:
            # A default or a decorator may read a variable of the page. The set-up then has its own.
            with contextlib.suppress(NameError):
                exec(compile(text, f"<{id}>", "exec"), shell.user_ns)
    _outlast_stubs(shell, catalog.load().lesson(id).python_exercises)
