"""Figures for A0/04_sampling."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, GREEN, GREY, INK, ORANGE, RED, canvas, figure, tint
from gpt2course.lessons.common.bit_figures import raster
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()


def _bars(axes: Axes, names: Sequence[str], values: np.ndarray, colour: str = BLUE) -> None:
    bars = axes.barh(range(len(names)), values, color=colour)
    axes.bar_label(bars, fmt="%.2f", fontsize=10.5, padding=3)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)


@figure(
    "The loop that writes text: the model turns the text so far into logits, these are adjusted, "
    "a coin from the generator picks a token, and the token is appended to the text."
)
def loop() -> Figure:
    drawn, axes = sheet(31)
    code = {"family": "monospace", "fontsize": 11}
    box(axes, (8, 17), (13, 8), "the text\nso far", GREY)
    box(axes, (27, 17), (13, 8), "model", GREEN)
    box(axes, (53, 17), (19, 8), "adjust_logits", BLUE, False, **code)
    box(axes, (78, 17), (19, 8), "sample_logits", BLUE, False, **code)
    box(axes, (78, 4), (19, 6), "xorshift_star", BLUE, False, **code)
    for start, end in ((14.5, 20.5), (33.5, 43.5), (62.5, 68.5)):
        arrow(axes, (start, 17), (end, 17))
    label(axes, 38.5, 14.7, "logits", fontsize=11)
    arrow(axes, (78, 7), (78, 13))
    label(axes, 82, 10, "coin", fontsize=11)
    axes.plot([87.5, 94, 94, 8], [17, 17, 28, 28], color=INK, linewidth=1.5)
    arrow(axes, (8, 28.2), (8, 21))
    label(axes, 50, 25.8, "append the chosen token", fontsize=11)
    return drawn


@figure("The 64 bits of the state, a row for each step. One bit becomes noise within a few steps.")
def states(values: Sequence[int]) -> Figure:
    drawn, axes = canvas(3.1)
    raster(axes, values, 64)
    axes.set(ylabel="step", yticks=range(0, len(values), 5))
    return drawn


@figure("Five tokens' logits, their exponentials, and those divided by their total, as bars.")
def stages(names: Sequence[str], columns: Mapping[str, np.ndarray]) -> Figure:
    drawn, panels = canvas(2.7, columns=len(columns), sharey=True)
    for axes, (title, values) in zip(panels, columns.items(), strict=True):
        _bars(axes, names, values)
        axes.axvline(0, color=GREY, linewidth=1)
        axes.set_xlabel(title)
        axes.margins(x=0.4)
    return drawn


@figure(
    "The range of logits whose exponential is neither zero nor infinite: about minus 104 to 89 in "
    "float32, and minus 745 to 710 in float64."
)
def exp_range(dtypes: Sequence[type[np.floating]]) -> Figure:
    drawn, axes = canvas(2.3)
    for row, dtype in enumerate(dtypes):
        limits = np.finfo(dtype)
        low = np.log(float(limits.smallest_subnormal)) - np.log(2)  # below half, it rounds to 0
        high = np.log(float(limits.max))
        spans = [
            (-1200, low, GREY, f"0 below {low:.0f}".replace("-", "−")),
            (low, high, BLUE, "usable"),
            (high, 1200, RED, f"∞ above {high:.0f}"),
        ]
        for start, end, colour, text in spans:
            axes.barh(row, end - start, 0.7, start, color=tint(colour, 0.4))
            label(axes, (start + end) / 2, row, text, fontsize=10)
    axes.set_yticks(range(len(dtypes)), [dtype.__name__ for dtype in dtypes])
    axes.set(xlabel="logit z", title="what exp(z) gives", xlim=(-1200, 1200))
    axes.invert_yaxis()
    return drawn


@figure(
    "The line from 0 to 1, cut into a stretch for each token as long as its probability. An arrow "
    "marks where the coin lands, and so which token is chosen."
)
def number_line(names: Sequence[str], chances: np.ndarray, coin: float) -> Figure:
    drawn, axes = sheet(21)
    edges = np.append(0, np.cumsum(chances))
    for i, name in enumerate(names):
        chosen = edges[i] <= coin < edges[i + 1]
        colour = tint(ORANGE, 0.6) if chosen else tint(BLUE, 0.2)
        corner, size = (3 + 94 * edges[i], 8), (94 * chances[i], 6)
        table(axes, corner, [name], size, np.full((1, 1), colour).item, fontsize=10)
    for i, edge in enumerate(edges):
        crowded = i > 0 and chances[i - 1] < 0.05
        label(axes, 3 + 94 * edge, 19 if crowded else 16.3, f"{edge:.3g}", fontsize=10.5)
    arrow(axes, (3 + 94 * coin, 3.8), (3 + 94 * coin, 8))
    label(axes, 3 + 94 * coin, 2.3, f"coin = {coin:g}")
    return drawn


@figure("For each token, its probability beside the share of picks that it got. They nearly agree.")
def frequencies(names: Sequence[str], chances: np.ndarray, shares: np.ndarray) -> Figure:
    drawn, axes = canvas(2.7)
    x = np.arange(len(names))
    axes.bar(x - 0.2, chances, 0.38, color=BLUE, label="probability")
    axes.bar(x + 0.2, shares, 0.38, color=ORANGE, label="your picks")
    axes.set_xticks(x, names)
    axes.set(xlabel="token", ylabel="share")
    axes.legend()
    return drawn


@figure(
    "Five tokens' probabilities under four settings. A low temperature favours the best token, a "
    "high one evens them out, and top-k leaves only the best few."
)
def dials(names: Sequence[str], logits: Mapping[str, np.ndarray]) -> Figure:
    drawn, panels = canvas(2.9, columns=len(logits), sharey=True)
    for axes, (title, row) in zip(panels, logits.items(), strict=True):
        _bars(axes, names, _softmax(row))
        axes.set(title=title, xlabel="probability", xlim=(0, 1.1), xticks=[0, 0.5, 1])
    return drawn


@figure("The bigram model's likeliest next tokens after each of two words, with probabilities.")
def followers(logits: Mapping[str, np.ndarray], decode: Callable[[list[int]], str]) -> Figure:
    drawn, panels = canvas(3.3, columns=len(logits), sharex=True)
    for axes, (word, row) in zip(panels, logits.items(), strict=True):
        best = np.argsort(-row, kind="stable")[:8]
        names = [decode([token]).replace("\n", "(new line)") for token in best.tolist()]
        _bars(axes, names, _softmax(row)[best])
        axes.set(title=f"after “{word.strip()}”", xlabel="probability")
        axes.margins(x=0.2)
    return drawn
