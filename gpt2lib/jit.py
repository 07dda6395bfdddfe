"""numba's compiler, with the settings that the library uses."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _SelfContained(JITCodeLibrary):
    """Machine code that calls its own copy of each loop and helper.

    numba compiles a `prange` loop alone, and then optimises a copy inside the function, which may
    sum in another order. Both have one name. The process that compiled them would run the first,
    and a process that loads the disk cache the second, so a machine's first run had other bits.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage in (Linkage.linkonce_odr, Linkage.weak_odr):
                function.linkage = Linkage.internal


class _Compiler(Compiler):
    def define_pipelines(self) -> Any:
        library = _SelfContained(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        library.enable_object_caching()
        self.state.library = library
        return super().define_pipelines()


def _in_a_file(function: Callable[..., object]) -> bool:
    # numba's disk cache would serve stale code to a notebook whose cells are being edited.
    return function.__module__ != "__main__"


def jit(function: Function) -> Function:
    """Compile for one thread, with exact arithmetic. May call jitted functions of its own file."""
    return cast(Function, numba.njit(nogil=True, cache=_in_a_file(function))(function))


def parallel_jit(function: Function) -> Function:
    """Compile so that `numba.prange` loops spread over the cores and inner loops vectorise."""
    options = {"parallel": True, "fastmath": FAST_MATH, "error_model": "numpy"}
    compiler = numba.njit(**options, cache=_in_a_file(function), pipeline_class=_Compiler)
    return cast(Function, compiler(function))
