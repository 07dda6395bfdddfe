"""Figures for labs/04_your_own_gpt."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from gpt2course.course.figure_style import BLUE, GREEN, GREY, ORANGE, RED, SKY, canvas, figure
from gpt2course.lessons.common.diagram import arrow, box, label, sheet
from gpt2course.own.curves import Curve


@figure("Raw text is cleaned, split and encoded; a run trains on it, and is plotted and sampled.")
def pipeline() -> Figure:
    drawn, axes = sheet(35)
    for x, text in zip((11, 36), ("raw text", "clean\npassages"), strict=True):
        box(axes, (x, 9), (18, 8), text, GREY)
    box(axes, (62, 9), (18, 8), "tokenizer")
    box(axes, (88, 9), (19, 8), "training and\nvalidation shards", fontsize=10.5)
    for start, end in ((20, 27), (45, 53), (71, 78.5)):
        arrow(axes, (start, 9), (end, 9))
    label(axes, 50, 2.3, "own prepare", family="monospace")
    box(axes, (88, 26), (19, 8), "checkpoints\nand a log", ORANGE)
    arrow(axes, (88, 13), (88, 22))
    label(axes, 86.5, 17.5, "own train", family="monospace", ha="right")
    for y, text, command in ((22, "perplexity by epoch", "plot"), (30, "new text", "generate")):
        box(axes, (36, y), (26, 6), text, GREEN)
        arrow(axes, (78.5, 26 + (y - 26) / 2), (49, y))
        label(axes, 21, y, f"own {command}", family="monospace", ha="right")
    return drawn


@figure("Each token's count against its rank, on logarithmic axes: a few tokens are most of it.")
def token_counts(counts: np.ndarray) -> Figure:
    drawn, axes = canvas(3.0)
    ranked = np.sort(counts[counts > 0])[::-1]
    axes.loglog(np.arange(1, len(ranked) + 1), ranked, label="this text")
    axes.axhline(counts.mean(), color=GREY, ls=":", label="if all tokens were equally common")
    axes.set(xlabel="rank of the token", ylabel="times in the training shard")
    axes.legend(loc="lower left")
    return drawn


@figure("Bars of perplexity: chance is highest, then counting tokens, then the trained model.")
def ladder(perplexities: Mapping[str, float]) -> Figure:
    drawn, axes = canvas(2.6)
    colours = [GREY] * (len(perplexities) - 1) + [BLUE]
    bars = axes.barh(list(perplexities), list(perplexities.values()), color=colours)
    axes.bar_label(bars, fmt="{:,.0f}", padding=4)
    axes.set(xscale="log", xlabel="perplexity on the validation shard (logarithmic)")
    axes.set_xlim(1, 2.5 * max(perplexities.values()))
    axes.xaxis.set(major_formatter="{x:,.0f}", minor_formatter=NullFormatter())
    axes.invert_yaxis()
    return drawn


@figure("The loss at each step, with each epoch's mean as a level line, and validation as dots.")
def epoch_means(losses: Sequence[float], curve: Curve) -> Figure:
    drawn, axes = canvas(3.5)
    epochs = len(curve.train)
    ends = np.arange(epochs + 1)
    axes.plot(np.linspace(0, epochs, len(losses)), losses, color=SKY, lw=0.7, label="each step")
    axes.hlines(curve.train, ends[:-1], ends[1:], color=BLUE, lw=3, label="the epoch's mean")
    axes.plot(ends, curve.val, "o", color=RED, ms=9, label="validation, at the epoch's end")
    axes.set(xlabel="epochs", ylabel="loss (nats per token)", xticks=ends)
    axes.legend()
    return drawn


@figure("For several models, the share of the parameters in each table, and in the blocks.")
def shares(models: Mapping[str, Mapping[str, int]]) -> Figure:
    drawn, axes = canvas(3.2)
    counts = np.array([list(parts.values()) for parts in models.values()])
    percent = 100 * counts / counts.sum(axis=1, keepdims=True)
    parts = next(iter(models.values()))
    for i, (part, colour) in enumerate(zip(parts, (ORANGE, GREEN, SKY), strict=True)):
        left = percent[:, :i].sum(axis=1)
        bars = axes.barh(list(models), percent[:, i], left=left, color=colour, label=part)
        labels = [f"{x:.0f}%" if x > 7 else "" for x in percent[:, i]]
        axes.bar_label(bars, labels, label_type="center")
    axes.set(xlabel="share of the parameters (%)", xlim=(0, 100))
    axes.invert_yaxis()
    drawn.legend(loc="outside upper right", ncols=3)
    return drawn
