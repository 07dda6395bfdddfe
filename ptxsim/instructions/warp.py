"""Shuffles and votes: the instructions in which a warp's threads exchange values."""

from collections.abc import Callable

import numpy as np

from ptxsim.geometry import WARP
from ptxsim.instructions.decoder import Collective, Lanes, Op, Run
from ptxsim.machine import Machine
from ptxsim.ptx import items_of

_POISON = 0xFFFFFFFF
_BIT = np.uint32(1) << np.arange(WARP, dtype=np.uint32)


def ballot(machine: Machine, lanes: Lanes) -> np.ndarray:
    """For each warp, a word with a bit for each of these lanes that is in it."""
    present = np.zeros(machine.size, bool)
    present[lanes] = True
    return np.packbits(present, bitorder="little").view(np.uint32)


def _neighbours(
    machine: Machine, lanes: Lanes, masks: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(lanes, 32) each: the values in each lane's warp, and which of them take part."""
    everyone = np.zeros(machine.size, values.dtype)
    everyone[lanes] = values
    members = masks & ballot(machine, lanes)[lanes >> 5]
    return everyone.reshape(-1, WARP)[lanes >> 5], members[:, None] & _BIT != 0


def shuffle(op: Op) -> Collective:
    op.need("sync")
    mode, type = op.need("up", "down", "bfly", "idx"), op.need("b32")

    def compute(machine: Machine, lanes: Lanes, *inputs: np.ndarray) -> list[np.ndarray]:
        values, distance, limits, masks = inputs
        machine.launch.order.share_acquired(lanes, WARP)  # the value may be a ticket
        me, distance = lanes & 31, (distance & 31).astype(np.int64)
        segment = (limits >> 8 & 31).astype(np.int64)  # the bits that a shuffle's `width` fixes
        edge = (me & segment) | (limits & 31 & ~segment)
        source = {
            "up": me - distance,
            "down": me + distance,
            "bfly": me ^ distance,
            "idx": (me & segment) | (distance & ~segment),
        }[mode]
        inside = source >= edge if mode == "up" else source <= edge
        source = np.where(inside, source, me)
        everyone = np.empty(machine.size, np.uint32)
        everyone[lanes] = values
        present = (masks & ballot(machine, lanes)[lanes >> 5]) >> source & 1 == 1
        if not present.all():
            machine.launch.notes[op.line] = (
                "this shuffle reads from a thread that takes no part in it. On a GPU that value "
                "is undefined; here it has every bit set, which as a float is NaN"
            )
        return [np.where(present, everyone[lanes - me + source], _POISON), inside]

    inputs = [op.reader(operand, type) for operand in op.operands[1:]]
    targets = zip(items_of(op.operands[0]), (type, "pred"), strict=False)
    return Collective(compute, inputs, [op.writer(*target) for target in targets], inputs[-1])


def _across_warp(
    op: Op, function: Callable[..., list[np.ndarray]], source: str, *results: str
) -> Collective:
    """d, a, mask, where d is function(own value, the warp's values, which of those take part)."""
    op.need("sync")

    def compute(
        machine: Machine, lanes: Lanes, values: np.ndarray, masks: np.ndarray
    ) -> list[np.ndarray]:
        return function(values[:, None], *_neighbours(machine, lanes, masks, values))

    inputs = [op.reader(op.operands[1], source), op.reader(op.operands[2], "b32")]
    targets = zip(items_of(op.operands[0]), results, strict=False)
    return Collective(compute, inputs, [op.writer(*target) for target in targets], inputs[1])


def _as_word(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, axis=1, bitorder="little").view(np.uint32)[:, 0]


def vote(op: Op) -> Collective:
    tests: dict[str, Callable[..., list[np.ndarray]]] = {
        "all": lambda own, votes, members: [(votes | ~members).all(axis=1)],
        "any": lambda own, votes, members: [(votes & members).any(axis=1)],
        "uni": lambda own, votes, members: [((votes == own) | ~members).all(axis=1)],
        "ballot": lambda own, votes, members: [_as_word(votes & members)],
    }
    return _across_warp(op, tests[op.need(*tests)], "pred", op.need("pred", "b32"))


def match(op: Op) -> Collective:
    everyone = op.need("any", "all") == "all"

    def function(own: np.ndarray, values: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
        same = _as_word((values == own) & members)
        unanimous = same == _as_word(members)
        return [same * unanimous, unanimous] if everyone else [same]

    return _across_warp(op, function, op.need("b32", "b64"), "b32", "pred")


def reduce_warp(op: Op) -> Collective:
    operations: dict[str, np.ufunc] = {
        **{"add": np.add, "min": np.minimum, "max": np.maximum},
        **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    }
    name, type = op.need(*operations), op.need("u32", "s32", "b32")

    def function(own: np.ndarray, values: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
        neutral = np.zeros_like(own) if name in ("add", "xor") else own
        return [operations[name].reduce(np.where(members, values, neutral), axis=1)]

    return _across_warp(op, function, type, type)


def elect(op: Op) -> Collective:
    op.need("sync")

    def compute(machine: Machine, lanes: Lanes, masks: np.ndarray) -> list[np.ndarray]:
        first = _neighbours(machine, lanes, masks, masks)[1].argmax(axis=1)
        return [first, first == lanes & 31]

    mask = op.reader(op.operands[1], "b32")
    targets = zip(items_of(op.operands[0]), ("b32", "pred"), strict=True)
    return Collective(compute, [mask], [op.writer(*target) for target in targets], mask)


def active_mask(op: Op) -> Run:
    write = op.writer(op.operands[0], op.need("b32"))
    return lambda machine, lanes: write(machine, lanes, ballot(machine, lanes)[lanes >> 5])


def sleep(op: Op) -> Run:
    op.need("u32")
    return lambda machine, lanes: None


DECODERS: dict[str, Callable[[Op], Run | Collective]] = {
    "elect": elect,
    "shfl": shuffle,
    "vote": vote,
    "match": match,
    "redux": reduce_warp,
    "activemask": active_mask,
    "nanosleep": sleep,
}
