"""Rows of tokens and of bytes, for the figures of the tokenizer and the loader."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from gpt2course.course.figure_style import BLUE, GREY, INK, tint
from gpt2course.lessons.common.diagram import label, table

MONO: dict[str, Any] = {"family": "DejaVu Sans Mono", "parse_math": False}
_CHARACTER = 0.1046  # the width of a character in that font, in a sheet's units for each point


def spelled(token: bytes) -> str:
    """A token with its white space made visible; in hexadecimal if it is not whole characters."""
    try:
        return token.decode().replace(" ", "␣").replace("\n", "\\n").replace("\t", "\\t")
    except UnicodeDecodeError:
        return token.hex(" ").upper()


def chip(
    axes: Axes, left: float, y: float, width: float, text: str, colour: str, size: float = 12
) -> None:
    look: Any = {"facecolor": tint(colour), "edgecolor": colour, "linewidth": 1}
    axes.add_patch(Rectangle((left, y - 2), width, 4, **look))
    size = min(size, (width - 0.4) / (_CHARACTER * max(len(text), 1)))
    label(axes, left + width / 2, y, text, fontsize=size, **MONO)


def chips(
    axes: Axes,
    left: float,
    y: float,
    texts: Sequence[str],
    colours: Sequence[str] = (BLUE,),
    gap: float = 0.6,
    least: float = 0,
    right: float = 99,
) -> list[tuple[float, float]]:
    """Boxes of text in a row, shrunk if they would pass `right`. Returns their two edges."""
    widths = [max(least, 12 * _CHARACTER * len(text) + 1.2) for text in texts]
    scale = min(1.0, (right - left) / (sum(widths) + gap * len(widths)))
    edges = []
    for i, (text, width) in enumerate(zip(texts, widths, strict=True)):
        chip(axes, left, y, width * scale, text, colours[i % len(colours)], 12 * scale)
        edges.append((left, left + width * scale))
        left += (width + gap) * scale
    return edges


def span(axes: Axes, left: float, right: float, y: float, text: str, colour: str = INK) -> None:
    """A bar that marks a stretch of a row, with its name below."""
    axes.plot([left + 0.3, right - 0.3], [y, y], color=colour, solid_capstyle="butt", linewidth=3)
    label(axes, (left + right) / 2, y + 2.2, text, fontsize=11)


def header(axes: Axes, raw: bytes, names: Sequence[str]) -> None:
    """The named slots of a file's header, across the top of a sheet."""
    label(axes, 11, 8, "header", ha="right", fontweight="bold")
    slots = [*map(str, struct.unpack_from(f"<{len(names)}i", raw)), "0 … 0"]
    table(
        axes,
        (13, 6),
        np.array(slots),
        (14, 4),
        lambda _, column: tint(BLUE) if column < len(names) else tint(GREY, 0.1),
    )
    for i, name in enumerate([*names, "unused"]):
        label(axes, 20 + 14 * i, 3.7, name, fontsize=11)
        label(axes, 13 + 14 * i, 12, f"byte {4 * i}", ha="left", fontsize=10)
