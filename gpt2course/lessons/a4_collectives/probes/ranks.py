"""What the ranks of A4/01_collectives run. Rank r starts with rows[r]."""

import zlib
from typing import Any

import numpy as np

from gpt2course.lessons.a4_collectives.probes.timing import placed
from gpt2lib.arrays import Array, scratch, to_host
from gpt2lib.distributed.collectives import ring_all_reduce, ring_reduce_scatter
from gpt2lib.distributed.parallel import all_bounds
from gpt2lib.distributed.process_group import Communicator, ProcessGroup

Rows = list[list[float]]


def three_collectives(
    meeting: ProcessGroup, communicator: Communicator, rows: Rows, where: str = "cpu"
) -> dict[str, list[float]]:
    row = placed(np.array(rows[meeting.rank], np.float32), where)
    start, stop = all_bounds(len(row), meeting.world_size)[meeting.rank]
    summed, mine, gathered = row.copy(), scratch(row, (stop - start,)), row.copy()

    communicator.all_reduce([summed])  # each takes a list, to do several arrays at once
    communicator.reduce_scatter([mine], [row])
    communicator.all_gather([gathered])
    communicator.wait()

    results = {"all-reduce": summed, "reduce-scatter": mine, "all-gather": gathered}
    return {name: array.tolist() for name, array in results.items()}


def first_half(meeting: ProcessGroup, communicator: Communicator, rows: Rows) -> list[float]:
    row = np.array(rows[meeting.rank], np.float32)
    ring_reduce_scatter(row, communicator)
    return list(row.tolist())


class _Counting:
    """A communicator that counts the numbers which `exchange` sends."""

    def __init__(self, communicator: Communicator) -> None:
        self._communicator, self.sent = communicator, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._communicator, name)

    def exchange(self, outgoing: Array, to: int, incoming: Array, source: int) -> None:
        self.sent += outgoing.size
        self._communicator.exchange(outgoing, to, incoming, source)


def ring_and_built_in(
    meeting: ProcessGroup, communicator: Communicator, n: int, where: str = "cpu"
) -> dict[str, float]:
    ring = placed(np.random.default_rng(meeting.rank).standard_normal(n, np.float32), where)
    built_in = ring.copy()
    counting: Any = _Counting(communicator)
    ring_all_reduce(ring, counting)
    communicator.all_reduce([built_in])
    communicator.wait()
    gap = float(abs(ring - built_in).max())
    return {"sent": counting.sent, "checksum": zlib.crc32(to_host(ring).tobytes()), "gap": gap}


def every_collective(
    meeting: ProcessGroup, communicator: Communicator, cases: list[Rows], where: str
) -> list[dict[str, list[float]]]:
    results = []
    for rows in cases:
        row = placed(np.array(rows[meeting.rank], np.float32), where)
        ring_all_reduce(row, communicator)
        built_in = three_collectives(meeting, communicator, rows, where)
        results.append(built_in | {"ring": row.tolist()})
    return results
