"""Figures for labs/03_never_the_same."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, GREEN, GREY, INK, ORANGE, RED, canvas, figure, tint
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table
from gpt2course.lessons.labs_never_the_same.repeats import Launch, Repeats


@figure("The total in each of 200 launches of one kernel on one input, and the true sum.")
def totals(run: Repeats, truth: float) -> Figure:
    drawn, axes = canvas(2.9)
    axes.plot(run.totals, "o", markersize=4)
    near = abs(run.totals - truth).max() < 1e-4 * truth
    if near:
        axes.axhline(truth, color=INK, linewidth=1, linestyle="--")
        low, high = min(truth, float(run.totals.min())), max(truth, float(run.totals.max()))
        axes.set(ylim=(low - 0.04, high + 0.04))
    place = "dashed" if near else "off the scale"
    axes.set(xlabel="launch", ylabel="total")
    axes.set_title(f"{run.where}\nthe true sum is {truth:,.2f} ({place})")
    axes.yaxis.set_major_formatter("{x:,.2f}" if near else "{x:,.0f}")
    return drawn


@figure(
    "Two tables of what four blocks saw, added and wrote. In the healthy one each block saw what "
    "another wrote. In the other, two blocks saw the same value."
)
def chains(shares: Sequence[int], healthy: Sequence[int], broken: Sequence[int]) -> Figure:
    drawn, axes = sheet(33)
    colours = ["white", tint(BLUE), "white", tint(ORANGE)]
    for left, title, seen in ((3, "healthy", healthy), (55, "not healthy", broken)):
        wrote = np.add(seen, shares)
        label(axes, left + 21, 2.5, f"{title}: the total is {wrote.max()}", fontweight="bold")
        for column, name in enumerate(("block", "saw", "share", "wrote")):
            label(axes, left + 5.25 + 10.5 * column, 8, name)
        values = np.column_stack([range(len(shares)), seen, shares, wrote])
        table(axes, (left, 11), values, (10.5, 5), lambda _, c: colours[c], fontsize=12)
    return drawn


@figure("The total that each block wrote. Nearly all are marked as overwritten.")
def survivors(launch: Launch, chain: Sequence[int]) -> Figure:
    drawn, axes = canvas(3.2)
    wrote = launch.seen + launch.shares
    axes.plot(wrote, ".", color=GREY, label="overwritten")
    axes.plot(chain, wrote[list(chain)], "o", color=RED, markersize=9, label="survived")
    axes.set(xlabel="block", ylabel="the total that it wrote")
    drawn.legend(loc="outside upper center", ncols=2)
    return drawn


@figure("For two launches, the place at which each block reached the total. The patterns differ.")
def arrivals(orders: Sequence[Sequence[int]]) -> Figure:
    drawn, panels = canvas(3.3, columns=2, sharey=True)
    named = zip(panels, orders, ("one launch", "another"), (BLUE, ORANGE), strict=True)
    for axes, order, title, colour in named:
        axes.plot(order, range(len(order)), ".", color=colour, markersize=4)
        axes.set(xlabel="block", title=title)
    panels[0].set(ylabel="place in the order")
    return drawn


@figure("The rounding error of two running totals, which wander apart in steps that grow.")
def drift(errors: Sequence[np.ndarray]) -> Figure:
    drawn, axes = canvas(3.1)
    axes.axhline(0, color=INK, linewidth=1, linestyle="--")
    for error, name in zip(errors, ("one launch", "another"), strict=True):
        axes.plot(error, label=name, linewidth=1.6)
    axes.set(xlabel="shares added", ylabel="float32 − float64")
    axes.legend()
    return drawn


@figure("The 512 slots, eight to a column. Those that were misread lie in a few columns.")
def slots(run: Repeats) -> Figure:
    drawn, panels = canvas(3.7, rows=2, sharex=True)
    colours = ListedColormap([tint(GREY), RED])
    launches = {"one launch": run.first, "another": run.other}
    for axes, (title, launch) in zip(panels, launches.items(), strict=True):
        missed = (launch.seen != launch.shares).reshape(-1, 8).T
        axes.pcolormesh(missed, cmap=colours, vmin=0, vmax=1, edgecolor="white", linewidth=0.5)
        axes.set(title=f"{title}: misread slots are filled", ylabel="slot % 8", yticks=[])
    panels[1].set(xlabel="slot // 8")
    return drawn


@figure(
    "A writer stores its data, passes a fence and signals with an atomic. A reader receives the "
    "signal with an atomic, passes a fence and loads the data. Arrows join all six in one chain."
)
def hand_over() -> Figure:
    drawn, axes = sheet(29)
    rows = {
        "writer": (6, 20, [("store data", BLUE), ("fence", GREEN), ("atomic", ORANGE)]),
        "reader": (23, 54, [("atomic", ORANGE), ("fence", GREEN), ("load data", BLUE)]),
    }
    for who, (y, left, steps) in rows.items():
        label(axes, 6, y, who, fontweight="bold")
        for place, (text, colour) in enumerate(steps):
            x = left + 17 * place
            box(axes, (x, y), (13, 6), text, colour)
            if place:
                arrow(axes, (x - 10.5, y), (x - 6.5, y))
    arrow(axes, (54, 9), (54, 20), RED)
    label(axes, 56, 14.5, "sees the signal, in the same counter", ha="left")
    return drawn
