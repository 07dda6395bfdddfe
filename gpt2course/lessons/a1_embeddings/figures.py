"""Figures for A1/01_embeddings."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from gpt2course.course.figure_style import (
    BLUE,
    DIVERGING,
    GREEN,
    GREY,
    ORANGE,
    PALETTE,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import arrow, label, sheet, table


@figure(
    "Each token id picks a row of the token table, each position picks a row of the position "
    "table, and the two rows are added. A repeated token gets different sums."
)
def lookup(tokens: np.ndarray, wte: np.ndarray, wpe: np.ndarray) -> Figure:
    T, C = len(tokens), wte.shape[1]
    drawn, axes = sheet(49)
    colours = {int(token): PALETTE[i] for i, token in enumerate(dict.fromkeys(tokens))}

    def by_token(ids: Sequence[int]) -> Callable[[int, int], str]:
        return lambda row, _: tint(colours[ids[row]], 0.35) if ids[row] in colours else "white"

    def rows(left: float, top: float, title: str, names: Sequence[str]) -> None:
        label(axes, left + 3 * C, top - 2.2, title, fontweight="bold")
        for row, name in enumerate(names):
            label(axes, left - 1, top + 2 + 4 * row, name, ha="right", fontsize=10.5)

    rows(11, 5, "wte (V, C)", [f"id {i}" for i in range(len(wte))])
    table(axes, (11, 5), wte, fill=by_token(range(len(wte))))
    rows(46, 5, "token rows", [f"id {token}" for token in tokens])
    table(axes, (46, 5), wte[tokens], fill=by_token(tokens.tolist()))
    for row, token in enumerate(tokens):
        arrow(axes, (11 + 6 * C, 7 + 4 * token), (40, 7 + 4 * row), colours[int(token)])

    rows(11, 31, "wpe (P, C)", [f"t = {t}" for t in range(len(wpe))])
    table(axes, (11, 31), wpe, fill=lambda row, _: tint(GREY) if row < T else "white")
    rows(46, 31, "position rows", [])
    table(axes, (46, 31), wpe[:T], fill=lambda *_: tint(GREY))
    for row in range(T):
        arrow(axes, (11 + 6 * C, 33 + 4 * row), (45.5, 33 + 4 * row), GREY)

    label(axes, 46 + 3 * C, 23, "+", fontsize=22)
    arrow(axes, (60, 23), (73, 23))
    rows(80, 17, "out (T, C)", [f"t = {t}" for t in range(T)])
    table(axes, (80, 17), wte[tokens] + wpe[:T], fill=by_token(tokens.tolist()))
    return drawn


@figure(
    "On a logarithmic axis, the size of the activations climbs or falls in a straight line with "
    "depth, unless each layer is normalised."
)
def drift(sizes: Mapping[str, Sequence[float]]) -> Figure:
    drawn, axes = canvas(3.1)
    for (name, values), dashes in zip(sizes.items(), ("-", "--", "-.", ":"), strict=False):
        axes.semilogy(range(1, len(values) + 1), values, dashes, label=name)
    axes.set(xlabel="layer", ylabel="standard deviation of\nthe vector")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return drawn


@figure("One vector as bars, after each step: as given, centred, rescaled, then gain and bias.")
def steps(stages: Mapping[str, np.ndarray]) -> Figure:
    drawn, panels = canvas(2.9, columns=len(stages), sharey=True)
    for axes, (name, values) in zip(panels, stages.items(), strict=True):
        bars = axes.bar(range(len(values)), values, color=BLUE)
        axes.bar_label(bars, fmt=lambda value: f"{round(value, 1):g}", fontsize=10.5, padding=2)
        axes.axhline(0, color=GREY, linewidth=1)
        axes.set(title=name, xlabel="channel", xticks=range(len(values)))
        axes.margins(y=0.15)
    panels[0].set_ylabel("value")
    return drawn


@figure(
    "Two sequences drawn as grids of positions by channels. Each row, one token's channels, gives "
    "one mean and one rstd; no number comes from another row."
)
def which_axis(B: int, T: int, C: int) -> Figure:
    drawn, axes = sheet(12 + 4 * T)

    def row_of(b: int) -> Callable[[int, int], str]:
        return lambda t, _: tint(ORANGE, 0.5) if (b, t) == (0, 1) else tint(BLUE, 0.12)

    for b in range(B):
        left = 9 + b * 96 / B
        right = left + 4 * C
        label(axes, left + 2 * C, 3, f"x[{b}]", fontweight="bold")
        table(axes, (left, 6), np.full((T, C), ""), (4, 4), row_of(b))
        label(axes, left + 2 * C, 8.7 + 4 * T, "C channels", fontsize=11)
        for t in range(T):
            label(axes, left - 1, 8 + 4 * t, f"t = {t}", ha="right", fontsize=10.5)
            arrow(axes, (right, 8 + 4 * t), (right + 4, 8 + 4 * t), GREY)
        for offset, name in ((4.5, "mean"), (11, "rstd")):
            label(axes, right + offset + 2, 3, name, fontsize=11)
            table(axes, (right + offset, 6), np.full((T, 1), ""), (4, 4), row_of(b))
    return drawn


@figure(
    "The output's standard deviation against the input's. It is 1 for all large inputs, and falls "
    "away below the square root of epsilon."
)
def epsilon(scales: np.ndarray, results: Sequence[float], eps: float) -> Figure:
    drawn, axes = canvas(2.9)
    axes.semilogx(scales, results, color=BLUE)
    axes.axvline(eps**0.5, color=GREY, linestyle="--", linewidth=1.2)
    axes.annotate(f" √ε = {eps**0.5:.4f}", (eps**0.5, 0.1))
    axes.set(xlabel="standard deviation of the input", ylabel="standard deviation\nof the output")
    return drawn


@figure(
    "Left: the position embeddings as a heat map, in which some channels wave smoothly with "
    "position. Right: three such channels, as curves."
)
def position_waves(wpe: np.ndarray, channels: Sequence[int]) -> Figure:
    drawn, (left, right) = canvas(3.4, columns=2, width_ratios=(1.15, 1))
    busiest = np.sort(np.argsort(-wpe[1:].std(axis=0))[:48])
    limit = np.percentile(np.abs(wpe[:, busiest]), 99)
    image = left.imshow(wpe[:, busiest].T, aspect="auto", cmap=DIVERGING, vmin=-limit, vmax=limit)
    left.set(
        xlabel="position", ylabel="channel", yticks=[], title="values in the 48\nbusiest channels"
    )
    drawn.colorbar(image, ax=left)
    for channel, colour in zip(channels, (BLUE, ORANGE, GREEN), strict=True):
        right.plot(np.arange(1, len(wpe)), wpe[1:, channel], color=colour, label=str(channel))
    right.set(xlabel="position", ylabel="value")
    right.legend(
        title="channel", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), columnspacing=0.8
    )
    return drawn


@figure(
    "The length of each token's vector in a sentence. Before layer norm the first token's is far "
    "longer than the rest; afterwards all are the same."
)
def lengths(words: Sequence[str], before: np.ndarray, after: np.ndarray) -> Figure:
    drawn, panels = canvas(3.0, columns=2)
    titles = ("from the encoder", "after layer norm (gain 1, bias 0)")
    for axes, values, title, colour in zip(
        panels, (before, after), titles, (ORANGE, BLUE), strict=True
    ):
        axes.bar(range(len(words)), values, color=colour)
        axes.set_xticks(range(len(words)), [word.strip() for word in words], rotation=90)
        axes.set(title=title, ylabel="length of the vector")
    return drawn
