"""Results on disk, by a digest of the mutant and of its checks' code."""

import ast
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from gpt2course import layout
from gpt2course.authoring.mutation.bench import HIDDEN_SEED, Result, checks_here
from gpt2course.authoring.mutation.mutants import Mutant
from gpt2course.checking.definition import Check
from gpt2course.course.statements import Statement, parse
from gpt2lib.files import write_file
from gpt2lib.paths import cache_folder

_FOLLOWED = ("gpt2course.lessons.", "gpt2course.checking.probes")


def _path(module: str) -> Path:
    path = layout.ROOT / module.replace(".", "/")
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _statements(module: str) -> list[Statement]:
    return parse(_path(module).read_text(encoding="utf-8"))


def _imported(statement: Statement) -> list[str]:
    """The modules of lessons that this statement imports, or imports from."""
    froms = [node for node in ast.walk(statement.node) if isinstance(node, ast.ImportFrom)]
    names = [n for f in froms for alias in f.names for n in (f.module, f"{f.module}.{alias.name}")]
    return [name for name in names if name and name.startswith(_FOLLOWED) and _path(name).is_file()]


def code_of(check: Check) -> list[str]:
    """The check's function, what it reaches in its module, and the modules that this imports."""
    own = _statements(check.run.__module__)
    reached: set[Statement] = set()
    waiting = [statement for statement in own if check.run.__name__ in statement.binds]
    while waiting:
        if (statement := waiting.pop()) not in reached:
            reached.add(statement)
            if statement in own:
                waiting += [s for s in own if (s.binds | s.changes) & statement.uses]
            waiting += [s for module in _imported(statement) for s in _statements(module)]
    return sorted(statement.key for statement in reached)


def _digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(json.dumps(list(parts)).encode()).hexdigest()


@cache
def _digest_of_checks(exercise: str) -> str:
    return _digest(code_of(check) for check in checks_here(exercise))


def _file(mutant: Mutant) -> Path:
    digest = _digest([mutant.source, HIDDEN_SEED, _digest_of_checks(mutant.exercise)])
    return cache_folder() / "mutants" / f"{digest}.json"


def recall(mutant: Mutant) -> Result | None:
    try:
        return Result(**json.loads(_file(mutant).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def remember(mutant: Mutant, result: Result) -> None:
    write_file(_file(mutant), json.dumps(result._asdict()).encode())
