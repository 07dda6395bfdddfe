"""Ranks as threads, for checks: they start at once, keep a record, and report a deadlock.

As with a real communicator, a call only starts its work. Results land at `wait`.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

import numpy as np


class Deadlock(RuntimeError):
    """Every rank that is still running waits for something that will never come."""


class Mismatch(RuntimeError):
    """The ranks did not make matching calls."""


class _Post:
    """Where ranks leave things for each other."""

    def __init__(self, world_size: int) -> None:
        self._running = world_size
        self._items: dict[Hashable, Any] = {}
        self._waiting: dict[int, Hashable] = {}
        self._changed = threading.Condition()

    def put(self, key: Hashable, item: Any) -> None:
        with self._changed:
            self._items[key] = item
            self._changed.notify_all()

    def get(self, rank: int, key: Hashable, what: str) -> Any:
        with self._changed:
            self._waiting[rank] = key
            try:
                while key not in self._items:
                    stuck = [k for k in self._waiting.values() if k not in self._items]
                    if len(stuck) == self._running:
                        raise Deadlock(f"rank {rank} waits for ever for {what}")
                    self._changed.wait()
                return self._items[key]
            finally:
                del self._waiting[rank]

    def leave(self) -> None:
        with self._changed:
            self._running -= 1
            self._changed.notify_all()


class ThreadRank:
    """Both a meeting and a communicator. `record` has each call's name and its arrays' sizes."""

    def __init__(self, rank: int, world_size: int, post: _Post) -> None:
        self.rank, self.world_size, self._post = rank, world_size, post
        self.record: list[tuple[str, list[int]]] = []
        self.pending: list[Callable[[], None]] = []  # started, and not yet waited for
        self._counts: dict[Hashable, int] = defaultdict(int)

    def _next(self, channel: Hashable) -> tuple[Hashable, int]:
        self._counts[channel] += 1
        return channel, self._counts[channel]

    def _from_all(self, turn: Hashable, what: str) -> list[Any]:
        ranks = range(self.world_size)
        return [self._post.get(self.rank, (turn, r), f"rank {r} to call {what}") for r in ranks]

    def share(self, value: Any) -> list[Any]:
        self.record.append(("share", []))
        turn = self._next("share")
        self._post.put((turn, self.rank), value)
        return self._from_all(turn, "share")

    def _collective(self, name: str, array: np.ndarray, land: Callable[[list[Any]], None]) -> None:
        turn = self._next("collective")
        self._post.put((turn, self.rank), (name, array.copy()))

        def finish() -> None:
            calls = self._from_all(turn, name)
            if len({(called, theirs.shape) for called, theirs in calls}) > 1:
                told = ", ".join(f"{called} of {theirs.size}" for called, theirs in calls)
                raise Mismatch(f"the ranks' calls differ: {told}")
            land([theirs for _, theirs in calls])

        self.pending.append(finish)

    def _slice(self, n: int, rank: int) -> slice:
        return slice(n * rank // self.world_size, n * (rank + 1) // self.world_size)

    def all_reduce(self, arrays: Sequence[np.ndarray]) -> None:
        self.record.append(("all_reduce", [array.size for array in arrays]))
        for array in _listed(arrays):
            self._collective("all_reduce", array, _sum_into(array, slice(None)))

    def reduce_scatter(self, slices: Sequence[np.ndarray], arrays: Sequence[np.ndarray]) -> None:
        self.record.append(("reduce_scatter", [array.size for array in arrays]))
        for mine, array in zip(slices, _listed(arrays), strict=True):
            land = _sum_into(mine, self._slice(len(array), self.rank))
            self._collective("reduce_scatter", array, land)

    def all_gather(self, arrays: Sequence[np.ndarray]) -> None:
        self.record.append(("all_gather", [array.size for array in arrays]))
        for array in _listed(arrays):

            def land(copies: list[np.ndarray], array: np.ndarray = array) -> None:
                parts = [theirs[self._slice(len(array), r)] for r, theirs in enumerate(copies)]
                array[...] = np.concatenate(parts)

            self._collective("all_gather", array, land)

    def exchange(self, outgoing: np.ndarray, to: int, incoming: np.ndarray, source: int) -> None:
        if not (0 <= to < self.world_size and 0 <= source < self.world_size):
            raise Mismatch(f"to={to} and source={source} must be ranks, 0 to {self.world_size - 1}")
        self.record.append(("exchange", [outgoing.size, to, incoming.size, source]))
        self._post.put((self._next(("to", to))[1], self.rank, to), outgoing.copy())
        key = self._next(("from", source))[1], source, self.rank

        def finish() -> None:
            sent = self._post.get(self.rank, key, f"a message from rank {source}")
            if sent.nbytes != incoming.nbytes:
                raise Mismatch(f"{sent.nbytes} bytes were sent, but {incoming.nbytes} expected")
            incoming[...] = sent.view(incoming.dtype)

        self.pending.append(finish)

    def wait(self) -> None:
        self.record.append(("wait", []))
        while self.pending:
            self.pending.pop(0)()

    def leave(self) -> None:
        pass

    def abort(self, status: int) -> NoReturn:
        raise SystemExit(status)


def _listed(arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
    if isinstance(arrays, np.ndarray):
        raise TypeError("a collective takes a list of arrays, not one array")
    return arrays


def _sum_into(target: np.ndarray, part: slice) -> Callable[[list[np.ndarray]], None]:
    return lambda copies: np.copyto(target, np.sum(copies, axis=0)[part])


def run_threads(work: Callable[[ThreadRank], Any], world_size: int) -> list[Any]:
    """Each rank's result. Of the ranks' exceptions it raises the one that caused the others."""
    post = _Post(world_size)
    results: list[Any] = [None] * world_size
    errors: list[BaseException] = []

    def be(rank: int) -> None:
        try:
            results[rank] = work(ThreadRank(rank, world_size, post))
        except BaseException as error:
            errors.append(error)
        finally:
            post.leave()

    threads = [threading.Thread(target=be, args=(r,), daemon=True) for r in range(world_size)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Deadlock))
    return results
