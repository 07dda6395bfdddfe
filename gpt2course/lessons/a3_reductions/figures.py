"""Figures for A3/02_reductions."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    RED,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table

Fill = Callable[[int, int], str]


def _plain(colour: str, strength: float = 0.22) -> Fill:
    return lambda row, column: tint(colour, strength)


def _marked(marks: np.ndarray, colour: str) -> Fill:
    return lambda row, column: tint(colour, 0.45) if np.atleast_2d(marks)[row, column] else "white"


def _barrier(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    axes.plot(*zip(start, end, strict=True), color=RED, linewidth=2.2, linestyle=(0, (4, 2)))


@figure(
    "Three ways to share out the rows of a matrix. With a thread for each row, a warp's first load "
    "runs down a column. With a warp for each row, it covers neighbouring channels. With a block "
    "for each row and a pack in each thread, one load covers the whole row."
)
def who_reads_what() -> Figure:
    drawn, axes = sheet(53)
    row, channel = np.indices((4, 16))
    plans = [
        ("naive", "a thread for\neach row", row, channel == 0),
        ("coalesced", "a warp for\neach row", 4 * row + channel % 4, channel < 4),
        ("vectorised", "a block for each row,\na pack in each thread", channel // 2, channel >= 0),
    ]
    label(axes, 62, 2.5, "the thread that reads each channel (warps of 4, packs of 2)")
    for number, (name, plan, thread, first) in enumerate(plans):
        top = 6 + 14.5 * number
        label(axes, 2, top + 2.5, name, ha="left", fontweight="bold")
        label(axes, 2, top + 7.3, plan, ha="left", fontsize=11)
        table(axes, (27, top), thread, (4.4, 3), _first_loads(first, thread, row), fontsize=10)
    table(axes, (27, 49), [""], (3, 2.6), _plain(ORANGE, 0.55))
    label(axes, 31, 50.3, "the first warp's first load", ha="left", fontsize=11)
    table(axes, (63, 49), [""], (3, 2.6), _plain(BLUE))
    label(axes, 67, 50.3, "other warps' first loads", ha="left", fontsize=11)
    return drawn


def _first_loads(first: np.ndarray, thread: np.ndarray, rows: np.ndarray) -> Fill:
    # Where thread numbers start again in each row, each row is another block's.
    ours = (thread < 4) & ((rows == 0) | (thread != thread[0]))

    def fill(row: int, column: int) -> str:
        if not first[row, column]:
            return "white"
        return tint(ORANGE, 0.55) if ours[row, column] else tint(BLUE)

    return fill


@figure(
    "Eight lanes sum their numbers in three rounds. In each, every lane adds the value of a "
    "partner, at distance 4, then 2, then 1, and at the end all hold the total."
)
def butterfly(values: Sequence[int]) -> Figure:
    x, lanes = np.array(values), np.arange(len(values))
    rounds = len(x).bit_length() - 1
    drawn, axes = sheet(12 + 12 * rounds)
    left, width = 20, 78 / len(x)
    centres = left + width * (lanes + 0.5)
    for lane in lanes:
        label(axes, centres[lane], 3, f"lane {lane}", fontsize=11)
    for step in range(rounds + 1):
        top, distance = 5.5 + 12 * step, len(x) >> (step + 1)
        feeds_lane_0 = lanes < len(x) >> step
        table(axes, (left, top), x, (width, 4.5), _marked(feeds_lane_0, ORANGE), fontsize=12)
        if not distance:
            break
        label(axes, 2, top + 8.2, f"add the x of\nlane ^ {distance}", ha="left")
        for lane in lanes[::-1]:
            start, end = (centres[lane ^ distance], top + 4.5), (centres[lane], top + 12)
            arrow(axes, start, end, RED if lane < distance else tint(GREY, 0.6))
        x = x + x[lanes ^ distance]
    return drawn


@figure(
    "A block sum in three stages. Each warp sums its lanes and writes one slot of shared memory. "
    "After a barrier, every warp reads all the slots, one to a lane, and sums them."
)
def through_shared_memory(values: np.ndarray) -> Figure:
    """`values` is (warps, lanes), for a toy block with fewer warps than a warp has lanes."""
    warps, lanes = values.shape
    drawn, axes = sheet(49)
    sums, span = values.sum(axis=1), 75 / warps
    cell = ((span - 3) / lanes, 4)
    slots_left = 24 + (72 - 8 * lanes) / 2
    stages = {7: "each thread's x", 14: "warp_sum", 24: "shared memory", 37: "a slot to a lane"}
    for y, text in (stages | {44: "warp_sum"}).items():
        label(axes, 2, y, text, ha="left")
    slots = [*map(str, sums), *"?" * (lanes - warps)]
    table(axes, (slots_left, 22), slots, (8, 4), lambda _, k: tint([*PALETTE[:warps], GREY][k]))
    every_slot = slots_left + 4 * warps
    ends = np.repeat([slots_left, slots_left + 8 * warps], 2)
    axes.plot(ends, [26.3, 27.2, 27.2, 26.3], color=INK, linewidth=1.5)
    for warp, colour in enumerate(PALETTE[:warps]):
        left = 24 + span * warp
        middle = left + (span - 3) / 2
        label(axes, middle, 2.5, f"warp {warp}")
        table(axes, (left, 5), values[warp], cell, _plain(colour))
        table(axes, (left, 12), [sums[warp]] * lanes, cell, _plain(colour))
        arrow(axes, (left + cell[0] / 2, 16), (slots_left + 8 * warp + 4, 22), colour)
        arrow(axes, (every_slot, 27.2), (middle, 35))
        read = np.pad(sums, (0, lanes - warps))
        table(axes, (left, 35), read, cell, lambda _, k: tint(PALETTE[k]) if k < warps else "white")
        table(axes, (left, 42), [sums.sum()] * lanes, cell)
        for y in (9, 39):
            arrow(axes, (middle, y), (middle, y + 3))
    _barrier(axes, (24, 30), (96, 30))
    label(axes, 2, 30, "barrier", ha="left", color=RED)
    return drawn


@figure(
    "Timelines of a fast and a slow warp over two sums. With one barrier, the fast warp writes its "
    "second value before the slow warp has read the first. A second barrier makes it wait."
)
def two_calls() -> Figure:
    drawn, axes = sheet(43)
    timelines: dict[str, tuple[list[float], list[float], list[float]]] = {
        "one barrier in each call": ([21, 45, 61], [29, 77, 93], [37]),
        "two barriers": ([21, 45, 81], [29, 64, 93], [37, 72.5]),
    }
    for number, (title, (fast, slow, barriers)) in enumerate(timelines.items()):
        top = 3 + 20 * number
        label(axes, 2, top, title, ha="left", fontweight="bold")
        for y, name, times in ((top + 6, "fast warp", fast), (top + 13, "slow warp", slow)):
            label(axes, 2, y, name, ha="left")
            axes.plot([14, 99], [y, y], color=GREY, linewidth=1, zorder=0)
            for x, text in zip(times, ("write A", "read A", "write B"), strict=True):
                spoilt = text == "read A" and x > fast[2]
                colour = RED if spoilt else ORANGE if text == "write B" else BLUE
                box(axes, (x, y), (11.5, 4.5), "gets B" if spoilt else text, colour, bold=spoilt)
        for barrier in barriers:
            _barrier(axes, (barrier, top + 2.5), (barrier, top + 16.5))
    arrow(axes, (64, 11.4), (71, 15), RED)
    label(axes, 99, 41, "time →", ha="right", fontsize=11)
    return drawn


@figure(
    "A row held by a block, a pack in each thread. The last thread has no channels and holds "
    "zeros. They leave the row's sum alone, but their squared distances from the mean are not zero."
)
def idle_threads(row: Sequence[int], pack: int, threads: int) -> Figure:
    C, mean = len(row), np.mean(row)
    held = np.pad(row, (0, pack * threads - C)).reshape(threads, pack)
    drawn, axes = sheet(25)
    span = 66 / threads
    cell = ((span - 2) / pack, 4.5)
    squares = (held - mean) ** 2
    label(axes, 2, 10.2, "x", ha="left")
    label(axes, 2, 18.2, f"(x − {mean:g})²", ha="left")
    for thread in range(threads):
        left, busy = 14 + span * thread, thread * pack < C
        name = f"thread {thread}" + ("" if busy else "\nno channels")
        label(axes, left + span / 2 - 1, 7.2, name, va="bottom", fontsize=11)
        table(axes, (left, 8), held[thread], cell, _plain(BLUE if busy else GREY))
        table(axes, (left, 16), squares[thread], cell, _plain(BLUE if busy else RED))
    label(axes, 81, 10.2, f"sum {held.sum():g}: right", ha="left")
    wrong = f"sum {squares.sum():g}, but\nshould be {squares.flat[:C].sum():g}"
    label(axes, 81, 18.2, wrong, ha="left", color=RED)
    return drawn


@figure(
    "Trips between global memory and the kernels. Apart, the residual and layer norm make five, "
    "because the sum is written and read back. Fused, they make four."
)
def fusion() -> Figure:
    drawn, axes = sheet(31)
    for left, title in ((1, "two kernels: five trips"), (53, "fused: four trips")):
        label(axes, left + 23, 2.5, title, fontweight="bold")
        box(axes, (left + 23, 25), (46, 10), "", GREY)
        label(axes, left + 23, 28, "global memory", fontsize=11)
        for place, name in enumerate(("x", "branch", "sum", "out")):
            x = left + 6.5 + 11 * place
            box(axes, (x, 23.5), (9.5, 4.4), name, GREEN if place < 2 else ORANGE)
            if place < 2:
                arrow(axes, (x, 21.3), (x, 12))
            else:
                x -= 3 * (name == "sum" and left == 1)
                arrow(axes, (x, 12), (x, 21.3))
    box(axes, (15.5, 9), (26, 6), "add")
    box(axes, (38.5, 9), (16, 6), "layer norm")
    arrow(axes, (32.5, 21.3), (32.5, 12), RED)
    box(axes, (76, 9), (43, 6), "add, then layer norm, in registers")
    return drawn


@figure(
    "Rows are dealt out in turn to blocks. Each block adds up its own rows and writes one row of "
    "partial sums. A second kernel adds up those."
)
def two_stages(shares: np.ndarray, blocks: int) -> Figure:
    N, C = shares.shape
    drawn, axes = sheet(12 + 4 * N)
    cell, middle = (18 / C, 4), 10 + 2 * N
    partials = np.stack([shares[block::blocks].sum(axis=0) for block in range(blocks)])
    top = middle - 2 * blocks
    table(axes, (11, 10), shares, cell, lambda row, _: tint(PALETTE[row % blocks]))
    table(axes, (47, top), partials, cell, lambda row, _: tint(PALETTE[row]))
    table(axes, (80, middle - 2), partials.sum(axis=0), cell)
    for row in range(N):
        label(axes, 2, 12 + 4 * row, f"row {row}", ha="left", fontsize=11)
        block = row % blocks
        arrow(axes, (29, 12 + 4 * row), (47, top + 2 + 4 * block), PALETTE[block])
    for block in range(blocks):
        arrow(axes, (65, top + 2 + 4 * block), (80, middle), INK)
    label(axes, 20, 5, "each token's share\n(N, C)")
    label(axes, 56, 5, "each block's partial sums\n(blocks, C)")
    label(axes, 89, 5, "the gradient\n(C,)")
    label(axes, 41, 9 + 4 * N, "first kernel", fontsize=11, style="italic")
    label(axes, 72.5, 9 + 4 * N, "second kernel", fontsize=11, style="italic")
    return drawn
