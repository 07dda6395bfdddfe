"""Figures for A2/01_chain_rule."""

from collections.abc import Callable, Mapping, Sequence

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
    tint,
)
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table


@figure(
    "The scalar model as a graph, twice. Above, values flow from x and w to the loss. Below, "
    "gradients flow back, each multiplied by its arrow's slope; the two that reach x are added."
)
def scalar_graph(**variables: tuple[float, float]) -> Figure:
    """Takes the value and the gradient of each of x, w, h, y and loss."""
    values = {name: value for name, (value, _) in variables.items()}
    gradients = {name: gradient for name, (_, gradient) in variables.items()}
    drawn, axes = sheet(48)
    places = {"x": (13, 7), "w": (13, 19), "h": (39, 19), "y": (63, 7), "loss": (89, 7)}
    formulas = {"h": "h = w·x", "y": "y = x + h"}
    edges = [  # from, to, the slope, and where to write it
        ((21, 7), (55, 7), 1, (38, 5)),
        ((21, 9), (33, 16), values["w"], (30.5, 11.3)),
        ((21, 19), (31, 19), values["x"], (26, 21.2)),
        ((45, 16), (56, 10), 1, (53.5, 15)),
        ((71, 7), (81, 7), gradients["y"], (76, 5)),
    ]
    below = 24
    for name, (x, y) in places.items():
        text = f"{formulas.get(name, name)} = {values[name]:g}"
        box(axes, (x, y), (16, 6), text, BLUE, fontsize=10.5)
        box(axes, (x, y + below), (16, 6), f"d{name} = {gradients[name]:g}", RED, fontsize=11)
    for (x0, y0), (x1, y1), slope, (left, top) in edges:
        arrow(axes, (x0, y0), (x1, y1), BLUE)
        arrow(axes, (x1, y1 + below), (x0, y0 + below), RED)
        label(axes, left, top + below, f"× {slope:g}", fontsize=11)
    label(axes, 97, 19, "forward: values", ha="right", color=BLUE, fontweight="bold")
    label(axes, 97, 19 + below, "backward: gradients", ha="right", color=RED, fontweight="bold")
    return drawn


@figure(
    "The MLP half of a block. The stream is read by both the layer norm and the sum, so its "
    "gradient accumulates, as the parameters' do. Values inside the branch are overwritten."
)
def readers() -> Figure:
    drawn, axes = sheet(38)
    box(axes, (12, 6), (16, 6), "stream  +=", ORANGE, bold=True, fontsize=11)
    box(axes, (89, 6), (4, 4), "+", GREY)
    arrow(axes, (20, 6), (87, 6))
    arrow(axes, (91, 6), (98, 6))
    arrow(axes, (12, 9), (12, 16))
    label(axes, 52, 3.8, "one reader of the stream", fontsize=11)
    label(axes, 13.5, 12.3, "another", ha="left", fontsize=11)
    for i, name in enumerate(("layer norm", "matmul", "GELU", "matmul")):
        x = 12 + 22 * i
        box(axes, (x, 19), (13, 6), name, GREY, fontsize=11)
        box(axes, (x + 11, 19), (4, 4), "=", BLUE, bold=True)
        axes.plot([x + 6.5, x + 9], [19, 19], color=INK, linewidth=1.5)
        arrow(axes, *(((x + 13, 19), (x + 15.8, 19)) if i < 3 else ((89, 17), (89, 8))))
        if name != "GELU":
            box(axes, (x, 28.5), (19, 5), "parameters  +=", ORANGE, bold=True, fontsize=10.5)
            arrow(axes, (x, 26), (x, 22))
    key = "+=  several readers: the gradient accumulates        =  one reader: it is overwritten"
    label(axes, 50, 35, key, fontsize=11)
    return drawn


