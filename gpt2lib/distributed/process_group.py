"""What ranks do together: a process group shares small values, and a communicator arrays.

Here are the two interfaces, and their forms for a job of one rank. `sockets` and `backends` have
those for several.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Protocol, TypeVar

from gpt2lib.arrays import Array

Result = TypeVar("Result")


class RendezvousFailed(RuntimeError):
    """The ranks did not all come together."""


class ProcessGroup(Protocol):
    rank: int
    world_size: int

    def share(self, value: Any) -> list[Any]:
        """Every rank's value, in the order of the ranks. It is a barrier too. Values are JSON's."""

    def leave(self) -> None:
        """End in good order. Every rank calls it."""

    def abort(self, status: int) -> NoReturn:
        """End this rank at once, and with it the others."""


class SingleProcess:
    rank, world_size = 0, 1

    def share(self, value: Any) -> list[Any]:
        return [value]

    def leave(self) -> None:
        pass

    def abort(self, status: int) -> NoReturn:
        raise SystemExit(status)


class Communicator(Protocol):
    """Arrays are flat, and a rank's slice of one is given by `shard_bounds`.

    Every rank makes the same calls in the same order. Each call only starts its work: leave the
    arrays alone until `wait`.
    """

    rank: int
    world_size: int

    def all_reduce(self, arrays: Sequence[Array]) -> None:
        """Replace each float32 array by its sum over the ranks."""

    def reduce_scatter(self, slices: Sequence[Array], arrays: Sequence[Array]) -> None:
        """Write this rank's slice of each float32 array's sum over the ranks."""

    def all_gather(self, arrays: Sequence[Array]) -> None:
        """Each rank has its own slice of each array right. Fill in the others'."""

    def exchange(self, outgoing: Array, to: int, incoming: Array, source: int) -> None:
        """Send to one rank while receiving from another."""

    def wait(self) -> None:
        """Work that comes after this sees the results of all that was started."""


class OneRank:
    rank, world_size = 0, 1

    def all_reduce(self, arrays: Sequence[Array]) -> None:
        pass

    def reduce_scatter(self, slices: Sequence[Array], arrays: Sequence[Array]) -> None:
        for mine, array in zip(slices, arrays, strict=True):
            mine[...] = array

    def all_gather(self, arrays: Sequence[Array]) -> None:
        pass

    def exchange(self, outgoing: Array, to: int, incoming: Array, source: int) -> None:
        incoming[...] = outgoing

    def wait(self) -> None:
        pass


class Refused(Exception):
    """Training cannot go on, for a reason that every rank has been told."""


def on_every_rank(group: ProcessGroup, work: Callable[[], Any]) -> list[Any]:
    """Every rank's result. If any met bad input or a failing disk, all raise Refused."""
    try:
        outcome = [None, work()]
    except (OSError, ValueError, MemoryError) as error:
        outcome = [str(error), None]
    outcomes = group.share(outcome)
    for rank, (problem, _) in enumerate(outcomes):
        if problem is not None:
            raise Refused(f"rank {rank}: {problem}" if rank else problem)
    return [result for _, result in outcomes]


def on_this_rank(group: ProcessGroup, work: Callable[[], Result]) -> Result:
    """As `on_every_rank`, but each keeps its own result, which need not be JSON."""
    results: list[Result] = []
    on_every_rank(group, lambda: results.append(work()))
    return results[0]
