"""Calling an answer that numba compiles, and saying plainly why it could not."""

import re
from typing import Any

from gpt2course.checking.trial import Called, Trial, Written
from gpt2course.lessons.a0_random import probes

# A pattern in numba's message, and what it means.
_COMPLAINTS = {
    r"Untyped global name '(\w+)'": (
        "numba does not know `{}`. A helper of your own needs `@jit` too; anything else must give "
        "way to arithmetic, loops and arrays."
    ),
    r"Cannot unify .* for '(\w+)": (
        "`{}` holds different types at different times. Give each its own variable."
    ),
    r"Can't unify return type": "Its `return` statements give different types. Make them agree.",
    r"Unknown attribute '(\w+)'": "numba does not support `.{}` here. Use a loop or arithmetic.",
    r">>> (?:zeros|empty|ones|full)\([^\n]*Function\(<class 'int'>\)": (
        "numba does not take `int` as a `dtype`. Write `np.int64`."
    ),
    r"function (?:i?[lr]shift|i?xor|i?and_?|i?or_?)>[^\n]*\n\s*>>> [^\n]*float": (
        "A bit operation was given a float. `/` makes one, and so does a variable that holds "
        "both unsigned and signed integers: keep to `int64`."
    ),
}
_ERRORS = {
    "Bit operations need integers, and this is a float. Is a `dtype` missing?": (
        "not supported for the input types"
    ),
    "`/` binds more tightly than `&`, so the mask was divided. Bracket the masking.": (
        "for &: 'int' and 'float'"
    ),
    "The natural logarithm is called `log`.": "has no attribute 'ln'",
    "`twist` works in place and returns None. Call it without assigning its result.": (
        "1d, C), got None"
    ),
}
_OTHERWISE = (
    "It uses something that numba does not support. Keep to numbers, arrays, loops and `math`."
)


def call_jitted(trial: Trial, name: str, /, **arguments: Any) -> Called:
    """`trial.call`, with a sentence in place of numba's pages of typing errors."""
    values = [a.value if isinstance(a, Written) else a for a in arguments.values()]
    with trial.errors_mean(_ERRORS):
        if refusal := trial.probe(probes.rehearse, name=name, arguments=values):
            complaint, line = refusal
            trial.fail("numba cannot compile it", line and f"at: {line}", _meaning(complaint))
        return trial.call(**arguments)


def _meaning(complaint: str) -> str:
    for pattern, sentence in _COMPLAINTS.items():
        if match := re.search(pattern, complaint):
            return sentence.format(*match.groups())
    return _OTHERWISE


def require_jit(trial: Trial, name: str, caller: str | None) -> None:
    """Use it last, so that a student can debug without `@jit` until the numbers are right."""
    if not trial.probe(probes.has_jit, name=name):
        reason = (
            f"`{caller}` is compiled, and can call only compiled functions."
            if caller
            else "Plain Python is too slow for 124 million weights."
        )
        trial.fail(
            "its numbers are right, but it is not compiled",
            mistake=f"Put `@jit` back on the line above `def {name}`. {reason}",
        )
