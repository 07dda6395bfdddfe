"""The registers that tell a thread who it is: %tid.x is threadIdx.x, %ctaid.x is blockIdx.x."""

from collections.abc import Callable

import numpy as np

from ptxsim.errors import Unsupported
from ptxsim.geometry import WARP, coordinate
from ptxsim.machine import Machine

Special = Callable[[Machine, np.ndarray], np.ndarray | int]


def _along(axis: int, letter: str) -> dict[str, Special]:
    return {
        f"%tid.{letter}": lambda m, i: coordinate(i % m.geometry.padded, m.geometry.block, axis),
        f"%ctaid.{letter}": lambda m, i: coordinate(
            (i + m.first) // m.geometry.padded, m.geometry.grid, axis
        ),
        f"%ntid.{letter}": lambda m, i: m.geometry.block[axis],
        f"%nctaid.{letter}": lambda m, i: m.geometry.grid[axis],
    }


_REGISTERS: dict[str, Special] = {
    **_along(0, "x"),
    **_along(1, "y"),
    **_along(2, "z"),
    "WARP_SZ": lambda m, i: WARP,
    "%laneid": lambda m, i: i & 31,
    "%lanemask_eq": lambda m, i: 1 << (i & 31),
    "%lanemask_lt": lambda m, i: (1 << (i & 31)) - 1,
    "%lanemask_le": lambda m, i: (2 << (i & 31)) - 1,
    "%lanemask_gt": lambda m, i: -(2 << (i & 31)),
    "%lanemask_ge": lambda m, i: -(1 << (i & 31)),
    "%dynamic_smem_size": lambda m, i: m.launch.shared[0].size,
    "%globaltimer": lambda m, i: next(m.timer),  # libraries read it to slow a waiting loop down
}


def special_register(name: str, line: int) -> Callable[[Machine, np.ndarray], np.ndarray]:
    if name not in _REGISTERS:
        raise Unsupported(f"the special register `{name}`", line)
    register = _REGISTERS[name]
    return lambda machine, lanes: np.atleast_1d(register(machine, lanes)).astype(np.uint32)
