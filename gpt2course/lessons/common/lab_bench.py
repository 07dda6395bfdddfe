"""What the labs on the CPU share: a tiny GPT-2 whose operations can be swapped, and its text."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import cast

import numpy as np

from gpt2course import data
from gpt2lib.config import Config
from gpt2lib.cpu import GPT2
from gpt2lib.interfaces import Ops

Batch = tuple[np.ndarray, np.ndarray]
Operation = Callable[..., None]


def replaced(ops: Ops, **operations: Operation) -> Ops:
    """A new set of operations. The library's own stays as it is."""
    if unknown := operations.keys() - vars(ops).keys():
        raise ValueError(f"there is no operation called {', '.join(sorted(unknown))}")
    return cast(Ops, SimpleNamespace(**vars(ops) | operations))


def tiny_model(config: Config, **operations: Operation) -> GPT2:
    """A new model, always with the same weights, that uses these in place of the library's."""
    model = GPT2(config, ops="plain")
    model.ops = replaced(model.ops, **operations)
    return model


def characters() -> np.ndarray:
    """The corpus with a token for each ASCII character, so V is 128."""
    return np.frombuffer(data.corpus().encode("ascii", "ignore"), np.uint8).astype(np.int64)


def text_batches(text: np.ndarray, B: int, T: int, seed: int = 0) -> Iterator[Batch]:
    """Endless (tokens, targets). Each row starts at a random place, unrelated to the others."""
    rng = np.random.default_rng(seed)
    while True:
        rows = text[rng.integers(len(text) - T, size=(B, 1)) + np.arange(T + 1)]
        yield rows[:, :-1], rows[:, 1:]


def step(model: GPT2, batch: Batch, lr: float) -> float:
    """One step of training. Returns the loss from before the update."""
    model.zero_grad()
    loss = model.forward(*batch)
    model.backward()
    model.update(lr, beta2=0.95)
    return loss


def train(model: GPT2, batches: Iterator[Batch], steps: int, lr: float) -> np.ndarray:
    """Each step's loss. The learning rate falls to 0 over the second half."""
    rates = lr * np.minimum(1, 2 * (1 - np.arange(steps) / steps))
    return np.array([step(model, next(batches), rate) for rate in rates])
