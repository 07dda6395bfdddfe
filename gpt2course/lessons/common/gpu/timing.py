"""Timing work on the GPU, on random data that is sized to the memory that is free."""

import functools
import gc
import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import ml_dtypes
import numpy as np

_COPY = """extern "C" __global__ void copy(int4* to, const int4* from) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i];
}"""
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def card_name() -> str:
    from gpt2lib.cuda.device import card

    found = card()
    return found.name if found else "no GPU"


def real() -> np.dtype:
    """What this card trains in."""
    return BFLOAT16 if int(cupy.cuda.Device().compute_capability) >= 80 else np.dtype(np.float32)


def release_memory() -> None:
    gc.collect()
    cupy.get_default_memory_pool().free_all_blocks()


def fitting(count: int, bytes_each: float) -> int:
    """`count`, halved until that many items take at most 60% of the free memory."""
    from gpt2lib.cuda.device import free_memory

    release_memory()
    while count > 1 and count * bytes_each > 0.6 * free_memory():
        count //= 2
    return count


def normal(*shape: int, dtype: Any = None) -> Any:
    """Random numbers, since zeros can run faster than real data. One block of them is repeated."""
    size = math.prod(shape)
    block = cupy.asarray(_random_block().astype(dtype or real()))
    array = cupy.empty(size, block.dtype)
    for start in range(0, size, len(block)):
        array[start : start + len(block)] = block[: size - start]
    return array.reshape(shape)


@functools.cache
def _random_block() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(4_000_037, np.float32)


def _elapsed(work: Callable[[], object], times: int) -> float:
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    work()  # so that the card is already busy, and does not wait for the first timed launch
    start.record()
    for _ in range(times):
        work()
    stop.record()
    stop.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, stop)) / 1e3 / times


def seconds(work: Callable[[], object]) -> float:
    """The median time of one call, over batches of some 5 ms, after compiling and warming up."""
    return seconds_in_turns([work])[0]


def seconds_in_turns(works: Sequence[Callable[[], object]]) -> list[float]:
    """`seconds` for rivals. Their batches alternate, since a busy card lowers its clock."""
    once = [_elapsed(work, 1) for work in works]
    if max(once, default=0) > 0.2:
        return once
    batches = [(work, math.ceil(0.005 / time)) for work, time in zip(works, once, strict=True)]
    rounds = [[_elapsed(*batch) for batch in batches] for _ in range(7)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def copy_bandwidth() -> float:
    """Bytes read plus bytes written each second, by a kernel that does nothing else."""
    source = normal(fitting(1 << 27, 8), dtype=np.float32)
    target, kernel = cupy.empty_like(source), cupy.RawKernel(_COPY, "copy")
    grid = (source.nbytes // (16 * 256),)
    return float(2 * source.nbytes / seconds(lambda: kernel(grid, (256,), (target, source))))


def product_rate(dtype: np.dtype) -> float:
    """FLOP/s of cuBLAS on a large square product; 0 if it cannot be run here in this type."""
    from gpt2lib.cuda import vendor

    n = 4096
    a, b, out = (normal(n, n, dtype=dtype) for _ in range(3))
    if dtype == np.float32:
        return 2 * n**3 / seconds(lambda: cupy.matmul(a, b, out=out))
    if real() != BFLOAT16 or "cuBLASLt" in vendor.missing():
        return 0.0
    return 2 * n**3 / seconds(lambda: vendor.matmul_cublaslt(out, a, b, b_transposed=True))


def ceilings() -> tuple[float, float, float]:
    return copy_bandwidth(), product_rate(np.dtype(np.float32)), product_rate(BFLOAT16)
