"""Figures for A3/09_whole_step."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    canvas,
    figure,
    tint,
)
from gpt2course.course.recordings import Results, Run
from gpt2course.lessons.common.diagram import arrow, box, label, sheet
from gpt2course.lessons.common.gpu_figures import origin, panels

GIB = 2**30
OPS_COLOURS = {"vendor": BLUE, "own": ORANGE}
# A part of a kernel's name; then its family's letter, name and colour.
FAMILIES = {
    "matmul": ("P", "product", BLUE),
    "attention": ("A", "attention", GREEN),
    "layernorm": ("N", "layer norm", ORANGE),
    "gelu": ("G", "GELU", PURPLE),
    "encoder": ("E", "encoder", SKY),
    "classifier": ("C", "classifier", SKY),
    "bias": ("B", "bias gradient", GREY),
    "partials": ("+", "partial sums", GREY),
    "squares": ("S", "sum of squares", RED),
    "adamw": ("W", "AdamW", RED),
}


@figure("Stacked bars of GPU memory for each precision and level of recomputation.")
def memory(parts: Mapping[str, Mapping[str, int]], card_gib: float) -> Figure:
    drawn, axes = canvas(3.7)
    left = np.zeros(len(parts))
    for name, colour in zip(next(iter(parts.values())), (GREY, ORANGE, BLUE), strict=True):
        sizes = np.array([setting[name] for setting in parts.values()]) / GIB
        bars = axes.barh(list(parts), sizes, 0.62, left, color=colour, label=name)
        left = left + sizes
    ground = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    axes.bar_label(bars, [f"{total:.1f}" for total in left], padding=4, bbox=ground)
    axes.axvline(card_gib, color=INK, ls="--", lw=1.2, label=f"{card_gib:g} GiB", zorder=1.5)
    axes.set(xlabel="GiB", xlim=(0, 1.1 * left.max()))
    axes.invert_yaxis()
    drawn.legend(loc="outside upper center", ncols=4, fontsize=11, columnspacing=1.2)
    return drawn


def _buffer(axes: Axes, x: float, y: float, name: str, colour: str = BLUE) -> None:
    box(axes, (x, y), (11.5, 4.6), name, colour, family="monospace", fontsize=10.5)


@figure("A block's buffers, joined by eight calls. Each fused call adds a branch and normalises.")
def block() -> Figure:
    drawn, axes = sheet(66)
    halves = (
        (("x", "ln1", "qkv", "atty", "middle", "ln2"), ("qkv", "attention", "attproj")),
        (("middle", "ln2", "fch", "fch_gelu", "out", "next_ln"), ("fc", "GELU", "fcproj")),
    )
    for half, ((before, ln, wide, narrow, after, normed), calls) in enumerate(halves):
        top, low = 9 + 30 * half, 22 + 30 * half
        given = BLUE if half else GREY
        _buffer(axes, 7, top, before, given)
        _buffer(axes, 93, top, after)
        row = ((7, ln, given), (26, wide, BLUE), (45, narrow, BLUE), (64, "branch", ORANGE))
        for x, name, colour in (*row, (93, normed, BLUE)):
            _buffer(axes, x, low, name, colour)
        for i, call in enumerate(calls):
            arrow(axes, (13 + 19 * i, low), (20 + 19 * i, low))
            label(axes, 16.5 + 19 * i, low - 4.3, f"{4 * half + i + 1}. {call}", fontsize=11)
        fused = f"{4 * half + 4}.\nadd,\nthen\nlayer\nnorm"
        box(axes, (78.5, top + 6.5), (8, 18), fused, GREEN, fontsize=11)
        arrow(axes, (13, top), (74.5, top))
        arrow(axes, (70, low), (74.5, low))
        for y in (top, low):
            arrow(axes, (82.5, y), (87, y))
        label(axes, 44, top - 2.2, "the residual stream", fontsize=11, color="#555555")
        title = ("The attention half", "The MLP half")[half]
        label(axes, 1.2, top - 5.5, title, ha="left", fontweight="bold")
    key = ((2, GREY, "filled already"), (30, BLUE, "written and kept"), (62, ORANGE, "reused"))
    for x, colour, text in key:
        box(axes, (x + 8, 62), (3, 2.6), "", colour)
        label(axes, x + 11, 62, text, ha="left", fontsize=11)
    return drawn


@figure(
    "The MLP half going back: the stream's gradient is read at the right, added to at the left."
)
def half_block_backward() -> Figure:
    drawn, axes = sheet(41)
    box(axes, (50, 9), (97, 5), 'd["stream"]: one array', BLUE, family="monospace", fontsize=11)
    label(axes, 98, 3.5, "comes in as the gradient of out", ha="right", fontsize=11)
    label(axes, 2, 3.5, "goes on as the gradient of middle", ha="left", fontsize=11)
    calls = (
        (90, "1. fcproj", "fch_gelu"),
        (63.3, "2. GELU", "fch"),
        (36.6, "3. fc", "ln2"),
        (10, "4. ln2", "middle"),
    )
    for x, call, saved in calls:
        box(axes, (x, 23), (12.5, 6), call, GREEN, fontsize=11)
        _buffer(axes, x, 35, saved, GREY)
        arrow(axes, (x, 32.5), (x, 26), GREY)
    for (x, _, _), name in zip(calls, ("fch", "fch", "ln"), strict=False):
        arrow(axes, (x - 6.3, 23), (x - 20.3, 23))
        label(axes, x - 13.3, 20.6, f'd["{name}"]', family="monospace", fontsize=10.5)
    label(axes, 63.3, 17.5, "in place", fontsize=11, color="#555555")
    arrow(axes, (90, 11.5), (90, 20))
    label(axes, 88.5, 15, "only read", ha="right", fontsize=11)
    arrow(axes, (10, 20), (10, 11.5), RED)
    label(axes, 11.5, 15, "added to", ha="left", fontsize=11, color=RED)
    label(axes, 50, 39.3, "kept by the forward pass", fontsize=11, color="#555555")
    return drawn


@figure("Bars of each gradient's relative error against the CPU model, on a logarithmic scale.")
def gradient_errors(got: Mapping[str, np.ndarray], expected: Mapping[str, np.ndarray]) -> Figure:
    drawn, axes = canvas(3.0)
    errors = [np.linalg.norm(got[k] - x) / np.linalg.norm(x) for k, x in expected.items()]
    axes.bar(list(expected), errors, color=BLUE)
    axes.axhline(2.0**-24, color=INK, ls="--", lw=1.2, label="one rounding to float32")
    axes.set(yscale="log", ylim=(1e-9, 1), ylabel="relative error", yticks=[1e-9, 1e-6, 1e-3, 1])
    axes.tick_params("x", labelrotation=60, labelsize=10.5)
    axes.legend()
    return drawn


@figure("The flat array as a strip of tensors with their starts; the matrices are marked to decay.")
def flat_tensors(shapes: Mapping[str, tuple[int, ...]], decayed: Collection[str]) -> Figure:
    """The first six tensors, not to scale."""
    drawn, axes = sheet(22)
    start = 0
    for i, (name, shape) in enumerate(list(shapes.items())[:6]):
        x, colour = 10 + 14 * i, ORANGE if name in decayed else GREY
        box(axes, (x + 7, 11), (14, 9), f"{name}\n{shape}", colour, fontsize=10.5)
        label(axes, x, 3.5, str(start), fontsize=11)
        axes.plot([x, x], [5, 6.5], color=INK, lw=1)
        label(axes, x + 7, 18.5, "decays" if name in decayed else "no decay", fontsize=11)
        start += int(np.prod(shape))
    label(axes, 94, 3.5, str(start), fontsize=11)
    axes.plot([94, 94], [5, 6.5], color=INK, lw=1)
    label(axes, 1, 3.5, "index", ha="left", fontsize=11, color="#555555")
    label(axes, 97, 11, "…")
    return drawn


@figure("A square for each launch of a training step, in order, lettered by its kind of kernel.")
def launches(**phases: Sequence[Any]) -> Figure:
    """Each phase is a list of ptxsim's reports."""
    across, side = 20, 4.0
    rows = [-(-len(reports) // across) for reports in phases.values()]
    drawn, axes = sheet(side * sum(rows) + 2 * len(rows) + 14)

    def square(x: float, y: float, letter: str, colour: str) -> None:
        look: Any = {"facecolor": tint(colour, 0.45), "edgecolor": "white", "linewidth": 1.5}
        axes.add_patch(Rectangle((x, y), side, side, **look))
        label(axes, x + side / 2, y + side / 2, letter, fontsize=11)

    top = 2.0
    for (phase, reports), height in zip(phases.items(), rows, strict=True):
        label(axes, 17, top + side / 2, f"{phase}: {len(reports)}", ha="right")
        for i, report in enumerate(reports):
            known = (family for part, family in FAMILIES.items() if part in report.name)
            letter, _, colour = next(known, ("?", "", GREY))
            square(18.5 + side * (i % across), top + side * (i // across), letter, colour)
        top += side * height + 2
    for i, (letter, name, colour) in enumerate(FAMILIES.values()):
        x, y = 1 + 19.3 * (i // 2), top + 2 + 4.5 * (i % 2)
        square(x, y, letter, colour)
        label(axes, x + 4.8, y + side / 2, name, ha="left", fontsize=10.5)
    return drawn


@figure("Bars of each operation's time in one training step, longest first, for each set of ops.")
def time_by_kernel(results: Results) -> Figure:
    drawn, pairs = panels(results.runs, 6.4)
    for panel, run in pairs:
        first = run.measurements[0].facts["kernels"]
        names = sorted(first, key=first.get, reverse=True)
        thickness = 0.84 / len(run.measurements)
        for i, step in enumerate(run.measurements):
            ms = [1e3 * step.facts["kernels"].get(name, 0) for name in names]
            setting = f"{step.facts['precision']}, B = {step.facts['B']}"
            text = f"{step.label} ({setting}): {1e3 * step.seconds:,.1f} ms a step"
            places = np.arange(len(names)) - 0.42 + thickness * (i + 0.5)
            bars = panel.barh(places, ms, thickness, color=OPS_COLOURS[step.label], label=text)
            panel.bar_label(bars, fmt="%.1f", padding=3, fontsize=9.5)
        panel.set_yticks(range(len(names)), names, fontsize=11)
        panel.set(xlabel="milliseconds in one step", ylim=(len(names) - 0.4, -0.6))
        panel.margins(x=0.1)
        panel.legend(loc="lower right")
    return drawn


@figure("Bars of a step's time and its peak memory, for this library and for PyTorch.")
def beside_pytorch(record: Mapping[str, Any]) -> Figure:
    sides = {
        "vendor": ("gpt2lib, vendor", OPS_COLOURS["vendor"]),
        "compile": ("PyTorch, compiled", GREY),
        "compile-graphs": ("the same, with graphs", GREY),
        "compile-tuned": ("with graphs, and tuned", GREY),
        "eager": ("PyTorch, eager", GREY),
        "own": ("gpt2lib, own", OPS_COLOURS["own"]),
    }
    sides = {side: look for side, look in sides.items() if side in record["results"]}
    names, colours = zip(*sides.values(), strict=True)
    drawn, axes = canvas(3.2, 1, 2, sharey=True)
    units = {"ms": "milliseconds a step", "peak_gib": "peak memory, GiB"}
    for panel, (key, unit) in zip(axes, units.items(), strict=True):
        values = [record["results"][side][key] for side in sides]
        panel.bar_label(panel.barh(names, values, 0.62, color=colours), fmt="%.1f", padding=4)
        panel.set(xlabel=unit, xlim=(0, 1.25 * max(values)))
    axes[0].invert_yaxis()
    where = f"{record['card']}, B = {record['B']}, recorded by benchmarks/gpu_step.py"
    drawn.suptitle(where, x=0.98, ha="right", fontsize=10.5, color="#555555")
    return drawn


@figure("Bars of a step's time after each change, for a large batch and a small one.")
def gains(run: Run) -> Figure:
    sizes = list(dict.fromkeys(m.facts["B"] for m in run.measurements))
    drawn, axes = canvas(3.5, 1, len(sizes), sharey=True, squeeze=False)
    for panel, B in zip(axes[0], sizes, strict=True):
        steps = [m for m in run.measurements if m.facts["B"] == B]
        names = [("+ " if n else "") + m.facts["change"] for n, m in enumerate(steps)]
        values = [1e3 * m.seconds for m in steps]
        colours = [ORANGE, *[SKY] * (len(steps) - 2), BLUE]
        panel.bar_label(panel.barh(names, values, 0.62, color=colours), fmt="%.1f", padding=4)
        panel.set(xlabel=f"ms a step, B = {B}", xlim=(0, 1.3 * max(values)))
    axes[0, 0].invert_yaxis()
    drawn.suptitle(origin(run), x=0.98, ha="right", fontsize=10.5, color="#555555")
    return drawn


@figure(
    "Two timelines of a host and a card. With a launch for each kernel, the card waits between "
    "short kernels. With one launch of a graph, it runs them back to back."
)
def queue(kernel_us: Sequence[float], launch_us: float) -> Figure:
    drawn, axes = canvas(3.0, 2, sharex=True)
    for panel, replayed in zip(axes, (False, True), strict=True):
        free = 0.0
        for n, length in enumerate(kernel_us):
            queued = launch_us * (1 if replayed else n + 1)
            if n == 0 or not replayed:
                panel.barh(1, launch_us, 0.7, queued - launch_us, color=GREY, edgecolor="white")
            start = max(free, queued)
            panel.barh(0, length, 0.7, start, color=BLUE, edgecolor="white")
            free = start + length
        panel.set_yticks([0, 1], ["card", "Python"])
        panel.set_title("one graph" if replayed else "a launch for each kernel", loc="left")
    axes[1].set_xlabel("microseconds")
    return drawn


@figure("A tiny model's falling loss on ptxsim, as dots that lie on the CPU model's curve.")
def tiny_losses(simulated: Sequence[float], on_cpu: Sequence[float]) -> Figure:
    drawn, axes = canvas(3.0)
    axes.plot(on_cpu, color=GREY, label="numpy, on the CPU")
    axes.plot(simulated, "o", color=BLUE, ms=8, label="CUDA kernels, on ptxsim")
    axes.set(xlabel="step", ylabel="loss", ylim=(0, None))
    axes.legend()
    return drawn


@figure("The training loss of GPT-2 124M from random weights, for each set of operations.")
def loss_curves(results: Results) -> Figure:
    drawn, pairs = panels(results.runs, 3.6)
    for panel, run in pairs:
        for step in run.measurements:
            facts = step.facts
            seconds = step.seconds * len(facts["losses"])
            text = f"{step.label} ({facts['precision']}, B = {facts['B']}): {seconds:.0f} s in all"
            width = 1.2 if step.label == "own" else 2.6
            panel.plot(facts["losses"], color=OPS_COLOURS[step.label], lw=width, label=text)
        panel.set(xlabel="step", ylabel="training loss")
        panel.legend()
    return drawn
