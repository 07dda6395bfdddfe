"""Figures for A3/03_matmul."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import Point, arrow, box, label, sheet, table


def _where(chosen: np.ndarray, colour: str) -> Callable[[int, int], str]:
    return lambda row, column: tint(colour, 0.45) if chosen[row, column] else "white"


def _by_number(numbers: np.ndarray) -> Callable[[int, int], str]:
    """A colour for each number, and white for a negative one."""
    return lambda row, column: (
        tint(PALETTE[numbers[row, column] % 7], 0.4) if numbers[row, column] >= 0 else "white"
    )


def _frame(axes: Axes, corner: Point, size: Point, colour: str = INK) -> None:
    axes.add_patch(Rectangle(corner, *size, fill=False, edgecolor=colour, linewidth=2.4))


@figure(
    "One output is a row of x times a row of the weight. Below, both matrices lie flat in "
    "memory, where each of those rows is a run of K neighbouring numbers."
)
def one_output(x: np.ndarray, weight: np.ndarray, row: int, column: int) -> Figure:
    drawn, axes = sheet(56)
    out, K = x @ weight.T, x.shape[1]
    for left, title, values, place, colour in (
        (6, "x (M, K)", x, np.s_[row], BLUE),
        (35, "weight (N, K)", weight, np.s_[column], ORANGE),
        (69, "out (M, N)", out, np.s_[row, column], GREEN),
    ):
        chosen = np.zeros(values.shape, bool)
        chosen[place] = True
        label(axes, left + 3 * values.shape[1], 3, title, fontweight="bold")
        table(axes, (left, 6), values, fill=_where(chosen, colour))
    arrow(axes, (56, 12), (66, 12))
    terms = " + ".join(f"{a:g} × {b:g}" for a, b in zip(x[row], weight[column], strict=True))
    label(axes, 50, 27, f"out[{row}, {column}] = {terms} = {out[row, column]:g}")
    for top, name, values, line, colour in (
        (34, "x", x, row, BLUE),
        (45, "weight", weight, column, ORANGE),
    ):
        places = np.arange(values.size)[None]
        label(axes, 20, top + 2, f"{name} in memory", ha="right")
        table(axes, (22, top), values.ravel(), fill=_where(places // K == line, colour))
        label(axes, 20, top + 6, "index", ha="right", fontsize=10, color="#555555")
        for place in range(values.size):
            label(axes, 25 + 6 * place, top + 6, str(place), fontsize=10, color="#555555")
    return drawn


@figure(
    "A grid of rectangular blocks laid over a matrix. x runs to the right and y downwards, and "
    "the last blocks overhang the right and bottom edges."
)
def grid_over(owners: np.ndarray, grid: tuple[int, int], block: tuple[int, int]) -> Figure:
    """`owners` holds each element's thread, numbered within its block."""
    (M, N), rows, columns = owners.shape, grid[1] * block[1], grid[0] * block[0]
    drawn, axes = sheet(15 + 5 * rows)
    row, column = np.indices((rows, columns))
    blocks = np.where((row < M) & (column < N), row // block[1] * grid[0] + column // block[0], -1)
    texts = np.full((rows, columns), "·", object)
    texts[:M, :N] = owners
    table(axes, (22, 12), texts, (6, 5), _by_number(blocks))
    width, height = 6 * block[0], 5 * block[1]
    for y, x in np.ndindex(grid[1], grid[0]):
        _frame(axes, (22 + x * width, 12 + y * height), (width, height))
    for x in range(grid[0]):
        label(axes, 22 + (x + 0.5) * width, 9, f"blockIdx.x = {x}")
    for y in range(grid[1]):
        label(axes, 20.5, 12 + (y + 0.5) * height, f"blockIdx.y = {y}", ha="right")
    label(axes, 22 + 3 * columns, 3.5, f"{M} rows and {N} columns", fontweight="bold")
    return drawn


@figure(
    "At one step of the naive loop, all lanes of a warp read the same number of x, but each "
    "reads a different row of the weight, and uses one number of the sector that it fetches."
)
def warp_reads(k: int) -> Figure:
    drawn, axes = sheet(42)
    row, column = np.indices((6, 16))
    for left, title, lines, colour, cost in (
        (9, "x", row == 2, BLUE, "one number for all lanes: 1 sector"),
        (60, "weight", row >= 0, ORANGE, "a row for each lane: 32 sectors"),
    ):
        shades = np.where(lines & (column // 8 == k // 8), tint(colour, 0.3), "white")
        shades[lines & (column == k)] = colour
        table(axes, (left, 8), np.full(row.shape, ""), (2.2, 3.4), shades.item)
        label(axes, left + 17.6, 2.5, title, fontweight="bold")
        label(axes, left + 2.2 * (k + 0.5), 6.2, f"k = {k}", fontsize=10.5)
        label(axes, left + 17.6, 33.5, cost)
    label(axes, 8.2, 16.5, "all 32\nlanes", ha="right", fontsize=10.5)
    for lane in range(6):
        label(axes, 59, 9.7 + 3.4 * lane, f"lane {lane}", ha="right", fontsize=10.5)
    label(axes, 55.5, 29.8, "⋮")
    label(
        axes, 50, 39, "strong: asked for      faint: the rest of its 32-byte sector", fontsize=10.5
    )
    return drawn


@figure(
    "A block's tile of the output, and the tiles that it needs: they move to the right through "
    "A and downwards through B, one pair at each step."
)
def tile_walk(a: np.ndarray, b: np.ndarray, tile: int, top: int, left: int) -> Figure:
    """Tiles are filled out with zeros, shown in brackets."""
    (M, K), N = a.shape, b.shape[1]
    starts = range(0, K, tile)
    padded = len(starts) * tile
    x, y = 13 + 5 * padded, 8 + 4 * padded
    drawn, axes = sheet(y + 4 * M + 7)
    for corner, values, turn in (((10, y), a, np.asarray), ((x, 5), b.T, np.transpose)):
        first = top if values is a else left
        texts = np.full((len(values), padded), "(0)", object)
        texts[:, :K] = values
        steps = np.full(texts.shape, -1)
        steps[first : first + tile] = np.arange(padded) // tile
        table(axes, corner, turn(texts), (5, 4), _by_number(turn(steps)))
    square = np.zeros((M, N), bool)
    square[top : top + tile, left : left + tile] = True
    table(axes, (x, y), a @ b, (5, 4), _where(square, GREY))
    _frame(axes, (x + 5 * left, y + 4 * top), (5 * tile, 4 * tile))
    label(axes, 10 + 2.5 * padded, y - 2.5, "A (M, K)", fontweight="bold")
    label(axes, x + 2.5 * N, 2.5, "B (K, N)", fontweight="bold")
    label(axes, x + 2.5 * N, y + 4 * M + 3, "out (M, N)", fontweight="bold")
    label(axes, 9, y + 4 * top + 2, f"top\n= {top}", ha="right", fontsize=10.5)
    label(axes, 86, 2.5, "the block's sums", fontweight="bold")
    for step, start in enumerate(starts):
        sums = a[top : top + tile, : start + tile] @ b[: start + tile, left : left + tile]
        height = 9.5 + step * (4 * tile + 6.5)
        label(axes, 86, height - 2, f"after start = {start}", fontsize=10.5)
        table(axes, (86 - 2.5 * tile, height), sums, (5, 4), _by_number(np.full(sums.shape, step)))
    return drawn


@figure(
    "The bank of each element of a tile. Without padding a column lies in one bank; with one "
    "spare column, each row starts a bank later, and a column passes through every bank."
)
def banks(count: int) -> Figure:
    drawn, axes = sheet(14 + 4 * count)
    for left, spare in ((7, 0), (54, 1)):
        row, column = np.indices((count, count + spare))
        bank = (row * (count + spare) + column) % count
        shades = np.where(column == 2, tint(ORANGE, 0.5), "white")
        shades[column == count] = tint(GREY, 0.4)
        table(axes, (left, 6), bank, (4.5, 4), shades.item)
        middle, passes = left + 2.25 * (count + spare), np.bincount(bank[:, 2]).max()
        label(axes, middle, 3, f"float tile[{count}][{count + spare}]", fontweight="bold")
        cost = "1 pass" if passes == 1 else f"{passes} passes"
        label(axes, middle, 10 + 4 * count, f"column 2 takes {cost}")
    return drawn


@figure("Bars of the sectors that each version loads from global memory for the same product.")
def sectors(loaded: Mapping[str, int]) -> Figure:
    drawn, axes = canvas(1.9)
    counts = list(loaded.values())
    bars = axes.barh(list(loaded), counts, color=BLUE, height=0.62)
    axes.bar_label(bars, [f"{count:,}" for count in counts], padding=4)
    axes.set(xlabel="32-byte sectors asked of global memory", xlim=(0, 1.15 * max(counts)))
    axes.invert_yaxis()
    return drawn


@figure(
    "The rows of dout are cut into runs, and its columns into packs. Each thread sums one pack "
    "over one run into a row of partial sums, and those rows are then added."
)
def column_sums(dout: np.ndarray, each: int, pack: int) -> Figure:
    N, C = dout.shape
    drawn, axes = sheet(13 + 4 * N)
    firsts = range(0, N, each)
    partials = np.add.reduceat(dout, firsts)
    table(axes, (18, 10), dout, (4, 4), _by_number(np.indices(dout.shape)[0] // each))
    table(axes, (64, 10), partials, (4, 4), _by_number(np.indices(partials.shape)[0]))
    label(axes, 18 + 2 * C, 3, "dout (N, C)", fontweight="bold")
    label(axes, 64 + 2 * C, 3, "partials (gridDim.y, C)", fontweight="bold")
    for run, first in enumerate(firsts):
        rows = min(each, N - first)
        middle = 10 + 4 * first + 2 * rows
        label(axes, 17, middle, f"blockIdx.y = {run}", ha="right", fontsize=10.5)
        arrow(axes, (18.5 + 4 * C, middle), (63.5, 12 + 4 * run), PALETTE[run])
        for column in range(0, C, pack):
            _frame(axes, (18 + 4 * column, 10 + 4 * first), (4 * pack, 4 * rows))
            _frame(axes, (64 + 4 * column, 10 + 4 * run), (4 * pack, 4))
    for left in (18, 64):
        for thread in range(C // pack):
            label(axes, left + 4 * pack * (thread + 0.5), 7.7, f"thread {thread}", fontsize=10.5)
    start, end = 10.5 + 4 * len(partials), 6 + 4 * N
    arrow(axes, (64 + 2 * C, start), (64 + 2 * C, end - 0.5))
    label(axes, 65.5 + 2 * C, (start + end) / 2, "add_partials", ha="left", fontsize=10.5)
    table(axes, (64, end), partials.sum(axis=0), (4, 4))
    return drawn


@figure(
    "A linear layer's three products. The forward pass reads the weight transposed, the input's "
    "gradient reads both matrices as stored, and the weight's gradient reads dout transposed."
)
def three_products() -> Figure:
    drawn, axes = sheet(41)
    colours = {"x": BLUE, "weight": ORANGE, "dout": GREEN}
    for x, title in ((12, "out"), (38, "A"), (62, "B"), (87, "K counts")):
        label(axes, x, 3, title, fontweight="bold")
    for y, sign, inner, *matrices in (
        (11, "=", "input channels", "out (BT, OC)", "x (BT, C)", "weight (OC, C)\ntransposed"),
        (23, "=", "output channels", "dx (BT, C)", "dout (BT, OC)", "weight (OC, C)"),
        (35, "+=", "tokens", "dweight (OC, C)", "dout (BT, OC)\ntransposed", "x (BT, C)"),
    ):
        for x, text in zip((12, 38, 62), matrices, strict=True):
            colour = colours.get(text.split()[0], GREY)
            box(axes, (x, y), (19.5, 8.5), text, colour, bold="transposed" in text, fontsize=11)
        label(axes, 25, y, sign)
        label(axes, 50, y, "@")
        label(axes, 87, y, inner)
    return drawn
