"""Figures for A1/04_gpt2."""

import math
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    RED,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table

Shapes = Mapping[str, tuple[int, ...]]


@figure(
    "Three logits and a padding id become three probabilities and a zero. On the curve of minus "
    "the log, the likeliest token has a small loss and the least likely a large one."
)
def surprise(logits: np.ndarray, probs: np.ndarray) -> Figure:
    drawn, (left, middle, right) = canvas(3.0, columns=3, width_ratios=(1, 1, 1.4))
    V, padding = len(probs), len(logits) - len(probs)
    names, colours = [*map(str, range(V)), *["pad"] * padding], PALETTE[:V] + [GREY] * padding
    padded = np.pad(probs, (0, padding))
    for axes, values, name in ((left, logits, "logit"), (middle, padded, "probability")):
        bars = axes.bar(names, values, color=colours)
        axes.bar_label(bars, fmt=lambda value: f"{round(value, 2):g}", fontsize=10.5, padding=2)
        axes.axhline(0, color=GREY, linewidth=1)
        axes.set(xlabel="token", ylabel=name)
        axes.margins(y=0.15)
    grid = np.linspace(0.01, 1, 200)
    right.plot(grid, -np.log(grid), color=GREY)
    for token, p in enumerate(probs):
        point = (p, -np.log(p))
        right.plot(*point, "o", color=colours[token], markersize=9)
        right.annotate(f"token {token}", point, (6, 6), textcoords="offset points", fontsize=11)
    right.set(xlabel="probability of the target", ylabel="loss")
    return drawn


@figure(
    "Where each of the 16 tensors lies in the flat buffer. The token table and the four matrices "
    "of the blocks fill nearly all of it."
)
def layout(shapes: Shapes) -> Figure:
    drawn, axes = canvas(4.6)
    sizes = np.array([math.prod(shape) for shape in shapes.values()]) / 1e6
    ends = np.cumsum(sizes)
    colours = [ORANGE if name.startswith(("wte", "wpe", "lnf")) else BLUE for name in shapes]
    axes.barh(list(shapes), sizes, left=ends - sizes, color=colours, edgecolor=colours)
    for row, (size, end) in enumerate(zip(sizes, ends, strict=True)):
        axes.text(end + 1.2, row, f"{round(size * 1e6):,}", va="center", fontsize=10.5)
    axes.set(xlabel="offset in the flat array (millions)", xlim=(0, 1.17 * ends[-1]))
    axes.tick_params(axis="y", labelfontfamily="monospace")
    axes.set_ylim(len(shapes) - 0.3, -0.7)
    _legend(axes, {"all L blocks together": BLUE, "outside the blocks": ORANGE}, "lower left")
    return drawn


def _legend(axes: Axes, colours: Mapping[str, str], place: Any) -> None:
    patches = [Patch(color=colour, label=name) for name, colour in colours.items()]
    axes.legend(handles=patches, loc=place)


@figure(
    "A flat array of twelve numbers. The first six are seen as a matrix of two rows, the next two "
    "and the next three as vectors, and the last is left over."
)
def views(flat: np.ndarray, shapes: Shapes) -> Figure:
    drawn, axes = sheet(28)
    owners = [i for i, shape in enumerate(shapes.values()) for _ in range(math.prod(shape))]
    fills = [tint(PALETTE[i], 0.35) for i in owners] + ["white"] * (len(flat) - len(owners))

    def filled(first: int) -> Callable[[int, int], str]:
        return lambda *_: fills[first]

    label(axes, 12, 4, "flat", ha="right", fontweight="bold")
    table(axes, (14, 2), flat, fill=lambda _, column: fills[column])
    for i, (name, shape) in enumerate(shapes.items()):
        first, size = owners.index(i), math.prod(shape)
        source = 14 + 6 * first + 3 * size
        centre = source + 4 * (i - 1)
        piece = flat[first : first + size].reshape(shape)
        arrow(axes, (source, 6), (centre, 13.5), PALETTE[i])
        table(axes, (centre - 3 * shape[-1], 14), piece, fill=filled(first))
        label(axes, centre, 25, f"{name} {shape}")
    return drawn


@figure(
    "Every activation, with its shape and its size in megabytes. The logits and the probabilities "
    "are the largest, then the MLP's two hidden tensors."
)
def activations(
    shapes_for: Callable[[Any, int, int], Shapes], config: Any, B: int, T: int
) -> Figure:
    # Sizes that all differ, so that each axis of a shape can be turned back into its letter.
    L, NH, C, Vp = 5, 7, 13, 17
    letters = {2: "B", 3: "T", L: "L", NH: "NH", C: "C", Vp: "Vp"}
    letters |= {2 * L + 1: "2L+1", 3 * C: "3C", 4 * C: "4C"}
    symbolic = shapes_for(SimpleNamespace(L=L, NH=NH, C=C, Vp=Vp), 2, 3)
    megabytes = [4 * math.prod(shape) / 1e6 for shape in shapes_for(config, B, T).values()]

    drawn, axes = canvas(5.2)
    colours = [BLUE if shape[0] == L else ORANGE for shape in symbolic.values()]
    bars = axes.barh(range(len(symbolic)), megabytes, color=colours)
    axes.bar_label(bars, fmt=lambda mb: f"{mb:.2g}", fontsize=10.5, padding=3)
    axes.set_yticks(range(len(symbolic)), list(symbolic), ha="left", family="monospace")
    axes.tick_params(axis="y", pad=185, length=0)
    for row, shape in enumerate(symbolic.values()):
        text = f"({', '.join(letters[n] for n in shape)})"
        place: Any = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        axes.annotate(text, (0, row), (-110, 0), va="center", fontsize=11.5, **place)
    axes.set(xlabel=f"megabytes at B = {B}, T = {T} ({sum(megabytes):.0f} in all)")
    axes.set_ylim(len(symbolic) - 0.3, -0.7)
    axes.margins(x=0.08)
    _legend(axes, {"a slice per block": BLUE, "the rest": ORANGE}, "upper right")
    return drawn


