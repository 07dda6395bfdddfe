"""Probes for A4/03_zero. A piece travels as (name, layer, start, stop), and a slice as its ends."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from gpt2course.lessons.a4_data_parallel.probes import meeting_of
from gpt2course.lessons.common.probes.threads import ThreadRank, run_threads


class _Engine:
    """The optimiser's half of an engine. `rounding` stands for what bf16 does to each weight."""

    def __init__(self, weights: np.ndarray, rounding: np.ndarray) -> None:
        from gpt2lib.architecture import layout_of
        from gpt2lib.config import Config

        self.weights, self._rounding = weights, rounding
        self.layout = layout_of(Config(P=1, V=1, L=2, NH=1, C=1, Vp=1))  # says what decays

    def squared_norm(self, grads: np.ndarray) -> float:
        return float(np.square(grads, dtype=np.float64).sum())

    def adamw(self, state: Any, offset: int, step: int, settings: Any, grad_scale: float) -> None:
        weights, masters, m, v, grads = state
        if len({len(array) for array in state}) > 1:
            raise ValueError(f"the five arrays differ in length: {[len(a) for a in state]}")
        if not len(weights):
            raise ValueError("there is nothing to launch a kernel on")
        if not isinstance(offset, int | np.integer):
            raise TypeError(f"offset must be an integer, not {type(offset).__name__}")
        lr, beta1, beta2, eps, weight_decay = settings
        grads *= grad_scale
        m += (1 - beta1) * (grads - m)
        v += (1 - beta2) * (grads * grads - v)
        direction = m / (1 - beta1**step) / (np.sqrt(v / (1 - beta2**step)) + eps)
        masters -= lr * (direction + weight_decay * masters)
        weights[...] = masters + self._rounding.take(offset + np.arange(len(m)), mode="wrap")


def bounds(cases: list[tuple[int, int]]) -> list[list[Any]]:
    """Every rank's bounds, for each (n, world size)."""
    from gpt2lib.distributed.parallel import shard_bounds

    return [[shard_bounds(n, rank, W) for rank in range(W)] for n, W in cases]


def owned(pieces: list[Any], rank: int, world_size: int) -> list[Any]:
    from gpt2lib.distributed.parallel import Piece, owned_slices

    return [
        (o.name, (o.in_model.start, o.in_model.stop), (o.in_state.start, o.in_state.stop))
        for o in owned_slices([Piece(*piece) for piece in pieces], rank, world_size)
    ]


def norm(grads: np.ndarray, stale: list[np.ndarray]) -> list[Any]:
    """Each rank's norm, and its buffer afterwards. The buffers are stale until the ranks wait."""
    from gpt2lib.distributed.parallel import sharded_norm

    def work(me: ThreadRank) -> Any:
        mine = stale[me.rank]
        engine: Any = _Engine(np.empty(0), np.empty(0))
        names = "rank", "world_size", "all_reduce", "all_gather", "exchange", "wait"
        communicator: Any = SimpleNamespace(**{name: getattr(me, name) for name in names})
        me.reduce_scatter([mine], [grads[me.rank]])
        return sharded_norm(engine, mine, meeting_of(me), communicator), mine

    return run_threads(work, len(grads))


def update(
    weights: np.ndarray,
    rounding: np.ndarray,
    states: list[dict[str, Any]],
    slices: list[list[Any]],
    pieces: list[Any],
    step: int,
    settings: list[float],
    grad_scale: float,
) -> list[dict[str, Any]]:
    """What each rank holds after the update, and how it used the communicator."""
    from gpt2lib.distributed.parallel import Owned, Piece, RankState, sharded_update
    from gpt2lib.interfaces import AdamW

    def work(me: ThreadRank) -> dict[str, Any]:
        engine: Any = _Engine(weights.copy(), rounding)
        state, layout = RankState(**states[me.rank]), [Piece(*piece) for piece in pieces]
        mine = [Owned(name, slice(*there), slice(*here)) for name, there, here in slices[me.rank]]
        sharded_update(engine, state, mine, layout, me, step, AdamW(*settings), grad_scale)
        gathered = [n for call, sizes in me.record if call == "all_gather" for n in sizes]
        calls = {"gathered": gathered, "unfinished": bool(me.pending)}
        return state._asdict() | calls | {"weights": engine.weights}

    return run_threads(work, len(states))


def update_in_processes(world_size: int, device: str, **job: Any) -> list[Any]:
    from gpt2lib.distributed.spawn import run_ranks

    function = "gpt2course.lessons.a4_zero.probes.ranks.update"
    return run_ranks(function, world_size, device, None, where=device, **job)
