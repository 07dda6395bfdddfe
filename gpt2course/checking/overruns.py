"""Finds a counted loop that runs past the end of a thread's own array, by reading the CUDA.

No run can find it. Such an array lives in registers and the overrun is undefined, so the compiler
may drop the last turn, and then ptxsim sees only right code.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpt2course.course import cuda_cells

# The library's types that are indexed like arrays, and their lengths.
_LENGTHS = {"Pack": "PACK", "Strip": "32"}

_TYPE = re.compile(
    r"(?<=[;{}(,])\s*(?:(?:const|unsigned|static|__shared__)\s+)*"
    r"(?!return\b|else\b|do\b)([A-Za-z_]\w*)\b(?=\s*[*&]|\s+\w|\s*\(&)"
)
_DECLARATOR = re.compile(
    r"\s*(?:\(&(?P<referred>\w+)\)|(?P<marks>[*&]*)\s*(?:__restrict__\s+)?(?P<name>\w+))"
    r"(?:\[(?P<length>[^\[\]]*)\](?:\[[^\[\]]*\])*)?\s*(?=[=,;){])"
)
_LOOP = re.compile(
    r"\bfor\s*\([\w ]*?\b(?P<counter>\w+)\s*=\s*[01]\s*;\s*(?P=counter)\s*(?P<test><=?)\s*"
    r"(?P<bound>\w+)\s*;\s*(?:(?P=counter)\s*(?:\+\+|\+=\s*1)|\+\+(?P=counter))\s*\)"
)
# In the text before a use: a branch anywhere, or a condition in the same statement.
_MAY_GUARD = re.compile(r"\b(?:if|switch|while|continue)\b|(?:\?|&&|\|\||sizeof)[^;]*$")


class Overrun(NamedTuple):
    loop: str
    array: str
    length: str


class _Declared(NamedTuple):
    name: str
    length: str  # "" if it is no array, or one of unknown length
    scope: range


def _next_outside_brackets(code: str, start: int, marks: str = "") -> int:
    """Where the first of these marks is, or else the bracket that closes around `start`."""
    depth = 0
    for at in range(start, len(code)):
        if depth == 0 and code[at] in marks + ")]}":
            return at
        depth += (code[at] in "([{") - (code[at] in ")]}")
    return len(code)


def _end_of_statement(code: str, start: int) -> int:
    at = _next_outside_brackets(code, start, ";{")
    return _next_outside_brackets(code, at + 1) if code[at : at + 1] == "{" else at


def _declarations(code: str) -> Iterator[_Declared]:
    for kind in _TYPE.finditer(code):
        at = kind.end()
        while found := _DECLARATOR.match(code, at):
            end = _next_outside_brackets(code, found.end())
            if code[end : end + 1] == ")":  # a parameter
                end = _end_of_statement(code, end + 1)
            if found["length"] is not None:
                length = "" if found["marks"] else found["length"].strip()
            else:
                length = "" if "*" in (found["marks"] or "") else _LENGTHS.get(kind[1], "")
            yield _Declared(found["name"] or found["referred"], length, range(found.end(), end))
            at = _next_outside_brackets(code, found.end(), ",;") + 1
            if code[at - 1 : at] != ",":
                break


def _passes_the_end(test: str, bound: str, length: str) -> bool:
    if bound.isdecimal() and length.isdecimal():
        return int(bound) + (test == "<=") > int(length)
    return test == "<=" and bound == length


def first_overrun(cell: str) -> Overrun | None:
    """Only what is certain: a bare counter as the index, with nothing before it that may guard."""
    code = cuda_cells.code_of(cell)
    declared = list(_declarations(code))
    for loop in _LOOP.finditer(code):
        counter, stop = loop["counter"], _end_of_statement(code, loop.end())
        body = code[loop.end() : stop]
        if re.search(rf"\b{counter}\s*(?:[-+*/]?=(?!=)|\+\+|--)|\b(?:break|return|goto)\b", body):
            continue  # the last turn may never come
        for use in re.finditer(rf"(?<![.&\w])(?<!->)(\w+)\[\s*{counter}\s*\]", body):
            visible = [
                d for d in declared if d.name == use[1] and loop.end() + use.end() in d.scope
            ]
            if not visible or _MAY_GUARD.search(body, 0, use.start()):
                continue
            length = max(visible, key=lambda d: d.scope.start).length
            if _passes_the_end(loop["test"], loop["bound"], length):
                return Overrun(loop[0], use[1], length)
    return None