def half_block(
    axes: Axes, top: float, ends: tuple[str, str], calls: Sequence[tuple[str, str, str]]
) -> None:
    """The stream, and below it a branch of four calls, each (text, what it fills, colour)."""
    stream, branch = top + 4.5, top + 14
    label(axes, 1, top + 1, ends[0], ha="left", fontweight="bold")
    label(axes, 99, top + 1, ends[1], ha="right", fontweight="bold")
    arrow(axes, (1, stream), (90.3, stream))
    box(axes, (92, stream), (3.4, 3.4), "+", GREY)
    arrow(axes, (93.7, stream), (99, stream))
    arrow(axes, (13, stream), (13, branch - 4))
    for i, (text, fills, colour) in enumerate(calls):
        x = 13 + 22 * i
        box(axes, (x, branch), (18, 8), text, colour, fontsize=10.5)
        label(axes, x, branch + 6.2, fills, fontsize=11, fontweight="bold")
        if i:
            arrow(axes, (x - 13, branch), (x - 9, branch))
    axes.plot([88, 92], [branch, branch], color=INK, linewidth=1.5)
    arrow(axes, (92, branch + 0.2), (92, stream + 1.7))


@figure(
    "One block. From stream slice 2l: layer norm fills ln1, a linear layer qkv, attention atty, "
    "and the attproj layer branch, which is added to that slice to give slice 2l + 1. From there: "
    "layer norm fills ln2, the fc layer fch, GELU fch_gelu, and the fcproj layer branch, which is "
    "added to slice 2l + 1 to give slice 2l + 2."
)
def block() -> Figure:
    drawn, axes = sheet(51)
    attention = [
        ("layer norm\nln1w, ln1b", "ln1", GREEN),
        ("matmul\nqkvw, qkvb", "qkv", BLUE),
        ("attention", "atty", ORANGE),
        ("matmul\nattprojw, attprojb", "branch", BLUE),
    ]
    mlp = [
        ("layer norm\nln2w, ln2b", "ln2", GREEN),
        ("matmul\nfcw, fcb", "fch", BLUE),
        ("GELU", "fch_gelu", ORANGE),
        ("matmul\nfcprojw, fcprojb", "branch", BLUE),
    ]
    half_block(axes, 1, ("stream[2 * layer]", "stream[2 * layer + 1]"), attention)
    half_block(axes, 27, ("stream[2 * layer + 1]", "stream[2 * layer + 2]"), mlp)
    return drawn


@figure(
    "Left: your logits against PyTorch's lie on the diagonal. Right: a histogram of the "
    "differences, all of them below the allowed limit."
)
def agreement(yours: np.ndarray, theirs: np.ndarray, allowed: float) -> Figure:
    drawn, (left, right) = canvas(3.3, columns=2, width_ratios=(1, 1.4))
    left.plot(theirs[..., ::2000].ravel(), yours[..., ::2000].ravel(), ".", markersize=3)
    left.set(xlabel="PyTorch's logit", ylabel="your logit", title="a sample")
    gaps = np.abs(yours - theirs).ravel()
    counts, edges = np.histogram(gaps, 80, (0, max(allowed, float(gaps.max()))))
    right.stairs(counts, edges, fill=True, color=BLUE)
    right.axvline(allowed, color=RED, linestyle="--", linewidth=1.5)
    right.text(allowed, 0.9, "allowed ", ha="right", transform=right.get_xaxis_transform())
    right.set(xlabel="absolute difference", ylabel="how many logits", yscale="log")
    right.set_title(f"all {gaps.size:,}: at most {gaps.max():.2g} apart")
    return drawn


@figure(
    "The loss of each token of a sentence that is said twice. It is high for most of the first "
    "saying, and close to zero for most of the second."
)
def reading(words: Sequence[str], losses: np.ndarray, V: int) -> Figure:
    drawn, axes = canvas(3.3)
    bars = axes.bar(range(len(words)), losses, color=BLUE)
    axes.bar_label(bars, fmt="%.1f", fontsize=10, padding=3, bbox={"color": "white", "pad": 0})
    axes.axhline(math.log(V), color=GREY, linestyle="--", linewidth=1.2)
    axes.text(len(words) - 0.5, math.log(V), "knowing nothing: ln V", ha="right", va="bottom")
    axes.set_xticks(range(len(words)), [word.strip() for word in words], rotation=60)
    axes.set(xlabel="target", ylabel="loss")
    axes.margins(x=0.02, y=0.12)
    return drawn
