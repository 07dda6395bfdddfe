"""Figures for A5/02_checkpoints."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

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
)
from gpt2course.lessons.a5_checkpoints.probes.crashes import Moment
from gpt2course.lessons.common.diagram import arrow, box, label, sheet


@figure(
    "Bytes pass from Python's buffer to the page cache by flush, and on to the disk by fsync. "
    "A kill loses the buffer. A power cut loses the buffer and the page cache."
)
def journey() -> Figure:
    drawn, axes = sheet(31)
    places = {"Python's\nbuffer": (25, RED), "the system's\npage cache": (56, ORANGE)}
    for (name, (x, colour)), call in zip(
        (places | {"the disk": (87, BLUE)}).items(), ("write", "flush", "fsync"), strict=True
    ):
        box(axes, (x, 8), (19, 11), name, colour)
        arrow(axes, (x - 21.5, 8), (x - 9.5, 8))
        label(axes, x - 15.5, 5, call, family="monospace")
    box(axes, (25, 19), (19, 5), "lost to a kill", GREY)
    box(axes, (40.5, 26), (50, 5), "lost to a power cut", GREY)
    label(axes, 87, 22.5, "survives both")
    return drawn


@figure(
    "A log's lines, with those before the checkpoint marked as kept. Later lines, and half a "
    "line at the end, are dropped."
)
def log_cut(lines: Sequence[bytes], kept: Sequence[bytes]) -> Figure:
    drawn, axes = sheet(5 * len(lines) + 2)
    for row, line in enumerate(lines):
        y, text = 3.5 + 5 * row, line.decode()
        why = "dropped: it will be done again" if text.endswith("\n") else "dropped: not whole"
        box(axes, (31, y), (58, 4.2), "", BLUE if line in kept else GREY)
        label(axes, 4, y, text.replace("\n", r"\n"), ha="left", family="monospace")
        label(axes, 63, y, "kept" if line in kept else why, ha="left")
    return drawn


@figure(
    "A table with a row for each operation on the files. It says what the file could hold after "
    "a kill and after a power cut at that moment: the old contents, the new, or neither."
)
def outcomes(moments: Sequence[Moment], name: str) -> Figure:
    words = {moments[0].after_kill.get(name): "old", moments[-1].after_kill.get(name): "new"}
    drawn, axes = sheet(5 * len(moments) + 7)
    label(axes, 2, 3, "operation", ha="left", fontweight="bold")
    for x, title in ((53, "after a kill"), (82, "after a power cut")):
        label(axes, x, 3, title, fontweight="bold")
    for row, moment in enumerate(moments):
        y = 8.5 + 5 * row
        label(axes, 2, y, moment.operation, ha="left")
        crashes = [moment.after_kill.get(name)], moment.after_power_cut.get(name, [None])
        for x, width, possible in zip((53, 82), (20, 32), crashes, strict=True):
            found = {words.get(data, "RUINED") for data in possible}
            text = " or ".join(word for word in ("old", "new", "RUINED") if word in found)
            colour = RED if "RUINED" in found else BLUE if found == {"new"} else GREY
            box(axes, (x, y), (width, 4.2), text, colour)
    return drawn


@figure(
    "A table with a row for each operation of a commit and a column for each file. It shows "
    "which names are sure to survive a power cut, and which are in doubt. A mark is only ever "
    "there when all its files are sure."
)
def commit(moments: Sequence[Moment], names: Sequence[str]) -> Figure:
    drawn, axes = sheet(4.6 * len(moments) + 8)
    xs = np.linspace(36, 93, len(names))
    label(axes, 2, 3.5, "operation", ha="left", fontweight="bold")
    for x, name in zip(xs, names, strict=True):
        label(axes, x, 3.5, name.replace("_", "\n"), fontweight="bold", fontsize=11)
    for row, moment in enumerate(moments):
        y = 9.5 + 4.6 * row
        label(axes, 2, y, moment.operation, ha="left")
        for x, name in zip(xs, names, strict=True):
            if possible := moment.after_power_cut.get(name):
                text, colour = ("maybe", ORANGE) if None in possible else ("there", BLUE)
                box(axes, (x, y), (10.4, 3.8), text, colour, fontsize=11)
    return drawn


@figure(
    "The loss of resumed runs, less that of the unbroken run. With everything restored the "
    "difference is zero. With the moments, the loader or the step forgotten, it is not."
)
def forgetting(
    start: int, unbroken: Sequence[float], runs: Mapping[str, Sequence[float]]
) -> Figure:
    drawn, panels = canvas(4.4, 2, 2, sharex=True, sharey=True)
    for axes, (name, losses), colour in zip(panels.flat, runs.items(), PALETTE, strict=False):
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.plot(start + np.arange(len(losses)), np.subtract(losses, unbroken), color=colour)
        axes.set_title(f"forgot {name}")
    drawn.supxlabel("step", fontsize=12)
    drawn.supylabel("loss − unbroken run's loss (nats)", fontsize=12)
    return drawn


@figure(
    "Above, the steps that each process took: each but the last ends in a kill, and the next "
    "starts from the last checkpoint. Below, the logged losses lie on those of the unbroken run."
)
def killed(
    printed: Sequence[str], log: Sequence[Mapping[str, Any]], unbroken: Sequence[Mapping[str, Any]]
) -> Figure:
    drawn, (top, bottom) = canvas(4.8, 2, sharex=True, height_ratios=(1, 2))
    for row, text in enumerate(printed):
        steps = [int(step) for step in re.findall(r"^step +(\d+)/", text, re.MULTILINE)]
        saves = [int(step) for step in re.findall(r"^saved .*_(\d+)\.bin", text, re.MULTILINE)]
        if steps:
            top.plot([steps[0] - 1, steps[-1]], [row, row], color=GREY, linewidth=5)
        top.plot(saves, [row] * len(saves), "s", color=GREEN, markersize=9, label="checkpoint")
        if steps and row < len(printed) - 1:
            top.plot(steps[-1], row, "X", color=RED, markersize=12, label="SIGKILL")
    handles, names = top.get_legend_handles_labels()
    top.legend(handles[:2], names[:2], loc="upper right")
    top.set_yticks(range(len(printed)), [f"process {i + 1}" for i in range(len(printed))])
    top.set_ylim(len(printed) - 0.5, -0.5)
    for rows, style in (
        (unbroken, {"color": ORANGE, "label": "unbroken"}),
        (log, {"color": INK, "marker": ".", "linestyle": "", "label": "killed and resumed"}),
    ):
        bottom.plot([row["step"] for row in rows], [row["loss"] for row in rows], **style)
    bottom.set(xlabel="step", ylabel="training loss (nats)")
    bottom.legend()
    return drawn


@figure(
    "The share of time wasted, against the time between checkpoints. Saving costs less as the "
    "interval grows, and repeated work costs more. Their sum is least where the two are equal."
)
def waste(minutes: np.ndarray, saving: np.ndarray, repeating: np.ndarray) -> Figure:
    drawn, axes = canvas()
    axes.plot(minutes, 100 * saving, "--", color=ORANGE, label="saving")
    axes.plot(minutes, 100 * repeating, ":", color=GREEN, label="repeating lost work")
    total = 100 * (saving + repeating)
    axes.plot(minutes, total, color=BLUE, label="both")
    axes.plot(minutes[total.argmin()], total.min(), "o", color=BLUE)
    axes.set(xlabel="minutes between checkpoints", ylabel="time wasted (%)", ylim=(0, None))
    axes.set_title("A model, not a measurement")
    axes.legend(loc="upper center", ncols=3)
    return drawn
