"""Figures of measurements on a GPU: the recorded card, and below it the reader's own."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, GREY, INK, ORANGE, PALETTE, canvas, figure
from gpt2course.course.recordings import FOLDER, Measurement, Results, Run

MARKERS = "osD^vP"


def origin(run: Run) -> str:
    """Says which card a panel shows, and whether it is a recording."""
    live = run.command == "measured here"
    return f"{run.card}, " + (run.command if live else f"recorded by {run.command}")


def panels(
    runs: Sequence[Run], height: float, side: str = "right"
) -> tuple[Figure, list[tuple[Axes, Run]]]:
    """A panel for each run, under its origin. A card that measured nothing gets a line instead."""
    measured = [run for run in runs if run.measurements]
    drawn, axes = canvas(height * len(measured), len(measured), squeeze=False)
    pairs = list(zip(axes[:, 0], measured, strict=True))
    for panel, run in pairs:
        panel.set_title(origin(run), loc=side, fontsize=10.5, color="#555555")
    if len(measured) < len(runs):
        drawn.supxlabel(f"Your {runs[-1].card} cannot run these kernels.", fontsize=10.5)
    return drawn, pairs


def _bars(
    results: Results,
    value: Callable[[Measurement], float],
    ceiling: Callable[[Run], tuple[str, float]],
    unit: str,
) -> Figure:
    drawn, pairs = panels(results.runs, 1.25 + 0.42 * (len(results.recorded.measurements) + 1))
    for panel, run in pairs:
        name, top = ceiling(run)
        labels, values = [m.label for m in run.measurements], list(map(value, run.measurements))
        texts = [
            f"{v:,.{0 if v >= 100 else 1}f}" + (f" ({v / top:.0%})" if top else "") for v in values
        ]
        panel.bar_label(panel.barh(labels, values, color=BLUE, height=0.62), texts, padding=4)
        if top:
            panel.bar_label(
                panel.barh(name, top, color=GREY, height=0.62), [f"{top:,.0f}"], padding=4
            )
        panel.set(xlabel=unit, xlim=(0, 1.25 * max([top, *values, 1])))
        panel.invert_yaxis()
    return drawn


@figure("Bars of each version's bandwidth, above a bar for a plain copy on the same card.")
def bandwidth(results: Results) -> Figure:
    return _bars(
        results,
        lambda m: m.bandwidth / 1e9,
        lambda run: ("a plain copy", run.copy_bandwidth / 1e9),
        "GB/s, counting only the bytes that must move",
    )


@figure("Bars of each version's arithmetic rate, above a bar for a large library product.")
def throughput(results: Results, bf16: bool) -> Figure:
    return _bars(
        results,
        lambda m: m.rate / 1e12,
        lambda run: ("a large square product", (run.bf16_rate if bf16 else run.fp32_rate) / 1e12),
        "TFLOP/s",
    )


def draw_roofs(panel: Axes, run: Run) -> None:
    intensity = np.logspace(-1, 3.5, 400)
    for name, rate in (("fp32", run.fp32_rate), ("bf16 tensor cores", run.bf16_rate)):
        if rate:
            roof = np.minimum(intensity * run.copy_bandwidth, rate) / 1e12
            panel.plot(intensity, roof, color=INK, linewidth=1.4)
            panel.text(intensity[-1], 1.35 * rate / 1e12, name, ha="right", fontsize=10.5)
    slope = f"memory: {run.copy_bandwidth / 1e9:,.0f} GB/s"
    panel.text(4, 6 * run.copy_bandwidth / 1e12, slope, ha="right", fontsize=10.5)
    top = 3 * max(run.fp32_rate, run.bf16_rate) / 1e12
    panel.set(xscale="log", yscale="log", xlim=(0.1, intensity[-1]), ylabel="TFLOP/s")
    panel.set(xlabel="arithmetic intensity: FLOPs for each byte that must move")
    panel.set_ylim(0.04 * run.copy_bandwidth / 1e12, top)


@figure("A roofline: each kernel is a point under the card's limits of bandwidth and arithmetic.")
def roofline(**named: Results) -> Figure:
    """Each experiment's points get one marker, and in the legend its keyword."""
    by_card = list(zip(*(results.runs for results in named.values()), strict=True))
    drawn, pairs = panels([runs[0] for runs in by_card], 4.2, side="left")
    for (panel, _), runs in zip(pairs, by_card, strict=False):
        draw_roofs(panel, runs[0])
        for group, (name, run) in enumerate(zip(named, runs, strict=True)):
            for version, m in enumerate(run.measurements):
                label = f"{name.replace('_', ' ')}: {m.label}" if len(named) > 1 else m.label
                look: Any = {"marker": MARKERS[group % 6], "color": PALETTE[version % 7]}
                panel.plot(m.flops / m.bytes, m.rate / 1e12, ms=9, ls="", label=label, **look)
        panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=10.5, handletextpad=0.1)
    return drawn


