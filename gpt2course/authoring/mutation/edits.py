"""What the Python and the CUDA mutators have in common."""

from collections.abc import Iterator
from typing import NamedTuple


class Edit(NamedTuple):
    """Replace text[start:stop]."""

    start: int
    stop: int
    new: str


OPERATORS = {
    "+": ["-"],
    "-": ["+"],
    "*": ["/"],
    "/": ["*"],
    "%": ["/"],
    "<<": [">>"],
    ">>": ["<<"],
    "&": ["|"],
    "|": ["&"],
    "^": ["|"],
    "+=": ["-=", "="],
    "-=": ["+=", "="],
    "*=": ["/=", "="],
    "/=": ["*=", "="],
    "^=": ["|=", "="],
    # An ordering is moved by one, and is reversed.
    "<": ["<=", ">="],
    "<=": ["<", ">"],
    ">": [">=", "<="],
    ">=": [">", "<"],
    "==": ["!="],
    "!=": ["=="],
}


def other_integers(text: str) -> Iterator[str]:
    """One more and one less, in the same base."""
    value = int(text, 0)
    for other in (value + 1, value - 1):
        if other >= 0:
            yield hex(other) if text.lower().startswith("0x") else str(other)


def other_float(value: float) -> str:
    return repr(2 * value or 1.0)
