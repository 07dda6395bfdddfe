"""Figures for A1/03_attention."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALETTE,
    PURPLE,
    RED,
    SEQUENTIAL,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table


def _two_places(value: float) -> str:
    return f"{round(value, 2):g}".replace("-inf", "−∞")


def _plain(colour: str) -> Callable[[int, int], str]:
    return lambda *_: tint(colour, 0.3)


@figure(
    "Softmax of five scores at three scales. Shrunk, the weights are nearly equal; stretched, the "
    "largest score takes all the weight."
)
def sharpness(weights: Mapping[str, np.ndarray]) -> Figure:
    drawn, panels = canvas(2.7, columns=len(weights), sharey=True)
    for axes, (name, values) in zip(panels, weights.items(), strict=True):
        bars = axes.bar(range(len(values)), values, color=BLUE)
        axes.bar_label(bars, fmt="%.2f", fontsize=10, padding=2)
        axes.set(title=name, xlabel="index", xticks=range(len(values)), ylim=(0, 1.15))
    panels[0].set_ylabel("weight")
    return drawn


@figure(
    "A query is compared with three keys. Softmax turns the three scores into weights, and the "
    "result is the weighted sum of the three values."
)
def lookup(
    query: np.ndarray, keys: np.ndarray, scores: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> Figure:
    drawn, axes = sheet(33)
    label(axes, 18, 2.5, "query", fontweight="bold")
    table(axes, (12, 4.5), query, fill=_plain(ORANGE))
    for title, x in (("keys", 18), ("scores", 38), ("weights", 60), ("values", 76)):
        label(axes, x, 15, title, fontweight="bold")
    for row in range(len(keys)):
        label(axes, 11, 19.5 + 4 * row, f"token {row}", ha="right", fontsize=10.5)
    table(axes, (12, 17.5), keys, fill=_plain(PURPLE))
    table(axes, (35, 17.5), scores[:, None])
    table(
        axes,
        (56.5, 17.5),
        weights[:, None],
        (7, 4),
        lambda row, _: tint(BLUE, weights[row] * 0.7),
        _two_places,
    )
    table(axes, (70, 17.5), values, fill=_plain(GREEN))
    arrow(axes, (24.5, 6.5), (29.5, 19.5), ORANGE, bend=-0.35)
    for start, end, name in ((24.5, 34.5, "dot"), (41.5, 56, "softmax")):
        arrow(axes, (start, 23.5), (end, 23.5))
        label(axes, (start + end) / 2, 21.3, name, fontsize=11)
    label(axes, 66.7, 23.5, "×", fontsize=18)
    arrow(axes, (82.5, 23.5), (91, 9), bend=0.35)
    label(axes, 94, 19, "sum", fontsize=11)
    label(axes, 90, 2.5, "result", fontweight="bold")
    table(axes, (83, 4.5), weights @ values, (7, 4), _plain(GREEN), _two_places)
    return drawn


@figure(
    "As the head size grows, raw dot products spread out and one key takes nearly all the weight. "
    "Divided by the square root of the head size, neither changes much."
)
def scale(
    runs: Mapping[str, Mapping[int, np.ndarray]], softmax: Callable[[np.ndarray], np.ndarray]
) -> Figure:
    drawn, (left, right) = canvas(3.2, columns=2)
    for (name, run), look, colour in zip(runs.items(), ("o--", "s-"), (ORANGE, BLUE), strict=True):
        sizes = [str(size) for size in run]
        left.plot(sizes, [scores.std() for scores in run.values()], look, color=colour, label=name)
        largest = [np.median(softmax(scores).max(axis=-1)) for scores in run.values()]
        right.plot(sizes, largest, look, color=colour)
    left.set(xlabel="head size, HS", ylabel="standard deviation\nof the scores")
    left.set_yticks([0, 4, 8, 12, 16])
    right.set(xlabel="head size, HS", ylabel="a query's largest weight\n(median)", ylim=(0, 1.05))
    left.legend()
    return drawn


@figure(
    "A four by four matrix of scores; the same with minus infinity above the diagonal; and its "
    "softmax, which is zero above the diagonal and sums to one along each row."
)
def mask(scores: np.ndarray, masked: np.ndarray, weights: np.ndarray) -> Figure:
    drawn, axes = sheet(30)
    T = len(scores)

    def future(t: int, s: int) -> str:
        return tint(GREY, 0.35) if s > t else "white"

    def by_weight(t: int, s: int) -> str:
        return future(t, s) if s > t else tint(BLUE, 0.6 * weights[t, s])

    stages = ("scores", scores, future), ("masked", masked, future), ("softmax", weights, by_weight)
    for i, (title, values, fill) in enumerate(stages):
        left = 13 + 30 * i
        label(axes, left + 3 * T, 2.5, title, fontweight="bold")
        table(axes, (left, 8.5), values, (6, 4.5), fill, _two_places)
        for s in range(T):
            label(axes, left + 3 + 6 * s, 6.7, f"s={s}", fontsize=10)
        label(axes, left + 3 * T, 28.3, "keys", fontsize=11)
        if i:
            arrow(axes, (left - 5.5, 17.5), (left - 0.5, 17.5))
    for t in range(T):
        label(axes, 12, 10.75 + 4.5 * t, f"t={t}", ha="right", fontsize=10)
    label(axes, 4.5, 17.5, "queries", rotation=90, fontsize=11)
    return drawn


@figure(
    "Four tokens, each in its own colour, split into two heads. Done right, each head has a row "
    "from every token. After a bare reshape, each head has two rows from each of only two tokens."
)
def trap(x: np.ndarray, right: np.ndarray, wrong: np.ndarray) -> Figure:
    drawn, axes = sheet(29)

    def tokens(left: float, values: np.ndarray, name: str) -> None:
        def fill(row: int, column: int) -> str:
            return tint(PALETTE[values[row, column] // 10], 0.45)

        table(axes, (left, 7), values, (5, 4), fill, lambda value: f"{value:02d}")
        label(axes, left + 2.5 * values.shape[1], 25.5, name, fontsize=11)

    label(axes, 20, 3.5, "x (T, C)", fontweight="bold")
    tokens(10, x, "channels")
    for t in range(len(x)):
        label(axes, 9, 9 + 4 * t, f"t = {t}", ha="right", fontsize=10.5)
    for left, heads, title in ((39, right, "right: split by head"), (72, wrong, "wrong: reshaped")):
        label(axes, left + 11.5, 3.5, title, fontweight="bold")
        for h, head in enumerate(heads):
            tokens(left + 13 * h, head, f"head {h}")
    return drawn


@figure(
    "The steps of attention with their shapes. qkv is cut into queries, keys and values, and each "
    "is split into heads. Queries and keys give scores, which are masked and become weights. The "
    "weights blend the values, and the heads are merged."
)
def pipeline() -> Figure:
    drawn, axes = sheet(51)
    label(axes, 2, 5, "qkv\n(B, T, 3C)", ha="left", fontweight="bold", fontsize=11)
    for i, (name, colour) in enumerate((("queries", ORANGE), ("keys", PURPLE), ("values", GREEN))):
        x = 29 + 26 * i
        box(axes, (x, 5), (26, 5), f"{name}: C channels", colour, fontsize=11)
        arrow(axes, (x, 7.5), (x, 14))
        label(axes, x + 1, 10.5, "split heads", ha="left", fontsize=10.5)
        box(axes, (x, 16.5), (22, 5), f"{name[0]} (B, NH, T, HS)", colour, fontsize=11)
    arrow(axes, (26, 19), (14, 29))
    arrow(axes, (50, 19), (19, 29))
    label(axes, 17.5, 22.5, "dot products,\n÷ √HS", ha="right", fontsize=10.5)
    box(axes, (13, 33), (18, 8), "scores\n(B, NH, T, T)", GREY, fontsize=11)
    arrow(axes, (22, 33), (38, 33))
    label(axes, 30, 36.5, "mask,\nsoftmax", fontsize=10.5)
    box(axes, (47, 33), (18, 8), "att\n(B, NH, T, T)", BLUE, True, fontsize=11)
    arrow(axes, (56, 33), (71, 33))
    label(axes, 63.5, 36.5, "weighted\nsums", fontsize=10.5)
    arrow(axes, (81, 19), (81, 29))
    box(axes, (81, 33), (20, 8), "y\n(B, NH, T, HS)", GREY, fontsize=11)
    arrow(axes, (81, 37), (81, 44))
    label(axes, 82, 40.3, "merge heads", ha="left", fontsize=10.5)
    box(axes, (81, 46.5), (20, 5), "out (B, T, C)", BLUE, True, fontsize=11)
    return drawn


@figure(
    "How far each position's output moves when one position's input is disturbed. Earlier "
    "positions do not move at all."
)
def leak(change: np.ndarray, disturbed: int) -> Figure:
    drawn, axes = canvas(2.6)
    positions = range(len(change))
    bars = axes.bar(
        positions, change, color=[ORANGE if t == disturbed else BLUE for t in positions]
    )
    axes.bar_label(bars, fmt="%.2g", padding=2, fontsize=11)
    axes.set(xlabel=f"position ({disturbed} was disturbed)", ylabel="change in\nthe output")
    axes.set_xticks(positions)
    axes.margins(y=0.2)
    return drawn


@figure(
    "Left: every head of every block, shaded by its mean weight on the tokens in question, with "
    "the strongest outlined. Right: that head's weights, with a row for each query token and a "
    "column for each key token."
)
def best_head(score: np.ndarray, target: str, att: np.ndarray, words: Sequence[str]) -> Figure:
    drawn, (left, right) = canvas(4.3, columns=2)
    layer, head = (int(i) for i in np.unravel_index(score.argmax(), score.shape))
    left.imshow(score, cmap=SEQUENTIAL, vmin=0, vmax=1)
    outline = Rectangle((head - 0.5, layer - 0.5), 1, 1, fill=False, color=RED, linewidth=2.5)
    left.add_patch(outline).set_clip_on(False)
    left.set(title=f"mean weight on\n{target}", xlabel="head", ylabel="block")
    left.set_xticks(range(score.shape[1]), range(score.shape[1]), fontsize=10.5)
    left.set_yticks(range(len(score)), range(len(score)), fontsize=10.5)

    future = ~np.tri(len(words), dtype=bool)
    shades = SEQUENTIAL.with_extremes(bad=tint(GREY))
    image = right.imshow(np.ma.array(att[layer, head], mask=future), cmap=shades, vmin=0, vmax=1)
    names = [word.strip() for word in words]
    right.set_xticks(range(len(names)), names, rotation=90, fontsize=10.5, parse_math=False)
    right.set_yticks(range(len(names)), names, fontsize=10.5, parse_math=False)
    right.set(title=f"block {layer}, head {head}", xlabel="looks at (key)", ylabel="token (query)")
    drawn.colorbar(image, ax=right, label="weight", shrink=0.8)
    return drawn


def _states(axes: Axes, y: float, words: Sequence[str], colours: Sequence[str]) -> list[float]:
    xs = [38.0 + 11.2 * i for i in range(len(words))]
    for x, word, colour in zip(xs, words, colours, strict=True):
        box(axes, (x, y), (7.6, 4.4), word, colour, fontsize=10.5)
    return xs


@figure(
    "Three designs. Sequence to sequence: a chain, in which all of the source passes through one "
    "link. With attention: the same chain, and the decoder also reads every source word. GPT: no "
    "chain, and each token reads the earlier ones directly."
)
def history() -> Figure:
    drawn, axes = sheet(46)
    pair, sides = ["le", "chat", "dort", "the", "cat", "sleeps"], [BLUE] * 3 + [GREEN] * 3
    rows = (
        (6, "Sequence to sequence", "one vector carries it all"),
        (22, "With attention", "the decoder looks back"),
        (40.5, "Transformer decoder", "attention, and no chain"),
    )
    for y, title, remark in rows:
        label(axes, 2, y - 1.4, title, ha="left", fontweight="bold")
        label(axes, 2, y + 1.8, remark, ha="left", fontsize=11)
    for y in (6, 22):
        xs = _states(axes, y, pair, sides)
        for x in xs[:-1]:
            arrow(axes, (x + 3.8, y), (x + 7.4, y))
    label(axes, xs[1], 10.5, "encoder", fontsize=10.5)
    label(axes, xs[4], 10.5, "decoder", fontsize=10.5)
    for i, x in enumerate(xs[:3]):
        arrow(axes, (x, 19.8), (xs[4] + 2 - 2 * i, 19.8), ORANGE, bend=-0.3)
    xs = _states(axes, 40.5, ["the", "cat", "sat", "on", "the", "mat"], [GREEN] * 6)
    for i, x in enumerate(xs[:5]):
        arrow(axes, (x, 38.3), (xs[5] + 3 - 1.5 * i, 38.3), ORANGE, bend=-0.33)
    return drawn


@figure("One head's attention weights: a row for each query, and a column for each key.")
def head_weights(att: np.ndarray) -> Figure:
    T = len(att)
    drawn, axes = sheet(9 + 4 * T)
    left = 52 - 4 * T
    label(axes, 52, 1.8, "key")
    label(axes, left - 7, 7 + 2 * T, "query", rotation=90)
    for t in range(T):
        label(axes, left + 8 * t + 4, 5, str(t))
        label(axes, left - 2, 9 + 4 * t, str(t))
    shade = 0.7 * np.nan_to_num(att).clip(0, 1)
    table(axes, (left, 7), att, (8, 4), lambda t, s: tint(BLUE, shade[t, s]), "{:.2f}".format)
    return drawn
