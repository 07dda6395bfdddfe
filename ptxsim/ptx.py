"""What a PTX file is made of. PTX is the assembly language that CUDA C++ compiles to."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Register:
    name: str
    type: str  # as declared; "special" for %tid.x and its kin
    negated: bool = False


@dataclass(frozen=True)
class Number:
    value: int | float
    size: int = 0  # for 0f3F800000 and the like, the value is a float's bits, of this many bytes


@dataclass(frozen=True)
class Symbol:
    """A variable, a label or a function."""

    name: str


@dataclass(frozen=True)
class Address:
    base: Register | Symbol | Number
    offset: int


@dataclass(frozen=True)
class Group:
    """{a, b}, (a, b) or a|b."""

    items: tuple["Operand", ...]


Operand = Register | Number | Symbol | Address | Group


def items_of(operand: Operand) -> tuple[Operand, ...]:
    return operand.items if isinstance(operand, Group) else (operand,)


@dataclass(frozen=True)
class Instruction:
    opcode: str  # "ld.global.v4.f32"
    operands: tuple[Operand, ...]
    line: int  # in the student's source
    guard: Register | None = None  # only threads for which this is true execute it
    merged: bool = False  # the compiler made it from several lines, so `line` is a neighbour's

    @property
    def mnemonic(self) -> str:
        return self.opcode.partition(".")[0]


@dataclass(frozen=True)
class Label:
    name: str


@dataclass(frozen=True)
class Variable:
    name: str
    space: str  # global, const, shared, local or param
    type: str
    size: int  # in bytes; 0 for dynamic shared memory
    initial: tuple[str, ...] = ()
    alignment: int = 1


@dataclass
class Function:
    name: str
    parameters: list[Variable]
    results: list[Variable]
    body: list[Instruction | Label] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    max_threads: int = 1024


@dataclass
class Module:
    functions: dict[str, Function] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)
