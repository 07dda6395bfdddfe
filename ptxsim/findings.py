"""The bugs that a launch turned up."""

from dataclasses import dataclass

from ptxsim.geometry import Dim3, Geometry

# A kernel that has made this many bad accesses is stopped: more would only repeat them.
FAULT_LIMIT = 200


@dataclass
class Finding:
    """`kind` is out-of-bounds, misaligned, race, divergent-barrier, uninitialized, hang, mbarrier,
    invalid, assert or non-finite. It is the first of its kind on its line."""

    kind: str
    line: int
    message: str
    thread: Dim3
    block: Dim3
    buffer: str | None = None
    other_line: int | None = None  # the other side of a race, or the other barrier

    def __str__(self) -> str:
        return f"{self.kind} at line {self.line}: {self.message}"


class Stop(Exception):
    """Ends the launch early, after a finding that makes going on pointless."""


class Findings:
    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._found: dict[tuple[object, ...], Finding] = {}
        self._faults = 0

    def add(
        self,
        kind: str,
        line: int,
        lane: int,
        did: str,
        buffer: str | None = None,
        other_line: int | None = None,
    ) -> None:
        """`lane` counts from the start of the launch; `did` goes on from "thread 3 of block 0"."""
        key = (kind, frozenset((line, other_line)), buffer)
        if key not in self._found:
            message = f"{self._geometry.describe(lane)} {did}"
            thread, block = self._geometry.locate(lane)
            self._found[key] = Finding(kind, line, message, thread, block, buffer, other_line)
        self._faults += kind in ("out-of-bounds", "misaligned")
        if self._faults >= FAULT_LIMIT:
            raise Stop

    def all(self) -> list[Finding]:
        """A read that beat its write for want of a barrier is told once, as the race."""
        found = list(self._found.values())
        raced = {(f.buffer, n) for f in found if f.kind == "race" for n in (f.line, f.other_line)}
        return [f for f in found if f.kind != "uninitialized" or (f.buffer, f.line) not in raced]
