"""Figures for A7/02_pipeline."""

from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import arrow, box, label, sheet


@figure(
    "A producer fills one stage of a ring while two consumers read another. Each moves on to the "
    "next stage, and after the last one starts again at stage 0."
)
def ring(stages: int, reading: int, loading: int) -> Figure:
    drawn, axes = sheet(44)
    xs = np.linspace(28, 88, stages)
    for stage, x in enumerate(xs):
        states = {reading: ("being read", GREEN), loading: ("loading", ORANGE)}
        idle = ("full", BLUE) if reading < stage < loading else ("empty", GREY)
        state, colour = states.get(stage, idle)
        box(axes, (x, 22), (16, 9), f"stage {stage}\n{state}", colour)
    for left, right in pairwise(xs):
        arrow(axes, (left + 8.3, 22), (right - 8.3, 22), GREY)
    arrow(axes, (xs[-1] - 4, 17.2), (xs[0] + 4, 17.2), GREY, bend=0.2)
    box(axes, (xs[loading], 5), (20, 6), "producer", ORANGE)
    box(axes, (xs[reading], 39), (22, 6), "two consumers", GREEN)
    arrow(axes, (xs[loading], 8.2), (xs[loading], 17.2))
    arrow(axes, (xs[reading], 26.8), (xs[reading], 35.8))
    label(axes, xs[loading] - 12, 5, "waits until empty, then starts TMA", ha="right", fontsize=11)
    label(axes, xs[reading] + 13, 39, "wait until full, multiply, release", ha="left", fontsize=11)
    label(axes, 1, 22, "shared\nmemory", ha="left", fontweight="bold")
    return drawn


def _schedule(slices: int, stages: int, latency: float) -> list[tuple[float, float]]:
    """When each slice's load and its product start. A product takes 1."""
    starts: list[tuple[float, float]] = []
    for n in range(slices):
        load = starts[n - stages][1] + 1 if n >= stages else 0.0
        starts.append((load, max(load + latency, starts[-1][1] + 1 if starts else 0)))
    return starts


@figure(
    "A sketch of two timelines. With one stage the tensor cores wait for every load. With "
    "several, the loads run ahead, and the products follow one another with no gap."
)
def timeline(slices: int, stages: int, latency: float) -> Figure:
    drawn, axes = canvas(4.4, 2, sharex=True, height_ratios=[2, stages + 1])
    for panel, count in zip(axes, (1, stages), strict=True):
        for n, (load, product) in enumerate(_schedule(slices, count, latency)):
            for row, start, width, colour in (
                (n % count, load, latency, ORANGE),
                (count, product, 1, GREEN),
            ):
                bar = panel.barh(row, width, left=start, color=tint(colour, 0.6), edgecolor="white")
                panel.bar_label(bar, [str(n)], label_type="center")
        panel.set_yticks(
            range(count + 1), [*(f"load, stage {s}" for s in range(count)), "multiply"]
        )
        panel.set_title(f"{count} stages" if count > 1 else "1 stage", loc="left")
        panel.invert_yaxis()
    axes[1].set(xlabel="time, where one slice's product takes 1; a bar shows its slice's number")
    return drawn


@figure(
    "The megabytes of the MLP's wide tensors that each pass moves, with GELU separate or fused."
)
def traffic(megabytes: float) -> Figure:
    passes = {
        "forward, separate": ["write pre", "read pre", "write GELU"],
        "forward, fused": ["write pre", "write GELU"],
        "backward, separate": ["write dGELU", "read dGELU", "read pre", "write dpre"],
        "backward, fused": ["read pre", "write dpre"],
    }
    drawn, axes = canvas(2.9)
    for name, moves in passes.items():
        colours = [tint(BLUE if move.startswith("read") else ORANGE, 0.5) for move in moves]
        lefts = megabytes * np.arange(len(moves))
        bars = axes.barh([name] * len(moves), megabytes, left=lefts, color=colours, ec="white")
        axes.bar_label(bars, moves, label_type="center")
    axes.set(xlabel="MB for one layer, with 32,768 tokens")
    axes.invert_yaxis()
    return drawn
