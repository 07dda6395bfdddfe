"""Loads, stores and asynchronous copies."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ptxsim.datatypes import DTYPES, is_float, size_of
from ptxsim.detectors.shadow import READ, SWAP, WRITE
from ptxsim.instructions.convert import take_space
from ptxsim.instructions.decoder import Lanes, Op, Run, spread
from ptxsim.machine import Copy, Machine
from ptxsim.memory import POISON, Access
from ptxsim.ptx import Number, items_of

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
            machine.launch.races.fence(lanes)
        values = np.stack([spread(read(machine, lanes), lanes) for read in readers], axis=1)
        for access in machine.resolve(space, lanes, address(machine, lanes), width, op.line, WRITE):
            action = SWAP if _is_signal(ordering, access) else WRITE
            if action == SWAP and ordering == "volatile":
                machine.launch.races.check_volatile_store(access, values[access.chosen])
            machine.observe(access, action, values[access.chosen], "store")
            access.space.write(access.places, values[access.chosen])

    return run


def _issue_copy(op: Op) -> Run:
    target_space, source_space = take_space(op), take_space(op)
    size = op.operands[2]
    if (target_space, source_space) != ("shared", "global") or not isinstance(size, Number):
        op.refuse()
    skip_hints(op)
    width = int(size.value)
    op.access = "generic", width
    target, source = op.address(op.operands[0], "shared"), op.address(op.operands[1], "global")
    last = op.operands[3] if len(op.operands) > 3 else size
    is_flag = getattr(last, "type", "") == "pred"  # "ignore the source"
    read_last = op.reader(last, "pred" if is_flag else "u32")

    def run(machine: Machine, lanes: Lanes) -> None:
        given = spread(read_last(machine, lanes), lanes).astype(np.int64)
        valid = width * (1 - given) if is_flag else np.minimum(given, width)  # the rest is zeros
        values, some = np.zeros((len(lanes), width), np.uint8), np.flatnonzero(valid)
        addresses = source(machine, lanes)[some]
        reads = machine.resolve("global", lanes[some], addresses, width, op.line, READ, valid[some])
        for access in reads:
            machine.observe(access, READ)
        values[some] = read_all(reads, some, values.dtype, width)
        values[np.arange(width) >= valid[:, None]] = 0
        for access in machine.resolve(
            "shared", lanes, target(machine, lanes), width, op.line, WRITE
        ):
            machine.observe(access, WRITE, in_flight=True, pairs=False)
            machine.copies.append(
                Copy(access, values[access.chosen], machine.committed[access.lanes])
            )

    return run


def _part(copy: Copy, which: np.ndarray) -> Copy:
    whole = copy.target
    access = replace(
        whole,
        lanes=whole.lanes[which],
        addresses=whole.addresses[which],
        places=whole.places[which],
    )
    return Copy(access, copy.values[which], copy.group[which])


def _wait(machine: Machine, lanes: Lanes, newest_groups_left: int) -> None:
    due_before = np.zeros(machine.size, np.int64)
    due_before[lanes] = machine.committed[lanes] - newest_groups_left
    copies, machine.copies = machine.copies, []
    for copy in copies:
        due = copy.group < due_before[copy.target.lanes]
        if due.any():
            landing = _part(copy, due)
            landing.target.space.write(landing.target.places, landing.values)
            machine.launch.races.landed(landing.target)
        if not due.all():
            machine.copies.append(_part(copy, ~due))


def copy_async(op: Op) -> Run:
    op.need("async")
    step = op.take("commit_group", "wait_group", "wait_all")
    if step is None:
        return _issue_copy(op)
    left = int(op.operands[0].value) if op.operands and isinstance(op.operands[0], Number) else 0

    def run(machine: Machine, lanes: Lanes) -> None:
        if step != "wait_group":
            machine.committed[lanes] += 1
        if step != "commit_group":
            _wait(machine, lanes, left)

    return run


def prefetch(op: Op) -> Run:
    take_space(op)
    op.take("L1", "L2")
    skip_hints(op)
    return lambda machine, lanes: None


def fence(op: Op) -> Run:
    op.take("sc", "acq_rel")
    op.need("cta", "gl", "gpu", "sys")
    return lambda machine, lanes: machine.launch.races.fence(lanes)


DECODERS: dict[str, Callable[[Op], Run]] = {
    "ld": load,
    "ldu": load,
    "st": store,
    "cp": copy_async,
    "prefetch": prefetch,
    "membar": fence,
    "fence": fence,
}
