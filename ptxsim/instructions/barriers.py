"""__syncthreads and __syncwarp, named barriers, and mbarriers."""

from collections.abc import Callable, Iterator

import numpy as np

from ptxsim.detectors.order import Agent
from ptxsim.detectors.shadow import READ, WRITE
from ptxsim.findings import Stop
from ptxsim.gates import Mbarrier, NamedBarrier
from ptxsim.instructions.convert import take_space
from ptxsim.instructions.decoder import Collective, Lanes, Op, Run, Wait, Waiter, spread
from ptxsim.instructions.transfer import take_ordering
from ptxsim.machine import Machine
from ptxsim.memory import Access
from ptxsim.ptx import Number, Operand

# For each mbarrier that some lanes name: it, and which of the lanes those are.
Finder = Callable[[Machine, Lanes], Iterator[tuple[Mbarrier, np.ndarray]]]


def _warp_barrier(machine: Machine, lanes: Lanes, masks: np.ndarray) -> list[np.ndarray]:
    machine.launch.order.warp_barrier(lanes, masks)
    return []


def _named_barrier(op: Op, waits: bool) -> Run | Wait:
    op.needs_vector_clocks = True
    readers = [op.reader(operand, "s32") for operand in (*op.operands, Number(0))[:2]]

    def arrive(machine: Machine, lanes: Lanes) -> list[Waiter]:
        numbers, sizes = (spread(read(machine, lanes), lanes) for read in readers)
        if (bad := (numbers >> 4 != 0) | (sizes % 32 != 0)).any():
            did = "names a barrier outside 0 to 15, or a count that is not a multiple of 32"
            machine.stop("invalid", op.line, lanes[bad.argmax()], did)
        keys, waiters = lanes // machine.geometry.padded * 16 + numbers, []
        for key, first in zip(*np.unique(keys, return_index=True), strict=True):
            gate = machine.named_barriers.get(key)
            if gate is None or gate.is_over:
                gate = NamedBarrier(machine, *divmod(int(key), 16), int(sizes[first]) or None)
                machine.named_barriers[key] = gate
            gate.arrive(lanes[keys == key])
            waiters.append(Waiter(gate, lanes[keys == key]))
        return waiters

    def pass_by(machine: Machine, lanes: Lanes) -> None:
        arrive(machine, lanes)

    return Wait(arrive) if waits else pass_by


def barrier(op: Op) -> Run | Collective | Wait:
    if op.take("warp"):
        op.need("sync")
        mask = op.reader(op.operands[0], "b32")
        return Collective(_warp_barrier, [mask], [], mask)
    if "cluster" in op.modifiers:
        op.refuse()
    op.take("cta")
    op.take("aligned")
    step = op.need("sync", "arrive", "red")
    reduce = op.need("popc", "and", "or") if step == "red" else None
    if len(op.operands) != (3 if reduce else 1) or op.operands[1 if reduce else 0] != Number(0):
        return op.refuse(" on a named barrier") if reduce else _named_barrier(op, step == "sync")

    def compute(machine: Machine, lanes: Lanes, *votes: np.ndarray) -> list[np.ndarray]:
        machine.launch.order.barrier(lanes)
        if not reduce:
            return []
        blocks = lanes // machine.geometry.padded
        ayes = np.bincount(blocks, votes[0])[blocks]
        return [{"popc": ayes, "or": ayes > 0, "and": ayes == np.bincount(blocks)[blocks]}[reduce]]

    if not reduce:
        return Collective(compute, [], [])
    result = op.writer(op.operands[0], op.need("u32", "pred"))
    return Collective(compute, [op.reader(op.operands[2], "pred")], [result])


def _reach(op: Op, operand: Operand, space: str, action: int) -> Callable[[Machine, Lanes], Access]:
    """To the race detector, setting an mbarrier up is a write, and using it a read."""
    op.needs_vector_clocks, op.access = True, op.access or ("shared", 8)
    address = op.address(operand, space)

    def reach(machine: Machine, lanes: Lanes) -> Access:
        accesses = machine.resolve(space, lanes, address(machine, lanes), 8, op.line, action)
        if sum(len(access.lanes) for access in accesses) < len(lanes):
            raise Stop  # the address has been reported
        if accesses[0].space.name != "shared" or len(accesses) > 1:
            machine.stop("invalid", op.line, lanes[0], "uses an mbarrier outside shared memory")
        # Threads that all set one up alike do no harm, as threads that store one value do none.
        same = np.zeros((len(lanes), 8), np.uint8) if action == WRITE else None
        machine.launch.races.check(accesses[0], action, same)
        return accesses[0]

    return reach


