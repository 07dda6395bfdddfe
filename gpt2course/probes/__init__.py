"""The half of each check that runs a student's code: plain values in, plain values out.

A probe imports gpt2lib inside its body, since which library that is changes from call to call.
It holds no expected value and no seed, and does not import torch or gpt2course.checks.
"""

import importlib
from typing import Any


def call(module: str, name: str, arguments: list[Any]) -> tuple[Any, list[Any]]:
    """What the function returns, and its arguments as it leaves them."""
    return getattr(importlib.import_module(module), name)(*arguments), arguments


def forget_library() -> None:
    from gpt2course.library.disk import forget_imported_library

    forget_imported_library()
