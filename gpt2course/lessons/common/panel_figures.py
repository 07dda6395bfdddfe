"""What the chapters' panels draw. They show whatever the student's code gave, right or wrong."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from gpt2course.figures.diagram import label, sheet, table
from gpt2course.figures.style import BLUE, GREEN, ORANGE, PALETTE, figure, tint


@figure("One head's attention weights: a row for each query, and a column for each key.")
def head_weights(att: np.ndarray) -> Figure:
    T = len(att)
    drawn, axes = sheet(9 + 4 * T)
    left = 52 - 4 * T
    label(axes, 52, 1.8, "key")
    label(axes, left - 7, 7 + 2 * T, "query", rotation=90)
    for t in range(T):
        label(axes, left + 8 * t + 4, 5, str(t))
        label(axes, left - 2, 9 + 4 * t, str(t))
    shade = 0.7 * np.nan_to_num(att).clip(0, 1)
    table(axes, (left, 7), att, (8, 4), lambda t, s: tint(BLUE, shade[t, s]), "{:.2f}".format)
    return drawn


@figure(
    "An output array after a launch. Each written element has the colour of its block, and those "
    "that no thread reached have a question mark."
)
def coverage(out: np.ndarray, blocks: int, threads: int) -> Figure:
    """`out` held NaN before the launch."""
    drawn, axes = sheet(23)
    missed = np.isnan(out)
    for i, value in enumerate(out):
        fill = "white" if missed[i] else tint(PALETTE[i // threads % 6], 0.35)
        shown = "?" if missed[i] else f"{value:g}"
        corner = (2 + 6 * (i % 16), 7 + 5 * (i // 16))
        table(axes, corner, [shown], (6, 4.5), np.array([[fill]]).item)
    told = f"{blocks} × {threads} = {blocks * threads} threads for {len(out)} elements: "
    label(axes, 50, 3, told + f"{missed.sum() or 'none'} left unwritten", fontweight="bold")
    return drawn


@figure(
    "Each rank's array after a collective. Green entries hold the sum over all the ranks, and "
    "orange ones a running total."
)
def rank_sums(after: Sequence[np.ndarray]) -> Figure:
    """Rank r began with 10**r in every entry."""
    W, n = np.shape(after)
    drawn, axes = sheet(9 + 5 * W)
    own = 10 ** np.arange(W)
    partial = np.where(np.equal(after, own[:, None]), "white", tint(ORANGE))
    fills = np.where(np.equal(after, own.sum()), tint(GREEN, 0.35), partial)
    left = 55 - 4.2 * n
    table(axes, (left, 2), after, (8.4, 5), fills.item)
    for rank in range(W):
        label(axes, left - 1, 4.5 + 5 * rank, f"rank {rank}", ha="right")
    label(axes, 50, 5.5 + 5 * W, "green: the sum over all ranks; orange: a running total")
    return drawn
