"""A module's import block, in the order and layout that ruff expects."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable

from gpt2course.course.statements import Statement

LINE_LENGTH = 100


def _section(module: str) -> int:
    root = module.partition(".")[0]
    return 0 if root in sys.stdlib_module_names else 2 if root == "gpt2lib" else 1


def _constants_classes_functions(name: str) -> tuple[int, str]:
    return (0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2, name.lower())


def _from_import(module: str, names: Iterable[str]) -> str:
    ordered = sorted(names, key=_constants_classes_functions)
    line = f"from {module} import {', '.join(ordered)}"
    if len(line) <= LINE_LENGTH:
        return line
    return f"from {module} import (\n" + "".join(f"    {name},\n" for name in ordered) + ")"


def import_block(imports: Iterable[Statement]) -> str:
    lines: set[tuple[int, int, str, str]] = set()  # section, plain before `from`, module, text
    names: dict[str, set[str]] = defaultdict(set)
    for statement in imports:
        node = statement.node
        if isinstance(node, ast.Import):
            lines.add((_section(node.names[0].name), 0, node.names[0].name, statement.text))
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            if node.names[0].asname:
                lines.add((_section(module), 1, module, statement.text))
            else:
                names[module].add(node.names[0].name)
    lines |= {(_section(m), 1, m, _from_import(m, names[m])) for m in names}
    sections = [[line[3] for line in sorted(lines) if line[0] == section] for section in range(3)]
    return "\n\n".join("\n".join(section) for section in sections if section)
