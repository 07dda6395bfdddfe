"""Every small change to a piece of Python. None of them leaves a name undefined."""

import ast
import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from gpt2course.authoring.mutation.edits import OPERATORS, Edit, other_float, other_integers

_OPERATORS = OPERATORS | {
    "%": ["//"],  # `/` would only make an index a float
    "//": ["%"],
    "**": ["*"],
    "and": ["or"],
    "or": ["and"],
    "is": ["is not"],
    "is not": ["is"],
    "in": ["not in"],
    "not in": ["in"],
}
_OPPOSITES = {"min": "max", "max": "min", "mean": "sum"}
_LEFT_OUT = {"sqrt", "exp", "log", "tanh", "reversed"}
_BETWEEN_OPERANDS = re.compile(r"(?:[\s)]|#.*)*(is not|not in|[^\s()]+)")


class _Text:
    """Turns the parser's lines and byte columns into indices of the string."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._lines = source.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]

    def _index(self, line: int, column: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        start = self._index(node.lineno, node.col_offset)
        return start, self._index(node.end_lineno, node.end_col_offset)


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    """In the order of the text, without type annotations and f-strings."""
    yield node
    for child in ast.iter_child_nodes(node):
        if child is not getattr(node, "annotation", None) and not isinstance(child, ast.JoinedStr):
            yield from _walk(child)


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
            return [left, right]
        case ast.Compare(left, _, others):
            return [left, *others]
        case ast.BoolOp(_, values):
            return values
    return []


def _operators(node: ast.AST, text: _Text) -> Iterator[Edit]:
    for left, right in pairwise(_operands(node)):
        if found := _BETWEEN_OPERANDS.match(text.source, text.span(left)[1], text.span(right)[0]):
            yield from (Edit(*found.span(1), new) for new in _OPERATORS.get(found[1], []))
    match node:
        case ast.UnaryOp(ast.USub() | ast.Not() as sign):
            start = text.span(node)[0]
            yield Edit(start, start + len("not " if isinstance(sign, ast.Not) else "-"), "")
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in _OPPOSITES:
            stop = text.span(node.func)[1]
            yield Edit(stop - len(name), stop, _OPPOSITES[name])
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in _LEFT_OUT:
            yield Edit(*text.span(node.func), "")


def _options(call: ast.Call, text: _Text) -> Iterator[Edit]:
    """Leave out a keyword argument of a method, or of a module's function: it has a default."""
    arguments: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    for before, argument in pairwise([None, *arguments]):
        if isinstance(argument, ast.keyword) and isinstance(call.func, ast.Attribute):
            start, stop = text.span(argument)
            if before:
                start = text.source.rindex(",", 0, start)
            elif len(arguments) > 1:
                stop = text.span(arguments[1])[0]
            yield Edit(start, stop, "")


def _constants(node: ast.Constant, text: _Text) -> Iterator[Edit]:
    start, stop = text.span(node)
    match node.value:
        case bool(value):
            yield Edit(start, stop, str(not value))
        case int():
            yield from (Edit(start, stop, new) for new in other_integers(text.source[start:stop]))
        case float(value):
            yield Edit(start, stop, other_float(value))


def _bound_by(node: ast.AST) -> set[str]:
    names = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _dropped(block: list[ast.stmt], bound: set[str], text: _Text) -> Iterator[Edit]:
    """Each statement becomes `pass`, unless it is the first to give some name a value."""
    bound = set(bound)
    for statement in block:
        if isinstance(statement, ast.FunctionDef):
            names = {a.arg for a in ast.walk(statement.args) if isinstance(a, ast.arg)}
            body = statement.body[:-1] if _ends_in_return(statement) else statement.body
            yield from _dropped(body, bound | names, text)
        elif hasattr(statement, "body"):
            inside = bound | (
                _bound_by(statement.target) if hasattr(statement, "target") else set()
            )
            for part in ("body", "orelse", "finalbody"):
                yield from _dropped(getattr(statement, part, []), inside, text)
        else:
            if _bound_by(statement) <= bound:
                yield Edit(*text.span(statement), "pass")
            bound |= _bound_by(statement)


def _ends_in_return(function: ast.FunctionDef) -> bool:
    """Without it the result is None, which no check could miss."""
    return isinstance(function.body[-1], ast.Return)


def edits(source: str) -> Iterator[Edit]:
    tree, text = ast.parse(source), _Text(source)
    for node in _walk(tree):
        yield from _operators(node, text)
        if isinstance(node, ast.Constant):
            yield from _constants(node, text)
        elif isinstance(node, ast.Call):
            yield from _options(node, text)
    yield from _dropped(tree.body, set(), text)