@figure(
    "GELU and its slope. The slope is near 0 for negative inputs, dips below 0, is one half at 0, "
    "and overshoots 1 before settling there."
)
def gelu(x: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> Figure:
    drawn, (left, right) = canvas(2.9, columns=2)
    for axes, level in ((left, 0), (right, 0), (right, 1)):
        axes.axhline(level, color=GREY, linewidth=1, linestyle=":")
    left.plot(x, values, color=BLUE)
    left.set(title="forward", xlabel="x", ylabel="out")
    right.plot(x, slopes, color=RED)
    right.set(title="backward", xlabel="x", ylabel="dx, when dout = 1")
    return drawn


@figure(
    "An input's gradient pairs a row of dout with a column of the weight. A weight's gradient "
    "pairs a column of dout with a column of x."
)
def matmul_routes(
    x: np.ndarray, weight: np.ndarray, dout: np.ndarray, n: int, o: int, c: int
) -> Figure:
    drawn, axes = sheet(40)

    def marked(colour: str, row: int = -1, column: int = -1) -> Callable[[int, int], str]:
        return lambda i, j: tint(colour, 0.4) if i == row or j == column else "white"

    def working(y: float, title: str, first: np.ndarray, second: np.ndarray) -> None:
        def factor(value: float) -> str:
            return f"(−{-value:g})" if value < 0 else f"{value:g}"

        terms = " + ".join(f"{factor(a)}·{factor(b)}" for a, b in zip(first, second, strict=True))
        label(axes, 57, y - 2.2, title, ha="left", fontweight="bold")
        label(axes, 57, y + 2.2, f"{terms} = {first @ second:g}", ha="left")

    for corner, title, values, fill in (
        ((4, 9), "dout (N, OC)", dout, marked(ORANGE, row=n)),
        ((33, 5), "weight (OC, C)", weight, marked(BLUE, column=c)),
        ((4, 29), "dout (N, OC)", dout, marked(ORANGE, column=o)),
        ((33, 29), "x (N, C)", x, marked(GREEN, column=c)),
    ):
        label(axes, corner[0] + 3 * values.shape[1], corner[1] - 2.2, title)
        table(axes, corner, values, fill=fill)
    working(13, f"dx[{n}, {c}]: a sum over outputs", dout[n], weight[:, c])
    working(33, f"dweight[{o}, {c}]: a sum over tokens", dout[:, o], x[:, c])
    return drawn


@figure(
    "Three bar charts: the probabilities, a single 1 at the target, and their difference, which "
    "is negative at the target and positive elsewhere."
)
def prediction_minus_truth(probs: np.ndarray, target: int) -> Figure:
    drawn, panels = canvas(2.9, columns=3, sharey=True)
    ids = np.arange(len(probs))
    truth = (ids == target).astype(float)
    stages = {"predicted": probs, "− what happened": truth, "= the gradient": probs - truth}
    for axes, (name, values), colour in zip(panels, stages.items(), (BLUE, GREY, RED), strict=True):
        axes.bar_label(axes.bar(ids, values, color=colour), fmt="%g", fontsize=10.5, padding=2)
        axes.axhline(0, color=GREY, linewidth=1)
        axes.set(title=name, xlabel="token id", xticks=ids, ylim=(-1.1, 1.3))
    panels[0].set_ylabel("value")
    return drawn


@figure(
    "Each position's upstream gradient goes to the row of its token's id. Two positions hold the "
    "same id, and that row gets their sum. Rows that nobody read get nothing."
)
def scatter(tokens: np.ndarray, dout: np.ndarray, V: int) -> Figure:
    drawn, axes = sheet(9 + 4 * V)
    colours = {int(token): PALETTE[i] for i, token in enumerate(dict.fromkeys(tokens))}
    C = dout.shape[1]

    def by_token(ids: Sequence[int]) -> Callable[[int, int], str]:
        return lambda row, _: tint(colours[ids[row]], 0.35) if ids[row] in colours else "white"

    label(axes, 26 + 3 * C, 7.5, "dout (T, C)", fontweight="bold")
    table(axes, (26, 10), dout, fill=by_token(tokens.tolist()))
    for t, token in enumerate(tokens):
        label(axes, 25, 12 + 4 * t, f"t = {t}, id {token}", ha="right", fontsize=11)
        arrow(axes, (26 + 6 * C, 12 + 4 * t), (62, 8 + 4 * token), colours[int(token)])
    label(axes, 62 + 3 * C, 3.5, "dwte (V, C)", fontweight="bold")
    table(axes, (62, 6), np.eye(V)[tokens].T @ dout, fill=by_token(range(V)))
    for row in range(V):
        label(axes, 63 + 6 * C, 8 + 4 * row, f"id {row}", ha="left", fontsize=11)
    return drawn


@figure(
    "Error against step size, on logarithmic axes. A right gradient makes a V, far deeper in "
    "float64 than in float32. A wrong gradient makes a flat line near the top."
)
def finite_differences(steps: np.ndarray, errors: Mapping[str, Sequence[float]]) -> Figure:
    drawn, axes = canvas(3.9)
    looks = ((BLUE, "o-"), (ORANGE, "s-"), (INK, "--"))
    for (name, values), (colour, line) in zip(errors.items(), looks, strict=False):
        axes.loglog(steps, values, line, color=colour, markersize=4, label=name)
    axes.set(xlabel="step h", ylabel="relative error")
    axes.text(0.04, 0.16, "rounding: ε / h", transform=axes.transAxes)
    axes.text(0.76, 0.16, "curvature: h²", transform=axes.transAxes)
    drawn.legend(loc="outside upper center", ncols=3)
    return drawn
