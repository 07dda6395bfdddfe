"""Figures for A4/02_data_parallel."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    RED,
    SKY,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table

Span = tuple[float, float]  # a start and an end


def _in_turn(colours: Sequence[str]) -> Callable[[int, int], str]:
    return lambda _, column: tint(colours[column % len(colours)], 0.35)


@figure(
    "The same six gradients, shared among ranks in three ways. With equal shares, the mean of "
    "the ranks' means is the mean of all six. With unequal shares it is not."
)
def shares(values: np.ndarray, splits: Sequence[Sequence[np.ndarray]]) -> Figure:
    drawn, axes = sheet(7 + 15 * len(splits))
    label(axes, 34, 3, f"each token's gradient; their mean is {values.mean():g}", weight="bold")
    label(axes, 85, 3, "mean of the means", weight="bold")
    for row, parts in enumerate(splits):
        top, left = 7 + 15 * row, 3.0
        for rank, part in enumerate(parts):
            width, colour = 9 * len(part), PALETTE[rank]
            table(axes, (left, top), part, (9, 5), _in_turn([colour]), fontsize=13)
            label(axes, left + width / 2, top + 8, f"rank {rank}: mean {part.mean():g}")
            left += width + 8 / (len(parts) - 1)
        result = np.mean([part.mean() for part in parts])
        right = np.isclose(result, values.mean())
        arrow(axes, (67, top + 2.5), (75, top + 2.5))
        text = f"{result:g}, {'right' if right else 'wrong'}"
        box(axes, (85, top + 2.5), (18, 6), text, GREEN if right else RED, fontsize=13)
    return drawn


@figure(
    "Each weight's change on rank 1 against its change on rank 0. Without averaging the dots form "
    "a cloud; with averaging they all lie on the diagonal."
)
def drift(start: np.ndarray, ranks: Sequence[Mapping[str, Sequence[float]]]) -> Figure:
    drawn, panels = canvas(3.8, columns=len(ranks[0]), sharex=True, sharey=True)
    for axes, name in zip(panels, ranks[0], strict=True):
        changes = [np.subtract(runs[name], start)[::10] for runs in ranks]
        axes.plot(*changes, ".", markersize=2.5, alpha=0.4)
        axes.set(title=name, xlabel="change on rank 0", aspect="equal")
        axes.locator_params(nbins=3)
    panels[0].set_ylabel("change on rank 1")
    return drawn


@figure(
    "Eight consecutive batches of the text make one step. One rank takes them in eight passes, "
    "two ranks take alternate batches in four passes, and four ranks need two passes."
)
def who_reads_what(batches: int, world_sizes: Sequence[int]) -> Figure:
    drawn, axes = sheet(12 + 10 * len(world_sizes))
    width = 80 / batches
    label(axes, 2, 3, "the text", ha="left", weight="bold")
    arrow(axes, (18, 3), (98, 3), GREY)
    for batch in range(batches):
        label(axes, 18 + (batch + 0.5) * width, 7, f"batch {batch}", fontsize=11)
    for row, W in enumerate(world_sizes):
        top = 10 + 10 * row
        label(axes, 2, top + 4, f"W = {W}\nA = {batches // W}", ha="left", weight="bold")
        cells = [f"rank {i % W}\npass {i // W + 1}" for i in range(batches)]
        table(axes, (18, top), cells, (width, 8), _in_turn(PALETTE[:W]))
    return drawn


@figure(
    "Two timelines of a modelled pass. When the sum starts after the backward pass, the GPU waits "
    "for all of it. When each block is sent as it is finished, the GPU waits for little more "
    "than the embeddings."
)
def timeline(
    forward: float, ready: Sequence[float], plans: Mapping[str, Sequence[Span]], title: str
) -> Figure:
    """`ready` has the time at which each block is finished, and then that of the rest."""
    drawn, panels = canvas(4.6, rows=len(plans), sharex=True)
    blocks = len(ready) - 1
    edges = [2 * ready[0] - ready[1], *ready[:blocks]]
    for axes, (name, sends) in zip(panels, plans.items(), strict=True):
        bars = [(1, 0, forward, GREY, "forward"), (1, forward, edges[0], SKY, "classifier")]
        bars += [(1, edges[i], edges[i + 1], BLUE, str(blocks - 1 - i)) for i in range(blocks)]
        bars += [(0, *span, ORANGE, "") for span in sends[:-1]]
        bars.append((0, *sends[-1], ORANGE, "the rest" if len(sends) > 1 else "all the gradients"))
        for lane, start, end, colour, text in bars:
            look = {"color": tint(colour, 0.4), "edgecolor": colour}
            axes.barh(lane, end - start, 0.75, start, **look)
            size = 8.5 if text.isdigit() else 10
            axes.text((start + end) / 2, lane, text, ha="center", va="center", fontsize=size)
        idle = ready[-1], sends[-1][1]
        axes.barh(1, idle[1] - idle[0], 0.75, idle[0], fill=False, edgecolor=RED, linestyle="--")
        axes.text(sum(idle) / 2, 1, "idle", ha="center", va="center", color=RED)
        axes.set_yticks([0, 1], ["link", "GPU"])
        axes.set_title(f"{name}: {idle[1]:.0f} ms", loc="left")
    panels[-1].set_xlabel("time (ms); the numbered bars are the blocks' backward passes")
    drawn.suptitle(title, fontsize=12.5, weight="bold")
    return drawn


@figure(
    "The flat buffer as a row of pieces, ordered by tensor and then by layer. One block's twelve "
    "pieces are scattered along it, and the four pieces outside the blocks lie at its two ends."
)
def scattered(pieces: Sequence[Any], layer: int) -> Figure:
    drawn, axes = sheet(27)
    width, at = 96 / (len(pieces) + 4), 2.0
    colours = {layer: ORANGE, None: BLUE}
    for name, group in groupby(pieces, lambda piece: piece.name):
        first = at
        for piece in group:
            look: Any = {"facecolor": colours.get(piece.layer, "white"), "edgecolor": GREY}
            room = 2 * width if piece.layer is None else width
            axes.add_patch(Rectangle((at, 8), room, 6, linewidth=0.6, **look))
            at += room
        axes.plot([first, first], [7, 15], color=INK, linewidth=1.2)
        label(axes, (first + at) / 2, 15.5, name, rotation=90, va="top", fontsize=11)
    names = {ORANGE: f"layer = {layer}", "white": "other layers", BLUE: "layer = None"}
    keys = [Patch(facecolor=colour, edgecolor=GREY, label=name) for colour, name in names.items()]
    axes.legend(handles=keys, loc="upper center", ncols=3, title=None)
    return drawn


@figure(
    "Bars of the megabytes that each call sends: twelve equal ones for the blocks, and a last "
    "one, more than five times as tall, for the tensors outside the blocks."
)
def messages(sent: Mapping[int | None, int]) -> Figure:
    drawn, axes = canvas(2.9)
    colours = [BLUE if layer is None else ORANGE for layer in sent]
    bars = axes.bar([str(layer) for layer in sent], np.array([*sent.values()]) / 1e6, color=colours)
    axes.bar_label(bars, fmt="%.0f")
    axes.margins(y=0.12)
    axes.set(xlabel="layer, in the order of the calls", ylabel="gradients (MB)")
    return drawn


@figure(
    "The loss and the gradient norm against the step, for several numbers of ranks. The curves "
    "coincide. A third panel shows that their relative differences are of the size of rounding."
)
def curves(runs: Mapping[str, Mapping[str, Sequence[float]]], title: str) -> Figure:
    drawn = Figure(figsize=(8, 5.8), layout="constrained")
    panels = drawn.subplot_mosaic([["loss", "loss"], ["norm", "gap"]])
    first_name, first = next(iter(runs.items()))
    steps = np.arange(1, len(first["loss"]) + 1)
    looks: list[dict[str, Any]] = [
        {"linewidth": 6, "alpha": 0.6},
        {"linewidth": 2.2},
        {"linestyle": "none", "marker": "o", "markersize": 4},
    ]
    for number, (name, run) in enumerate(runs.items()):
        look = {"color": (BLUE, ORANGE, INK)[number % 3], **looks[number % 3]}
        panels["loss"].plot(steps, run["loss"], label=name, **look)
        panels["norm"].plot(steps, run["norm"], **look)
        if number:
            gaps = [np.abs(np.divide(run[key], first[key]) - 1) for key in ("loss", "norm")]
            panels["gap"].semilogy(steps, np.maximum(*gaps), **look)
    panels["loss"].set(xlabel="step", ylabel="loss (nats per token)", title=title)
    panels["loss"].legend()
    panels["norm"].set(xlabel="step", ylabel="gradient norm")
    panels["gap"].set(xlabel="step", ylabel="relative difference", ylim=(1e-10, 1e-2))
    panels["gap"].set_title(f"Loss or norm, against {first_name.partition(',')[0]}")
    return drawn
