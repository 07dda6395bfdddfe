"""Figures for primers/01_floating_point."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    PURPLE,
    RED,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import label, sheet, table


def _encoded(value: float, exponent_bits: int, fraction_bits: int) -> tuple[str, float]:
    """The bits of a value in a format's normal range, and the number that they stand for."""
    fraction, power = math.frexp(abs(value))
    whole = round(math.ldexp(fraction, fraction_bits + 1))
    field = power - 1 + 2 ** (exponent_bits - 1) - 1
    code = (field << fraction_bits) + whole - 2**fraction_bits
    stored = math.copysign(math.ldexp(whole, power - fraction_bits - 1), value)
    return f"{int(value < 0)}{code:0{exponent_bits + fraction_bits}b}", stored


@figure("One number in six formats: its sign, exponent and fraction bits, and the value stored.")
def layouts(value: float, widths: Mapping[str, tuple[int, int]]) -> Figure:
    drawn, axes = sheet(8 + 5.5 * len(widths))
    cell, left = 2.15, 13
    for text, x in (("sign", 0), ("exponent", 5), ("fraction", 20.5)):
        label(axes, left + cell * x, 3.5, text)
    label(axes, 84, 3.5, "stored", ha="left")
    for row, (name, (exponent_bits, fraction_bits)) in enumerate(widths.items()):
        bits, stored = _encoded(value, exponent_bits, fraction_bits)
        y, point = 6.5 + 5.5 * row, 1 + exponent_bits
        label(axes, 1, y + 2, name, ha="left")
        for start, stop, colour in ((0, 1, GREY), (1, point, ORANGE), (point, len(bits), BLUE)):
            _field(axes, (left + cell * start, y), bits[start:stop], cell, colour)
        label(axes, 84, y + 2, f"{stored:.9g}", ha="left")
    return drawn


def _field(axes: Axes, corner: tuple[float, float], bits: str, cell: float, colour: str) -> None:
    table(axes, corner, list(bits), (cell, 4), lambda row, column: tint(colour, 0.35))


@figure("The numbers of an 8-bit format on a line. Their spacing doubles at each power of two.")
def number_line(values: np.ndarray, up_to: int) -> Figure:
    drawn, axes = canvas(1.8)
    shown = np.unique(values[(values >= 0) & (values <= up_to)])
    axes.vlines(shown, 0, 1, color=BLUE, linewidth=1.2)
    powers = 2 ** np.arange(int(math.log2(up_to)) + 1)
    for power in powers[1:-1]:
        gap = shown[shown > power][0] - power
        axes.text(1.5 * power, 1.15, f"gap {gap:g}", ha="center")
    axes.set(xticks=[0, *powers], yticks=[], ylim=(0, 1.6), xlabel="the values of fp8 e4m3")
    axes.spines["left"].set_visible(False)
    return drawn


@figure("The relative error of rounding is a saw that stays under the unit roundoff.")
def saw(x: np.ndarray, error: np.ndarray, p: int) -> Figure:
    drawn, axes = canvas(2.7)
    axes.plot(x, 100 * error, linewidth=1.4)
    axes.axhline(100 * 2.0**-p, color=RED, linestyle="--")
    axes.text(x[-1], 103 * 2.0**-p, f"$u = 2^{{-{p}}}$", color=RED, ha="right", va="bottom")
    axes.set(xlabel=f"x, to be rounded to {p} bits", ylabel="relative error (%)")
    axes.set_ylim(0, 120 * 2.0**-p)
    return drawn


@figure("Counting in bf16. Rounded to nearest it sticks at 256; rounded at random it keeps rising.")
def counting(nearest: np.ndarray, random: np.ndarray) -> Figure:
    drawn, axes = canvas()
    steps = np.arange(1, len(nearest) + 1)
    lines = axes.plot(steps, random, color=BLUE, linewidth=1, alpha=0.6)
    lines[0].set_label(f"stochastic, {len(lines)} runs")
    axes.plot(steps, nearest, color=RED, label="to nearest")
    axes.plot(steps, steps, color=INK, linestyle=":", label="exact")
    axes.set(xlabel="ones added", ylabel="total, kept in 8 bits")
    axes.legend()
    return drawn


