"""From PTX text to a Module, with each instruction tied to a line of the student's source."""

import math
import re
from collections.abc import Container, Iterator

from ptxsim.datatypes import DTYPES, size_of
from ptxsim.errors import Unsupported
from ptxsim.ptx import (
    Address,
    Function,
    Group,
    Instruction,
    Label,
    Module,
    Number,
    Operand,
    Register,
    Symbol,
    Variable,
)

_NAME = r"[%$\w]+"
_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_FUNCTION = re.compile(
    rf"\.(?:entry|func)\s*(?:\((?P<results>[^)]*)\))?\s*(?P<name>{_NAME})\s*"
    r"(?:\((?P<parameters>[^)]*)\))?(?P<directives>[^{;]*)(?P<opens>[{;])"
)
_VARIABLE = re.compile(
    r"\.(?P<space>global|const|shared|local|param)\b(?P<attributes>(?:\s*\.\w+|\s+\d+)*)\s+"
    rf"(?P<name>{_NAME})(?P<dimensions>(?:\[\d*\])*)\s*(?:=(?P<initial>[^;]*))?"
)
_STATEMENT = re.compile(rf"\s*(\.loc\b[^\n]*|[{{}}]|{_NAME}\s*:(?!:)|[^;]*;)")
_INSTRUCTION = re.compile(rf"(?:@(!?{_NAME})\s+)?([\w.:]+)(.*);", re.DOTALL)
_OPERAND = re.compile(r"\[[^\]]*\]|\{[^}]*\}|\([^)]*\)|[^,\s][^,]*")
_WITH_COORDINATES = re.compile(r"\[([^\]{]*),\s*(\{[^}]*\})\s*\]")  # read as two operands
_LOCATION = re.compile(r"\.loc\s+(\d+\s+\d+\s+\d+)(?:.*inlined_at\s+(\d+\s+\d+\s+\d+))?")


