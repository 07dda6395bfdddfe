"""Figures for A3/07_two_ends."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALETTE,
    RED,
    SKY,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table


@figure(
    "The output as rows of packs, each marked with its thread. One thread's pack is the sum of a "
    "pack in its token's row of the token table and a pack in its position's row of the other."
)
def gather(tokens: np.ndarray, V: int, C: int, pack: int, thread: int) -> Figure:
    T, N, across = tokens.shape[1], tokens.size, C // pack
    row, column = divmod(thread, across)
    token, width = int(tokens.flat[row]), 24 / across
    drawn, axes = sheet(max(13 + 4 * N, 19 + 4 * (V + T)))

    def packs(left: float, top: float, title: str, cells: np.ndarray, chosen: int) -> None:
        def fill(r: int, c: int) -> str:
            return tint(ORANGE, 0.6) if (r, c) == (chosen, column) else "white"

        label(axes, left + 12, top - 2.4, title, fontweight="bold")
        table(axes, (left, top), cells, (width, 4), fill)

    top = 15
    packs(28, top, "out", np.array([f"thread {i}" for i in range(N * across)]).reshape(N, -1), row)
    for c in range(across):
        channels = f"c = {c * pack} to {(c + 1) * pack - 1}"
        label(axes, 28 + (c + 0.5) * width, top + 4 * N + 2.2, channels, fontsize=10)
    facts = np.stack([np.arange(N), np.arange(N) % T, tokens.ravel()], axis=1)
    table(axes, (1, top), facts, (8.5, 4), lambda r, _: tint(ORANGE if r == row else GREY, 0.2))
    for c, name in enumerate(("row", "position", "token")):
        label(axes, 5.25 + 8.5 * c, top - 2.4, name, fontsize=10.5)

    for name, rows, start, chosen, index in (
        ("wte", V, 6, token, "id"),
        ("wpe", T, 15 + 4 * V, row % T, "t ="),
    ):
        packs(66, start, name, np.full((rows, across), ""), chosen)
        for r in range(rows):
            label(axes, 91, start + 2 + 4 * r, f"{index} {r}", ha="left", fontsize=10.5)
        source = (66 + (column + 0.3) * width, start + 2 + 4 * chosen)
        arrow(axes, source, (28 + (column + 1) * width, top + 2 + 4 * row))
    return drawn


@figure(
    "The batch's row numbers are sorted by token into order. Each block finds its group of them "
    "between two neighbouring entries of starts; a token that is absent has an empty group."
)
def groups(tokens: np.ndarray, order: np.ndarray, starts: np.ndarray) -> Figure:
    flat, V = tokens.ravel(), len(starts) - 1
    drawn, axes = sheet(50)
    left, width = 20, 72 / len(flat)

    def colour(token: int) -> str:
        return PALETTE[token % len(PALETTE)]

    for y, name in ((7, "tokens"), (21, "order"), (33, "starts")):
        label(axes, 2, y, name, ha="left", fontweight="bold")
    table(axes, (left, 5), flat, (width, 4), lambda _, n: tint(colour(flat[n]), 0.35))
    names = np.array([f"row {n}" for n in order])
    table(axes, (left, 19), names, (width, 4), lambda _, i: tint(colour(flat[order[i]]), 0.35))
    for i, n in enumerate(order):
        label(axes, left + (n + 0.5) * width, 2.8, f"row {n}", fontsize=10.5)
        arrow(axes, (left + (n + 0.5) * width, 9), (left + (i + 0.5) * width, 19), colour(flat[n]))

    step = 72 / V
    for v, start in enumerate(starts):
        box(axes, (left + v * step, 33), (5, 4), str(start), GREY)
        arrow(axes, (left + v * step, 31), (left + start * width, 23), GREY)
    for v in range(V):
        rows = ", ".join(map(str, order[starts[v] : starts[v + 1]]))
        text = f"block {v}\n{rows or 'none'}"
        box(axes, (left + (v + 0.5) * step, 43), (step - 1.5, 8), text, colour(v) if rows else GREY)
        for side, reach in ((0, 0.25), (1, 0.75)):
            arrow(axes, (left + (v + side) * step, 35), (left + (v + reach) * step, 39), GREY)
    label(axes, 2, 43, "rows that\neach sums", ha="left", fontweight="bold")
    return drawn


@figure(
    "Rows for each token against its rank, on logarithmic axes. Zipf's law and real text fall in a "
    "line from thousands of rows to one; uniform tokens never have more than a handful."
)
def group_sizes(counts: Mapping[str, np.ndarray]) -> Figure:
    drawn, axes = canvas(3.2)
    for (name, sizes), dashes in zip(counts.items(), ("-", "--", "-.", ":"), strict=False):
        ranked = np.sort(sizes[sizes > 0])[::-1]
        text = f"{name}: up to {ranked[0]:,} rows"
        axes.loglog(np.arange(1, len(ranked) + 1), ranked, dashes, label=text)
    axes.set(xlabel="token, from the commonest to the rarest", ylabel="rows for its block")
    axes.legend(loc="upper right")
    return drawn


@figure(
    "Two timelines of blocks on a small card. With uniform tokens all places finish together. "
    "With Zipf's law one long block runs on, while every other place is idle."
)
def schedule(counts: Mapping[str, np.ndarray], places: int) -> Figure:
    """Blocks start in order, each in the first place to fall free, and take a unit for each row."""
    drawn, panels = canvas(3.3, columns=len(counts), sharex=True, sharey=True, squeeze=False)
    for axes, (name, sizes) in zip(panels[0], counts.items(), strict=True):
        free_at = np.zeros(places)
        for block in np.flatnonzero(sizes):
            place, colour = int(free_at.argmin()), RED if block == sizes.argmax() else SKY
            axes.barh(place, sizes[block], left=free_at[place], color=colour, edgecolor="white")
            free_at[place] += sizes[block]
        axes.axvline(free_at.max(), color=GREY, linestyle="--", linewidth=1.2)
        busy = free_at.mean() / free_at.max()
        axes.set(title=f"{name}: ends at {free_at.max():.0f}, {busy:.0%} busy", yticks=[])
        axes.set_xlabel("time, in rows (longest block in red)")
    panels[0, 0].set(ylabel=f"the card's {places} places", ylim=(places - 0.4, -0.6))
    return drawn


@figure(
    "Three plans, as kernels that read and write arrays of the logits' size. Separate kernels make "
    "four trips and hold three arrays; loss then gradient makes three; the fused kernel makes two."
)
def trips(gigabytes: float) -> Figure:
    """`gigabytes` is the size of the logits."""
    # Each kernel has a name, the array that it reads, and the one that it writes, if any.
    plans = {
        "as in A2": [("softmax, loss", "logits", "probs"), ("gradient", "probs", "dlogits")],
        "loss, then\ngradient": [("loss", "logits", ""), ("gradient", "logits", "logits")],
        "fused": [("loss, gradient", "logits", "logits")],
    }
    drawn, axes = sheet(18 * len(plans))
    for number, (plan, kernels) in enumerate(plans.items()):
        top = 18 * number
        label(axes, 1, top + 9, plan, ha="left", fontweight="bold")
        moved = []
        for k, (name, read, written) in enumerate(kernels):
            x = 29 + 27 * k
            box(axes, (x, top + 4), (22, 4.5), name, GREEN)
            box(axes, (x - 6, top + 14), (10, 4), read, GREY, fontsize=11)
            arrow(axes, (x - 6, top + 12), (x - 6, top + 6.3), BLUE)
            moved.append(read)
            if written:
                box(axes, (x + 6, top + 14), (10, 4), written, GREY, fontsize=11)
                arrow(axes, (x + 6, top + 6.3), (x + 6, top + 12), RED)
                moved.append(written)
        held = len(set(moved))
        text = (
            f"{len(moved)} trips: {len(moved) * gigabytes:.1f} GB moved\n"
            f"{held} array{'s' if held > 1 else ''}: {held * gigabytes:.1f} GB held"
        )
        label(axes, 72, top + 9, text, ha="left", linespacing=1.6)
        if number:
            axes.axhline(top, color=tint(GREY, 0.5), linewidth=1)
    return drawn


@figure(
    "A row of logits whose packs go to the threads in turn, with minus infinity for the padding. "
    "A table restates each thread's sum from the row's maximum, and adds them."
)
def shared_row(row: np.ndarray, V: int, pack: int, threads: int) -> Figure:
    columns = np.arange(len(row))
    owner, seen = columns // pack % threads, np.where(columns < V, row, -np.inf)
    drawn, axes = sheet(33 + 4.5 * threads)
    left, width = 14, 84 / len(row)

    label(axes, left - 1, 7, "stored", ha="right")
    table(axes, (left, 5), row, (width, 4), lambda _, c: "white" if c < V else tint(GREY, 0.4))
    label(axes, left + width * V / 2, 2.7, f"V = {V} logits", fontsize=11)
    label(axes, left + width * (V + len(row)) / 2, 2.7, "padding", fontsize=11)
    label(axes, left - 1, 12, "loaded", ha="right")
    texts = np.array([f"{z:g}" if np.isfinite(z) else "−∞" for z in seen])
    table(axes, (left, 10), texts, (width, 4), lambda _, c: tint(PALETTE[owner[c]], 0.35))
    for first in columns[::pack]:
        label(axes, left + width * (first + pack / 2), 16.2, f"thread {owner[first]}", fontsize=11)

    lines, m = [], seen.max()
    for j in range(threads):
        own = seen[owner == j]
        total, factor = np.exp(own - own.max()).sum(), np.exp(own.max() - m)
        lines.append([f"{own.max():g}", *(f"{x:.3f}" for x in (total, factor, total * factor))])
        label(axes, left - 1, 27.25 + 4.5 * j, f"thread {j}", ha="right")
    table(axes, (left, 25), np.array(lines), (21, 4.5), lambda j, _: tint(PALETTE[j], 0.35), str)
    for c, name in enumerate(("maximum $m_j$", "sum $s_j$", "factor $e^{m_j - m}$", "restated")):
        label(axes, left + 21 * (c + 0.5), 22.5, name)
    bottom = 28.5 + 4.5 * threads
    label(axes, left - 1, bottom, "block", ha="right")
    label(axes, left + 10.5, bottom, f"m = {m:g}", fontweight="bold")
    label(axes, left + 73.5, bottom, f"s = {np.exp(seen - m).sum():.3f}", fontweight="bold")
    return drawn


@figure(
    "One row before and after the classifier. The logits have become probabilities, except that "
    "the target's is negative and the padding is zero."
)
def overwritten(before: np.ndarray, after: np.ndarray, V: int, target: int) -> Figure:
    drawn, panels = canvas(2.9, columns=2)
    columns = np.arange(len(before))
    colours = [ORANGE if c == target else BLUE if c < V else GREY for c in columns]
    for axes, values, title, unit in zip(
        panels, (before, after), ("before", "after"), ("logit", "gradient"), strict=True
    ):
        axes.axvspan(V - 0.5, len(before) - 0.5, color=tint(GREY), linewidth=0)
        axes.bar(columns, values, color=colours)
        axes.axhline(0, color=GREY, linewidth=1)
        axes.set(title=f"the row {title}", xlabel="column", ylabel=unit)
        axes.set_xticks([0, target, (V + len(before) - 1) / 2], ["0", "target", "padding"])
    return drawn
