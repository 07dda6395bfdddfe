"""Figures for A3/06_flash_attention."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import NullLocator

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    SEQUENTIAL,
    WIDTH,
    canvas,
    figure,
    tint,
)
from gpt2course.course.recordings import Measurement, Results, Run
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table
from gpt2course.lessons.common.gpu_figures import origin

SPAN, HEADS = 64, 12
CODE: dict[str, Any] = {"family": "monospace", "fontsize": 11}
VERSIONS = {"online": (ORANGE, "s"), "flash": (BLUE, "o"), "cuDNN": (GREEN, "^")}


def _rectangle(axes: Axes, x: float, y: float, w: float, h: float, fill: str, **look: Any) -> None:
    look = {"edgecolor": GREY, "linewidth": 0.8, **look}
    axes.add_patch(Rectangle((x, y), w, h, facecolor=fill, **look))


def _triangle(axes: Axes, left: float, top: float, n: int, side: float, colours: Any) -> None:
    """The tiles that the causal mask leaves, with the hidden part of the diagonal's in white."""
    for row, column in np.ndindex(n, n):
        x, y = left + column * side, top + row * side
        _rectangle(axes, x, y, side, side, colours(row, column) if column <= row else "white")
        if row == column:
            axes.fill([x, x + side, x + side], [y, y, y + side], color="white", alpha=0.75, lw=0)
    for edge in range(n + 1):
        label(axes, left + edge * side, top - 1.8, str(edge * SPAN), fontsize=10)
        label(axes, left - 0.8, top + edge * side, str(edge * SPAN), fontsize=10, ha="right")
    label(axes, left + n * side / 2, top - 5, "key position")
    label(axes, left - 6.5, top + n * side / 2, "query position", rotation=90)


@figure(
    "The scores cut into tiles of 64. A block goes along one row of tiles as far as the "
    "diagonal. One tile is enlarged, and cut into four row blocks of 16 rows, one for each warp."
)
def tiles(T: int) -> Figure:
    drawn, axes = sheet(47)
    n = T // SPAN
    side, chosen = 36 / n, n - 2
    _triangle(axes, 10, 8, n, side, lambda row, _: tint(BLUE, 0.55 if row == chosen else 0.18))
    y = 8 + (chosen + 0.5) * side
    arrow(axes, (12, y), (10 + (chosen + 0.45) * side, y))
    ground = {"color": tint(BLUE, 0.55), "pad": 0}
    label(axes, 11, y - 2.2, "one block", ha="left", fontweight="bold", bbox=ground)
    label(axes, 37, 12.5, "never visited", color="#555555", backgroundcolor="white")
    x = 10 + (chosen + 1) * side
    for end, to in ((y - side / 2, 10), (y + side / 2, 42)):
        axes.plot([x, 62], [end, to], color=GREY, linewidth=1, linestyle=":")
    for warp in range(4):
        _rectangle(axes, 62, 10 + 8 * warp, 32, 8, tint(BLUE, 0.3 + 0.15 * (warp % 2)))
        label(axes, 78, 14 + 8 * warp, f"warp {warp}: rows {16 * warp} to {16 * warp + 15}")
    label(axes, 78, 7, "a tile is four row blocks of 16 × 64")
    return drawn


@figure(
    "A row block of 16 by 64 numbers. Two of its rows are held by the same four lanes, which take "
    "turns every two columns. An enlargement gives the index of each number that one lane holds."
)
def row_block(lanes: np.ndarray, slots: np.ndarray, lane: int) -> Figure:
    """`lanes` and `slots` are (16, 64): which lane holds each number, and under which index."""
    drawn, axes = sheet(53)
    first, cell, shown = lane // 4 * 4, 1.35, 24
    colours = dict(enumerate([ORANGE, BLUE, GREEN, PURPLE], first))

    def fill(owner: int, strength: float) -> str:
        return tint(colours[owner], strength) if owner in colours else "white"

    for (row, column), owner in np.ndenumerate(lanes):
        x, y = 11 + column * cell, 6 + row * cell
        _rectangle(axes, x, y, cell, cell, fill(owner, 0.9), edgecolor="#d8d8d8", linewidth=0.4)
    for j in range(4):
        x = 11 + 16 * j * cell
        _rectangle(axes, x, 6, 16 * cell, 16 * cell, "none", edgecolor=INK)
        label(axes, x + 8 * cell, 3.6, f"squares[{j}]", **CODE)
    rows = np.flatnonzero((lanes == lane).any(axis=1))
    label(
        axes,
        11,
        32,
        f"The first {shown} columns, with the index i of each of lane {lane}'s numbers",
        ha="left",
    )
    own = np.where(lanes == lane, slots.astype(str), "")[rows, :shown]
    table(axes, (11, 37.5), own, (3.6, 4), lambda r, c: fill(lanes[rows[r], c], 0.4))
    for half, row in enumerate(rows):
        label(axes, 10, 6 + (row + 0.5) * cell, f"row {row}", ha="right", fontsize=11)
        label(axes, 10, 39.5 + 4 * half, f"row {row}", ha="right", fontsize=11)
    for column in range(0, shown, 2):
        label(axes, 12.8 + 3.6 * column, 35.9, str(column), fontsize=10, color="#555555")
    for place, (owner, colour) in enumerate(colours.items()):
        _rectangle(axes, 25 + 15 * place, 48.3, 2.4, 2.4, tint(colour, 0.9))
        label(axes, 28.3 + 15 * place, 49.6, f"lane {owner}", ha="left")
    return drawn


