"""The GPU, if there is one that CuPy can use."""

import functools
from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    name: str
    capability: tuple[int, int]
    memory: int  # bytes

    @property
    def has_bf16(self) -> bool:
        """bf16 tensor cores and `cp.async` both came with compute capability 8.0."""
        return self.capability >= (8, 0)


class OutOfMemory(MemoryError):
    """The GPU has too little memory for the settings."""


@functools.cache
def card() -> Card | None:
    """The current GPU. None without CuPy, a driver or a card; `gpt2course doctor` says which."""
    try:
        import cupy

        facts = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    except (ImportError, RuntimeError):
        return None
    return Card(facts["name"].decode(), (facts["major"], facts["minor"]), facts["totalGlobalMem"])


def free_memory() -> int:
    """The bytes that CuPy could still allocate, within CUPY_GPU_MEMORY_LIMIT if that is set."""
    import cupy

    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    free = cupy.cuda.runtime.memGetInfo()[0]
    return int(min(free, pool.get_limit() - pool.total_bytes()) if pool.get_limit() else free)
