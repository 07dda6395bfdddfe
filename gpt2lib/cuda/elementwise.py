# Built from the notebook A3/01_first_kernel. Change it there, not here.
"""Launchers of the kernels that treat every element alike: the residual and GELU."""

from gpt2lib.arrays import Array
from gpt2lib.cuda.launch import blocks_for, launch, packs_in, require_alike

THREADS = 256  # in each block: eight whole warps


def launch_on_packs(name: str, *arrays: Array) -> None:
    """Launch a kernel that takes these arrays and then n, with a thread for each pack."""
    require_alike(*arrays)
    n = arrays[0].size
    launch(name, blocks_for(packs_in(n, arrays[0]), THREADS), THREADS, (*arrays, n))


def residual_forward(out: Array, a: Array, b: Array) -> None:
    launch_on_packs("residual_packed", out, a, b)


def gelu_forward(out: Array, x: Array) -> None:
    launch_on_packs("gelu_forward", out, x)


def gelu_backward(dx: Array, dout: Array, x: Array) -> None:
    launch_on_packs("gelu_backward", dx, dout, x)
