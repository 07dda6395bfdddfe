# Built from the notebook A0/01_random. Change it there, not here.
"""The Mersenne Twister, drawing the same numbers as llm.c and PyTorch."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from gpt2lib.data.guards import require_flat_array, require_generator_state
from gpt2lib.jit import jit

WORDS = 624
POSITION = 624  # state[POSITION] is the index of the next word to hand out
MASK32 = 0xFFFFFFFF


@jit
def seed_state(seed: int) -> np.ndarray:
    """A new state for a seed in [0, 2**32): int64 (625,), the words and then the position."""
    state = np.zeros(WORDS + 1, dtype=np.int64)
    state[0] = seed
    for j in range(1, WORDS):
        previous = state[j - 1]
        state[j] = (1812433253 * (previous ^ (previous >> 30)) + j) & MASK32
    state[POSITION] = WORDS
    return state


@jit
def twist(state: np.ndarray) -> None:
    """Replace the 624 words of state (625,) with the next 624, in place, and rewind to 0."""
    for j in range(WORDS):
        joined = (state[j] & 0x80000000) | (state[(j + 1) % WORDS] & 0x7FFFFFFF)
        mixed = joined >> 1
        if joined & 1:
            mixed ^= 0x9908B0DF
        state[j] = mixed ^ state[(j + 397) % WORDS]
    state[POSITION] = 0


@jit
def randint32(state: np.ndarray) -> int:
    """One draw: an integer in [0, 2**32). Twists first if the words have run out."""
    if state[POSITION] == WORDS:
        twist(state)
    y = state[state[POSITION]]
    state[POSITION] += 1
    y ^= y >> 11
    y ^= (y << 7) & 0x9D2C5680
    y ^= (y << 15) & 0xEFC60000
    y ^= y >> 18
    return int(y)


@jit
def randfloat32(state: np.ndarray) -> float:
    """A number in [0, 1) from the low 24 bits of one draw: as many as a float32 holds."""
    return (randint32(state) & 0xFFFFFF) / 2**24


@jit
def box_muller(u: float, v: float) -> tuple[float, float]:
    """Two standard normals, the cosine's first. Uniform u sets the radius, and v the angle."""
    radius = math.sqrt(-2 * math.log(1 - u))
    angle = 2 * math.pi * v
    return radius * math.cos(angle), radius * math.sin(angle)


@jit
def fill_normal(state: np.ndarray, out: np.ndarray) -> None:
    """Fill float32 out (n,), n >= 16, with standard normals, in PyTorch's order."""
    n = len(out)
    for i in range(n):
        out[i] = randfloat32(state)
    for block in range(0, n - 15, 16):
        for i in range(block, block + 8):
            out[i], out[i + 8] = box_muller(out[i], out[i + 8])
    if n % 16 != 0:
        for i in range(n - 16, n):
            out[i] = randfloat32(state)
        for i in range(n - 16, n - 8):
            out[i], out[i + 8] = box_muller(out[i], out[i + 8])


@jit
def permute(state: np.ndarray, items: np.ndarray) -> None:
    """Shuffle items (n,) in place: from the back, swap each with one at or before it."""
    for i in range(len(items) - 1, 0, -1):
        j = randint32(state) % (i + 1)
        items[i], items[j] = items[j], items[i]


@jit
def randfloat64(state: np.ndarray) -> float:
    """A number in [0, 1) from the low 53 bits of two draws, the high word first."""
    high = randint32(state) & 0x1FFFFF  # 21 bits
    low = randint32(state)
    return ((high << 32) | low) / 2**53


@jit
def fill_few_normals(state: np.ndarray, out: np.ndarray) -> None:
    """Fill float32 out (n,), n < 16, a pair at a time. The angle is drawn first."""
    for i in range(0, len(out), 2):
        v = randfloat64(state)
        u = randfloat64(state)
        out[i], y = box_muller(u, v)
        if i + 1 < len(out):
            out[i + 1] = y


class MT19937:
    """A seeded stream of random numbers. Only the low 32 bits of the seed count."""

    def __init__(self, seed: int) -> None:
        self.state = seed_state(operator.index(seed) & MASK32)

    def randint32(self) -> int:
        return int(randint32(self.state))

    def randint64(self) -> int:
        return (self.randint32() << 32) | self.randint32()

    def randfloat32(self) -> float:
        return float(randfloat32(self.state))

    def randfloat64(self) -> float:
        return float(randfloat64(self.state))

    def normal(self, n: int, mean: float = 0.0, std: float = 1.0) -> np.ndarray:
        """Normally distributed float32 (n,)."""
        out = np.empty(n, dtype=np.float32)
        fill = fill_normal if n >= 16 else fill_few_normals
        fill(self.state, out)
        out *= np.float32(std)
        out += np.float32(mean)
        return out

    def shuffle(self, items: np.ndarray) -> None:
        """Put the array items (n,) in a random order, in place."""
        require_flat_array(items)
        permute(self.state, items)

    def permutation(self, n: int) -> np.ndarray:
        """0, 1, ..., n - 1 in a random order: int32 (n,)."""
        items = np.arange(n, dtype=np.int32)
        self.shuffle(items)
        return items

    def get_state(self) -> list[int]:
        """The 624 words, then the position of the next one (624 when a twist is due)."""
        return self.state.tolist()

    def set_state(self, state: Sequence[int]) -> None:
        """Carry on from where `get_state` was called."""
        require_generator_state(state)
        self.state = np.array(state, dtype=np.int64)
