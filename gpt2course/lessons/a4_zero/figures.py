"""Figures for A4/03_zero."""

from collections.abc import Mapping, Sequence
from typing import Any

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
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table


def _strip(
    axes: Axes, x: float, y: float, texts: Sequence[Any], ranks: Sequence[int | None], width: float
) -> None:
    """A row of cells in their ranks' colours. A cell of no rank is blank."""
    fills = ["white" if rank is None else tint(PALETTE[rank], 0.4) for rank in ranks]
    shown = ["" if rank is None else str(text) for text, rank in zip(texts, ranks, strict=True)]
    table(axes, (x, y), shown, (width, 4), fill=lambda _, column: fills[column])


@figure(
    "Each rank starts with its own gradient. After a reduce-scatter it has the sum for its half "
    "of the weights. It updates that half, and an all-gather gives both ranks all the new weights."
)
def one_step(weights: np.ndarray, gradients: np.ndarray) -> Figure:
    W, n = gradients.shape
    drawn, axes = sheet(43)
    owners, total = [i * W // n for i in range(n)], gradients.sum(axis=0)
    for row, name in enumerate(("own gradient", "summed gradient", "new weights", "all weights")):
        label(axes, 20.5, 8 + 10.5 * row, name, ha="right")
    for row, name in enumerate(("reduce-scatter", "update", "all-gather")):
        label(axes, 89, 13.2 + 10.5 * row, name, fontweight="bold")
    for rank in range(W):
        left, mine = 22 + 32 * rank, [rank if owner == rank else None for owner in owners]
        label(axes, left + 12, 3, f"rank {rank}", fontweight="bold")
        rows: list[Any] = [(gradients[rank], [rank] * n), (total, mine), (weights - total, mine)]
        for row, (values, ranks) in enumerate([*rows, (weights - total, owners)]):
            _strip(axes, left, 6 + 10.5 * row, values, ranks, 24 / n)
        half = 24 * (rank + 0.5) / W
        arrow(axes, (left + half, 20.5), (left + half, 27), PALETTE[rank])
        for other in range(W):
            there = 22 + 32 * other + half
            arrow(axes, (there, 10), (left + half, 16.5), PALETTE[other])
            arrow(axes, (left + half, 31), (there, 37.5), PALETTE[rank])
    return drawn


@figure(
    "Stacked bars of one rank's memory. The weights and gradients stay the same size, while the "
    "optimiser's part shrinks towards nothing as ranks are added."
)
def predicted(
    kept: Mapping[str, int], shared_out: Mapping[str, int], world_sizes: Sequence[int]
) -> Figure:
    drawn, axes = canvas(3.4)
    rows = ["no ZeRO", *(f"ZeRO-1, W = {W}" for W in world_sizes)]
    left = np.zeros(len(rows))
    for name, size in {**kept, **shared_out}.items():
        sizes = np.full(len(rows), size / 1e9)
        if name in shared_out:
            sizes /= [1, *world_sizes]
            sizes[0] *= name != "summed gradients"  # an all-reduce sums in place
        bars = axes.barh(rows, sizes, left=left, label=name, edgecolor="white")
        left += sizes
    axes.bar_label(bars, [f"{total:.1f}" for total in left], padding=4)
    axes.invert_yaxis()
    axes.set(xlabel="predicted GB on each rank, in bf16", xlim=(0, 1.1 * left.max()))
    axes.legend(loc="lower right", fontsize=11)
    return drawn


@figure("The same items cut among more and more ranks. In each row, lengths differ by at most one.")
def cuts(bounds: Mapping[int, Sequence[tuple[int, int]]]) -> Figure:
    drawn, axes = sheet(8 + 5.5 * len(bounds))
    n = max(stop for row in bounds.values() for _, stop in row)
    label(axes, 11, 3.5, "item", ha="right")
    for i in range(n):
        label(axes, 13 + 60 * (i + 0.5) / n, 3.5, str(i))
    label(axes, 76, 3.5, "lengths", ha="left")
    for row, (W, pairs) in enumerate(bounds.items()):
        y, owners = 6.5 + 5.5 * row, [r for r, (a, b) in enumerate(pairs) for _ in range(a, b)]
        label(axes, 11, y + 2, f"W = {W}", ha="right")
        _strip(axes, 13, y, [f"r{r}" for r in owners], owners, 60 / n)
        label(axes, 76, y + 2, ", ".join(str(b - a) for a, b in pairs), ha="left")
    return drawn


@figure(
    "The model's flat buffer, with each piece cut between two ranks. Arrows carry each rank's "
    "scattered slices into its own state, where they lie end to end."
)
def two_addresses(pieces: Sequence[Any], owned: Sequence[Sequence[Any]]) -> Figure:
    drawn, axes = sheet(44)
    N, left = pieces[-1].stop, 18
    width = 80 / N
    owners: list[int | None] = [None] * N
    for rank, (parts, y) in enumerate(zip(owned, (2, 38), strict=True)):
        size = parts[-1].in_state.stop
        start = left + width * (N - size) / 2
        _strip(axes, start, y, range(size), [rank] * size, width)
        label(axes, 1, y + 2, f"rank {rank}: in_state", ha="left", fontweight="bold")
        for _, there, here in parts:
            owners[there] = [rank] * (there.stop - there.start)
            source = left + width * (there.start + there.stop) / 2, 24 if rank else 20
            target = start + width * (here.start + here.stop) / 2, y if rank else y + 4
            arrow(axes, source, target, PALETTE[rank])
    _strip(axes, left, 20, range(N), owners, width)
    label(axes, 1, 22, "in_model", ha="left", fontweight="bold")
    for piece in pieces:
        ends = [left + width * piece.start, left + width * piece.stop]
        axes.vlines(ends, 18, 28, color=INK, linewidth=2)
        label(axes, ends[0] + 0.7, 26.5, piece.name, ha="left", fontsize=11)
    return drawn


@figure(
    "Against the number of ranks, the sharded norm stays on the true norm. The sum of the ranks' "
    "norms rises above it, and one rank's own norm falls below it."
)
def norms(by_world_size: Mapping[int, Mapping[str, float]], true: float) -> Figure:
    drawn, axes = canvas(3.1)
    for name, marker in zip(next(iter(by_world_size.values())), "^ov", strict=True):
        values = [row[name] for row in by_world_size.values()]
        axes.plot(list(by_world_size), values, marker=marker, label=name)
    axes.axhline(true, color=INK, linestyle=":", linewidth=1.5, label="the true norm")
    axes.set(xlabel="ranks", ylabel="norm", ylim=(0, None), xticks=list(by_world_size))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return drawn


@figure(
    "The loss and the gradient's norm at each step. The marks of the sharded runs lie on the "
    "line of the run with one rank."
)
def same_run(alone: Mapping[str, Any], sharded: Mapping[int, Mapping[str, Any]]) -> Figure:
    drawn, panels = canvas(3.4, columns=2)
    steps = range(1, len(alone["losses"]) + 1)
    for axes, key, name in zip(panels, ("losses", "norms"), ("loss", "gradient norm"), strict=True):
        axes.plot(steps, alone[key], color=GREY, linewidth=1.5, label="1 rank")
        for (W, run), marker in zip(sharded.items(), "ox+s", strict=False):
            axes.plot(steps, run[key], marker, fillstyle="none", label=f"ZeRO-1, {W} ranks")
        axes.set(xlabel="step", ylabel=name)
    panels[0].legend()
    drawn.suptitle("Real processes, sharing one machine's cores", fontsize=12)
    return drawn


@figure(
    "Bars of the optimiser's measured memory on the fullest rank, each with a line at its "
    "prediction. Whole, it is the same for any number of ranks. Sharded, it falls."
)
def measured(
    runs: Mapping[int, Sequence[Mapping[str, Any]]], expected: Mapping[int, Mapping[str, float]]
) -> Figure:
    drawn, axes = canvas(3.1)
    for kind, shift, colour in (("whole", -0.19, BLUE), ("sharded", 0.19, ORANGE)):
        x = np.arange(len(runs)) + shift
        sizes = [max(rank[kind]["bytes"] for rank in ranks) / 1e3 for ranks in runs.values()]
        bars = axes.bar(x, sizes, 0.36, color=tint(colour, 0.6), label=f"{kind}, measured")
        axes.bar_label(bars, fmt="%.0f", padding=2)
        lines = axes.hlines([expected[W][kind] / 1e3 for W in runs], x - 0.18, x + 0.18, INK)
    lines.set_label("predicted")
    axes.set_xticks(range(len(runs)), map(str, runs))
    axes.set(xlabel="ranks", ylabel="the optimiser's kB\non the fullest rank")
    axes.margins(y=0.15)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return drawn


@figure(
    "Two hosts with three GPUs each. Whether the ranks are dealt to the hosts in blocks or in "
    "turn, each GPU gets exactly one rank."
)
def placement(deals: Mapping[str, Sequence[tuple[str, int]]]) -> Figure:
    drawn, axes = sheet(11 + 8 * len(deals))
    cards = sorted({card for deal in deals.values() for card in deal})
    hosts = sorted({host for host, _ in cards})
    x = {card: 26 + 12.5 * i + 4 * hosts.index(card[0]) for i, card in enumerate(cards)}
    for host in hosts:
        middle = float(np.mean([at for card, at in x.items() if card[0] == host]))
        label(axes, middle, 3, f"host {host}", fontweight="bold")
    for (_, device), at in x.items():
        label(axes, at, 7.5, f"GPU {device}")
    for row, (name, deal) in enumerate(deals.items()):
        label(axes, 1, 13.5 + 8 * row, name, ha="left")
        for rank, card in enumerate(deal):
            colour = (BLUE, GREEN)[hosts.index(card[0]) % 2]
            box(axes, (x[card], 13.5 + 8 * row), (11, 6), f"rank {rank}", colour)
    return drawn
