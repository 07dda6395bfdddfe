"""The shape of a launch, and the numbering of its threads.

A *lane* is one thread's place in the simulator's arrays. Each block is padded to whole warps, so
lane // 32 is a warp and lane // padded a block.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptxsim.errors import BadLaunch

Dim3 = tuple[int, int, int]
WARP = 32
WARPGROUP = 4 * WARP
_LIMITS = {"grid": (2**31 - 1, 65535, 65535), "block": (1024, 1024, 64)}


def dim3(sizes: Sequence[int], what: str) -> Dim3:
    try:
        given = [operator.index(size) for size in sizes]
    except TypeError:
        given = []
    if not 1 <= len(given) <= 3:
        raise BadLaunch(f"the {what} must be a tuple of 1 to 3 integers, as in (4,); got {sizes!r}")
    x, y, z = [*given, 1, 1][:3]
    if not all(1 <= size <= limit for size, limit in zip((x, y, z), _LIMITS[what], strict=True)):
        raise BadLaunch(f"the {what} {sizes} must lie between (1, 1, 1) and {_LIMITS[what]}")
    return x, y, z


def coordinate(index: np.ndarray, sizes: Dim3, axis: int) -> np.ndarray:
    return index // math.prod(sizes[:axis]) % sizes[axis]


def count_warps(lanes: np.ndarray) -> int:
    """How many warps these lanes, in rising order, belong to."""
    warps = lanes >> 5
    return int(np.count_nonzero(warps[1:] != warps[:-1])) + 1


@dataclass(frozen=True)
class Geometry:
    grid: Dim3
    block: Dim3

    @cached_property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @cached_property
    def threads(self) -> int:
        """In one block."""
        return math.prod(self.block)

    @cached_property
    def padded(self) -> int:
        return -(-self.threads // WARP) * WARP

    def locate(self, lane: int) -> tuple[Dim3, Dim3]:
        """The threadIdx and blockIdx of a lane, counted from the start of the launch."""
        block, thread = divmod(int(lane), self.padded)

        def index(flat: int, sizes: Dim3) -> Dim3:
            return flat % sizes[0], flat // sizes[0] % sizes[1], flat // (sizes[0] * sizes[1])

        return index(thread, self.block), index(block, self.grid)

    def describe(self, lane: int) -> str:
        def short(index: Dim3, sizes: Dim3) -> str:
            return str(index[0] if sizes[1:] == (1, 1) else index[: 2 if sizes[2] == 1 else 3])

        thread, block = self.locate(lane)
        return f"thread {short(thread, self.block)} of block {short(block, self.grid)}"