@figure(
    "One step of a warp. In registers, the queries become scores, then weights, and are added "
    "into the mix. The keys and the values come from shared memory."
)
def step() -> Figure:
    drawn, axes = sheet(37)
    _rectangle(axes, 1, 1, 98, 13, "#f3f3f3", linewidth=0)
    _rectangle(axes, 1, 17, 98, 19, "#f3f3f3", linewidth=0)
    label(axes, 2.5, 3.5, "shared memory", ha="left", color="#555555")
    label(axes, 2.5, 33.5, "the warp's registers", ha="left", color="#555555")
    row_blocks = ["queries\nbf16", "q · k\nfloat", "weights\nfloat", "mixed\nfloat"]
    for x, text in zip((9, 35, 64, 91), row_blocks, strict=True):
        box(axes, (x, 24), (12, 7.5), text, BLUE)
    for start, end, name in ((15, 29, "dots"), (41, 58, "flash_softmax"), (70, 85, "add_mix")):
        arrow(axes, (start, 24), (end, 24))
        label(axes, (start + end) / 2, 26.6, name, **CODE)
    for x, text in ((26, "64 keys"), (77, "64 values")):
        box(axes, (x, 8.7), (15, 6.5), text, ORANGE)
        arrow(axes, (x - 2, 12), (x - 2, 23.5))
    axes.plot([49.5, 49.5, 91], [28.5, 32, 32], color=INK, linewidth=1.5)
    arrow(axes, (91, 32.2), (91, 27.8))
    label(axes, 70, 34, "shrinks it when a maximum rises", fontsize=11)
    return drawn


@figure(
    "A timeline of two buffers. While the block computes on one tile of keys and values, the "
    "next is copied into the other buffer. A barrier separates the steps."
)
def buffers(steps: int) -> Figure:
    drawn, axes = sheet(29)
    width = 84 / (steps + 1)

    def job(when: int, which: int, text: str, colour: str) -> None:
        centre = (14 + (when + 0.5) * width, 10.5 + 9 * which)
        box(axes, centre, (width - 2.4, 7), text, colour, fontsize=11)

    job(0, 1, "copy\nthe queries", GREEN)
    for number in range(steps):
        keys = f"{number * SPAN} to {(number + 1) * SPAN - 1}"
        job(number, number % 2, f"copy\n{keys}", ORANGE)
        job(number + 1, number % 2, f"compute on\n{keys}", BLUE)
        x = 14 + (number + 1) * width
        axes.plot([x, x], [5, 24], color=INK, linewidth=1.6)
        label(axes, x, 3, "finish_copies", family="monospace", fontsize=10)
    for which in range(2):
        label(axes, 13.5, 10.5 + 9 * which, f"keys[{which}]\nvalues[{which}]", ha="right", **CODE)
    arrow(axes, (22, 26.5), (98, 26.5), GREY)
    label(axes, 21, 26.5, "time", ha="right")
    return drawn


@figure("A row block on the diagonal, with the pairs that the causal mask keeps in colour.")
def mask(first_query: int, first_key: int, transposed: bool = False) -> Figure:
    drawn, axes = canvas(2.7)
    names, firsts = ["query", "key"], [first_query, first_key]
    if transposed:
        names, firsts = names[::-1], firsts[::-1]
    rows, columns = np.indices((16, SPAN)) + np.reshape(firsts, (2, 1, 1))
    seen = rows <= columns if transposed else columns <= rows
    look = {"cmap": SEQUENTIAL, "vmin": 0, "vmax": 4, "edgecolors": "#c8c8c8", "linewidth": 0.3}
    axes.pcolormesh(columns, rows, seen, **look)
    for x, kept in ((7, not transposed), (56, transposed)):
        label(axes, firsts[1] + x, firsts[0] + 7.5, "seen" if kept else "hidden", fontsize=14)
    axes.set(xlabel=f"{names[1]} position", ylabel=f"{names[0]} position", aspect="equal")
    axes.set(xticks=firsts[1] + np.array([0, 16, 32, 48, 63]), yticks=rows[[0, 8, 15], 0])
    axes.set_title(f"first_query = {first_query}, first_key = {first_key}", **CODE)
    axes.invert_yaxis()
    return drawn


