"""Figures for A4/01_collectives. In a table, a row is one rank's array."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter

from gpt2course.course.figure_style import GREEN, GREY, ORANGE, PALETTE, RED, canvas, figure, tint
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table

Rows = Sequence[Sequence[float]]
Curve = tuple[Sequence[float], Sequence[float]]  # sizes in bytes, and bytes a second
DONE, PARTIAL = tint(GREEN, 0.4), tint(ORANGE, 0.35)


def _ranks(axes: Axes, left: float, top: float, values: Any, fills: Any, width: float) -> None:
    """NaN is shown as an empty cell."""
    table(
        axes,
        (left, top),
        values,
        (width, 4.5),
        fill=lambda row, column: str(fills[row][column]),
        text=lambda value: "" if np.isnan(value) else f"{value:g}",
    )


def _name_rows(axes: Axes, right: float, top: float, W: int) -> None:
    for rank in range(W):
        label(axes, right, top + 2.25 + 4.5 * rank, f"rank {rank}", ha="right", fontsize=11)


def _key(axes: Axes, y: float, meanings: Mapping[str, str]) -> None:
    for number, (colour, meaning) in enumerate(meanings.items()):
        left = 52 - 12 * len(meanings) + 26 * number
        axes.add_patch(Rectangle((left, y - 1.2), 2.4, 2.4, facecolor=colour, edgecolor=GREY))
        label(axes, left + 3.4, y, meaning, ha="left", fontsize=11)


@figure(
    "Three ranks' arrays before, and after each collective. All-reduce gives every rank the sum, "
    "reduce-scatter gives each one slice of it, and all-gather gives every rank each owner's slice."
)
def collectives(rows: Rows, results: Sequence[Mapping[str, Sequence[float]]]) -> Figure:
    W = len(rows)
    drawn, axes = sheet(27)
    by_rank = np.array([[tint(PALETTE[rank], 0.3)] * W for rank in (0, 1, 4)])
    scattered = np.full((W, W), np.nan)
    np.fill_diagonal(scattered, [result["reduce-scatter"][0] for result in results])
    panels = {
        "before": (rows, by_rank),
        "all-reduce": ([result["all-reduce"] for result in results], np.full((W, W), DONE)),
        "reduce-scatter": (scattered, np.where(np.isnan(scattered), "white", DONE)),
        "all-gather": ([result["all-gather"] for result in results], by_rank.T),
    }
    _name_rows(axes, 8.5, 6, W)
    for number, (name, (values, fills)) in enumerate(panels.items()):
        label(axes, 19.25 + 23 * number, 3, name, fontweight="bold")
        _ranks(axes, 9.5 + 23 * number, 6, values, fills, 6.5)
    _key(axes, 23.5, {DONE: "sum over all ranks"})
    return drawn


@figure(
    "On the left, every rank exchanges a whole array with rank 0. On the right, the ranks form a "
    "ring, and each sends one slice to the next."
)
def star_and_ring(W: int) -> Figure:
    drawn, axes = sheet(42)
    label(axes, 24, 3, "through rank 0", fontweight="bold")
    box(axes, (24, 11), (12, 5.5), "rank 0", RED, bold=True)
    for rank, x in enumerate(np.linspace(9, 39, W - 1), 1):
        box(axes, (x, 31), (12, 5.5), f"rank {rank}")
        near = 24 + (x - 24) / 4
        arrow(axes, (x - 0.8, 28), (near - 0.8, 14.2), RED)
        arrow(axes, (near + 0.8, 14.2), (x + 0.8, 28), RED)
    label(axes, 24, 39, "whole arrays, all on one rank's link")
    label(axes, 74, 3, "round a ring", fontweight="bold")
    angles = 2 * np.pi * np.arange(W + 1) / W
    seats = np.column_stack([74 + 16 * np.sin(angles), 21.5 - 11.5 * np.cos(angles)])
    for rank in range(W):
        here, there = seats[rank], seats[rank + 1]
        box(axes, tuple(here), (12, 5.5), f"rank {rank}")
        arrow(axes, tuple(0.72 * here + 0.28 * there), tuple(0.28 * here + 0.72 * there), GREEN)
    label(axes, 74, 39, "one slice on every link at once")
    return drawn


def _steps(start: np.ndarray, lead: int, adding: bool) -> Figure:
    """Slice k sets out from rank k + lead."""
    W = len(start)
    drawn, axes = sheet(42 if adding else 37)
    values = start.copy()
    fills = np.where(np.isnan(start) | adding, "white", DONE).astype(object)
    _name_rows(axes, 9, 9, W)
    for frame in range(W):
        left, moves = 10 + 31 * frame, []
        for k in range(W if frame else 0):
            sender, receiver = (k + lead + frame - 1) % W, (k + lead + frame) % W
            values[receiver, k] = values[sender, k] + (values[receiver, k] if adding else 0)
            fills[receiver, k] = PARTIAL if adding and frame < W - 1 else DONE
            moves.append(f"rank {sender} → {receiver}: slice {k}")
        title = f"after step {frame - 1}" if frame else "at the start"
        label(axes, left + 4.25 * W, 2.5, title, fontweight="bold")
        for k in range(W):
            label(axes, left + 4.25 + 8.5 * k, 7, f"slice {k}", fontsize=10.5)
        _ranks(axes, left, 9, values, fills, 8.5)
        label(axes, left + 4.25 * W, 24.5, "\n".join(sorted(moves)), va="top", linespacing=1.5)
    if adding:
        _key(axes, 39, {PARTIAL: "running total", DONE: "sum over all ranks"})
    return drawn


@figure(
    "A ring reduce-scatter on three ranks. In each of two steps every rank sends one slice to the "
    "next, which adds it to its own. At the end rank r has the sum of slice r."
)
def reduce_scatter_steps(rows: Rows) -> Figure:
    return _steps(np.array(rows, float), lead=1, adding=True)


@figure(
    "A ring all-gather on three ranks. Each starts with one finished slice, and gains another in "
    "each of two steps."
)
def all_gather_steps(sums: Sequence[float]) -> Figure:
    return _steps(np.where(np.eye(len(sums)), sums, np.nan), lead=0, adding=False)


@figure(
    "Three ranks' arrays of seven numbers after the ring reduce-scatter. The finished sums form a "
    "staircase of two, two and three entries."
)
def after_reduce_scatter(before: Rows, after: Rows) -> Figure:
    drawn, axes = sheet(27)
    changed = np.where(np.equal(after, before), "white", PARTIAL)
    fills = np.where(np.equal(after, np.sum(before, axis=0)), DONE, changed)
    _name_rows(axes, 9, 6, len(before))
    label(axes, 31, 3, "before", fontweight="bold")
    _ranks(axes, 10, 6, before, np.full(fills.shape, "white"), 6)
    label(axes, 77, 3, "after ring_reduce_scatter", fontweight="bold")
    _ranks(axes, 56, 6, after, fills, 6)
    _key(axes, 23.5, {PARTIAL: "running total", DONE: "sum over all ranks"})
    return drawn


@figure(
    "What the busiest rank sends in an all-reduce, against the number of ranks. Through rank 0 it "
    "grows in a straight line. On a ring it stays below two arrays."
)
def traffic(W: np.ndarray, through_rank_0: np.ndarray, ring: np.ndarray) -> Figure:
    drawn, axes = canvas()
    axes.plot(W, through_rank_0, color=RED, label="through rank 0")
    axes.plot(W, ring, color=GREEN, label="round a ring")
    axes.axhline(2, color=GREY, linestyle=":", linewidth=1.2)
    axes.set(xlabel="ranks, W", ylabel="sent by the busiest rank\n(whole arrays)", ylim=(0, 10))
    axes.legend(loc="center right")
    return drawn


@figure(
    "Time runs downwards. Rank 0 makes an id. All ranks call share, which gives each of them that "
    "id. Then each joins NCCL with it."
)
def handshake(W: int) -> Figure:
    drawn, axes = sheet(38)
    columns = np.linspace(24, 84, W)
    for rank, x in enumerate(columns):
        label(axes, x, 3, f"rank {rank}", fontweight="bold")
        arrow(axes, (x, 5.5 if rank else 12.5), (x, 17.3), GREY)
        arrow(axes, (x, 22.7), (x, 29.3), GREY)
        label(axes, x + 1.2, 25.8, "id", ha="left")
        box(axes, (x, 32), (26, 5), f"join as {rank} of {W}", GREEN)
    box(axes, (columns[0], 9.5), (26, 5), "make an id", ORANGE)
    label(axes, columns[0] + 1.2, 14.6, "id", ha="left")
    box(axes, (54, 20), (86, 5), "share: nobody goes on until all have called it")
    arrow(axes, (5, 9), (5, 34))
    label(axes, 5, 6.5, "time")
    return drawn


def _against_size(axes: Axes, curves: Mapping[str, Curve], marker: str) -> None:
    for name, (sizes, speeds) in curves.items():
        axes.loglog(sizes, np.divide(speeds, 1e9), marker=marker, markersize=4, label=name)
    axes.xaxis.set_major_formatter(EngFormatter("B"))
    axes.set_xlabel("size of the array")
    axes.legend(loc="lower right")


@figure(
    "Bus bandwidth of all-reduce against the array's size, on logarithmic axes, measured here and "
    "recorded. It rises in proportion for small arrays, and levels off for large ones."
)
def measured(
    here: Mapping[int, Curve], recorded: Mapping[int, Curve], title: str, command: str
) -> Figure:
    drawn, panels = canvas(4.1, columns=2, sharey=True)
    titles = ("Measured by this notebook: MPI,\nranks sharing one processor", f"Recorded: {title}")
    for axes, curves, text in zip(panels, (here, recorded), titles, strict=True):
        _against_size(axes, {f"{W} ranks": curve for W, curve in curves.items()}, "o")
        axes.set_title(text, fontsize=11)
        axes.set_xticks([1e2, 1e4, 1e6])
    panels[0].set_ylabel("bus bandwidth (GB/s)")
    drawn.supxlabel(f"recorded by {command}", fontsize=10, x=0.99, ha="right")
    return drawn


@figure(
    "A model of bus bandwidth against the array's size for NVLink, InfiniBand and PCIe. One bias "
    "vector lies far down the slope; a block's gradients and the whole model's lie near the top."
)
def model(curves: Mapping[str, Curve], marks: Mapping[str, float], W: int) -> Figure:
    drawn, axes = canvas(4)
    _against_size(axes, curves, "")
    for name, size in marks.items():
        axes.axvline(size, color=GREY, linestyle=":", linewidth=1.2)
        axes.text(size, 2800, f"{name} ", ha="right", va="top", fontsize=11)
    axes.legend(loc="lower right", frameon=True, framealpha=1, edgecolor="white")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(ylabel="bus bandwidth (GB/s)", ylim=(0.01, 3000))
    axes.set_title(f"A model, not a measurement: ring all-reduce on {W} ranks")
    return drawn


@figure(
    "Each rank's array after a collective. Green entries hold the sum over all the ranks, and "
    "orange ones a running total."
)
def rank_sums(after: Sequence[np.ndarray]) -> Figure:
    """Rank r began with 10**r in every entry."""
    W, n = np.shape(after)
    drawn, axes = sheet(9 + 5 * W)
    own = 10 ** np.arange(W)
    partial = np.where(np.equal(after, own[:, None]), "white", tint(ORANGE))
    fills = np.where(np.equal(after, own.sum()), tint(GREEN, 0.35), partial)
    left = 55 - 4.2 * n
    table(axes, (left, 2), after, (8.4, 5), fills.item)
    for rank in range(W):
        label(axes, left - 1, 4.5 + 5 * rank, f"rank {rank}", ha="right")
    label(axes, 50, 5.5 + 5 * W, "green: the sum over all ranks; orange: a running total")
    return drawn