def mbarrier_finder(op: Op, operand: Operand, space: str) -> Finder:
    reach = _reach(op, operand, space, READ)

    def find(machine: Machine, lanes: Lanes) -> Iterator[tuple[Mbarrier, np.ndarray]]:
        access = reach(machine, lanes)
        for place, i in zip(*np.unique(access.places, return_index=True), strict=True):
            if place not in machine.mbarriers:
                did = f"uses {access.describe(i)}, which no mbarrier.init has set up"
                machine.stop("uninitialized", op.line, lanes[i], did)
            yield machine.mbarriers[place], np.flatnonzero(access.places == place)

    return find


def _initialise(op: Op, space: str) -> Run:
    reach, count = _reach(op, op.operands[0], space, WRITE), op.reader(op.operands[1], "u32")

    def run(machine: Machine, lanes: Lanes) -> None:
        access, counts = reach(machine, lanes), spread(count(machine, lanes), lanes).tolist()
        access.space.write(access.places, np.zeros((len(lanes), 8), np.uint8))
        for i, place in enumerate(access.places.tolist()):
            name, agent = access.describe(i), Agent("load", int(access.addresses[i]))
            name = name if "[" in name else f"the mbarrier at {name}"
            machine.mbarriers[place] = Mbarrier(machine, name, agent, counts[i], op.line)

    return run


def _arrive(op: Op, space: str, arrives: bool, expects: bool) -> Run:
    write = op.writer(op.operands[0], "b64") if arrives else None
    where, *rest = op.operands[arrives:]
    find, amount = mbarrier_finder(op, where, space), op.reader([*rest, Number(1)][0], "u32")

    def run(machine: Machine, lanes: Lanes) -> None:
        amounts, phases = spread(amount(machine, lanes), lanes), np.zeros(len(lanes), np.uint64)
        for gate, own in find(machine, lanes):
            total = int(amounts[own].sum())
            if expects:
                gate.expect(lanes[own[0]], total, op.line)
            if arrives:
                phases[own] = gate.arrive(lanes[own], len(own) if expects else total, op.line)
        if write:
            write(machine, lanes, phases)  # the "state", whose bits PTX leaves open

    return run


def _wait(op: Op, space: str) -> Wait:
    op.take("parity")
    find, state = mbarrier_finder(op, op.operands[1], space), op.reader(op.operands[2], "u32")

    def begin(machine: Machine, lanes: Lanes) -> list[Waiter]:
        parities = spread(state(machine, lanes), lanes) & 1
        return [
            Waiter(gate, lanes[own[parities[own] == parity]], parity)
            for gate, own in find(machine, lanes)
            for parity in np.unique(parities[own]).tolist()
        ]

    return Wait(begin, op.writer(op.operands[0], "pred"))


def mbarrier(op: Op) -> Run | Wait:
    step = op.need("init", "inval", "arrive", "expect_tx", "test_wait", "try_wait")
    space = take_space(op)
    take_ordering(op)
    op.take("cluster")
    op.need("b64")
    if step == "init":
        return _initialise(op, space)
    if step == "inval":
        find = mbarrier_finder(op, op.operands[0], space)

        def invalidate(machine: Machine, lanes: Lanes) -> None:
            gone = [gate for gate, _ in find(machine, lanes)]
            machine.mbarriers = {
                place: gate
                for place, gate in machine.mbarriers.items()
                if not any(gate is other for other in gone)
            }

        return invalidate
    if step.endswith("wait"):
        return _wait(op, space)
    op.take("noComplete")
    return _arrive(op, space, step == "arrive", step == "expect_tx" or bool(op.take("expect_tx")))


DECODERS: dict[str, Callable[[Op], Run | Collective | Wait]] = {
    "bar": barrier,
    "barrier": barrier,
    "mbarrier": mbarrier,
}