@figure("Matrices of attention weights side by side, with the edges of the tiles dashed.")
def weights(matrices: Mapping[str, np.ndarray]) -> Figure:
    drawn, axes = canvas(3.7, 1, len(matrices), squeeze=False)
    for panel, (title, matrix) in zip(axes[0], matrices.items(), strict=True):
        image = panel.imshow(matrix, cmap=SEQUENTIAL, norm=PowerNorm(0.5, 0, 1))
        for edge in range(SPAN, len(matrix), SPAN):
            panel.axhline(edge - 0.5, color=GREY, linewidth=1, linestyle="--")
            panel.axvline(edge - 0.5, color=GREY, linewidth=1, linestyle="--")
        panel.set(title=title, xlabel="key position", ylabel="query position")
    drawn.colorbar(image, ax=axes[0], label="weight", shrink=0.8, ticks=[0, 0.1, 0.5, 1])
    return drawn


@figure(
    "The tiles twice. For the queries' gradients a block goes along a row, up to the diagonal. "
    "For the keys' and values' it goes down a column, from the diagonal."
)
def owners(T: int) -> Figure:
    drawn, axes = sheet(53)
    n = T // SPAN
    side, row = 34 / n, n - 2
    _triangle(axes, 11, 12, n, side, lambda r, _: tint(BLUE, 0.55 if r == row else 0.18))
    _triangle(axes, 61, 12, n, side, lambda _, c: tint(ORANGE, 0.7 if c == 1 else 0.22))
    y, x = 12 + (row + 0.5) * side, 61 + 1.5 * side
    arrow(axes, (13, y), (11 + (row + 0.45) * side, y))
    arrow(axes, (x, 12 + 1.6 * side), (x, 44))
    for centre, name, sums in ((28, "queries", "dqueries"), (78, "keys", "dkeys and dvalues")):
        label(axes, centre, 2.6, f"flash_backward_{name}", fontweight="bold", **CODE)
        label(axes, centre, 49.5, f"a block sums {sums}")
    return drawn


def _series(run: Run, name: str, which: str) -> list[Measurement]:
    return [m for m in run.measurements if (m.facts["name"], m.facts["pass"]) == (name, which)]


def _against_length(
    results: Results,
    value: Callable[[Measurement], float],
    unit: str,
    guide: tuple[str, Callable[[Run, Measurement], float]],
) -> Figure:
    """Both passes for each card that measured anything. `guide` is a dashed line, and its name."""
    runs = [run for run in results.runs if run.measurements]
    drawn = Figure(figsize=(WIDTH, 4 * len(runs)), layout="constrained")
    for part, run in zip(drawn.subfigures(len(runs), squeeze=False).flat, runs, strict=True):
        part.suptitle(f"B = {run.measurements[0].facts['B']}; {origin(run)}", fontsize=10.5)
        pair: Any = part.subplots(1, 2, sharey=True)
        for panel, which in zip(pair, ("forward", "backward"), strict=True):
            for name, (colour, marker) in VERSIONS.items():
                if series := _series(run, name, which):
                    points = [m.facts["T"] for m in series], list(map(value, series))
                    look = {"color": colour, "marker": marker, "zorder": 2 + (name == "flash")}
                    panel.plot(*points, label=name, ms=5 if name == "flash" else 9, **look)
            ours = _series(run, "flash", which)
            lengths, line = [m.facts["T"] for m in ours], [guide[1](run, m) for m in ours]
            panel.plot(lengths, line, color=GREY, ls="--", label=guide[0], zorder=4)
            panel.set(title=which, xscale="log", yscale="log", xlabel="T, in tokens")
            panel.set_xticks(lengths, map(str, lengths), fontsize=11)
            panel.xaxis.set_minor_locator(NullLocator())
            panel.yaxis.set_major_formatter("{x:g}")
        pair[0].set_ylabel(unit)
        legend = {"loc": "outside lower center", "ncols": 4, "fontsize": 11}
        part.legend(*pair[0].get_legend_handles_labels(), **legend)
    return drawn


@figure("Time against T for three versions of attention, forward and backward, above a floor.")
def times(results: Results) -> Figure:
    def floor(run: Run, m: Measurement) -> float:
        return 1e3 * max(m.bytes / run.copy_bandwidth, m.flops / (run.bf16_rate or np.inf))

    guide = "the roofline's floor", floor
    return _against_length(results, lambda m: 1e3 * m.seconds, "milliseconds", guide)


@figure("Memory against T for three versions of attention, beside that of storing the weights.")
def memory(results: Results) -> Figure:
    def stored(_: Run, m: Measurement) -> float:
        return float(m.bytes + 2 * m.facts["B"] * HEADS * m.facts["T"] ** 2) / 1e9

    guide = "if the weights were stored", stored
    return _against_length(results, lambda m: m.facts["memory"] / 1e9, "GB held at once", guide)


def at_length(results: Results, T: int) -> Results:
    """The measurements at one T, for the figures of gpt2course.lessons.common.gpu_figures."""

    def only(run: Run) -> Run:
        kept = [m for m in run.measurements if m.facts["T"] == T]
        named = [replace(m, label=f"{m.facts['name']}, {m.facts['pass']}") for m in kept]
        return replace(run, measurements=named)

    here = only(results.here) if results.here else None
    return Results(only(results.recorded), here if here and here.measurements else None)
