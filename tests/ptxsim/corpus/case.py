"""A case: one launch of one kernel, and the rule by which each of its outputs is compared."""

from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

import ptxsim

COMPILERS = ("nvrtc", "clang")


@dataclass(frozen=True)
class Bound:
    """How far a float may be from the GPU's: the largest of the three allowances."""

    ulps: float | tuple[float, ...] = 0  # for all elements, or for each
    relative: float = 0
    absolute: float = 0


EXACT = Bound()


@dataclass(frozen=True)
class Output:
    """An array argument that the kernel writes, or one row of it."""

    label: str
    argument: int
    bound: Bound = EXACT
    row: int | None = None
    dtype: Any = None  # given when each 64-bit element holds a narrower value in its low bits

    def pick(self, args: list[Any]) -> np.ndarray:
        array = args[self.argument] if self.row is None else args[self.argument][self.row]
        if self.dtype is not None:
            array = array.astype(f"u{np.dtype(self.dtype).itemsize}").view(self.dtype)
        return array.ravel()


@dataclass(frozen=True)
class Case:
    name: str
    source: str = field(repr=False)
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    args: list[Any] = field(repr=False)
    outputs: list[Output] = field(default_factory=list, repr=False)
    shared_mem: int = 0
    variables: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    maps: dict[int, tuple[tuple[int, ...], int]] = field(default_factory=dict)  # box and swizzle
    compilers: tuple[str, ...] = COMPILERS

    def digest(self) -> str:
        """Changes with anything that could change what a GPU does with this case."""
        picked = [(output.argument, output.row) for output in self.outputs]
        launch = (self.source, self.kernel, self.grid, self.block, self.shared_mem, picked)
        digest = sha256(repr((*launch, *self.maps.items())).encode())
        for value in [*self.args, *self.variables.values()]:
            digest.update(value.tobytes())
        return digest.hexdigest()[:16]

    def simulate(self, compiler: str) -> tuple[Any, list[Any]]:
        """ptxsim's report, and the arguments as the kernel left them."""
        kernel = ptxsim.Kernel(self.source, self.kernel, compiler=compiler)
        for name, values in self.variables.items():
            kernel.variable(name, values.dtype)[:] = values
        args = [arg.copy() for arg in self.args]
        kernel.max_dynamic_shared_size_bytes = self.shared_mem
        return kernel(self.grid, self.block, self.mapped(args), shared_mem=self.shared_mem), args

    def mapped(self, args: list[Any]) -> list[Any]:
        return [
            ptxsim.TensorMap(arg, *self.maps[n]) if n in self.maps else arg
            for n, arg in enumerate(args)
        ]


def source_of(topic: str) -> str:
    return (Path(__file__).with_name("kernels") / f"{topic}.cu").read_text(encoding="utf-8")


def share_of_bound(ours: np.ndarray, gpu: np.ndarray, bound: Bound) -> np.ndarray:
    """Each element's error over what is allowed: 0 for the same bits, above 1 for a failure."""
    bits = f"u{gpu.itemsize}"
    same = ours.view(bits) == gpu.view(bits)
    if gpu.dtype.kind in "iu":
        return np.where(same, 0.0, np.inf)
    with np.errstate(all="ignore"):
        x, y = ours.astype(np.float64), gpu.astype(np.float64)
        same |= np.isnan(x) & np.isnan(y)
        if bound == EXACT:
            return np.where(same, 0.0, np.inf)
        info = ml_dtypes.finfo(gpu.dtype)
        size = np.maximum(np.maximum(abs(x), abs(y)), float(info.smallest_normal))
        ulp = np.ldexp(float(info.eps), np.frexp(size)[1] - 1)
        # A relative or absolute error is stated from the true value, which ptxsim must round.
        from_truth = np.maximum(bound.relative * size, bound.absolute) + ulp / 2
        share = abs(x - y) / np.maximum(np.multiply(bound.ulps, ulp), from_truth)
    return np.where(same, 0.0, np.nan_to_num(share, nan=np.inf, posinf=np.inf))
