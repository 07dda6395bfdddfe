"""Figures for start/01_tour."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, ORANGE, canvas, figure
from gpt2course.lessons.common.diagram import label, sheet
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


@figure("The loss on one sentence, before each step of training. It falls towards zero.")
def loss(losses: Sequence[float]) -> Figure:
    drawn, axes = canvas(2.6)
    axes.plot(losses, "o-", color=BLUE)
    axes.set(xlabel="step", ylabel="loss", xticks=range(len(losses)), ylim=(0, None))
    return drawn
