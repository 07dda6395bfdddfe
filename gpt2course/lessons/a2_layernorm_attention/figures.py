"""Figures for A2/02_layernorm_attention."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, GREY, ORANGE, RED, SEQUENTIAL, canvas, figure, tint
from gpt2course.lessons.common.diagram import Point, arrow, box, label, sheet, table

_NODE = (9, 6)


def _graph(
    axes: Axes, nodes: Mapping[str, Point], edges: list[tuple[str, str]], steps: Mapping[str, int]
) -> None:
    """Values joined by forward arrows. Those with two readers stand out; `steps` numbers them."""
    for name, (x, y) in nodes.items():
        forks = sum(source == name for source, _ in edges) > 1
        box(axes, (x, y), _NODE, name, ORANGE if forks else BLUE, bold=forks)
        if name in steps:
            side = -1 if y < 12 else 1
            label(axes, x, y + 5 * side, f"step {steps[name]}", color=RED, fontsize=11)
    for source, reader in edges:
        start, end = np.array(nodes[source]), np.array(nodes[reader])
        inside = (end - start) / np.max(np.abs(end - start) / np.array(_NODE) * 2)
        (x0, y0), (x1, y1) = start + inside, end - inside
        arrow(axes, (x0, y0), (x1, y1))


@figure(
    "Layer norm as a graph. x feeds the mean and the centred values c; c feeds the variance and "
    "the normalised values n; the variance gives r, which also feeds n; n gives the output."
)
def layernorm_graph() -> Figure:
    drawn, axes = sheet(29)
    nodes = {"x": (7, 8), "μ": (20, 20), "c": (33, 8), "v": (45, 20), "r": (61, 20), "n": (73, 8)}
    nodes |= {"out": (92, 8), "w, b": (92, 20)}
    edges = [("x", "c"), ("x", "μ"), ("μ", "c"), ("c", "n"), ("c", "v"), ("v", "r"), ("r", "n")]
    edges += [("n", "out"), ("w, b", "out")]
    _graph(axes, nodes, edges, {"n": 1, "w, b": 1, "r": 2, "v": 3, "c": 4, "μ": 5, "x": 6})
    return drawn


@figure("Softmax as a graph. x gives e, which feeds both the total Z and the probabilities p.")
def softmax_graph() -> Figure:
    drawn, axes = sheet(28)
    nodes = {"x": (20, 8), "e": (44, 8), "Z": (62, 20), "p": (80, 8)}
    edges = [("x", "e"), ("e", "p"), ("e", "Z"), ("Z", "p")]
    _graph(axes, nodes, edges, {"Z": 1, "e": 2, "x": 3})
    return drawn


@figure(
    "One head as a graph. Queries and keys give the scores S, mask and softmax give the weights A, "
    "and the weights and values give the output."
)
def attention_graph() -> Figure:
    drawn, axes = sheet(29)
    nodes = {"q": (9, 8), "k": (9, 20), "S": (32, 8), "A": (65, 8), "v": (65, 20), "out": (90, 8)}
    edges = [("q", "S"), ("k", "S"), ("S", "A"), ("A", "out"), ("v", "out")]
    _graph(axes, nodes, edges, {"v": 1, "A": 2, "S": 3, "q": 4, "k": 5})
    label(axes, 48.5, 5.8, "mask, softmax", fontsize=11)
    return drawn


@figure("Bars for each of the three routes by which the gradient reaches x, and for their sum.")
def routes(terms: Mapping[str, np.ndarray]) -> Figure:
    stages = {**terms, "their sum: dx": np.sum(list(terms.values()), axis=0)}
    drawn, panels = canvas(3.0, columns=len(stages), sharey=True)
    for axes, (name, values) in zip(panels, stages.items(), strict=True):
        bars = axes.bar(range(len(values)), values, color=BLUE if name in terms else RED)
        axes.bar_label(bars, fontsize=10.5, padding=2)
        axes.axhline(0, color=GREY, linewidth=1)
        axes.set(title=name, xlabel="channel", xticks=range(len(values)))
        axes.margins(y=0.15)
    panels[0].set_ylabel("gradient")
    return drawn


@figure(
    "As the scores are scaled up, the largest probability rises to 1 and the length of the "
    "gradient falls to 0."
)
def saturation(factors: np.ndarray, largest: np.ndarray, lengths: np.ndarray) -> Figure:
    drawn, (left, right) = canvas(2.9, columns=2)
    left.semilogx(factors, largest, color=BLUE)
    left.set(xlabel="factor on the scores", ylabel="largest probability", ylim=(0, 1.05))
    right.semilogx(factors, lengths, color=RED)
    right.set(xlabel="factor on the scores", ylabel="length of the gradient")
    return drawn


@figure("The toy's matrices as tables, with a row for each position. Non-zero entries are shaded.")
def tables(*rows: Mapping[str, np.ndarray]) -> Figure:
    drawn, axes = sheet(15 * len(rows) + 1)

    def draw(left: float, top: float, name: str, values: np.ndarray) -> None:
        label(axes, left + 3 * values.shape[1], top - 2.2, name, fontweight="bold")
        table(axes, (left, top), values, fill=lambda i, j: tint(BLUE) if values[i, j] else "white")

    for row, matrices in enumerate(rows):
        top = 5 + 15 * row
        for column, (name, values) in enumerate(matrices.items()):
            draw(12 + 30 * column, top, name, values)
        for t in range(len(values)):
            label(axes, 10.5, top + 2 + 4 * t, f"t = {t}", ha="right", fontsize=11)
    return drawn


@figure(
    "Heat maps of the gradient's length, by position and depth. Positions after the loss get none. "
    "With the residual path it reaches every depth; without, it drains to position 0."
)
def flow(flows: Mapping[str, np.ndarray], position: int) -> Figure:
    drawn, panels = canvas(4.8, columns=len(flows), sharey=True, squeeze=False)
    largest = max(lengths.max() for lengths in flows.values())
    colours = SEQUENTIAL.with_extremes(bad=tint(GREY, 0.6))
    for axes, (name, lengths) in zip(panels[0], flows.items(), strict=True):
        depths, T = lengths.shape
        image = axes.imshow(
            np.ma.masked_equal(lengths, 0),
            origin="lower",
            aspect="auto",
            extent=(-0.5, T - 0.5, -0.25, depths / 2 - 0.25),
            cmap=colours,
            norm=LogNorm(largest * 1e-6, largest),
        )
        top = depths / 2 - 0.25
        axes.plot(position, top + 0.3, "v", color=RED, clip_on=False)
        axes.text(position + 0.5, top + 0.3, "loss", color=RED, va="center", fontsize=11)
        axes.set(xlabel="position (grey: exactly 0)", xticks=range(0, T, 2), ylim=(-0.25, top))
        axes.set_title(name, pad=20)
    panels[0, 0].set_ylabel("blocks above the embeddings")
    drawn.colorbar(image, ax=panels[0], extend="min", label="length of the stream's gradient")
    return drawn


@figure(
    "One token's gradient against depth, on a logarithmic axis. With the residual path it is "
    "level. Without, it falls by many powers of ten on the way to the embeddings."
)
def depth(lengths: Mapping[str, np.ndarray], position: int) -> Figure:
    drawn, axes = canvas(3.1)
    for (name, values), dashes in zip(lengths.items(), ("-", "--"), strict=False):
        axes.semilogy(np.arange(len(values)) / 2, values, dashes, label=name)
    axes.set(
        xlabel="blocks above the embeddings",
        ylabel=f"length of the gradient\nat position {position}",
    )
    axes.legend(loc="lower right")
    return drawn
