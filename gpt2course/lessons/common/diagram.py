"""Boxes, arrows and tables of numbers, for figures that are diagrams.

A sheet is 100 units wide, with y growing downwards; 12-point text is about 1.2 units a character.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Rectangle

from gpt2course.course.figure_style import BLUE, GREY, INK, WIDTH, tint

Point = tuple[float, float]


def sheet(height: float) -> tuple[Figure, Axes]:
    """A blank page-wide drawing, `height` units tall."""
    drawn = Figure(figsize=(WIDTH, WIDTH * height / 100))
    axes = drawn.add_axes((0, 0, 1, 1), xlim=(0, 100), ylim=(height, 0))
    axes.set_axis_off()
    return drawn, axes


def label(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    """Text centred on a point, unless `ha` or `va` says otherwise."""
    axes.text(x, y, text, **{"ha": "center", "va": "center", **style})


def box(
    axes: Axes,
    centre: Point,
    size: Point,
    text: str,
    colour: str = BLUE,
    bold: bool = False,
    **style: Any,
) -> None:
    (x, y), (width, height) = centre, size
    corner = (x - width / 2, y - height / 2)
    look: Any = {"facecolor": tint(colour), "edgecolor": colour, "linewidth": 2.6 if bold else 1.2}
    axes.add_patch(FancyBboxPatch(corner, width, height, "round,pad=0,rounding_size=0.8", **look))
    label(axes, x, y, text, fontweight="bold" if bold else "normal", **style)


def arrow(axes: Axes, start: Point, end: Point, colour: str = INK, bend: float = 0.0) -> None:
    look: Any = {
        "color": colour,
        "linewidth": 1.5,
        "mutation_scale": 14,
        "shrinkA": 1,
        "shrinkB": 1,
    }
    curve = f"arc3,rad={bend}"
    axes.add_patch(FancyArrowPatch(start, end, arrowstyle="-|>", connectionstyle=curve, **look))


def table(
    axes: Axes,
    corner: Point,
    values: Any,
    cell: Point = (6, 4),
    fill: Callable[[int, int], str] = lambda row, column: "white",
    text: Callable[[Any], str] = lambda value: value if isinstance(value, str) else f"{value:g}",
    fontsize: float = 11,
) -> None:
    """A matrix, or one row, with its top left at `corner`. `fill` colours each cell."""
    (left, top), (width, height) = corner, cell
    for (row, column), value in np.ndenumerate(np.atleast_2d(values)):
        x, y = left + column * width, top + row * height
        look: Any = {"facecolor": fill(row, column), "edgecolor": GREY, "linewidth": 0.7}
        axes.add_patch(Rectangle((x, y), width, height, **look))
        label(axes, x + width / 2, y + height / 2, text(value), fontsize=fontsize)
