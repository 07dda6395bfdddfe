"""Cuts a kernel into basic blocks, and orders them so that diverged threads meet again.

The scheduler always runs the earliest block that has threads. With every block after those that
lead to it, and a loop's exits after the whole loop, threads on a short path wait for the rest.
"""

import graphlib
import re
from dataclasses import dataclass, field
from functools import cached_property

from scipy.sparse import dok_array
from scipy.sparse.csgraph import connected_components

from ptxsim.ptx import Instruction, Label, Symbol

# These end a block, since threads may part, or have to wait for one another.
JUMPS = {"bra", "brx", "ret", "exit"}
_WAITS = re.compile(
    r"(bar|barrier)\.(?!.*arrive)|mbarrier\.\w+_wait|wgmma\.mma_async"
    r"|(shfl|vote|match|redux|elect|ldmatrix|stmatrix|mma|wmma|setmaxnreg)\."
)


@dataclass(eq=False)
class Block:
    body: list[Instruction] = field(default_factory=list)
    last: Instruction | None = None  # a jump or a wait
    next: "Block | None" = None  # where threads go that do not jump; None to leave the kernel
    targets: list["Block"] = field(default_factory=list)
    loop: list["Block"] = field(default_factory=list)  # if this is a loop's end: all its blocks
    rank: int = 0

    @property
    def successors(self) -> list["Block"]:
        return [*self.targets, *([self.next] if self.next else [])]

    @cached_property
    def reaches(self) -> set["Block"]:
        return _reachable_from(self)


def _reachable_from(start: Block) -> set[Block]:
    found: set[Block] = set()
    frontier = start.successors
    while frontier:
        if (block := frontier.pop()) not in found:
            found.add(block)
            frontier += block.successors
    return found


def _cut(body: list[Instruction | Label]) -> list[Block]:
    blocks = [Block()]
    labelled: dict[str, Block] = {}
    tables: dict[str, list[str]] = {}  # a switch's list of labels
    label = ""

    def begin(falls_through: bool) -> None:
        blocks.append(Block())
        blocks[-2].next = blocks[-1] if falls_through else None

    jumped_to = {name for item in body if isinstance(item, Instruction) for name in _symbols(item)}
    for item in body:
        if isinstance(item, Label):
            label = item.name
            if label in jumped_to:
                begin(falls_through=True)
                labelled[label] = blocks[-1]
        elif item.opcode == ".branchtargets":
            tables[label] = _symbols(item)
        elif item.mnemonic in JUMPS or _WAITS.match(item.opcode):
            blocks[-1].last = item
            begin(falls_through=item.mnemonic not in JUMPS or item.guard is not None)
        else:
            blocks[-1].body.append(item)
    for block in blocks:
        if block.last and block.last.mnemonic in ("bra", "brx"):
            (name,) = _symbols(block.last)
            block.targets = [labelled[target] for target in tables.get(name, [name])]
    return blocks


def _symbols(instruction: Instruction) -> list[str]:
    return [operand.name for operand in instruction.operands if isinstance(operand, Symbol)]


def _order(blocks: list[Block], head: Block | None) -> list[Block]:
    """Topological order, with each loop kept together. Edges back to `head` are left out."""
    index = {block: i for i, block in enumerate(blocks)}
    edges = [
        (index[b], index[s]) for b in blocks for s in b.successors if s in index and s is not head
    ]
    graph = dok_array((len(blocks), len(blocks)), dtype=bool)
    for edge in edges:
        graph[edge] = True
    group_of = connected_components(graph.tocsr(), connection="strong")[1].tolist()

    groups: dict[int, list[Block]] = {}
    for block, group in zip(blocks, group_of, strict=True):
        groups.setdefault(group, []).append(block)
    sorter = graphlib.TopologicalSorter[int](dict.fromkeys(groups, ()))
    entrances, loops = {}, set()
    for source, target in edges:
        if group_of[source] == group_of[target]:
            loops.add(group_of[source])
        else:
            sorter.add(group_of[target], group_of[source])
            entrances[group_of[target]] = blocks[target]

    ordered = []
    for group in sorter.static_order():
        members = groups[group]
        ordered += _loop(members, entrances.get(group, members[0])) if group in loops else members
    return ordered


def _loop(members: list[Block], head: Block) -> list[Block]:
    """The loop's blocks, then a new one where all its threads gather before going round again."""
    ordered = _order(members, head)
    end = Block(next=head, loop=ordered)
    for block in ordered:
        block.next = end if block.next is head else block.next
        block.targets = [end if target is head else target for target in block.targets]
    return [*ordered, end]


def basic_blocks(body: list[Instruction | Label]) -> list[Block]:
    """The kernel's blocks by rank, the entry first."""
    blocks = _cut(body)
    entry = blocks[0]
    reachable = _reachable_from(entry) | {entry}
    ordered = _order([block for block in blocks if block in reachable], None)
    for rank, block in enumerate(ordered):
        block.rank = rank
    return ordered
