"""GPT-2 in CUDA kernels: on a GPU through CuPy, and without one on ptxsim."""

from typing import TYPE_CHECKING

from gpt2lib.arrays import to_device, to_host
from gpt2lib.cuda.device import OutOfMemory

if TYPE_CHECKING:
    from gpt2lib.cuda.model import GPT2

__all__ = ["GPT2", "OutOfMemory", "to_device", "to_host"]


def __getattr__(name: str) -> "type[GPT2]":
    # Launching one kernel should not load the whole model.
    if name == "GPT2":
        from gpt2lib.cuda.model import GPT2

        return GPT2
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
