"""Atomic operations. Lanes that share an address take their turns in the order of their numbers."""

from collections.abc import Callable

import numpy as np

from ptxsim.datatypes import DTYPES, PAIRS, size_of
from ptxsim.detectors.shadow import ATOMIC, SWAP
from ptxsim.instructions.convert import take_space
from ptxsim.instructions.decoder import Lanes, Op, Run, spread
from ptxsim.instructions.rounding import flush
from ptxsim.instructions.transfer import read_all, take_ordering
from ptxsim.machine import Machine
from ptxsim.memory import Access

Update = Callable[..., np.ndarray]


def _compare_and_swap(old: np.ndarray, expected: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.where(old == expected, new, old)


_UPDATES: dict[str, Update] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "exch": lambda old, new: new,
    "cas": _compare_and_swap,
}


def _in_turn(access: Access, update: Update, operands: list[np.ndarray], old: np.ndarray) -> None:
    """Apply each lane's update, and leave in `old` what each found."""
    order = np.argsort(access.places, kind="stable")
    places, starts, counts = np.unique(access.places[order], return_index=True, return_counts=True)
    current = access.space.read(places, old.dtype, old.shape[1])
    if isinstance(update, np.ufunc) and len(places) < counts.max():  # few addresses, long queues
        for i, queue in enumerate(np.split(order, starts[1:])):
            steps = np.concatenate([current[i : i + 1], operands[0][queue]])
            totals = update.accumulate(steps, dtype=old.dtype)
            old[queue], current[i] = totals[:-1], totals[-1]
    else:
        for turn in range(counts.max()):
            waiting = np.flatnonzero(counts > turn)
            lanes = order[starts[waiting] + turn]
            old[lanes] = current[waiting]
            current[waiting] = update(current[waiting], *(values[lanes] for values in operands))
    access.space.write(places, current)


def atomic(op: Op) -> Run:
    space, ordering = take_space(op), take_ordering(op)
    name, type = op.need(*_UPDATES), op.take_type()
    op.take("noftz")
    width, count = size_of(type), 2 if type in PAIRS else 1
    op.access = space, width
    write = op.writer(op.operands[0], type) if op.name == "atom" else None
    where, *sources = op.operands[1:] if write else op.operands
    address, readers = op.address(where, space), [op.reader(source, type) for source in sources]
    action = SWAP if name in ("cas", "exch") else ATOMIC

    def run(machine: Machine, lanes: Lanes) -> None:
        if ordering in ("release", "acq_rel"):
            machine.launch.order.fence(lanes)
        operands = [spread(read(machine, lanes), lanes).reshape(-1, count) for read in readers]
        found = read_all([], lanes, DTYPES[type], count)
        for access in machine.resolve(
            space, lanes, address(machine, lanes), width, op.line, action
        ):
            machine.observe(access, action, pairs=False)
            old, own = found[access.chosen], [values[access.chosen] for values in operands]
            if type == "f32" and access.space.name == "global":  # there, subnormals count as zero
                own = [flush(values) for values in own]
            _in_turn(access, _UPDATES[name], own, old)
            found[access.chosen] = old
        if write:
            write(machine, lanes, found if type in PAIRS else found[:, 0])

    return run


DECODERS: dict[str, Callable[[Op], Run]] = {"atom": atomic, "red": atomic}
