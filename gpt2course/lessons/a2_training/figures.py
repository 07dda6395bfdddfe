"""Figures for A2/03_training."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, GREEN, GREY, INK, ORANGE, RED, canvas, figure, tint
from gpt2course.lessons.common.diagram import Point, arrow, box, label, sheet

# Name, centre and width of each operation on the MLP's branch.
_BRANCH = [("layer norm", 18, 13), ("matmul", 39, 10), ("GELU", 57, 8), ("matmul", 77, 10)]


@figure(
    "The MLP half of a block, forward and backward. Backward, every arrow is reversed: the "
    "gradient is copied at the addition, and its two routes are summed where the stream forked."
)
def half_block() -> Figure:
    drawn, axes = sheet(58)
    _half_block(axes, 0, backward=False)
    _half_block(axes, 29, backward=True)
    return drawn


def _half_block(axes: Axes, top: float, backward: bool) -> None:
    colour, d = (RED, "d") if backward else (BLUE, "")
    stream, branch = top + 8, top + 20

    def flow(*points: Point) -> None:
        route = points[::-1] if backward else points
        axes.plot(*zip(*route[:-1], strict=True), color=colour, linewidth=1.5)
        arrow(axes, route[-2], route[-1], colour)

    def name(x: float, y: float, text: str) -> None:
        label(axes, x, y, text, family="monospace", fontsize=10.5)

    label(axes, 50, top + 3, "Backward" if backward else "Forward", fontweight="bold")
    for x, text in ((7, "+" if backward else "copy"), (92, "copy" if backward else "+")):
        box(axes, (x, stream), (6.5, 4), text, GREY, fontsize=11)
    flow((0.5, stream), (3.7, stream))
    flow((10.3, stream), (88.7, stream))
    flow((95.3, stream), (99.5, stream))
    name(5.5, stream - 4, f"{d}middle")
    name(96.5, stream - 4, f"{d}out")
    flow((7, stream + 2), (7, branch), (11.5, branch))
    flow((82, branch), (92, branch), (92, stream + 2))
    for (_, x, width), (_, after, next_width) in zip(_BRANCH, _BRANCH[1:], strict=False):
        flow((x + width / 2, branch), (after - next_width / 2, branch))
    weights = [("ln2w", "ln2b"), ("fcw", "fcb"), (), ("fcprojw", "fcprojb")]
    for (text, x, width), own in zip(_BRANCH, weights, strict=True):
        box(axes, (x, branch), (width, 5.5), text, colour, fontsize=11)
        name(x, branch + 5, " ".join(d + weight for weight in own))
    between = ("ln" if backward else "ln2", "fch", "fch_gelu", "branch")
    for gap, text in zip((29.2, 48.5, 66.5, 86.5), between, strict=True):
        name(gap, branch - 4.3, d + text)


@figure("Megabytes taken by each kept activation. The MLP's two and the logits' two are largest.")
def memory(shapes: Mapping[str, tuple[int, ...]]) -> Figure:
    drawn, axes = canvas(2.9)
    sizes = {name: 4 * math.prod(shape) / 1e6 for name, shape in shapes.items()}
    shown = sorted((name for name in sizes if sizes[name] >= 1), key=lambda name: -sizes[name])
    axes.bar_label(axes.bar(shown, [sizes[name] for name in shown], color=BLUE), fmt="%.0f")
    axes.set(ylabel="MB, in float32", title=f"{sum(sizes.values()):.0f} MB in all")
    axes.tick_params(axis="x", labelsize=11)
    axes.margins(y=0.15)
    return drawn


@figure(
    "The length of each row of the token table's gradient, in two parts. The classifier's part "
    "reaches every real token; the encoder's only the tokens of the batch; neither the padding."
)
def tied_rows(classifier: np.ndarray, encoder: np.ndarray, V: int) -> Figure:
    drawn, axes = canvas(2.9)
    rows = np.arange(len(classifier))
    for shift, part, text in ((-0.2, classifier, "classifier's part"), (0.2, encoder, "the rest")):
        axes.bar(rows + shift, np.linalg.norm(part, axis=1), 0.4, label=text)
    axes.axvspan(V - 0.5, len(rows) - 0.5, color=tint(GREY), zorder=0, label="padding")
    axes.set(xlabel="row of wte (token id)", ylabel="length of the\nrow's gradient", xticks=rows)
    drawn.legend(loc="outside upper center", ncols=3)
    return drawn


@figure("Optimisers' paths over the contours of a long narrow valley, whose minimum is a star.")
def valley(steepness: np.ndarray, paths: Mapping[str, np.ndarray]) -> Figure:
    drawn, panels = canvas(3.0, columns=len(paths), sharey=True, squeeze=False)
    x, y = np.meshgrid(np.linspace(-4.5, 1.5, 120), np.linspace(-1.5, 1.5, 120))
    loss = (steepness[0] * x**2 + steepness[1] * y**2) / 2
    for axes, (name, path) in zip(panels[0], paths.items(), strict=True):
        axes.contour(x, y, loss, [0.5, 2, 6, 15, 30], colors=tint(GREY, 0.6), linewidths=1)
        axes.plot(*path.T, ".-", color=BLUE, linewidth=1, markersize=5)
        axes.plot(0, 0, "*", color=ORANGE, markersize=15, markeredgecolor=INK)
        last = (steepness * path[-1] ** 2).sum() / 2
        shown = np.format_float_positional(last, 2, fractional=False, trim="-")
        axes.set(title=f"{name}\nfinal loss {shown}", xlabel="$p_1$")
        axes.set(xlim=(-4.5, 1.5), ylim=(-1.5, 1.5))
    panels[0, 0].set_ylabel("$p_2$")
    return drawn


@figure(
    "With a constant gradient of 1, m nears 1 within tens of steps and the root of v only after "
    "thousands. Their ratio, which should be 1, climbs above 6 before it settles."
)
def cold_start(m: np.ndarray, v: np.ndarray) -> Figure:
    drawn, (left, right) = canvas(2.9, columns=2)
    t = np.arange(1, len(m) + 1)
    left.semilogx(t, m, label="$m$")
    left.semilogx(t, np.sqrt(v), "--", label=r"$\sqrt{v}$")
    left.set(xlabel="step t", ylabel="running mean")
    left.legend(loc="lower right")
    right.semilogx(t, m / np.sqrt(v), color=RED)
    right.set(xlabel="step t", ylabel=r"step size, $m / \sqrt{v}$", ylim=(0, None))
    for axes in (left, right):
        axes.axhline(1, color=GREY, linestyle=":", linewidth=1.2)
    return drawn


@figure(
    "What is left of a weight after decay, against the size of its gradients. Decoupled decay "
    "leaves the same share of all. Added to the gradient, it wipes out some and spares others."
)
def decay(sizes: np.ndarray, left: Mapping[str, Sequence[float]]) -> Figure:
    drawn, axes = canvas(2.9)
    for (name, values), style in zip(left.items(), ("o-", "s--"), strict=True):
        axes.semilogx(sizes, values, style, label=name)
    axes.set(xlabel="size of the gradients", ylabel="mean weight at the end\n(1 at the start)")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return drawn


@figure(
    "The size of the residual stream through models of three depths. Without shrinking, deeper "
    "models end with larger streams. With it, all end at about the same small size."
)
def stream_growth(panels: Mapping[str, Sequence[np.ndarray]]) -> Figure:
    drawn, both = canvas(3.1, columns=len(panels), sharey=True)
    for axes, (title, runs) in zip(both, panels.items(), strict=True):
        for sizes, colour, dashes in zip(
            runs, (BLUE, ORANGE, GREEN), ("-", "--", ":"), strict=True
        ):
            depth = np.linspace(0, 1, len(sizes))
            axes.plot(depth, sizes, dashes, color=colour, label=f"L = {len(sizes) // 2}")
        axes.set(title=title, xlabel="share of the blocks passed", ylim=(0, None))
    both[0].set_ylabel("standard deviation\nof the stream")
    both[-1].legend()
    return drawn


@figure(
    "Left: the loss at each of ten training steps, yours as dots over the reference's line. "
    "Right: the gap between the two, on a logarithmic axis, beside the tolerance."
)
def loss_curves(
    yours: Sequence[float], reference: Sequence[float], name: str, tolerance: float = 1e-2
) -> Figure:
    drawn, (left, right) = canvas(3.2, columns=2, width_ratios=(1.4, 1))
    left.plot(reference, color=ORANGE, linewidth=4, label=name)
    left.plot(yours, "o", color=BLUE, label="yours")
    left.set(xlabel="step", ylabel="loss (nats per token)", xticks=range(len(yours)))
    left.legend()
    gaps = np.abs(np.subtract(yours, reference))
    right.semilogy(np.maximum(gaps, 1e-8), "o", color=BLUE)  # a gap of 0 has no logarithm
    right.axhline(tolerance, color=GREY, linestyle="--", linewidth=1.2)
    right.annotate("allowed", (0, tolerance), (0, -14), textcoords="offset points")
    right.set(xlabel="step", ylabel="gap in the loss", xticks=range(len(yours)))
    return drawn
