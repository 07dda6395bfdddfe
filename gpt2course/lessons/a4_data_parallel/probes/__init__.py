"""Probes for A4/02_data_parallel. All but the last run their ranks as threads."""

import json
import tracemalloc
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpt2course.lessons.common.probes.threads import ThreadRank, run_threads

PieceFields = tuple[str, int | None, int, int]


def meeting_of(thread: ThreadRank) -> Any:
    """A meeting and nothing more. As over TCP, it carries only what JSON can hold."""

    def share(value: Any) -> list[Any]:
        return [json.loads(text) for text in thread.share(json.dumps(value))]

    return SimpleNamespace(rank=thread.rank, world_size=thread.world_size, share=share)


class _Watched:
    """A communicator that notes what it is given, and whether that changes before `wait`."""

    def __init__(self, thread: ThreadRank) -> None:
        self.rank, self.world_size, self._thread = thread.rank, thread.world_size, thread
        self.reduce_scatter, self.all_gather = thread.reduce_scatter, thread.all_gather
        self.exchange = thread.exchange
        self.given: list[np.ndarray] = []
        self._in_flight: list[tuple[np.ndarray, np.ndarray]] = []
        self.touched = self.waited = False

    def all_reduce(self, arrays: Iterable[np.ndarray]) -> None:
        listed: Any = arrays if isinstance(arrays, np.ndarray) else list(arrays)
        if not all(isinstance(array, np.ndarray | np.generic) for array in listed):
            raise TypeError("all_reduce was given something that is no array")
        self._thread.all_reduce(listed)
        self.given += listed
        self._in_flight += [(array, array.copy()) for array in listed]

    def wait(self) -> None:
        self.touched |= any(not np.array_equal(now, then) for now, then in self._in_flight)
        self._in_flight, self.waited = [], True
        self._thread.wait()


def average(grads: np.ndarray) -> list[dict[str, Any]]:
    """`grads` has a row for each rank."""
    from gpt2lib.distributed.parallel import average_gradients

    function: Callable[..., Any] = average_gradients

    def work(thread: ThreadRank) -> dict[str, Any]:
        mine, communicator = grads[thread.rank].copy(), _Watched(thread)
        returned = function(mine, communicator)
        return {
            "grads": mine,
            "returned": returned is not None,
            "unfinished": bool(thread.pending),
            "touched": communicator.touched,
        }

    return run_threads(work, len(grads))


def reduce_one(
    grads: np.ndarray, pieces: list[PieceFields], layer: int | None
) -> list[dict[str, Any]]:
    """What each rank's `grads` holds once the caller has waited, and how it came to."""
    from gpt2lib.distributed.parallel import Piece, reduce_block

    def work(thread: ThreadRank) -> dict[str, Any]:
        mine = grads[thread.rank].copy()
        communicator: Any = _Watched(thread)
        reduce_block(mine, [Piece(*fields) for fields in pieces], layer, communicator)
        waited = communicator.waited
        communicator.wait()
        sent = [array for array in communicator.given if array.size]
        return {
            "grads": mine,
            "waited": waited,
            "copied": any(not np.shares_memory(array, mine) for array in sent),
            "sent": sum(array.size for array in sent),
        }

    return run_threads(work, len(grads))


def bytes_allocated_alone(pieces: list[PieceFields], layers: list[int | None]) -> int:
    """The most that `reduce_block` allocates with one rank."""
    from gpt2lib.distributed.parallel import Piece, reduce_block
    from gpt2lib.distributed.process_group import OneRank

    named = [Piece(*fields) for fields in pieces]
    grads = np.zeros(named[-1].stop, np.float32)
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        for layer in layers:
            reduce_block(grads, named, layer, OneRank())
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        tracemalloc.stop()


class _Scripted:
    """An engine and a loader whose batch i has a given loss and a given gradient.

    The gradient is (L + 1, n): a row for each block, and a last one for the rest.
    """

    def __init__(self, stale: np.ndarray, gradients: np.ndarray, losses: np.ndarray) -> None:
        self.buffer = stale.copy()  # as a model does, it keeps its own name for the gradients
        self.grads = self.buffer.reshape(-1)
        self.config = SimpleNamespace(L=len(stale) - 1)
        self._gradients, self._losses = gradients, losses
        self.drawn = 0
        self.batches: list[int] = []  # the one that each pass was given
        self.rows_done = 0  # in the latest pass

    def next_batch(self) -> tuple[np.ndarray, np.ndarray]:
        self.drawn += 1
        tokens = np.full((2, 3), self.drawn - 1, np.int32)
        return tokens, tokens + 1

    def accumulate(
        self, tokens: np.ndarray, targets: np.ndarray, scale: float, block_done: Callable[..., Any]
    ) -> float:
        if not np.array_equal(targets, tokens + 1):
            raise ValueError("these targets do not belong to these tokens")
        self.batches.append(int(tokens[0, 0]))
        batch, self.rows_done = self.batches[-1] % len(self._losses), 0
        for row in (*reversed(range(self.config.L)), -1):
            self.buffer[row] += np.float32(scale) * self._gradients[batch, row]
            self.rows_done += 1
            if row >= 0:
                block_done(row)
        return float(self._losses[batch])


def scripted_step(
    stale: np.ndarray, gradients: np.ndarray, losses: np.ndarray
) -> list[dict[str, Any]]:
    """`gradients` is (W, passes, L + 1, n), `losses` (W, passes), and `stale` the last step's."""
    from gpt2lib.distributed.parallel import accumulate

    def work(thread: ThreadRank) -> dict[str, Any]:
        engine: Any = _Scripted(stale, gradients[thread.rank], losses[thread.rank])
        loader: Any = SimpleNamespace(next_batch=engine.next_batch, B=2, T=3)
        loader.rank, loader.world_size = thread.rank, thread.world_size
        grads, reductions = engine.grads, []

        def reduce(layer: int | None) -> None:
            reductions.append((layer, len(engine.batches), engine.rows_done))
            thread.all_reduce([engine.buffer[-1 if layer is None else layer]])

        loss = accumulate(engine, loader, losses.shape[1], meeting_of(thread), reduce)
        thread.wait()
        return {
            "loss": loss,
            "grads": engine.buffer,
            "replaced": engine.grads is not grads,
            "batches": engine.batches,
            "drawn": engine.drawn,
            "reductions": reductions,
        }

    return run_threads(work, len(losses))


def real_steps(job: dict[str, Any], W: int, passes: int, steps: int) -> list[Any]:
    """For each rank, each step's loss and gradient, from real processes and a real model."""
    from gpt2lib.distributed.spawn import run_ranks

    function = "gpt2course.lessons.a4_data_parallel.probes.ranks.gradients"
    results = run_ranks(function, W, job["device"], None, job=job, passes=passes, steps=steps)
    return [[(loss, np.array(grads)) for loss, grads in rank] for rank in results]
