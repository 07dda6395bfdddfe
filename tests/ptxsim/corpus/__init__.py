"""Kernels that run both on a GPU and on ptxsim. docs/ptxsim-hardware.md has the method."""

from . import arithmetic, hopper, programs
from .bugs import BUGS, TWINS
from .patterns import PATTERNS

CORRECT = [*programs.CASES, *arithmetic.CASES, *hopper.CASES]
EVERY_CASE = [*CORRECT, *BUGS, *TWINS, *PATTERNS]
