"""A slip that any CUDA answer can make: on ptxsim, a variable that was never set reads as NaN."""

import numpy as np

from gpt2course.lessons.common.kernel_checks import Launched

_UNSET = (
    "Is a variable used before it is set? `float sum;` and `Pack sum;` start as rubbish, not zeros."
)


def require_numbers(got: Launched, name: str, other_cause: str = "") -> None:
    if np.isnan(got[name]).any():
        got.trial.fail(f"{name} holds NaN", mistake=f"{_UNSET} {other_cause}".strip())
