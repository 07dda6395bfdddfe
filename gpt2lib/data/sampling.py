# Built from the notebook A0/04_sampling. Change it there, not here.
"""Choosing the next token from a row of logits, with llm.c's xorshift* generator."""

import operator

import numpy as np

from gpt2lib.data.guards import require_logits, require_sampler_settings

MASK64 = 0xFFFFFFFFFFFFFFFF


def xorshift_star(state: int) -> tuple[int, int]:
    """One step from a 64-bit state: the new state, and a random integer in [0, 2**32)."""
    state ^= state >> 12
    state ^= (state << 25) & MASK64
    state ^= state >> 27
    return state, ((state * 0x2545F4914F6CDD1D) & MASK64) >> 32


def sample_logits(logits: np.ndarray, coin: float) -> int:
    """The first index at which the running sum of softmax(logits) exceeds the coin.

    logits: float64 (V,); -inf for a token that must not be chosen
    coin:   in [0, 1)
    """
    weights = np.exp(logits - logits.max())  # unshifted, all could underflow to 0
    running = np.cumsum(weights, dtype=np.float64)
    return int(np.argmax(running > coin * running[-1]))


def adjust_logits(logits: np.ndarray, temperature: float, top_k: int | None) -> np.ndarray:
    """New logits (V,): divided by temperature > 0, with -inf in all but the top_k largest.

    Of equal logits the lower index is kept. With top_k None, all are kept.
    """
    adjusted = logits / temperature
    if top_k is not None:
        best_first = np.argsort(-logits, kind="stable")
        adjusted[best_first[top_k:]] = -np.inf
    return adjusted


class Sampler:
    """A seeded stream of choices. Temperature 0 always takes the likeliest token."""

    def __init__(
        self, seed: int = 1337, temperature: float = 1.0, top_k: int | None = None
    ) -> None:
        require_sampler_settings(seed, temperature, top_k)
        self.state = operator.index(seed)  # a Python integer, even if given one of numpy's
        self.temperature = temperature
        self.top_k = top_k

    def coin(self) -> float:
        """A number in [0, 1) from the top 24 bits of the next draw."""
        self.state, bits = xorshift_star(self.state)
        return (bits >> 8) / 2**24

    def sample(self, logits: np.ndarray) -> int:
        """An index into logits (V,). Pass the real vocabulary only, without its padding."""
        logits = np.asarray(logits, dtype=np.float64)
        require_logits(logits)
        if self.temperature < 1e-30:  # as good as zero, and dividing by it could overflow
            return int(np.argmax(logits))
        return sample_logits(adjust_logits(logits, self.temperature, self.top_k), self.coin())
