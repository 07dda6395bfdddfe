"""All that the trainer asks of a model, whichever device it is on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from gpt2lib.config import Config
from gpt2lib.cuda.arrays import Array
from gpt2lib.cuda.optimiser import AdamW, OptimiserState

# Told the number of each block, from the last to the first, once its gradients are complete.
BlockDone = Callable[[int], None]


class Engine(Protocol):
    config: Config
    precision: str
    description: str
    peak: float | None  # FLOP/s, where it is known
    weights: Array  # (N,), as the passes use them
    grads: Array  # (N,), float32

    def losses(self, tokens: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each token's loss, (B, T), on the host."""

    def accumulate(
        self, tokens: np.ndarray, targets: np.ndarray, scale: float, block_done: BlockDone
    ) -> float:
        """Add `scale` times the mean loss's gradient to `grads`, and return that loss."""

    def squared_norm(self, grads: Array) -> float:
        """Of a flat float32 array whose length is a multiple of 4."""

    def adamw(
        self, state: OptimiserState, offset: int, step: int, settings: AdamW, grad_scale: float
    ) -> None:
        """Update the parameters from `offset` on. `state.grads` may be used up."""

    def memory(self) -> int:
        """The most bytes that have been in use. It waits until the device has finished."""


class _Announcer:
    """Stands for a model's operations. Each block's backward pass ends with its second layer norm,
    so counting those follows the pass without the pass having to know."""

    def __init__(self, ops: Any, L: int, before: BlockDone, after: BlockDone) -> None:
        self._ops, self._before, self._after = ops, before, after
        self._left = 2 * L + 1
        self._L = L

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ops, name)

    def layernorm_backward(self, *arrays: Any) -> None:
        self._ops.layernorm_backward(*arrays)
        self._left -= 1
        layer, within_a_block = divmod(self._left, 2)
        if not within_a_block:
            if layer < self._L:
                self._after(layer)
            if layer > 0:
                self._before(layer - 1)


@contextmanager
def announcing(model: Any, after: BlockDone, before: BlockDone = lambda _: None) -> Iterator[None]:
    """Make these calls around each block of the model's next backward pass."""
    ops = model.ops
    model.ops = _Announcer(ops, model.config.L, before, after)
    try:
        yield
    finally:
        model.ops = ops
