"""Turns an instruction's modifiers and operands into functions, once, before the kernel runs."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ptxsim.datatypes import BITS, DTYPES, INTEGERS, PAIRS, bits, is_float, size_of
from ptxsim.errors import Unsupported
from ptxsim.gates import Gate
from ptxsim.geometry import WARP
from ptxsim.instructions.special import special_register
from ptxsim.machine import Machine
from ptxsim.memory import POISON, SPACES, TAG_SHIFT, Place
from ptxsim.ptx import Address, Instruction, Number, Operand, Register, Symbol

Lanes = np.ndarray  # the threads that execute an instruction, in rising order
Run = Callable[[Machine, Lanes], None]
Reader = Callable[[Machine, Lanes], np.ndarray]  # a value per lane, or one for them all
Writer = Callable[[Machine, Lanes, np.ndarray], None]


@dataclass(frozen=True)
class Collective:
    """An instruction that threads execute together. `compute` is called once all have arrived,
    with the machine, their lanes, and each input; it returns the outputs."""

    compute: Callable[..., list[np.ndarray]]
    inputs: list[Reader]
    outputs: list[Writer]
    mask: Reader | None = None  # which threads of the warp; None for the whole block
    whole: int = 0  # it takes a whole warp or warpgroup, of which none may have left the kernel

    def group_of(self, machine: Machine, lanes: Lanes) -> np.ndarray:
        """For each lane, the first of the block, warpgroup or warp that it executes this with."""
        padded = machine.geometry.padded
        return lanes - lanes % padded % (max(self.whole, WARP) if self.mask else padded)


class Waiter(NamedTuple):
    gate: Gate
    lanes: Lanes
    parity: int = 0


@dataclass(frozen=True)
class Wait:
    """An instruction that holds threads at a gate. With an `answer`, it may also say "not yet"."""

    begin: Callable[[Machine, Lanes], list[Waiter]]
    answer: Writer | None = None


def _storage(register: Register) -> np.dtype:
    return DTYPES["pred"] if register.type == "pred" else BITS[size_of(register.type)]


def _contents(machine: Machine, register: Register) -> np.ndarray:
    if register.name not in machine.registers:
        dtype = _storage(register)
        fill = 0 if register.type == "pred" else POISON
        fresh = np.full(machine.size * dtype.itemsize, fill, np.uint8)
        machine.registers[register.name] = fresh.view(dtype)
    return machine.registers[register.name]


def _as_type(raw: np.ndarray, type: str) -> np.ndarray:
    if raw.itemsize != size_of(type):
        raw = raw.astype(BITS[size_of(type)])
    return raw.view(DTYPES[type]).reshape(-1, 2) if type in PAIRS else raw.view(DTYPES[type])


def _constant(number: Number, type: str) -> np.ndarray:
    if type == "pred":
        return np.array([number.value != 0])
    if number.size and number.size != size_of(type):
        value = np.array([number.value], BITS[number.size]).view(f"f{number.size}")
        return value.astype(DTYPES[type])
    if isinstance(number.value, float):
        return np.array([number.value]).astype(DTYPES[type])
    return _as_type(np.array([number.value % (1 << 64)], np.uint64), type)


def spread(values: np.ndarray, lanes: Lanes) -> np.ndarray:
    """A value for each lane, from what may be one for them all."""
    return values if len(values) == len(lanes) else np.repeat(values, len(lanes), axis=0)


class Op:
    """An instruction being decoded. Each modifier must be taken, or the instruction is refused."""

    def __init__(self, instruction: Instruction, symbols: Mapping[str, Place]) -> None:
        self.instruction, self.line = instruction, instruction.line
        self.name, *self.modifiers = instruction.opcode.split(".")
        self.operands = instruction.operands
        self._symbols = symbols
        self.access: tuple[str, int] | None = None  # the space and width of a memory instruction
        self.weight = 1  # how many plain ones of those it takes as long as
        self.needs_vector_clocks = False  # see detectors/order.py

    def refuse(self, why: str = "") -> NoReturn:
        raise Unsupported(f"`{self.instruction.opcode}`{why}", self.line)

    def constant(self, index: int) -> int:
        operand = self.operands[index] if index < len(self.operands) else None
        if not isinstance(operand, Number):
            self.refuse(f" without a constant as operand {index + 1}")
        return int(operand.value)

    def take(self, *choices: str) -> str | None:
        """Removes and returns the first modifier that is one of these."""
        found = next((modifier for modifier in self.modifiers if modifier in choices), None)
        if found is not None:
            self.modifiers.remove(found)
        return found

    def need(self, *choices: str) -> str:
        return self.take(*choices) or self.refuse()

    def take_type(self, allowed: Container[str] = DTYPES) -> str:
        return self.need(*(modifier for modifier in self.modifiers if modifier in allowed))

    @property
    def is_floating(self) -> bool:
        return any(is_float(modifier) for modifier in self.modifiers)

    def reader(self, operand: Operand, type: str) -> Reader:
        if isinstance(operand, Number):
            constant = _constant(operand, type)
            return lambda machine, lanes: constant
        if isinstance(operand, Register) and operand.type == "special":
            if operand.name in self._symbols:  # it holds the address of memory that the driver adds
                return self.reader(Symbol(operand.name), type)
            special = special_register(operand.name, self.line)
            return lambda machine, lanes: _as_type(special(machine, lanes), type)
        if isinstance(operand, Register):
            return self._register_reader(operand, type)
        if isinstance(operand, Symbol):
            return self.reader(Number(self.variable(operand).address), type)
        if isinstance(operand, Address) and isinstance(operand.base, Symbol):
            return self.reader(Number(self.variable(operand.base).address + operand.offset), type)
        self.refuse(" with operands of this form")

    def _register_reader(self, register: Register, type: str) -> Reader:
        def read(machine: Machine, lanes: Lanes) -> np.ndarray:
            raw = _contents(machine, register)
            raw = raw if len(lanes) == machine.size else raw.take(lanes)
            return ~raw if register.negated else _as_type(raw, type)

        return read

    def writer(self, operand: Operand, type: str) -> Writer:
        if operand == Symbol("_"):
            return lambda machine, lanes, values: None
        if not isinstance(operand, Register) or operand.type == "special":
            self.refuse(" with a destination of this form")
        dtype, storage, pair = DTYPES[type], _storage(operand), type in PAIRS

        def write(machine: Machine, lanes: Lanes, values: np.ndarray) -> None:
            values = values.astype(dtype, copy=False)
            fresh = values.base is None and len(values) == machine.size
            if pair:
                values = np.ascontiguousarray(values).view(storage).reshape(-1)
            elif dtype.itemsize == storage.itemsize:
                values = values.view(storage)
            else:  # a narrow result in a wide register: a signed one keeps its sign
                values = (values if type in INTEGERS else bits(values)).astype(storage)
            if fresh:
                machine.registers[operand.name] = values
            else:
                _contents(machine, operand)[lanes] = values

        return write

    def variable(self, symbol: Symbol) -> Place:
        if symbol.name not in self._symbols:
            raise Unsupported(f"the address of `{symbol.name}` (a function pointer?)", self.line)
        return self._symbols[symbol.name]

    def address(self, operand: Operand, space: str) -> Reader:
        """Reads an int64 address for each lane."""
        if not isinstance(operand, Address):
            self.refuse(" with operands of this form")
        base, offset = self.reader(operand.base, "s64"), operand.offset
        if isinstance(operand.base, Symbol) and space == "generic":
            offset += SPACES.index(self.variable(operand.base).space) << TAG_SHIFT
        if isinstance(operand.base, Register) and size_of(operand.base.type) == 4:
            return lambda machine, lanes: (base(machine, lanes) + offset) & 0xFFFFFFFF
        return lambda machine, lanes: spread(base(machine, lanes) + offset, lanes)

    def elementwise(self, function: Callable[..., Any], result: str, *sources: str) -> Run:
        """d = function(a, b, ...), for operands of these types."""
        if len(self.operands) != 1 + len(sources):
            self.refuse(f" with {len(self.operands)} operands")
        write = self.writer(self.operands[0], result)
        readers = [self.reader(o, type) for o, type in zip(self.operands[1:], sources, strict=True)]

        def run(machine: Machine, lanes: Lanes) -> None:
            write(machine, lanes, function(*[read(machine, lanes) for read in readers]))

        return run
