"""What a verdict may say once it leaves the instructor's machine.

An answer runs beside the reference's prerequisites, and chooses the text of its own errors and
results. So a verdict is cut down here before it is stored. The student's own `./grade` is not.
"""

import ast
import builtins
import dataclasses
import re
from collections.abc import Iterator, Sequence
from functools import cache

from gpt2course import layout
from gpt2course.checking.verdict import Verdict
from gpt2course.course import catalog

LONGEST_LINE, MOST_LINES = 240, 14
LEFT_OUT = "(a line of the reference is left out)"
_SEE_IT_YOURSELF = "Some text is left out of feedback. Run this check in your notebook to see all."

# A quotation is this many characters of a solution's line, spaces aside, or all of a shorter line.
_QUOTATION, _SHORTEST_QUOTATION = 24, 12

_RAISED = re.compile(r"it raised (?P<kind>[^:]*)(?:: (?P<text>.*))?", re.DOTALL)
_FRAME = re.compile(r"in (?P<function>\S+): (?P<line>.*)")
_OTHER_ERRORS = {"AxisError", "LinAlgError", "NotPlain", "TypingError", "UFuncTypeError"}

# Python's and numpy's usual complaints. N is a number, S a shape and W one quoted word.
_USUAL_TEXTS = [
    r"operands could not be broadcast together with shapes( S){2,3}",
    r"non-broadcastable output operand with shape S doesn't match the broadcast shape S",
    r"could not broadcast input array from shape S into shape S",
    r"cannot reshape array of size N into shape S",
    r"shapes S and S not aligned: N \(dim N\) != N \(dim N\)",
    r"matmul: Input operand N has a mismatch in its core dimension N, with gufunc signature "
    r"\(n\?,k\),\(k,m\?\)->\(n\?,m\?\) \(size N is different from N\)",
    r"index N is out of bounds for axis N with size N",
    r"axis N is out of bounds for array of dimension N",
    r"too many indices for array: array is N-dimensional, but N were indexed",
    r"axes don't match array",
    r"(list|tuple|string) index out of range",
    r"(too many|not enough) values to unpack \(expected N(, got N)?\)",
    r"(float |integer )?division (or modulo )?by zero",
    r"name W is not defined",
    r"(W object|module W) has no attribute W",
    r"W object is not (subscriptable|callable|iterable)",
    r"unsupported operand type\(s\) for [-+*/@%&|^<>=]{1,3}: W and W",
    r"N|W",
]
_PARTS = {"N": r"-?\d{1,10}", "S": r"\((\d{1,7},? ?){0,6}\)", "W": r"'\w{1,24}(\.\w{1,12})?'"}
_USUAL_TEXT = re.compile(re.sub(r"\b[NSW]\b", lambda m: _PARTS[m[0]], "|".join(_USUAL_TEXTS)))


def _squeezed(text: str) -> str:
    return "".join(text.split())


@cache
def _quotations() -> frozenset[str]:
    """Pieces of the lines that a solution has and its stub has not."""
    pieces: set[str] = set()
    for exercise in catalog.load().exercises.values():
        given = set(exercise.stub.splitlines())
        for line in map(_squeezed, set(exercise.solution.splitlines()) - given):
            if len(line) >= _SHORTEST_QUOTATION:
                starts = range(max(1, len(line) - _QUOTATION + 1))
                pieces.update(line[start : start + _QUOTATION] for start in starts)
    return frozenset(pieces)


@cache
def _fixed_sentences() -> frozenset[str]:
    """The strings that stand whole in the checks' code, and so cannot depend on any input."""
    files = [*layout.LESSONS.glob("*/*.py"), *layout.PACKAGE.glob("checking/*.py")]
    files = [file for file in files if file.stem not in ("mistakes", "probes", "figures")]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())))
    return frozenset(
        node.value for node in nodes if isinstance(node, ast.Constant) and type(node.value) is str
    )


def _pieces(line: str) -> Iterator[str]:
    for size in range(_SHORTEST_QUOTATION, _QUOTATION + 1):
        yield from (line[start : start + size] for start in range(len(line) - size + 1))


def _shown(text: str, own: str) -> str:
    """The start of the text, less the lines that quote a solution which the student lacks."""
    lines = []
    for line in text.split("\n")[:MOST_LINES]:
        line = line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}…"
        quotes = any(piece not in own for piece in _quotations() & set(_pieces(_squeezed(line))))
        lines.append(LEFT_OUT if quotes else line)
    return "\n".join(lines)


def _error(kind: str, text: str, own: str) -> str:
    """An error's type and text, as far as each is a usual one or stands in the notebook."""
    if not (kind in _OTHER_ERRORS or hasattr(builtins, kind) or _squeezed(kind) in own):
        return "an error"
    if text and (_USUAL_TEXT.fullmatch(text.strip()) or _squeezed(text) in own):
        return f"{kind}: {text}"
    return kind


def _own_frames(detail: str, own: str) -> str:
    frames = filter(None, map(_FRAME.fullmatch, detail.split("\n")))
    return "\n".join(
        frame[0]
        for frame in frames
        if _squeezed(frame["line"]) in own and frame["function"].partition("_for_")[0] in own
    )


def disclosed(verdict: Verdict, cells: Sequence[str]) -> Verdict:
    """The verdict as the student who handed in these code cells may see it."""
    if verdict.status != "FAIL":
        return verdict
    if verdict.hidden:
        mistake = verdict.mistake if verdict.mistake in _fixed_sentences() else ""
        return Verdict(verdict.row, "FAIL", verdict.message, mistake, hidden=True)

    own = _squeezed("".join(cells))
    message, detail = verdict.message, verdict.detail
    if raised := _RAISED.fullmatch(message):
        message = f"it raised {_error(raised['kind'], raised['text'] or '', own)}"
        detail = _own_frames(detail, own)
    elif wrong_form := re.fullmatch(r"(\w+Error): (.*)", detail, re.DOTALL):
        detail = _error(wrong_form[1], wrong_form[2], own)  # it may quote the whole result
    message, detail = _shown(message, own), _shown(detail, own)
    cut = (message, detail) != (verdict.message, verdict.detail)
    notes = [*verdict.notes, _SEE_IT_YOURSELF] if cut else verdict.notes
    return dataclasses.replace(verdict, message=message, detail=detail, notes=notes, error=None)
