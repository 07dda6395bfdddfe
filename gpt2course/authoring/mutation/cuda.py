"""Every small change to a piece of CUDA C++, laid out as the book's is.

That is: a space on each side of a binary operator, and at most one statement to a line.
"""

import re
from collections.abc import Iterator

from gpt2course.authoring.mutation.edits import OPERATORS, Edit, other_float, other_integers

_OPERATORS = OPERATORS | {"&&": ["||"], "||": ["&&"]}
_WORDS = {
    new: old
    for pair in [("min", "max"), ("fminf", "fmaxf"), ("sqrtf", "rsqrtf"), ("true", "false")]
    for new, old in (pair, pair[::-1])
} | {"__expf": "", "logf": ""}
_NOT_CODE = re.compile(r'//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\])*"|^ *[#%].*', re.MULTILINE)
_TOKEN = re.compile(
    r"(?P<word>\.?[A-Za-z_]\w*)"
    r"|(?P<float>\d+\.\d*(?:e[-+]?\d+)?|\d+e[-+]?\d+)f?"
    r"|(?P<integer>0x[\da-fA-F]+|\d+)[uUlL]*"
    r"|(?<=\s)(?P<binary>[-+*/%<>=!&|^]+)(?=\s)"
    r"|(?<=[\s({\[])(?P<unary>[-!])(?=[\w(])"
)
_STATEMENT = re.compile(r"(?<=[;{}])\s*\n *([^\s{}].*;) *$", re.MULTILINE)
# Two words in a row: a declaration, which later lines need, or the `return` of a value.
_NEEDED = re.compile(r"[\w:<>]+[*&]* +[*&]*\w|return\b")


def edits(source: str) -> Iterator[Edit]:
    code = _NOT_CODE.sub(lambda found: re.sub(r".", " ", found[0]), source)
    for token in _TOKEN.finditer(code):
        kind = token.lastgroup or ""
        yield from (Edit(*token.span(kind), new) for new in _replacements(kind, token[kind]))
    for statement in _STATEMENT.finditer(code):
        if not _NEEDED.match(statement[1]):
            yield Edit(*statement.span(1), ";")


def _replacements(kind: str, text: str) -> list[str]:
    match kind:
        case "word":
            return [_WORDS[text]] if text in _WORDS else []
        case "float":
            return [other_float(float(text))]
        case "integer":
            return list(other_integers(text))
        case "binary":
            return _OPERATORS.get(text, [])
    return [""]
