"""Figures for labs/01_will_not_learn."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gpt2course.course.figure_style import BLUE, GREEN, GREY, INK, ORANGE, RED, canvas, figure, tint
from gpt2course.lessons.common.diagram import arrow, label, sheet, table

WINDOW = 25


@figure("Training loss against the step, for each model. A dashed line marks the bigram floor.")
def losses(runs: Mapping[str, np.ndarray], floor: float | None = None) -> Figure:
    drawn, axes = canvas(3.3)
    for name, run in runs.items():
        smooth = np.convolve(run, np.ones(WINDOW) / WINDOW, "valid")
        axes.plot(np.arange(len(smooth)) + WINDOW // 2, smooth, label=name)
    if floor is not None:
        axes.axhline(floor, color=INK, linewidth=1.2, linestyle="--", label="the best bigram model")
    axes.set(xlabel="step", ylabel="loss (nats), smoothed")
    axes.legend(loc="upper right")
    return drawn


@figure(
    "A row of the copy task, as inputs above targets. The first targets are random, the next is "
    "the separator, and each of the rest equals the input six places earlier."
)
def copy_task(symbols: Sequence[int], separator: int) -> Figure:
    drawn, axes = sheet(33)
    n, row = len(symbols), [*symbols, separator, *symbols]
    left, width = 14, 84 / (2 * n)
    kinds = [GREY] * (n - 1) + [ORANGE] + [GREEN] * n
    for y, name in ((3, "position"), (8.5, "input"), (22.5, "target")):
        label(axes, left - 2, y, name, ha="right")
    for t in range(2 * n):
        label(axes, left + (t + 0.5) * width, 3, str(t), color=GREY)
    table(axes, (left, 6), row[:-1], (width, 5), fontsize=13)
    table(axes, (left, 20), row[1:], (width, 5), lambda _, t: tint(kinds[t]), fontsize=13)
    for t in (0, n - 1):
        arrow(axes, (left + (t + 0.5) * width, 11), (left + (t + n + 0.5) * width, 20), GREEN)
    for centre, name in (((n - 1) / 2, "random"), (n - 0.5, "separator"), (1.5 * n, "the copy")):
        label(axes, left + centre * width, 29, name)
    return drawn


@figure("Each model's accuracy at each position of the copy task, beside the level of chance.")
def accuracy(scores: Mapping[str, np.ndarray], chance: float) -> Figure:
    drawn, axes = canvas(3.2)
    width = 0.8 / len(scores)
    for number, (name, score) in enumerate(scores.items()):
        positions = np.arange(len(score))
        axes.bar(positions - 0.4 + (number + 0.5) * width, score, width, label=name)
        axes.set_xticks(positions)
    axes.axhline(chance, color=INK, linewidth=1.2, linestyle="--", label="chance")
    axes.set(xlabel="position", ylabel="predictions that are right")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left")
    return drawn


@figure("For each model, a grid of rows and positions, shaded where one changed token has effect.")
def influences(maps: Mapping[str, np.ndarray], changed: tuple[int, int]) -> Figure:
    drawn, panels = canvas(1.1 + 4.2 / len(maps), columns=len(maps), sharey=True, squeeze=False)
    colours = ListedColormap(["white", tint(BLUE, 0.6)])
    for axes, (name, moved) in zip(panels[0], maps.items(), strict=True):
        B, T = moved.shape
        edges = np.arange(T + 1) - 0.5, np.arange(B + 1) - 0.5
        axes.pcolormesh(*edges, moved > 1e-6, cmap=colours, vmin=0, vmax=1, edgecolor=GREY, lw=0.5)
        axes.plot(*changed[::-1], "X", color=RED, markersize=13, markeredgecolor="white")
        axes.set(title=name, xlabel="position t", xticks=range(T), yticks=range(B))
        axes.set(ylim=(B - 0.5, -0.5))
    panels[0, 0].set(ylabel="row b")
    drawn.suptitle("cross: the changed token      shaded: logits that moved", fontsize=12)
    return drawn
