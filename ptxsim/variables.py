"""Gives each variable of a kernel its place in memory."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ptxsim.datatypes import BITS, DTYPES, size_of
from ptxsim.errors import Unsupported
from ptxsim.memory import (
    GRID_BARRIER,
    RESERVED,
    SPACES,
    TAG_SHIFT,
    Buffer,
    PackedSpace,
    Place,
    pack,
    window_address,
)
from ptxsim.names import is_struct, shared_layout, variable_name
from ptxsim.parser import parse_number
from ptxsim.ptx import Address, Function, Instruction, Module, Register, Symbol, Variable, items_of

_ADDED = {  # by the special register that points to it
    "%reserved_smem_offset_1": Variable(RESERVED, "shared", "b8", 288),
    "%envreg2": Variable(GRID_BARRIER, "global", "b8", 8),
}
_LIBRARY = re.compile(r"_ZN(\d+_INTERNAL\w*?)?(4cuda|3cub|6thrust)")


def _mentioned(kernel: Function) -> Iterator[str]:
    for instruction in (item for item in kernel.body if isinstance(item, Instruction)):
        for item in (item for operand in instruction.operands for item in items_of(operand)):
            base = item.base if isinstance(item, Address) else item
            if isinstance(base, Symbol | Register):
                yield base.name


class Variables:
    def __init__(self, module: Module, kernel: Function, source: str) -> None:
        self._source = source
        used = set(_mentioned(kernel))
        added = [v for register, v in _ADDED.items() if register in used]
        declared = [*module.variables, *kernel.variables, *kernel.parameters]
        # NVIDIA's libraries declare thousands of constants.
        optional = {v.name for v in declared if v.space == "shared" or _LIBRARY.match(v.name)}
        declared = [v for v in declared if v.name in used or v.name not in optional] + added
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
        }
        opcodes = (item.opcode for item in kernel.body if isinstance(item, Instruction))
        self.packed = any(o.startswith(("wgmma", "cp.async.bulk.tensor")) for o in opcodes)
        if self.packed:
            self._pack_shared(max((variable.alignment for variable in dynamic), default=1))
        self.places |= {v.name: self.places[self._of["shared"][0].name] for v in dynamic}
        if scratch := self.places.get(RESERVED):
            self.places["%reserved_smem_offset_1"] = scratch
        if barrier := self.places.get(GRID_BARRIER):
            for register, half in zip((1, 2), divmod(barrier.address, 1 << 32), strict=True):
                self.places[f"%envreg{register}"] = Place("global", half, 0)
        # __device__ and __constant__ variables keep their values from launch to launch.
        self.persistent = {
            space: [(variable_name(v.name), self._initial(v)) for v in self._of[space]]
            for space in ("global", "const")
        }

    def _pack_shared(self, dynamic_alignment: int) -> None:
        dynamic, *static = self._of["shared"]
        end = 0
        for variable in [*static, replace(dynamic, alignment=dynamic_alignment)]:
            start = end + PackedSpace.GAP + -end % max(variable.alignment, 16)
            self.places[variable.name] = Place("shared", start, variable.size)
            end = start + variable.size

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
            skew = self.places[variable.name].address if space == "shared" and self.packed else 0
            buffers.append(Buffer(name, size, start, dtype, skew, row, variable.alignment * padded))
        return buffers
