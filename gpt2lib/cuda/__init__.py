"""GPT-2 in CUDA kernels: on a GPU through CuPy, and without one on ptxsim."""

from gpt2lib.arrays import to_device, to_host
from gpt2lib.cuda.device import OutOfMemory
from gpt2lib.cuda.model import GPT2

__all__ = ["GPT2", "OutOfMemory", "to_device", "to_host"]
