"""What all figures share: the palette, the type, and how a figure reaches the page."""

import base64
import functools
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec

import matplotlib.style
from cycler import cycler
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb
from matplotlib.figure import Figure

from gpt2course.templates import render

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PURPLE, SKY, GREY, INK = "#cc79a7", "#56b4e9", "#8a8a8a", "#222222"
PALETTE = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY]

SEQUENTIAL = LinearSegmentedColormap.from_list("sequential", ["white", SKY, BLUE, "#00263d"])
DIVERGING = LinearSegmentedColormap.from_list("diverging", [BLUE, "white", RED])

# Inches. The page is this wide, so type in a figure of this width is as large as the prose.
WIDTH = 8.0
_CSS_PIXELS_PER_INCH = 92

_STYLE = {
    "font.size": 12,
    "text.color": INK,
    "axes.titlesize": 12.5,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 2.2,
    "legend.frameon": False,
    "image.interpolation": "nearest",
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.1,
}

Parameters = ParamSpec("Parameters")


@dataclass(frozen=True)
class Picture:
    """A finished figure. It has its own white ground, so it reads in dark mode too."""

    png: bytes
    alt: str
    width: int

    def _repr_html_(self) -> str:
        return str(render(__file__, picture=self, png=base64.b64encode(self.png).decode()))

    def __repr__(self) -> str:
        return f"Figure: {self.alt}"


def figure(alt: str) -> Callable[[Callable[Parameters, Figure]], Callable[Parameters, Picture]]:
    """Draw in the book's style. `alt` tells a reader who cannot see the figure what it shows."""

    def decorate(draw: Callable[Parameters, Figure]) -> Callable[Parameters, Picture]:
        @functools.wraps(draw)
        def picture(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Picture:
            buffer = io.BytesIO()
            with matplotlib.style.context(_STYLE, after_reset=True):
                drawn = draw(*args, **kwargs)
                drawn.savefig(buffer, format="png", dpi=150, facecolor="white")
            width = round(drawn.get_figwidth() * _CSS_PIXELS_PER_INCH)
            return Picture(buffer.getvalue(), alt, width)

        return picture

    return decorate


def canvas(height: float = 3.2, rows: int = 1, columns: int = 1, **grid: Any) -> tuple[Figure, Any]:
    """A page-wide figure and its axes, as from `plt.subplots`."""
    drawn = Figure(figsize=(WIDTH, height), layout="constrained")
    return drawn, drawn.subplots(rows, columns, **grid)


def tint(colour: str, strength: float = 0.22) -> str:
    """The colour mixed with white: a fill on which dark text stays legible."""
    red, green, blue = (1 - strength * (1 - channel) for channel in to_rgb(colour))
    return to_hex((red, green, blue))