def parse_number(text: str) -> Number:
    if re.fullmatch(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", text):
        return Number(int(text[2:], 16), size=len(text) // 2 - 1)
    try:
        return Number(int(text.rstrip("Uu"), 0))
    except ValueError:
        return Number(float(text))


def _variable(match: re.Match[str], name: str) -> Variable:
    words = re.findall(r"\.(\w+)", match["attributes"])
    type = next((word for word in words if word in DTYPES), "b8")
    lengths = [int(n or 0) for n in re.findall(r"\[(\d*)\]", match["dimensions"])]
    lengths += [int(word[1]) for word in words if word in ("v2", "v4")]
    initial = tuple(re.findall(r"[^\s{},]+", match["initial"] or ""))
    aligned = re.search(r"\.align\s+(\d+)", match["attributes"])
    size, alignment = size_of(type) * math.prod(lengths), int(aligned[1]) if aligned else 1
    return Variable(name, match["space"], type, size, initial, alignment)


def _variables(text: str | None) -> list[Variable]:
    return [_variable(match, match["name"]) for match in _VARIABLE.finditer(text or "")]


class _Lines:
    """Follows .loc directives. Code from a header or a wrapper takes the line of its call."""

    def __init__(self, file: int, wrappers: Container[int]) -> None:
        self._file, self._wrappers = file, wrappers
        self._seen: dict[tuple[int, ...], int] = {}
        self.line, self.merged = 0, False

    def move(self, directive: str) -> None:
        match = _LOCATION.match(directive)
        assert match
        place, caller = (tuple(map(int, (part or "").split())) for part in match.groups())
        line = place[1] if self._is_own(place) else 0
        line = line or (self._line_of(caller) if caller else 0)
        self.merged = not line
        self.line = self._seen[place] = line or self.line

    def _line_of(self, place: tuple[int, ...]) -> int:
        return place[1] if self._is_own(place) else self._seen.get(place, 0)

    def _is_own(self, place: tuple[int, ...]) -> bool:
        return place[0] == self._file and place[1] > 0 and place[1] not in self._wrappers


class _Body:
    """Parses one function. Braces open scopes, so each declared name is given a unique one."""

    def __init__(self, function: Function, lines: _Lines) -> None:
        self.function, self.lines = function, lines
        self.scopes: list[dict[str, Register | Symbol]] = []
        self.declared = 0

    def parse(self, text: str, start: int) -> int:
        """Reads from the opening brace at `start`; returns the position after the closing one."""
        statements = list(_statements(text, start))
        labels = _labels_by_scope([statement for statement, _ in statements])
        for index, (statement, _) in enumerate(statements):
            if statement == "{":
                self.scopes.append({name: Symbol(self._unique(name)) for name in labels[index]})
            elif statement == "}":
                self.scopes.pop()
            else:
                self._statement(statement)
        return statements[-1][1]

    def _unique(self, name: str) -> str:
        self.declared += 1
        return name if len(self.scopes) <= 1 and name[0] == "_" else f"{name}#{self.declared}"

    def _statement(self, text: str) -> None:
        if text.endswith(":"):
            self.function.body.append(Label(self._name(text[:-1].strip()).name))
        elif re.match(r"\.loc\b", text):
            self.lines.move(text)
        elif text.startswith(".reg"):
            self._registers(text)
        elif match := _VARIABLE.match(text):
            symbol = self.scopes[-1][match["name"]] = Symbol(self._unique(match["name"]))
            self.function.variables.append(_variable(match, symbol.name))
        elif not text.startswith((".pragma", ".callprototype", ";")):
            self._instruction(text)

    def _registers(self, text: str) -> None:
        match = re.fullmatch(r"\.reg\s*\.(\w+)\s+(.*);", text, re.DOTALL)
        if not match or match[1] not in DTYPES:
            raise Unsupported(f"the register declaration `{text}`", self.lines.line)
        for name, count in re.findall(rf"({_NAME})(?:<(\d+)>)?", match[2]):
            for one in [f"{name}{i}" for i in range(int(count))] if count else [name]:
                self.scopes[-1][one] = Register(self._unique(one), match[1])

    def _instruction(self, text: str) -> None:
        match = _INSTRUCTION.fullmatch(text)
        if not match:
            raise Unsupported(f"`{text}`", self.lines.line)
        guard = self._operand(match[1]) if match[1] else None
        assert guard is None or isinstance(guard, Register)
        listed = _WITH_COORDINATES.sub(r"[\1], \2", match[3])
        operands = tuple(self._operand(part) for part in _OPERAND.findall(listed))
        line, merged = self.lines.line, self.lines.merged
        self.function.body.append(Instruction(match[2], operands, line, guard, merged))

    def _name(self, name: str) -> Register | Symbol:
        for scope in reversed(self.scopes):
            if name in scope:
                return scope[name]
        return Register(name, "special") if name[0] == "%" or name == "WARP_SZ" else Symbol(name)

    def _operand(self, text: str) -> Operand:
        text = text.strip()
        if text[0] in "{(" or "|" in text:
            parts = re.split(r"[,|]", text.strip("{}()"))
            return Group(tuple(self._operand(part) for part in parts if part.strip()))
        if text[0] == "[" or (text[0] not in "+-0123456789" and "+" in text):
            base, *offsets = text.strip("[]").split("+")
            start = self._operand(base)
            if not isinstance(start, Register | Symbol | Number):
                raise Unsupported(f"the address {text} (a texture or surface?)", self.lines.line)
            return Address(start, sum(int(offset, 0) for offset in offsets))
        if text[0] in "-0123456789":
            return parse_number(text)
        named = self._name(text.lstrip("!"))
        if text[0] == "!" and isinstance(named, Register):
            return Register(named.name, named.type, negated=True)
        return named


def _statements(text: str, position: int) -> Iterator[tuple[str, int]]:
    depth = 0
    while match := _STATEMENT.match(text, position):
        position = match.end()
        yield match[1].strip(), position
        depth += {"{": 1, "}": -1}.get(match[1], 0)
        if depth == 0:
            return


def _labels_by_scope(statements: list[str]) -> dict[int, list[str]]:
    """For each opening brace, the labels directly inside it: a jump may precede its label."""
    labels: dict[int, list[str]] = {}
    open_scopes = []
    for index, statement in enumerate(statements):
        if statement == "{":
            open_scopes.append(labels.setdefault(index, []))
        elif statement == "}":
            open_scopes.pop()
        elif statement.endswith(":"):
            open_scopes[-1].append(statement[:-1].strip())
    return labels


def parse(ptx: str, wrappers: Container[int] = ()) -> Module:
    text = _COMMENT.sub(lambda match: match[1] or "", ptx).replace(".attribute(.managed)", "")
    source = re.search(r'\.file\s+(\d+)\s+"[^"]*kernel\.cu"', text)
    module, position = Module(), 0
    while match := _FUNCTION.search(text, position):
        module.variables += _variables(text[position : match.start()])
        position = match.end()
        if match["opens"] == "{":
            parameters, results = _variables(match["parameters"]), _variables(match["results"])
            function = module.functions[match["name"]] = Function(
                match["name"], parameters, results
            )
            if bound := re.search(r"\.maxntid([\d\s,]+)", match["directives"]):
                function.max_threads = math.prod(map(int, bound[1].split(",")))
            body = _Body(function, _Lines(int(source[1]) if source else -1, wrappers))
            position = body.parse(text, match.end() - 1)
    module.variables += _variables(text[position:].partition(".section")[0])
    return module
