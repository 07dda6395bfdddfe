"""Figures for A5/01_stability."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from gpt2course.course.figure_style import BLUE, GREEN, GREY, INK, ORANGE, RED, canvas, figure, tint
from gpt2course.lessons.common.diagram import Point, arrow, box, label, sheet, table

Curves = Mapping[str, Sequence[float]]
Log = Mapping[str, Any]  # "norm" at each step, "clean" losses by step, and the steps "skipped"


@figure(
    "After the backward pass, three decisions lead to the update: whether to learn from the batch, "
    "how much of the gradient to believe, and how far to move. A skipped step bypasses the update."
)
def decisions() -> Figure:
    drawn, axes = sheet(30)
    box(axes, (7.5, 13), (13, 10), "backward\npass", GREY)
    box(axes, (93.5, 13), (11, 10), "AdamW", GREY)
    stages = [
        (28, "Whether?", "reason_to_skip", "loss and norm", ORANGE),
        (51, "How much?", "clip_scale", "norm", GREEN),
        (74, "How far?", "learning_rate", "step number", BLUE),
    ]
    for x, question, function, reads, colour in stages:
        box(axes, (x, 13), (19.5, 10), "", colour)
        label(axes, x, 11, question, fontweight="bold")
        label(axes, x, 15.3, function, family="monospace", fontsize=10.5)
        label(axes, x, 2.2, reads, fontsize=11)
        arrow(axes, (x, 4), (x, 8), GREY)
    for start, end in [(14, 18.2), (37.8, 41.2), (60.8, 64.2), (83.8, 88)]:
        arrow(axes, (start, 13), (end, 13))
    arrow(axes, (28, 18), (28, 24), RED)
    label(axes, 28, 26.5, "skip: the weights, m and v stay as they are")
    return drawn


@figure(
    "Loss against step, on a log scale. A high rate falls fast and levels off, a low rate falls "
    "slowly, and a high rate followed by a low one ends lowest."
)
def noise_floor(losses: Curves) -> Figure:
    drawn, axes = canvas()
    for (name, curve), style in zip(losses.items(), ("-", "-", "--"), strict=True):
        axes.semilogy(curve, style, label=f"rate {name}")
    axes.set(xlabel="step", ylabel="mean loss")
    axes.legend()
    return drawn


@figure(
    "Four schedules. Constant is flat. The others rise in a line to the peak; then cosine falls in "
    "an S, linear in a line, and WSD holds the peak and drops steeply in the last fifth."
)
def schedules(rates: Curves) -> Figure:
    drawn, panels = canvas(2.7, columns=len(rates), sharey=True)
    for axes, (name, curve) in zip(panels, rates.items(), strict=True):
        axes.plot(curve)
        axes.fill_between(range(len(curve)), curve, color=tint(BLUE))
        axes.set(title=name, xlabel="step")
    panels[0].set(ylabel="learning rate", ylim=(0, None))
    return drawn


@figure(
    "A gradient reaches far outside the circle of allowed lengths. Clipped by its norm, it ends on "
    "the circle and keeps its direction. Clipped element by element, it turns."
)
def clipping(gradient: Point, by_norm: Point, by_element: Point, limit: float) -> Figure:
    drawn, axes = canvas(4.6)
    axes.add_patch(Circle((0, 0), limit, color=tint(BLUE, 0.15), label="within the limit"))
    for name, (x, y), colour, style in [
        ("the gradient", gradient, GREY, "-"),
        ("clipped by its norm", by_norm, BLUE, "-"),
        ("clipped by element", by_element, RED, "--"),
    ]:
        text = f"{name}: ({x:g}, {y:g})"
        axes.plot([0, x], [0, y], style, color=colour, marker="o", markevery=[1], label=text)
    axes.set(xlim=(0, gradient[0] * 1.05), ylim=(0, gradient[1] * 1.25), aspect="equal")
    axes.set(xlabel="first element", ylabel="second element")
    axes.legend(loc="upper left", fontsize=11)
    return drawn


@figure(
    "AdamW's move at each step. After one huge gradient, the unclipped weight moves backwards, "
    "stalls, and takes over 200 steps to regain its speed. The clipped one dips briefly."
)
def after_a_spike(moves: Curves) -> Figure:
    drawn, axes = canvas()
    axes.axhline(0, color=GREY, linewidth=1)
    for (name, curve), colour in zip(moves.items(), (RED, BLUE), strict=True):
        axes.plot(curve, color=colour, label=name)
    axes.set(xlabel="step", ylabel="move downhill\n(in learning rates)")
    axes.legend(loc="lower right")
    return drawn


@figure(
    "A window slides one place along a row of values: the new value joins it, the oldest leaves, "
    "and the mean and deviation are those of the values now inside."
)
def sliding(window: Sequence[float], new: float) -> Figure:
    drawn, axes = sheet(22)
    n, row = len(window), [*window, new]
    for top, title, first in [(2, "before", 0), (11, "after", 1)]:
        label(axes, 12, top + 3, title, ha="right", fontweight="bold")
        table(axes, (15, top), row, (8, 6), fontsize=13)
        box(axes, (15 + 8 * first + 4 * n, top + 3), (8 * n, 6), "")
    right = 18 + 8 * len(row)
    label(axes, right, 5, f"{new:g} arrives", ha="left")
    statistics = f"mean {np.mean(row[1:]):g}, standard deviation {np.std(row[1:]):g}"
    label(axes, right, 14, statistics, ha="left")
    label(axes, 19, 19.5, "leaves", fontsize=11)
    label(axes, 19 + 8 * n, 19.5, "joins", fontsize=11)
    return drawn


@figure(
    "Above, a noisy loss with one spike and later a lasting jump. Below, its z-score: none while "
    "the window fills, over the limit at the spike, and over it only briefly after the jump."
)
def scores(values: Sequence[float], z: Sequence[float], limit: float) -> Figure:
    drawn, (above, below) = canvas(4.2, rows=2, sharex=True)
    over, filling = np.flatnonzero(np.array(z) > limit), int(np.isnan(z).sum())
    for axes, curve in ((above, np.array(values)), (below, np.array(z))):
        axes.plot(curve, linewidth=1.3)
        axes.plot(over, curve[over], "o", color=RED, markersize=4.5, label="over the limit")
    below.axvspan(0, filling, color=tint(GREY))
    below.text(filling / 2, 7, "window filling", ha="center")
    below.axhline(limit, color=INK, linestyle=":", linewidth=1.3)
    above.set(ylabel="loss")
    drawn.legend(handles=above.lines[1:], loc="outside upper center")
    below.set(xlabel="step", ylabel="z-score", ylim=(None, max(below.get_ylim()[1], 9.5)))
    return drawn


def _backdrop(axes: Axes, corrupt: range, guessing: float) -> None:
    axes.axvspan(corrupt.start, corrupt.stop - 1, color=tint(GREY, 0.35), label="corrupt batches")
    axes.axhline(guessing, color=INK, linestyle=":", linewidth=1.3, label="guessing evenly")
    axes.set(ylabel="loss on clean text")


@figure(
    "The loss on clean text falls steadily, leaps during the corrupt batches, and then recovers. "
    "The gradient's norm leaps where they begin and where they end."
)
def blow_up(log: Log, corrupt: range, guessing: float) -> Figure:
    drawn, (above, below) = canvas(4.8, rows=2, sharex=True, height_ratios=(3, 2))
    _backdrop(above, corrupt, guessing)
    above.plot(list(log["clean"]), list(log["clean"].values()), color=RED)
    drawn.legend(loc="outside upper center", ncols=2)
    below.axvspan(corrupt.start, corrupt.stop - 1, color=tint(GREY, 0.35))
    below.plot(log["norm"], color=RED, linewidth=1.3)
    below.set(xlabel="step", ylabel="gradient's norm")
    return drawn


@figure(
    "The loss on clean text in three runs. Unguarded, it leaps during the corrupt batches. With "
    "clipping it rises less. With outliers skipped as well, it does not rise."
)
def rescue(runs: Mapping[str, Log], corrupt: range, guessing: float) -> Figure:
    drawn, axes = canvas(4.2)
    looks = ((RED, "-"), (ORANGE, "-"), (BLUE, "--"))
    for (name, log), (colour, style) in zip(runs.items(), looks, strict=False):
        axes.plot(list(log["clean"]), list(log["clean"].values()), style, color=colour, label=name)
    _backdrop(axes, corrupt, guessing)
    axes.set(xlabel="step")
    drawn.legend(loc="outside upper center", ncols=3)
    return drawn
