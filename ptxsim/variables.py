"""Gives each variable of a kernel its place in memory."""

import re
from collections.abc import Iterator

import numpy as np

from ptxsim.datatypes import BITS, DTYPES, size_of
from ptxsim.errors import Unsupported
from ptxsim.memory import SPACES, TAG_SHIFT, Buffer, Place, pack, window_address
from ptxsim.names import is_struct, shared_layout, variable_name
from ptxsim.parser import parse_number
from ptxsim.ptx import Address, Function, Instruction, Module, Symbol, Variable, items_of


def _mentioned(kernel: Function) -> Iterator[str]:
    for instruction in (item for item in kernel.body if isinstance(item, Instruction)):
        for item in (item for operand in instruction.operands for item in items_of(operand)):
            base = item.base if isinstance(item, Address) else item
            if isinstance(base, Symbol):
                yield base.name


class Variables:
    def __init__(self, module: Module, kernel: Function, source: str) -> None:
        self._source = source
        used = set(_mentioned(kernel))
        declared = [*module.variables, *kernel.variables, *kernel.parameters]
        declared = [v for v in declared if v.space != "shared" or v.name in used]
        # Every `extern __shared__` array is the same memory: the first of the shared buffers.
        dynamic = [v for v in declared if v.space == "shared" and v.size == 0]
        self._of = {
            space: [v for v in declared if v.space == space and v not in dynamic]
            for space in SPACES
        }
        self._of["shared"].insert(0, [*dynamic, Variable("dynamic", "shared", "b8", 0)][0])
        self.places = {
            variable.name: Place(space, window_address(space, index), variable.size)
            for space, variables in self._of.items()
            for index, variable in enumerate(variables)
        } | {variable.name: Place("shared", window_address("shared", 0), 0) for variable in dynamic}
        # __device__ and __constant__ variables keep their values from launch to launch.
        self.persistent = {
            space: [(variable_name(v.name), self._initial(v)) for v in self._of[space]]
            for space in ("global", "const")
        }

    def _initial(self, variable: Variable) -> np.ndarray:
        words = np.zeros(variable.size // size_of(variable.type), BITS[size_of(variable.type)])
        for i, text in enumerate(variable.initial):
            words[i] = self._value(text, variable) % (1 << 8 * words.itemsize)
        return words.view(np.uint8)

    def _value(self, text: str, variable: Variable) -> int:
        if match := re.fullmatch(r"(0x[0-9A-Fa-f]+)\((.*)\)", text):  # one byte of a pointer
            mask = int(match[1], 16)
            return (self._value(match[2], variable) & mask) // (mask & -mask)
        if text[0] in "-0123456789":
            value = parse_number(text).value
            if isinstance(value, float):
                return int.from_bytes(np.array(value, DTYPES[variable.type]).tobytes(), "little")
            return value
        match = re.fullmatch(r"(generic\()?([\w$]+)\)?(\+\d+)?", text)
        if not match:
            raise Unsupported(f"the initial value `{text}` of {variable_name(variable.name)}", 0)
        place = self.places.get(match[2])
        if place is None:  # a function's address; calling through it is refused where that happens
            return 0
        tag = SPACES.index(place.space) << TAG_SHIFT if match[1] else 0
        return tag + place.address + int(match[3] or 0)

    def buffers(self, space: str, dynamic_size: int = 0) -> list[Buffer]:
        variables = self._of[space]
        sizes = [variable.size or dynamic_size for variable in variables]
        buffers = []
        for variable, size, start in zip(variables, sizes, pack(sizes), strict=False):
            name = variable_name(variable.name)
            dtype, row = shared_layout(self._source, name) if space == "shared" else (None, 0)
            padded = space == "shared" and is_struct(self._source, name)
            buffers.append(Buffer(name, size, start, dtype, 0, row, variable.alignment * padded))
        return buffers
