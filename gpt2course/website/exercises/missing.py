"""The course's code, imported where only numpy and part of the standard library exist.

Any import succeeds, and gives a placeholder if the page lacks that package. Only using one fails.
So a module may import matplotlib for one function, and its other functions still work.
"""

import builtins
import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

_COURSE = ("gpt2course", "gpt2lib")
_OUTSIDE_A_BROWSER = {"fcntl", "multiprocessing", "resource", "socket", "ssl", "subprocess"}


class NotInPage(BaseException):
    """Its text names what the page lacks. No check may take it for the answer's own error."""


def is_in_page(module: str) -> bool:
    root = module.partition(".")[0]
    return root in (*_COURSE, "numpy", *sys.stdlib_module_names) and root not in _OUTSIDE_A_BROWSER


class Missing:
    def __init__(self, package: str) -> None:
        self._package = package

    def __getattr__(self, name: str) -> "Missing":
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "dtype":  # numpy was given this for a type, and would raise its own error
            self._refuse()
        return self

    def __call__(self, *arguments: Any, **options: Any) -> "Missing":
        # A module's top level may make a pattern or apply a decorator that no check needs.
        if sys._getframe(1).f_code.co_flags & inspect.CO_OPTIMIZED:
            self._refuse()
        return self

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type, ...]:
        return ()

    def _same(self, *others: Any) -> "Missing":
        return self

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise NotInPage(self._package)

    __getitem__ = __setitem__ = __or__ = __ror__ = _same  # as in an annotation
    __iter__ = __bool__ = __len__ = __index__ = __float__ = __array__ = _refuse
    __instancecheck__ = _refuse


class _Numba(Missing):
    """What the library compiles runs as plain Python here: the same numbers, more slowly."""

    def njit(self, *function: Callable[..., Any], **options: Any) -> Any:
        return function[0] if function else lambda function: function


# numpy's default integer has 32 bits in a browser. This is where answers mostly meet it.
@functools.wraps(np.arange)
def _arange(*bounds: Any, real: Any = np.arange, **options: Any) -> np.ndarray:
    numbers = real(*bounds, **options)
    by_default = len(bounds) < 4 and options.get("dtype") in (None, int)
    return numbers.astype(np.int64) if by_default and numbers.dtype == np.int32 else numbers


def install(torch: Any) -> None:
    """From now on the course's modules import as in the page, and get this for `torch`."""
    really_import = builtins.__import__

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        importer = (globals or {}).get("__name__") or ""
        if level or importer.partition(".")[0] not in _COURSE or is_in_page(name):
            return really_import(name, globals, locals, fromlist, level)
        root, *inner = name.split(".")
        module = {"torch": torch, "numba": _Numba(root)}.get(root, Missing(root))
        for part in inner if fromlist else []:
            module = getattr(module, part)
        return module

    np.arange = _arange
    threading.Thread.start = Missing("threading")  # type: ignore[assignment]
    os.fork = Missing("multiprocessing")  # type: ignore[assignment]
    builtins.__import__ = import_
