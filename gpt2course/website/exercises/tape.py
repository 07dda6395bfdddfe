"""PyTorch's part in a check, recorded when the site is built and played back in the page.

A check's inputs follow from its seed, so it asks PyTorch the same things in the same order whatever
the answer, until it fails. The check is given handles in place of torch and its tensors. Each
operation on one is an entry of the tape: what was asked, and the plain values that came back.
"""

import contextlib
import operator
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpt2course.website.exercises.missing import NotInPage

_PLAIN = (type(None), bool, int, float, str, np.generic)
# The arrays that go in were computed by another build of numpy, and may differ by rounding.
_SAME_INPUT = 1e-4


class Handle:
    """Stands for an object of PyTorch's. Only while recording is there one behind it."""

    __array_priority__ = 1000  # as a tensor's, so that `array + handle` is the handle's to do
    _label: str
    _real: Any

    def __init__(self, label: str, real: Any = None) -> None:
        vars(self).update(_label=label, _real=real)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _do(getattr, self, name)

    def __iter__(self) -> Iterator[Any]:
        return iter(_do(tuple, self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(_do(np.asarray, self), dtype)

    def __enter__(self) -> Any:
        return _do(getattr, self, "__enter__")()

    def __exit__(self, *error: Any) -> None:
        if error[0] is None:
            _do(getattr, self, "__exit__")(*error)


class CallableHandle(Handle):
    """Apart from the rest, since a check asks whether a known mistake is a tensor or a function."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return _do(_call, self, arguments, options)


def _call(function: Any, arguments: Any, options: Any) -> Any:
    return function(*arguments, **options)


def _forward(name: str, function: Callable[..., Any], order: int = 1) -> None:
    setattr(Handle, f"__{name}__", lambda *operands: _do(function, *operands[::order]))


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"):
    _forward(_name, getattr(operator, f"__{_name}__"))
    _forward(f"r{_name}", getattr(operator, f"__{_name}__"), order=-1)
    _forward(f"i{_name}", getattr(operator, f"__i{_name}__"))
for _name in ("neg", "invert", "index", "getitem", "setitem", "eq", "ne", "lt", "le", "gt", "ge"):
    _forward(_name, getattr(operator, _name))
for _function in (abs, bool, float, format, int, len, setattr):
    _forward(_function.__name__, _function)


def _mapped(value: Any, leaf: Callable[[Any], Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_mapped(item, leaf) for item in value)
    if type(value) is dict:
        return {key: _mapped(item, leaf) for key, item in value.items()}
    return leaf(value)


def _real(value: Any) -> Any:
    return value._real if isinstance(value, Handle) else value


def _question(function: Callable[..., Any], operands: Any) -> tuple[int, list[float]]:
    """What is asked: a checksum of its form, and the size of each number or array in it."""
    sizes: list[float] = []

    def form(value: Any) -> Any:
        if isinstance(value, Handle):
            return value._label
        if isinstance(value, np.ndarray | np.number | float):
            sizes.append(float(np.abs(value, dtype=np.float64).sum(where=np.isfinite(value))))
            return np.shape(value)
        return value if isinstance(value, int | str) else type(value).__name__

    return zlib.crc32(repr((function.__name__, _mapped(operands, form))).encode()), sizes


def _stored(result: Any, objects: list[Any]) -> Any:
    """As plain values. What is not plain joins `objects`, and leaves a dictionary in its place."""
    if isinstance(result, _PLAIN):
        return result
    if isinstance(result, np.ndarray):
        return result.copy()
    if isinstance(result, tuple | list) and not hasattr(result, "n_fields"):  # as `.values` is
        return tuple(_stored(item, objects) for item in result)
    objects.append(result)
    return {"callable": callable(result)}


class Tape:
    """Plays these entries back. With None, it records new ones from the real PyTorch."""

    def __init__(self, entries: list[Any] | None) -> None:
        self._recording = entries is None
        self.entries = entries or []
        self.position = self._handles = 0

    def do(self, function: Callable[..., Any], operands: Any) -> Any:
        form, sizes = _question(function, operands)
        objects: list[Any] = []
        if self._recording:
            result = function(*_mapped(operands, _real))
            self.entries.append((form, sizes, _stored(result, objects)))
        if self.position == len(self.entries):
            raise NotInPage("torch")
        asked, of_sizes, result = self.entries[self.position]
        if asked != form or (sizes and not np.allclose(sizes, of_sizes, _SAME_INPUT)):
            raise NotInPage("torch")
        self.position += 1
        return self._restored(result, iter(objects))

    def _restored(self, result: Any, objects: Iterator[Any]) -> Any:
        if isinstance(result, tuple):
            return tuple(self._restored(item, objects) for item in result)
        if isinstance(result, dict):
            self._handles += 1
            kind = CallableHandle if result["callable"] else Handle
            return kind(f"#{self._handles}", next(objects, None))
        if isinstance(result, np.ndarray):
            return result.copy()
        return result.item() if isinstance(result, np.generic) else result


_playing: list[Tape] = []


def _do(function: Callable[..., Any], *operands: Any) -> Any:
    """Names such as `torch.Tensor` stay off the tape: only some Pythons evaluate annotations."""
    handles = [operand for operand in operands if isinstance(operand, Handle)]
    is_name = function in (getattr, operator.or_) and all(h._label[0] != "#" for h in handles)
    if _playing and not is_name:
        return _playing[-1].do(function, operands)
    known = all(handle._real is not None for handle in handles)
    real = function(*_mapped(operands, _real)) if known else None
    return CallableHandle(str(_question(function, operands)[0]), real)


@contextlib.contextmanager
def playing(tape: Tape) -> Iterator[None]:
    _playing.append(tape)
    try:
        yield
    finally:
        _playing.pop()
