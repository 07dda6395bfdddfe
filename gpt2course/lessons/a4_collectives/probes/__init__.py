"""Probes for A4/01_collectives. Ranks are threads, so that a deadlock is reported at once."""

import json
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpt2course.lessons.common.probes.threads import Deadlock, Mismatch, ThreadRank, run_threads


class _OnDevice(np.ndarray):
    """Stands for an array on a GPU. As with CuPy's, what numpy makes from one is another."""

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        made = super().__array_function__(function, types, args, kwargs)
        return made.view(_OnDevice) if type(made) is np.ndarray else made


class _Exchanges:
    """A communicator with `exchange` and `wait` alone, and as unforgiving as a real one may be."""

    def __init__(self, thread: ThreadRank) -> None:
        self.rank, self.world_size, self._thread = thread.rank, thread.world_size, thread
        self._sending: list[tuple[np.ndarray, bytes]] = []

    def exchange(self, outgoing: np.ndarray, to: int, incoming: np.ndarray, source: int) -> None:
        if not (isinstance(outgoing, np.ndarray) and isinstance(incoming, np.ndarray)):
            raise Mismatch("outgoing and incoming must be arrays")
        if incoming.dtype != outgoing.dtype:
            raise Mismatch(f"the types differ: {outgoing.dtype} out, and {incoming.dtype} in")
        if not (isinstance(outgoing, _OnDevice) and isinstance(incoming, _OnDevice)):
            raise Mismatch("a plain numpy array is not in the memory where `array` lives")
        if np.shares_memory(outgoing, incoming):
            raise Mismatch("outgoing and incoming overlap")
        self._thread.exchange(outgoing, to, incoming, source)
        self._sending.append((outgoing, outgoing.tobytes()))
        incoming[...] = np.nan  # until `wait`

    def wait(self) -> None:
        if any(array.tobytes() != sent for array, sent in self._sending):
            raise Mismatch("an array was changed while it was being sent")
        self._sending.clear()
        self._thread.wait()


def ring(name: str, rows: np.ndarray) -> dict[str, Any]:
    """Each rank's array afterwards, its exchanges, and whether it left one unfinished."""
    from gpt2lib.distributed import collectives

    def work(thread: ThreadRank) -> tuple[list[Any], bool]:
        getattr(collectives, name)(rows[thread.rank].view(_OnDevice), _Exchanges(thread))
        return thread.record, bool(thread.pending)

    records, unfinished = zip(*run_threads(work, len(rows)), strict=True)
    return {"rows": rows, "records": records, "unfinished": any(unfinished)}


def bounds(n: int, W: int) -> list[tuple[int, int]]:
    """The slices are the library's to choose: a later exercise defines them."""
    from gpt2lib.distributed.parallel import all_bounds

    return all_bounds(n, W)


def _join_as(thread: ThreadRank, fresh_id: bytes) -> dict[str, Any]:
    from gpt2lib.distributed.collectives import nccl_communicator

    seen: dict[str, Any] = {"made": False, "joins": [], "stuck in": "", "returned": False}
    communicator = object()

    def get_unique_id() -> bytes:
        seen["made"] = True
        return fresh_id

    def share(value: Any) -> list[Any]:
        seen["stuck in"] = "share"
        return [json.loads(text) for text in thread.share(json.dumps(value))]

    def join(ndev: int, commId: bytes, rank: int) -> object:
        if not isinstance(commId, bytes):
            raise TypeError(f"the id must be bytes, not {type(commId).__name__}")
        seen["stuck in"] = "NcclCommunicator"
        seen["joins"].append((ndev, commId, rank))
        thread.all_reduce([np.zeros(1)])  # joining waits for everybody
        thread.wait()
        return communicator

    nccl = SimpleNamespace(get_unique_id=get_unique_id, NcclCommunicator=join)
    meeting: Any = SimpleNamespace(rank=thread.rank, world_size=thread.world_size, share=share)
    try:
        returned = nccl_communicator(nccl, meeting)
    except Deadlock:
        return seen
    return seen | {"stuck in": "", "returned": returned is communicator}


def join(ids: list[bytes]) -> list[dict[str, Any]]:
    """What each rank did with a stand-in for NCCL, which would give rank r the id ids[r]."""
    return run_threads(lambda thread: _join_as(thread, ids[thread.rank]), len(ids))


def real_ranks(cases: list[np.ndarray], device: str) -> list[Any]:
    from gpt2lib.distributed.spawn import run_ranks

    program = "gpt2course.lessons.a4_collectives.probes.ranks.every_collective"
    listed = [rows.tolist() for rows in cases]
    return run_ranks(program, len(cases[0]), device, None, cases=listed, where=device)
