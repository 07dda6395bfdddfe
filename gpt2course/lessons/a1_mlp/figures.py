"""Figures for A1/02_mlp."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, GREEN, GREY, INK, ORANGE, canvas, figure, tint
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table


@figure(
    "One token's vector leaves the residual stream, is normalised, widened to four times its "
    "channels, passed through GELU, narrowed again, and added back to the stream."
)
def anatomy(C: int) -> Figure:
    drawn, axes = sheet(38)
    label(axes, 50, 2.5, "residual stream", fontsize=11)
    arrow(axes, (1, 5.5), (92.3, 5.5))
    box(axes, (94, 5.5), (3.4, 3.4), "+", GREY)
    arrow(axes, (95.7, 5.5), (99.7, 5.5))
    arrow(axes, (6, 5.5), (6, 18.5))
    vectors = [(6, 1), (28, 1), (50, 4), (72, 4), (94, 1)]
    for x, width in vectors:
        box(axes, (x, 21.5), (3, 5.5 * width), "", BLUE if width == 1 else ORANGE)
        text = f"C = {C}" if width == 1 else f"4C = {4 * C:,}"
        label(axes, x, 24.3 + 2.75 * width, text, fontsize=11)
    steps = [("layer norm", ""), ("linear", "(4C, C)"), ("GELU", ""), ("linear", "(C, 4C)")]
    for (x, _), (name, shape) in zip(vectors, steps, strict=False):
        arrow(axes, (x + 2, 21.5), (x + 20, 21.5))
        label(axes, x + 11, 19, name, fontweight="bold")
        label(axes, x + 11, 24, shape, fontsize=11)
    arrow(axes, (94, 18.5), (94, 7.2))
    return drawn


@figure(
    "A token of three channels above a weight matrix of four rows. Each row's dot product with "
    "the token, plus that row's bias, is one output. The second row's sum is written out."
)
def linear_layer(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> Figure:
    drawn, axes = sheet(37)
    shown, products = 1, weight @ x

    def fill(row: int, _: int) -> str:
        return tint(ORANGE, 0.4) if row == shown else "white"

    table(axes, (22, 2), x, fill=lambda *_: tint(BLUE, 0.3))
    label(axes, 20, 4, "x (C,)", ha="right", fontweight="bold")
    table(axes, (22, 12), weight, fill=fill)
    label(axes, 20, 20, "weight\n(OC, C)", ha="right", fontweight="bold")
    for column in range(len(x)):
        arrow(axes, (25 + 6 * column, 6), (25 + 6 * column, 12), GREY)
    arrow(axes, (41, 20), (50, 20))
    columns = {"row · x": products, "bias": bias, "out": products + bias}
    for i, (name, values) in enumerate(columns.items()):
        label(axes, 54 + 15 * i, 9.5, name, fontweight="bold")
        table(axes, (51 + 15 * i, 12), values[:, None], fill=fill)
    label(axes, 61.5, 20, "+", fontsize=18)
    label(axes, 76.5, 20, "=", fontsize=18)
    terms = " + ".join(f"({w} × {value})" for w, value in zip(weight[shown], x, strict=True))
    label(axes, 52, 33, f"out[{shown}] = {terms} + {bias[shown]} = {columns['out'][shown]}")
    return drawn


@figure("Measured speed of the same arithmetic, by the number of tokens that share one product.")
def speed(gflops: Mapping[int, float]) -> Figure:
    drawn, axes = canvas(3.0)
    bars = axes.bar([str(n) for n in gflops], list(gflops.values()), color=BLUE, width=0.6)
    axes.bar_label(bars, fmt="%.1f", padding=2)
    axes.set(xlabel="n, the tokens in each product", ylabel="GFLOPs a second")
    axes.margins(y=0.15)
    return drawn


@figure(
    "Left: ReLU's gate jumps from 0 to 1, and GELU's rises smoothly. Right: x times each gate. "
    "GELU rounds off ReLU's corner and dips slightly below zero."
)
def gates(x: np.ndarray, gate: np.ndarray) -> Figure:
    drawn, (left, right) = canvas(3.0, columns=2)
    for name, values, colour, dashes in (("ReLU", x > 0, ORANGE, "--"), ("GELU", gate, BLUE, "-")):
        left.plot(x, values, dashes, color=colour, label=name)
        right.plot(x, x * values, dashes, color=colour)
    left.set(xlabel="x", ylabel="gate")
    right.set(xlabel="x", ylabel="x × gate", xlim=(-3, 2), ylim=(-0.4, 2))
    left.legend()
    return drawn


@figure("The tanh form of GELU minus the erf form: a ripple that stays within 0.0005 of zero.")
def gap(x: np.ndarray, difference: np.ndarray) -> Figure:
    drawn, axes = canvas(2.6)
    axes.axhline(0, color=GREY, linewidth=1)
    axes.plot(x, difference)
    axes.set(xlabel="x", ylabel="tanh form − erf form")
    return drawn


@figure("Three random MLPs of one input. Without GELU all are straight lines; with it they curve.")
def bends(x: np.ndarray, straight: Sequence[np.ndarray], bent: Sequence[np.ndarray]) -> Figure:
    drawn, panels = canvas(3.0, columns=2)
    titles = ("linear, linear", "linear, GELU, linear")
    for axes, curves, title in zip(panels, (straight, bent), titles, strict=True):
        for curve, dashes in zip(curves, ("-", "--", "-."), strict=False):
            axes.plot(x, curve, dashes)
        axes.set(title=title, xlabel="input", ylabel="output")
    return drawn


@figure(
    "Correlation of the stream with its first state, by depth. It fades slowly when branches are "
    "added, and drops to zero at once when they replace the stream."
)
def survival(correlations: Mapping[str, np.ndarray]) -> Figure:
    drawn, axes = canvas(2.9)
    axes.axhline(0, color=GREY, linewidth=1)
    for (name, values), dashes in zip(correlations.items(), ("-", "--"), strict=True):
        axes.plot(values, dashes, label=name)
    axes.set(xlabel="branches passed", ylabel="correlation with\nthe first vector")
    axes.legend()
    return drawn


@figure(
    "For four hidden units, the eight tokens that excite each most, as bars beside the response "
    "to the median token. In GPT-2 each unit's tokens are of one kind."
)
def units(responses: np.ndarray, chosen: Sequence[int], decode: Callable[[int], str]) -> Figure:
    drawn, panels = canvas(3.5, columns=len(chosen), sharex=True)
    for axes, unit in zip(panels, chosen, strict=True):
        best = np.argsort(-responses[:, unit])[:8]
        names = [ascii(decode(int(token)).strip())[1:-1] for token in best]
        median = np.median(responses[:, unit])
        axes.barh(range(9), [*responses[best, unit], median], color=BLUE)
        label(axes, max(median, 0), 8, f" {median:z.2f}", ha="left", fontsize=11)
        axes.set_yticks(range(9), [*names, "(median)"], parse_math=False, fontsize=11)
        axes.set(title=f"unit {unit}", xlabel="response", ylim=(8.6, -0.6))
    return drawn


@figure(
    "Parameters and FLOPs per token, by part of the model. The MLP is the largest in both. Each "
    "matrix costs twice as many FLOPs as it has parameters."
)
def budget(parameters: Mapping[str, int], flops: Mapping[str, int]) -> Figure:
    drawn, panels = canvas(3.1, columns=2, sharey=True, sharex=True)
    parts = list({**parameters, **flops})
    sides = (parameters, "millions of parameters", BLUE), (flops, "million FLOPs a token", GREEN)
    for axes, (counts, unit, colour) in zip(panels, sides, strict=True):
        bars = axes.barh(parts, [counts.get(part, 0) / 1e6 for part in parts], color=colour)
        texts = [f"{counts[part] / 1e6:.1f}" if part in counts else "" for part in parts]
        axes.bar_label(bars, texts, padding=3, color=INK, fontsize=11)
        axes.set(xlabel=unit, title=f"total {sum(counts.values()) / 1e6:.1f}")
        axes.margins(x=0.3)
    panels[0].invert_yaxis()
    return drawn
