"""Figures for primers/02_autodiff."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from gpt2course.course.figure_style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    RED,
    SEQUENTIAL,
    WIDTH,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import arrow, box, label, sheet

# The worked example: each value's formula and place, and the ends of the arrows between them.
_NODES = {
    "a": ("a", 10, 12),
    "b": ("b", 10, 29),
    "p": ("p = ab", 36, 20.5),
    "s": ("s = p + a", 62, 12),
    "f": ("f = sb", 88, 29),
}
_EDGES = [
    ((19, 14), (27, 18.5)),
    ((19, 27), (27, 22.5)),
    ((19, 10), (53, 10)),
    ((45, 19.5), (53, 14.5)),
    ((71, 14), (82, 24.5)),
    ((19, 31), (79, 31)),
]


@figure("Three hinges, each times its output weight, and their sum, which is a triangular bump.")
def hinges(x: np.ndarray, parts: np.ndarray) -> Figure:
    drawn, (left, right) = canvas(2.8, columns=2)
    for unit, style in enumerate(("-", "--", ":")):
        left.plot(x, parts[:, unit], style, label=f"unit {unit}")
    left.set(title="each unit × its output weight", xlabel="x", ylabel="share of y")
    left.legend(fontsize=11)
    right.plot(x, parts.sum(axis=1), color=INK)
    right.set(title="their sum", xlabel="x", ylabel="y")
    return drawn


@figure("A wavy curve, followed more and more closely by networks with more hidden units.")
def universality(x: np.ndarray, target: np.ndarray, fits: Mapping[int, np.ndarray]) -> Figure:
    drawn, panels = canvas(2.8, columns=len(fits), sharey=True)
    for axes, (units, y) in zip(panels, fits.items(), strict=True):
        axes.plot(x, target, color=tint(GREY, 0.6), linewidth=5)
        axes.plot(x, y, linewidth=1.8)
        axes.set(title=f"{units} units\nworst error {np.abs(y - target).max():.2f}", xlabel="x")
    panels[0].set_ylabel("y")
    return drawn


@figure("The error of finite differences against the step: a V, with rounding on its left side.")
def step_size(steps: np.ndarray, errors: Mapping[str, np.ndarray]) -> Figure:
    drawn, axes = canvas()
    for (name, error), style in zip(errors.items(), ("s-", "o-"), strict=True):
        axes.loglog(steps, error, style, markersize=4, linewidth=1.4, label=name)
    axes.set(xlabel="step, h", ylabel="error in the derivative")
    axes.legend(loc="upper center")
    return drawn


@figure("The graph of a small calculation, with each step's value and its derivative.")
def graph(values: Mapping[str, tuple[Any, Any]], backwards: bool) -> Figure:
    drawn, axes = sheet(36)
    colour = ORANGE if backwards else BLUE
    title = "how each value moves f" if backwards else "how a moves each value"
    label(axes, 50, 3, f"{'Reverse' if backwards else 'Forward'} mode: {title}", fontweight="bold")
    for name, (value, slope) in values.items():
        formula, x, y = _NODES[name]
        derivative = f"∂f/∂{name}" if backwards else f"∂{name}/∂a"
        text = f"{formula} = {float(value):g}\n{derivative} = {float(slope):g}"
        box(axes, (x, y), (18, 8.5), text, colour)
    for start, end in _EDGES:
        arrow(axes, *((end, start) if backwards else (start, end)))
    return drawn


def _losses(axes: Axes, losses: Sequence[float], name: str) -> None:
    axes.semilogy(losses, color=RED)
    axes.set(xlabel="step", ylabel=name)


@figure("A network's output before and after training on a wavy curve, and its falling loss.")
def fit(
    x: np.ndarray, target: np.ndarray, before: np.ndarray, after: np.ndarray, losses: list[float]
) -> Figure:
    drawn, (left, right) = canvas(columns=2, width_ratios=[3, 2])
    left.plot(x, target, color=tint(GREY, 0.6), linewidth=5, label="target")
    left.plot(x, before, "--", color=ORANGE, label="before")
    left.plot(x, after, color=BLUE, linewidth=1.8, label="after")
    left.set(xlabel="x", ylabel="y")
    left.legend(fontsize=11, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    _losses(right, losses, "mean squared error")
    return drawn


@figure("Three spirals of points, on a ground coloured by the classifier's probabilities.")
def regions(
    points: np.ndarray,
    labels: np.ndarray,
    scores_at: Callable[[np.ndarray], np.ndarray],
    losses: list[float],
) -> Figure:
    drawn, (left, right) = canvas(3.9, columns=2)
    edge = 1.1 * np.abs(points).max()
    side = np.linspace(-edge, edge, 150)
    scores = scores_at(np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2))
    shares = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
    grounds = np.array([to_rgb(tint(colour, 0.35)) for colour in PALETTE[: scores.shape[1]]])
    ground = (shares @ grounds).clip(0, 1).reshape(len(side), len(side), 3)
    left.imshow(ground, origin="lower", extent=(-edge, edge, -edge, edge))
    for k in range(scores.shape[1]):
        left.scatter(*points[labels == k].T, s=12, color=PALETTE[k], marker="os^"[k % 3])
    left.set(xlabel="first input", ylabel="second input")
    _losses(right, losses, "cross-entropy")
    return drawn


@figure("Pictures of a spot and their rebuilt copies. The codes vary smoothly with its place.")
def autoencoder(
    pictures: np.ndarray, rebuilt: np.ndarray, codes: np.ndarray, centres: np.ndarray
) -> Figure:
    drawn = Figure(figsize=(WIDTH, 5.4), layout="constrained")
    halves = drawn.add_gridspec(2, 1, height_ratios=[2.2, 3.2])
    top, bottom = drawn.add_subfigure(halves[0]), drawn.add_subfigure(halves[1])
    rows = top.subplots(2, 8, subplot_kw={"xticks": [], "yticks": []})
    for row, name, images in zip(rows, ("unseen", "rebuilt"), (pictures, rebuilt), strict=True):
        row[0].set_ylabel(name)
        for axes, image in zip(row, images, strict=False):
            axes.imshow(image.reshape(8, 8), cmap=SEQUENTIAL, vmin=0, vmax=1)
            axes.spines[:].set(visible=True, color=GREY)
    for axes, name, place in zip(bottom.subplots(1, 2), ("row", "column"), centres.T, strict=True):
        dots = axes.scatter(*codes.T, c=place, s=18, cmap="cividis")
        axes.set(xlabel="code, first number", ylabel="code, second number")
        bottom.colorbar(dots, ax=axes, label=f"the spot's {name}")
    return drawn