@figure("The error of two formulas for a variance. One grows with the square of the data's mean.")
def cancellation(means: np.ndarray, errors: Mapping[str, np.ndarray]) -> Figure:
    drawn, axes = canvas()
    for (name, error), colour, marker in zip(errors.items(), (RED, BLUE), "so", strict=True):
        axes.loglog(means, error.mean(axis=-1), color=colour, marker=marker, label=name)
    axes.set(xlabel="mean of the data, whose variance is 1", ylabel="mean relative error in fp32")
    axes.legend()
    return drawn


@figure("One NaN in a table fills its row after one matrix product, and all of it after two.")
def spread(stages: Mapping[str, np.ndarray]) -> Figure:
    drawn, panels = canvas(2.7, columns=len(stages))
    colours = ListedColormap([tint(BLUE), RED])
    for axes, (name, values) in zip(panels, stages.items(), strict=True):
        bad = np.isnan(values)
        axes.pcolormesh(bad[::-1], cmap=colours, vmin=0, vmax=1, edgecolor="white")
        axes.set(title=name, xticks=[], yticks=[], aspect=1, xlabel=f"{bad.sum()} NaN")
        axes.spines[:].set_visible(False)
    return drawn


@figure("Two orders of adding: a chain, and a tree in which each term meets far fewer additions.")
def orders(n: int) -> Figure:
    drawn, panels = canvas(3, columns=2, sharey=True)
    for axes, name in zip(panels, ("left to right", "pairwise"), strict=True):
        waiting = [(float(i), 0) for i in range(n)]
        while len(waiting) > 1:
            (x0, depth0), (x1, depth1), *rest = waiting
            x, depth = (x0 + x1) / 2, max(depth0, depth1) + 1
            axes.plot([x0, x, x1], [depth0, depth, depth1], color=GREY, linewidth=1.3)
            axes.plot(x, depth, "o", markersize=13, color=tint(BLUE, 0.4), zorder=3)
            label(axes, x, depth, "+", zorder=4)
            waiting = [*rest, (x, depth)] if name == "pairwise" else [(x, depth), *rest]
        axes.set(title=f"{name}: k = {waiting[0][1]}", ylim=(0, n - 0.4))
        axes.set_xticks(range(n), [f"$x_{{{i + 1}}}$" for i in range(n)])
    panels[0].set_ylabel("additions passed through")
    return drawn


@figure("Measured errors of three ways to sum, each below its bound, against the number of terms.")
def bounds(
    lengths: np.ndarray, limits: Mapping[str, np.ndarray], measured: Mapping[str, np.ndarray]
) -> Figure:
    drawn, panels = canvas(3.9, columns=len(measured), sharey=True)
    for axes, (title, errors) in zip(panels, measured.items(), strict=True):
        for row, (name, limit) in enumerate(limits.items()):
            axes.loglog(lengths, limit, "--", color=PALETTE[row], linewidth=1.5)
            inexact = np.where(errors[row] > 0, errors[row], np.nan)
            axes.loglog(lengths, inexact, "os^"[row], color=PALETTE[row], markersize=5, label=name)
        axes.set(title=title, xlabel="terms, n")
    panels[0].plot([], [], "--", color=GREY, linewidth=1.5, label="their bounds")
    panels[0].set_ylabel("relative error in fp32")
    panels[0].legend(fontsize=11, labelspacing=0.25)
    return drawn


@figure("Errors of a matrix product: correct ones lie below the tolerance, and mistakes far above.")
def tolerance(by_length: Mapping[int, Mapping[str, float]], allowed: float) -> Figure:
    drawn, axes = canvas(3.8)
    lengths, rows = list(by_length), list(by_length.values())
    looks = ((RED, "x-"), (PURPLE, "d-"), (GREY, "--"), (BLUE, "o-"), (GREEN, "s-"))
    for name, (colour, style) in zip(rows[0], looks, strict=True):
        errors = [row[name] for row in rows]
        axes.loglog(lengths, errors, style, color=colour, markersize=5, label=name)
    axes.axhline(allowed, color=INK, linewidth=1.5)
    axes.text(lengths[-1], 1.3 * allowed, "the tolerance", ha="right")
    axes.set(xlabel="terms in each sum, n", ylabel="relative error")
    drawn.legend(loc="outside right center", fontsize=11)
    return drawn
