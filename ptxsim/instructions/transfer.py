"""Loads, stores and fences."""

from collections.abc import Callable

import numpy as np

from ptxsim.datatypes import DTYPES, is_float, size_of
from ptxsim.detectors.shadow import READ, SWAP, WRITE
from ptxsim.instructions.convert import take_space
from ptxsim.instructions.decoder import Lanes, Op, Run, spread
from ptxsim.machine import Machine
from ptxsim.memory import POISON, Access
from ptxsim.ptx import items_of

# These change a GPU's speed, and never its results.
_CACHE_HINTS = {
    *("ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "weak", "L1::no_allocate"),
    *(f"L{n}::evict_{when}" for n in "12" for when in ("first", "last", "normal", "unchanged")),
    *(f"L2::{size}B" for size in (64, 128, 256)),
}


def skip_hints(op: Op) -> None:
    while op.take(*_CACHE_HINTS):
        pass


def take_ordering(op: Op) -> str | None:
    op.take("cta", "gpu", "sys")
    return op.take("volatile", "relaxed", "acquire", "release", "acq_rel")


def _shape(op: Op) -> tuple[str, str | None, str, int]:
    """The space, the ordering, the type of each element, and the width of the whole."""
    space, ordering, type = take_space(op), take_ordering(op), op.take_type()
    width = size_of(type) * int((op.take("v2", "v4") or "v1")[1])
    skip_hints(op)
    op.access = space, width
    return space, ordering, f"b{8 * size_of(type)}" if is_float(type) else type, width


def _is_signal(ordering: str | None, access: Access) -> bool:
    """Whether threads use this access to talk. On shared memory, `volatile` is not enough."""
    return ordering is not None and (ordering != "volatile" or access.space.name == "global")


def read_all(accesses: list[Access], lanes: Lanes, dtype: np.dtype, count: int) -> np.ndarray:
    """(lanes, count) values. A lane whose address was bad gets poison."""
    if len(accesses) == 1 and len(accesses[0].lanes) == len(lanes):
        return accesses[0].space.read(accesses[0].places, dtype, count)
    values = np.full((len(lanes), count * dtype.itemsize), POISON, np.uint8).view(dtype)
    for access in accesses:
        values[access.chosen] = access.space.read(access.places, dtype, count)
    return values


def load(op: Op) -> Run:
    space, ordering, type, width = _shape(op)
    address = op.address(op.operands[1], space)
    writers = [op.writer(operand, type) for operand in items_of(op.operands[0])]

    def run(machine: Machine, lanes: Lanes) -> None:
        accesses = machine.resolve(space, lanes, address(machine, lanes), width, op.line, READ)
        needs = machine.launch.needs.get(machine.launch.loads)
        machine.launch.loads += 1
        for access in accesses:
            if _is_signal(ordering, access):
                machine.observe(access, SWAP, counted_as="load")
            else:
                machine.observe(access, READ, needs=None if needs is None else needs[access.chosen])
        values = read_all(accesses, lanes, DTYPES[type], len(writers))
        for write, column in zip(writers, values.T, strict=True):
            write(machine, lanes, np.array(column))

    return run


def store(op: Op) -> Run:
    space, ordering, type, width = _shape(op)
    address = op.address(op.operands[0], space)
    readers = [op.reader(operand, type) for operand in items_of(op.operands[1])]

    def run(machine: Machine, lanes: Lanes) -> None:
        if ordering == "release":
            machine.launch.order.fence(lanes)
        values = np.stack([spread(read(machine, lanes), lanes) for read in readers], axis=1)
        for access in machine.resolve(space, lanes, address(machine, lanes), width, op.line, WRITE):
            action = SWAP if _is_signal(ordering, access) else WRITE
            if action == SWAP and ordering == "volatile":
                machine.launch.races.check_volatile_store(access, values[access.chosen])
            machine.observe(access, action, values[access.chosen], "store")
            access.space.write(access.places, values[access.chosen])

    return run


def prefetch(op: Op) -> Run:
    take_space(op)
    op.take("L1", "L2", "tensormap")
    skip_hints(op)
    return lambda machine, lanes: None


def fence(op: Op) -> Run:
    if op.take("proxy"):
        op.need("async")
        op.needs_vector_clocks = True
        if take_space(op) == "global":
            return lambda machine, lanes: None
        return lambda machine, lanes: machine.launch.order.proxy_fence(lanes)
    if op.take("mbarrier_init"):  # for the other blocks of a cluster, and here there are none
        op.need("release")
        op.need("cluster")
        return lambda machine, lanes: None
    op.take("sc", "acq_rel")
    op.need("cta", "gl", "gpu", "sys")
    return lambda machine, lanes: machine.launch.order.fence(lanes)


DECODERS: dict[str, Callable[[Op], Run]] = {
    "ld": load,
    "ldu": load,
    "st": store,
    "prefetch": prefetch,
    "membar": fence,
    "fence": fence,
}