@figure("Bars of the time that each job takes, done in each of several ways.")
def rivals(results: Results) -> Figure:
    """A measurement's label is "job, way"."""
    drawn, pairs = panels(results.runs, 3.4)
    for panel, run in pairs:
        times = {m.label.rpartition(", ")[::2]: 1e6 * m.seconds for m in run.measurements}
        jobs, ways = (list(dict.fromkeys(names)) for names in zip(*times, strict=True))
        height = 0.8 / len(ways)
        for n, (way, colour) in enumerate(zip(ways, (GREY, BLUE, ORANGE), strict=False)):
            places = np.arange(len(jobs)) + (n + 0.5) * height - 0.4
            values = [times[job, way] for job in jobs]
            bars = panel.barh(places, values, height, color=colour, label=way)
            panel.bar_label(bars, fmt="%.0f", padding=3)
        panel.set_yticks(range(len(jobs)), jobs)
        panel.set(xlabel="microseconds")
        panel.margins(x=0.1)
        panel.invert_yaxis()
        panel.legend()
    return drawn


_SIDES = {
    "own": "A3's kernels",
    "vendor": "A3's, with libraries",
    "hopper-own": "A7's kernels",
    "hopper-vendor": "A7's, with libraries",
    "hopper-own-fp8": "A7's kernels, fp8",
    "hopper-vendor-fp8": "A7's, with libraries, fp8",
    "compile": "torch.compile",
    "float8": "the same, torchao's fp8",
}


@figure("Bars of a training step's time and its peak memory, for this library and for PyTorch.")
def steps(sides: Sequence[str]) -> Figure:
    """A side of PyTorch's stands for the fastest of its recorded settings."""
    record = json.loads((FOLDER / "gpu_step.json").read_bytes())
    results = dict(record["results"])
    for peer in ("compile", "float8"):
        settings = [result for side, result in results.items() if side.startswith(peer)]
        results[peer] = min(settings, key=lambda result: result["ms"])
    names = [_SIDES[side] for side in sides]
    colours = [BLUE if side.startswith("hopper") else GREY for side in sides]
    drawn, axes = canvas(1.1 + 0.36 * len(sides), 1, 2, sharey=True)
    units = {"ms": "milliseconds a step", "peak_gib": "peak memory, GiB"}
    for panel, (key, unit) in zip(axes, units.items(), strict=True):
        values = [results[side][key] for side in sides]
        panel.bar_label(panel.barh(names, values, 0.62, color=colours), fmt="%.1f", padding=4)
        panel.set(xlabel=unit, xlim=(0, 1.25 * max(values)))
    axes[0].invert_yaxis()
    where = f"{record['card']}, B = {record['B']}, recorded by benchmarks/gpu_step.py"
    drawn.suptitle(where, x=0.98, ha="right", fontsize=10.5, color="#555555")
    return drawn
