"""Figures for start/01_tour."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, INK, ORANGE, canvas, figure
from gpt2course.lessons.common.diagram import arrow, label, sheet
from gpt2course.lessons.common.token_figures import chips, spelled


@figure("The sentence cut into tokens, each with its id below it. ␣ marks a space.")
def tokens(ids: Sequence[int], vocabulary: Sequence[str]) -> Figure:
    drawn, axes = sheet(12)
    edges = chips(axes, 1, 4, [spelled(vocabulary[id].encode()) for id in ids], (BLUE, ORANGE))
    for id, (left, right) in zip(ids, edges, strict=True):
        label(axes, (left + right) / 2, 9, str(id), fontsize=11)
    return drawn


@figure("The eight likeliest next tokens: their logits, and the probabilities that those give.")
def candidates(logits: np.ndarray, probabilities: np.ndarray, vocabulary: Sequence[str]) -> Figure:
    drawn, (left, right) = canvas(3.0, columns=2, sharey=True)
    best = np.argsort(-logits)[:8]
    rows = np.arange(len(best))
    left.plot(logits[best], rows, "o", color=ORANGE)
    left.set_yticks(rows, [vocabulary[id].strip() for id in best], parse_math=False)
    left.set(xlabel="logit", ylabel="next token", ylim=(len(best) - 0.4, -0.6))
    right.barh(rows, probabilities[best], color=BLUE)
    right.set(xlabel="probability")
    return drawn


@figure("Writing is a loop. Your function comes between the model and the choice of a token.")
def loop() -> Figure:
    drawn, axes = sheet(17)
    steps = ["tokens so far", "GPT-2", "logits", "your function", "the highest"]
    edges = chips(axes, 2, 4, steps, (BLUE, BLUE, BLUE, ORANGE, BLUE), gap=5)
    for (_, end), (start, _) in pairwise(edges):
        arrow(axes, (end, 4), (start, 4))
    first, last = sum(edges[0]) / 2, sum(edges[-1]) / 2
    axes.plot([last, last, first], [6.3, 11, 11], color=INK, linewidth=1.5)
    arrow(axes, (first, 11.3), (first, 6))
    label(axes, (first + last) / 2, 14, "add that token, and ask again")
    return drawn


@figure("The logits where the repeat begins, before and after the penalty. Another token now wins.")
def penalty(before: np.ndarray, after: np.ndarray, vocabulary: Sequence[str]) -> Figure:
    drawn, axes = canvas(2.6)
    best = np.argsort(-before)[:6]
    rows = np.arange(len(best))
    axes.plot(before[best], rows, "o", color=ORANGE, markersize=11, label="before")
    axes.plot(after[best], rows, "o", color=BLUE, label="after")
    axes.set_yticks(rows, [spelled(vocabulary[id].encode()) for id in best], parse_math=False)
    axes.set(xlabel="logit", ylabel="next token", ylim=(len(best) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=5)
    axes.legend(loc="lower right")
    return drawn


@figure("The loss on one sentence, before each step of training. It falls towards zero.")
def loss(losses: Sequence[float]) -> Figure:
    drawn, axes = canvas(2.6)
    axes.plot(losses, "o-", color=BLUE)
    axes.set(xlabel="step", ylabel="loss", xticks=range(len(losses)), ylim=(0, None))
    return drawn
