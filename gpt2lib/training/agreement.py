"""Work that can fail on one rank only, after which all must stop together."""

from collections.abc import Callable
from typing import Any, TypeVar

from gpt2lib.distributed.meeting import Meeting

Result = TypeVar("Result")


class Refused(Exception):
    """Training cannot go on, for a reason that every rank has been told."""


def on_every_rank(meeting: Meeting, work: Callable[[], Any]) -> list[Any]:
    """Every rank's result. If any met bad input or a failing disk, all raise Refused."""
    try:
        outcome = [None, work()]
    except (OSError, ValueError, MemoryError) as error:
        outcome = [str(error), None]
    outcomes = meeting.share(outcome)
    for rank, (problem, _) in enumerate(outcomes):
        if problem is not None:
            raise Refused(f"rank {rank}: {problem}" if rank else problem)
    return [result for _, result in outcomes]


def on_this_rank(meeting: Meeting, work: Callable[[], Result]) -> Result:
    """As `on_every_rank`, but each keeps its own result, which need not be JSON."""
    results: list[Result] = []
    on_every_rank(meeting, lambda: results.append(work()))
    return results[0]
