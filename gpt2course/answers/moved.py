"""Bringing code that was written for an earlier release up to date, by the table in moved.toml."""

import ast
import re
import tomllib
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gpt2course import layout
from gpt2course.course import cuda_cells

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"(\w+\.cuh)"', re.MULTILINE)
_IMPORT = re.compile(
    r"^([ \t]*)(from [\w.]+ import (?:\([^)]*\)|.+)|import [\w., ]+)", re.MULTILINE
)
_DOTTED = re.compile(r"gpt2(?:lib|course)(?:\.\w+)+")

Edit = tuple[ast.stmt | ast.expr, str]  # a piece of the source, and what takes its place


@cache
def table() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def current_name(dotted: str) -> str:
    """Where a module, or a name in one, is today. The longest match counts, and may move again."""
    rows, used = table()["python"], set()
    while True:
        parts = dotted.split(".")
        prefixes = (".".join(parts[:n]) for n in range(len(parts), 0, -1))
        old = next((prefix for prefix in prefixes if prefix in rows), None)
        if old is None or old in used:
            return dotted
        used.add(old)
        dotted = rows[old] + dotted.removeprefix(old)


def _module_of(dotted: str) -> str:
    """The longest start of this name that is a module."""
    path = layout.ROOT / dotted.replace(".", "/")
    found = path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()
    return dotted if found or "." not in dotted else _module_of(dotted.rpartition(".")[0])


def _single_import(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> tuple[str, str]:
    """Today's "from X import " or "import ", and what follows it to bind the same name."""
    if isinstance(node, ast.Import):
        return "import ", current_name(alias.name) + (f" as {alias.asname}" if alias.asname else "")
    module, _, name = current_name(f"{node.module}.{alias.name}").rpartition(".")
    bound = alias.asname or alias.name
    return f"from {module} import ", name if name == bound else f"{name} as {bound}"


def _origins(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    """Pairs of a name that the statement binds, and the dotted name that it stands for."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield alias.asname or alias.name, f"{node.module}.{alias.name}"
        else:
            root = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (root, root)


def _has_moved(node: ast.Import | ast.ImportFrom) -> bool:
    start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return any(current_name(start + alias.name) != start + alias.name for alias in node.names)


def _import_edits(nodes: list[ast.AST], lines: list[bytes]) -> Iterator[Edit]:
    """The imports, and each `module.name` whose name did not go where its module went."""
    imports = [n for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    imports = [n for n in imports if not getattr(n, "level", 0)]
    bound = {name: (old, node) for node in imports for name, old in _origins(node)}
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    inner = {node.value for node in attributes}
    added: dict[ast.stmt, set[str]] = {}
    for chain in (node for node in attributes if node not in inner):
        root, *rest = ast.unparse(chain).split(".")
        if root in bound and all(part.isidentifier() for part in rest):
            old, statement = bound[root]
            new = current_name(".".join([old, *rest]))
            if new != ".".join([current_name(old), *rest]):
                added.setdefault(statement, set()).add(f"import {_module_of(new)}")
                yield chain, new

    for node in (node for node in imports if node in added or _has_moved(node)):
        groups: dict[str, list[str]] = {}
        for alias in node.names:
            start, name = _single_import(node, alias)
            groups.setdefault(start, []).append(name)
        texts = [start + ", ".join(names) for start, names in groups.items()]
        texts += sorted(added.get(node, set()) - set(texts))
        before = lines[node.lineno - 1][: node.col_offset].decode()
        yield node, ("; " if before.strip() else f"\n{before}").join(texts)


def _string_edits(nodes: list[ast.AST]) -> Iterator[Edit]:
    """A string that is a dotted name and nothing else, such as the program that ranks run."""
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
            new = current_name(text) if _DOTTED.fullmatch(text) else text
            yield from [(node, f'"{new}"')] if new != text else []


def _migrate_python(source: str, strings: bool) -> str:
    with warnings.catch_warnings(action="ignore"):
        nodes = list(ast.walk(ast.parse(source)))
    text = source.encode()  # columns count bytes
    lines = text.splitlines(keepends=True)
    in_f_strings = {part for n in nodes if isinstance(n, ast.JoinedStr) for part in n.values}
    edits = list(_import_edits(nodes, lines))
    edits += _string_edits([n for n in nodes if n not in in_f_strings]) if strings else []
    for node, new in sorted(edits, key=lambda e: (e[0].lineno, e[0].col_offset), reverse=True):
        assert node.end_lineno is not None and node.end_col_offset is not None
        start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
        end = sum(map(len, lines[: node.end_lineno - 1])) + node.end_col_offset
        text = text[:start] + new.encode() + text[end:]
    return text.decode()


def _migrate_import(found: re.Match[str]) -> str:
    try:
        new = _migrate_python(found[2], strings=False)
    except (SyntaxError, ValueError):
        return found[0]
    return found[0] if new == found[2] else found[1] + new.replace("\n", f"\n{found[1]}")


def _migrate_include(found: re.Match[str], own: str | None) -> str:
    headers, name = table()["cuda"], found[1]
    while name in headers:
        name = headers[name]
    if name == found[1]:
        return found[0]
    return "" if name in ("", own) else found[0].replace(found[1], name)


def migrate(source: str, strings: bool = True) -> str:
    """An answer or a cell, Python or `%%cuda`, with today's names. All else stays as it was."""
    if cuda_cells.is_cuda(source):
        own = cuda_cells.file_of(source)
        return _INCLUDE.sub(lambda found: _migrate_include(found, own), source)
    for old, new in table()["annotations"].items():
        if not re.search(rf"\bimport .*\b{old.split()[-1]}\b", source):
            source = source.replace(old, new)
    if "gpt2" not in source:
        return source
    try:
        return _migrate_python(source, strings)
    except (SyntaxError, ValueError, RecursionError):  # half written, or with a magic in it
        return _IMPORT.sub(_migrate_import, source)
