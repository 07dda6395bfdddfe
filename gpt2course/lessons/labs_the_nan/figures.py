"""Figures for labs/02_the_nan."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, GREY, INK, ORANGE, RED, canvas, figure, tint
from gpt2course.lessons.common.diagram import label, sheet, table

if TYPE_CHECKING:
    from gpt2course.lessons.labs_the_nan.suspect import Call


@figure("The loss and the gradient's norm at each step. Neither rises before the NaN.")
def last_steps(log: np.ndarray) -> Figure:
    drawn, panels = canvas(3.8, rows=2, sharex=True)
    for axes, values, name in zip(panels, log.T, ("loss (nats)", "gradient norm"), strict=True):
        axes.plot(values, linewidth=1.4)
        axes.axvline(len(log) - 1, color=RED, linestyle="--", label="the loss is NaN")
        axes.set(ylabel=name)
    panels[0].legend(loc="upper center")
    panels[1].set(xlabel="step", ylim=(0, None))
    return drawn


@figure("A bar for each run, as long as the number of steps for which its loss stayed finite.")
def lifetimes(logs: Mapping[str, np.ndarray]) -> Figure:
    drawn, axes = canvas(2.5)
    bars = axes.barh(list(logs), [len(log) for log in logs.values()], color=BLUE)
    ends = [
        "alive" if np.isfinite(log[-1, 0]) else f"NaN at {len(log) - 1}" for log in logs.values()
    ]
    axes.bar_label(bars, ends, padding=4)
    axes.set(xlabel="steps")
    axes.margins(x=0.2)
    axes.invert_yaxis()
    return drawn


@figure("Three matrices: one with a single NaN, the next with a row of them, the last all NaN.")
def spreading(matrices: Mapping[str, np.ndarray]) -> Figure:
    drawn, axes = sheet(29)

    def draw(left: float, values: np.ndarray) -> None:
        fills = np.where(np.isnan(values), tint(RED, 0.4), "white")
        table(axes, (left, 6), values, (6, 4.2), lambda row, column: str(fills[row, column]))

    left = 3.0
    for name, values in matrices.items():
        label(axes, left + 3 * values.shape[1], 3, name, family="monospace")
        draw(left, values)
        left += 6 * values.shape[1] + 8
    return drawn


@figure(
    "The operations of one step, in order, with the share of each one's output that is not "
    "finite. All are clean until one in the backward pass, after which the share grows."
)
def trail(calls: Sequence["Call"], verdicts: Sequence[str]) -> Figure:
    drawn, axes = canvas(0.9 + 0.215 * len(calls))
    colours = {"clean": GREY, "made": RED, "passed": ORANGE}
    for place, (call, verdict) in enumerate(zip(calls, verdicts, strict=True)):
        share = np.concatenate([~np.isfinite(a).ravel() for a in call.wrote.values()]).mean()
        axes.barh(place, share, color=colours[verdict])
        axes.text(max(share, 1e-5) * 1.15, place, verdict, va="center", fontsize=10.5)
    axes.set_yticks(range(len(calls)), [call.name for call in calls], fontsize=10.5)
    axes.set(xscale="log", xlim=(1e-5, 4), ylim=(len(calls) - 0.4, -0.6))
    axes.set(xlabel="share of what it wrote that is not finite")
    return drawn


@figure("Each element's two inputs. The output is NaN only at the far left, where x is lowest.")
def inputs(x: np.ndarray, dout: np.ndarray, bad: np.ndarray) -> Figure:
    drawn, axes = canvas(3.1)
    axes.plot(x[~bad], dout[~bad], ".", color=GREY, markersize=2, label="dx is finite")
    axes.plot(x[bad], dout[bad], "X", color=RED, markersize=11, label="dx is NaN")
    axes.set(xlabel="x", ylabel="dout")
    drawn.legend(loc="outside upper center", ncols=2)
    return drawn


@figure(
    "The sigmoid's slope on a logarithmic axis. In float32 it follows the true curve down to "
    "z = -44, is zero from there to -89, and NaN beyond."
)
def slopes(z: np.ndarray, computed: np.ndarray) -> Figure:
    drawn, axes = canvas(3.2)
    axes.semilogy(z, 0.25 / np.cosh(z.astype(np.float64) / 2) ** 2, "--", color=INK, label="true")
    axes.semilogy(z, np.where(computed > 0, computed, np.nan), linewidth=3.5, label="computed")
    for where, name, colour in ((computed == 0, "0", ORANGE), (np.isnan(computed), "NaN", RED)):
        if where.any():
            axes.axvspan(z[where].min(), z[where].max(), color=tint(colour))
            axes.text(z[where].mean(), 1e-5, f"gives {name}", ha="center")
    axes.set(xlabel="z", ylabel="slope", xlim=(z.min(), z.max()))
    axes.legend(loc="lower right")
    return drawn


@figure("The mended run's loss keeps falling, while GELU's lowest input goes past the old edge.")
def survival(losses: Sequence[float], lowest: Sequence[float], edge: float) -> Figure:
    drawn, (above, below) = canvas(4, rows=2, sharex=True)
    above.plot(losses, linewidth=1.2)
    above.set(ylabel="loss (nats)")
    below.plot(lowest, linewidth=1.2)
    below.axhline(edge, color=RED, linestyle="--", label="the old edge")
    below.set(xlabel="step", ylabel="lowest x")
    below.legend(loc="upper right")
    return drawn
