"""Naming a mistake by what it does on every case: on any one case, two mistakes often agree.

A model is a plain implementation with a last argument, `slip`. Given "", it is right; given the
name of a mistake, it makes that mistake.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpt2course.checking import compare
from gpt2course.checking.trial import Trial

Case = dict[str, Any]


def compare_cases(
    trial: Trial,
    cases: Sequence[Case],
    results: Sequence[Any],
    model: Callable[..., Any],
    slips: Mapping[str, str],
    describe: Callable[[Case], str],
) -> None:
    """Fail on the first case whose result is not the model's. `slips` has each one's sentence."""

    def explains(slip: str) -> bool:
        return compare.same(results, [model(**case, slip=slip) for case in cases])

    for case, got in zip(cases, results, strict=True):
        expected = model(**case, slip="")
        if compare.same(got, expected):
            continue
        name = "the result"
        if isinstance(expected, dict):
            name = next(key for key in expected if not compare.same(got[key], expected[key]))
            got, expected = got[name], expected[name]
        detail = f"{describe(case)}\n{compare.where_values_differ(name, got, expected)}"
        mistake = next((sentence for slip, sentence in slips.items() if explains(slip)), "")
        trial.fail(f"{name} is wrong", detail, mistake)


def as_arguments(case: Case) -> str:
    return "with " + ", ".join(f"{name}={value!r}" for name, value in case.items())
