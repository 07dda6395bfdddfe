"""numba's compiler, with the settings that the library uses. Importing this does not load numba."""

import sys
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


@cache
def _pipeline() -> type:
    from llvmlite.binding import Linkage
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler

    class SelfContained(JITCodeLibrary):
        """Machine code that calls its own copy of each loop and helper.

        numba compiles a `prange` loop alone, and then optimises a copy inside the function, which
        may sum in another order. Both have one name. The process that compiled them would run the
        first, and one that loads the disk cache the second, so a first run would have other bits.
        """

        def _optimize_final_module(self) -> None:
            super()._optimize_final_module()
            for function in self._final_module.functions:
                if function.linkage in (Linkage.linkonce_odr, Linkage.weak_odr):
                    function.linkage = Linkage.internal

    class SelfContainedCompiler(Compiler):
        def define_pipelines(self) -> Any:
            codegen = self.state.targetctx.codegen()
            library = SelfContained(codegen, self.state.func_id.func_qualname)
            library.enable_object_caching()
            self.state.library = library
            return super().define_pipelines()

    return SelfContainedCompiler


def _in_a_file(function: Callable[..., object]) -> bool:
    # numba's disk cache would serve stale code to a notebook whose cells are being edited.
    return function.__module__ != "__main__"


def _compiled(function: Callable[..., object], **options: Any) -> Any:
    import numba

    return numba.njit(**options, cache=_in_a_file(function))(function)


class _Deferred:
    """A jitted function that loads numba at its first call, from Python or from compiled code."""

    def __init__(self, function: Callable[..., object]) -> None:
        update_wrapper(self, function)
        self.py_func = function

    @cached_property
    def _dispatcher(self) -> Any:
        return _compiled(self.py_func, nogil=True)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._dispatcher(*args, **kwargs)

    @property
    def _numba_type_(self) -> Any:
        return self._dispatcher._numba_type_


def jit(function: Function) -> Function:
    """Compile for one thread, with exact arithmetic. May call jitted functions of its own file."""
    # `gpt2lib.data` holds the generator, and whoever wants only its tokenizer needs no numba.
    if _in_a_file(function) and "numba" not in sys.modules:
        return cast(Function, _Deferred(function))
    return cast(Function, _compiled(function, nogil=True))


def parallel_jit(function: Function) -> Function:
    """Compile so that `numba.prange` loops spread over the cores and inner loops vectorise."""
    options = {"parallel": True, "fastmath": FAST_MATH, "error_model": "numpy"}
    return cast(Function, _compiled(function, **options, pipeline_class=_pipeline()))
