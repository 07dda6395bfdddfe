"""Figures for A0/03_loader."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.diagram import arrow, label, sheet, table
from gpt2course.lessons.common.token_figures import chip, chips, header, span, spelled


@figure("Two short documents as one row of tokens and ids, each after an end-of-text token.")
def documents(ids: Sequence[int], tokens: Sequence[bytes], eot: int) -> Figure:
    drawn, axes = sheet(16)
    names = ["EOT" if id == eot else spelled(tokens[id]) for id in ids]
    edges = chips(axes, 3, 4, names, [ORANGE if id == eot else BLUE for id in ids], least=8.5)
    for (left, right), id in zip(edges, ids, strict=True):
        label(axes, (left + right) / 2, 8, str(id), fontsize=10.5)
    starts = [i for i, id in enumerate(ids) if id == eot]
    for number, (first, end) in enumerate(zip(starts, [*starts[1:], len(ids)], strict=True)):
        span(axes, edges[first][0], edges[end - 1][1], 11, f"document {number}", GREY)
    return drawn


@figure(
    "A shard of five tokens. Three header slots and zeros fill 1,024 bytes. Then each token is two "
    "bytes, the low one first."
)
def shard_layout(raw: bytes) -> Figure:
    drawn, axes = sheet(31)
    header(axes, raw, ["magic", "version", "tokens"])
    label(axes, 11, 22, "body", ha="right", fontweight="bold")
    label(axes, 11, 18, "byte", ha="right", fontsize=10)
    unit = 84 / (len(raw) - 1024)
    for i, id in enumerate(np.frombuffer(raw, "<u2", offset=1024)):
        left, at = 13 + 2 * unit * i, 1024 + 2 * i
        label(axes, left + unit / 2, 18, str(at), fontsize=10)
        for j in range(2):
            chip(axes, left + unit * j, 22, unit, f"{raw[at + j]:02X}", (GREEN, ORANGE)[i % 2])
        span(axes, left, left + 2 * unit, 25.5, str(id), GREY)
    return drawn


@figure(
    "Two overlapping stretches of a row of tokens, the second one place later, are each folded "
    "into B rows of T: the inputs and the targets."
)
def batch(tokens: np.ndarray, start: int, B: int, T: int) -> Figure:
    drawn, axes = sheet(29 + 4 * B)
    unit, n = 84 / len(tokens), B * T
    label(axes, 11, 8, "tokens", ha="right", fontweight="bold")
    table(axes, (13, 6), tokens, (unit, 4), lambda _, i: tint(GREY, 0.3 * (0 <= i - start <= n)))
    label(axes, 13 + unit * (start + 0.5), 3.6, f"start = {start}", fontsize=11)

    def folded(name: str, shift: int, colour: str) -> None:
        left, corner = 13 + unit * (start + shift), 19 + 40 * shift
        span(axes, left, left + unit * n, 12 + 2.2 * shift, "", colour)
        values = tokens[start + shift :][:n].reshape(B, T)
        table(axes, (corner, 22), values, (unit, 4), lambda *_: tint(colour, 0.3))
        label(axes, corner + unit * T / 2, 25 + 4 * B, f"{name} (B = {B}, T = {T})")
        x = left + unit * (n - 0.5 if shift else 0.5)
        arrow(axes, (x, 12 + 2.2 * shift), (x, 21.7), colour)

    folded("inputs", 0, BLUE)
    folded("targets", 1, ORANGE)
    return drawn


@figure("A batch of real text. Under each input token is its target, the token that comes next.")
def text_batch(
    inputs: np.ndarray, targets: np.ndarray, tokens: Sequence[bytes], eot: int
) -> Figure:
    B, T = inputs.shape
    drawn, axes = sheet(2 + 11 * B)
    unit = 85 / T
    for shift, (name, ids) in enumerate((("inputs", inputs), ("targets", targets))):
        for b in range(B):
            y = 4 + 11 * b + 4.3 * shift
            label(axes, 13, y, f"{name}[{b}]", ha="right", fontsize=11)
            for t, id in enumerate(ids[b]):
                text = "EOT" if id == eot else spelled(tokens[id])
                chip(axes, 14 + unit * t, y, unit - 0.4, text, (BLUE, ORANGE)[shift], 11)
    return drawn


@figure(
    "A shard as a row of tokens. Each sample holds one batch for every rank, side by side. One "
    "more token is the last target, and the rest is not read."
)
def ranks(length: int, B: int, T: int, world_size: int) -> Figure:
    drawn, axes = sheet(23)
    unit, n = 94 / length, B * T
    batches = (length - 1) // (world_size * n) * world_size

    def fill(_: int, i: int) -> str:
        if i >= batches * n:
            return GREY if i == batches * n else "white"
        return tint(PALETTE[i // n % world_size], 0.5)

    table(axes, (3, 10), np.full(length, ""), (unit, 4), fill)
    for i in range(batches + 1):
        label(axes, 3 + unit * (i * n + 0.5), 16, str(i * n), fontsize=11)
        if i < batches:
            label(axes, 3 + unit * n * (i + 0.5), 7.8, f"rank {i % world_size}", fontsize=11)
    for k in range(batches // world_size):
        left = 3 + unit * n * world_size * k
        span(axes, left, left + unit * n * world_size, 18.5, f"sample {k}", GREY)
    span(axes, 3 + unit * (batches * n + 1), 97, 18.5, "never read", GREY)
    label(axes, 3 + unit * batches * n, 7.8, "last target", ha="left", fontsize=11)
    title = f"a shard of {length} tokens, with W = {world_size}, B = {B}, T = {T}"
    label(axes, 50, 3, title, fontweight="bold")
    return drawn


@figure(
    "The steps at which four characters' names occur. In order, each name is confined to one "
    "stretch of steps. Shuffled, all four are spread over the whole epoch."
)
def lumps(passages: Sequence[str], names: Sequence[str], shuffled: np.ndarray) -> Figure:
    drawn, panels = canvas(2.8, columns=2, sharey=True)
    orders = {"in order": np.arange(len(passages)), "shuffled": shuffled}
    for axes, (title, order) in zip(panels, orders.items(), strict=True):
        for row, name in enumerate(names):
            steps = [step for step, i in enumerate(order) if name in passages[i]]
            axes.vlines(steps, row - 0.35, row + 0.35, color=PALETTE[row], linewidth=0.8)
        axes.set(title=title, xlabel="step", xlim=(0, len(passages)), ylim=(len(names) - 0.5, -0.5))
    panels[0].set_yticks(range(len(names)), names)
    return drawn


@figure(
    "A cursor. Its shard position picks a shard's number from the shard order, and that number "
    "picks a size. Its sample position picks the next sample's number from the sample order."
)
def cursor(state: Any, sizes: Sequence[int]) -> Figure:
    drawn, axes = sheet(33)
    shard = state.shard_order[state.shard_position]

    def row(left: float, top: float, name: str, values: Any, chosen: int, colour: str) -> None:
        label(axes, left - 1.5, top + 2, name, ha="right", fontweight="bold")
        table(axes, (left, top), values, fill=lambda _, i: tint(colour, 0.45 * (i == chosen)))

    for top, name, values, position, colour in (
        (8, "shard", state.shard_order, state.shard_position, BLUE),
        (26, "sample", state.sample_order, state.sample_position, ORANGE),
    ):
        row(22, top, f"{name}_order", values, position, colour)
        x = 25 + 6 * position
        label(axes, x, top - 5.5, f"{name}_position = {position}", fontsize=11)
        arrow(axes, (x, top - 4), (x, top), colour)
    row(74, 8, "sizes", np.array(sizes), shard, BLUE)
    for number in range(len(sizes)):
        label(axes, 77 + 6 * number, 6, str(number), fontsize=10.5)
    label(axes, 74 + 3 * len(sizes), 2.5, "shard number", fontsize=11)
    arrow(axes, (26 + 6 * state.shard_position, 12.2), (76 + 6 * shard, 12.2), BLUE, bend=0.17)
    note = f"shard {shard} has {sizes[shard]} samples;\nnext is its sample "
    label(axes, 58, 28, f"{note}{state.sample_order[state.sample_position]}", ha="left")
    return drawn


@figure(
    "The sample read at each step of three epochs. In order, the points form three straight "
    "ramps. Shuffled, they scatter within one shard at a time, and the shards change order."
)
def epochs(walks: Mapping[str, Sequence[tuple[int, int]]], sizes: Sequence[int]) -> Figure:
    drawn, panels = canvas(4.4, rows=len(walks), sharex=True)
    firsts = np.cumsum([0, *sizes])
    for axes, (title, walk) in zip(panels, walks.items(), strict=True):
        shards, samples = np.array(walk).T
        colours = [PALETTE[shard] for shard in shards]
        axes.scatter(range(len(walk)), firsts[shards] + samples, c=colours, s=18)
        for shard in range(len(sizes)):
            low, high = firsts[shard : shard + 2] - 0.5
            axes.axhspan(low, high, color=tint(PALETTE[shard], 0.12), zorder=0)
        for step in range(sum(sizes), len(walk), sum(sizes)):
            axes.axvline(step - 0.5, color=INK, linestyle="--", linewidth=1)
        axes.set_yticks(
            (firsts[:-1] + firsts[1:] - 1) / 2, map("shard {}".format, range(len(sizes)))
        )
        axes.set(title=title, ylabel="sample read", ylim=(-1, firsts[-1]))
    panels[-1].set_xlabel("step (a dashed line begins a new epoch)")
    return drawn


@figure(
    "For three resumed loaders, the steps at which the batch is the original run's. With the whole "
    "state, all are. With a reseeded generator they are only until the shard ends."
)
def resumed(agreements: Mapping[str, np.ndarray], first_step: int) -> Figure:
    drawn, axes = canvas(2.7)
    different = tint(ORANGE, 0.4)
    for row, same in enumerate(agreements.values()):
        steps = first_step + np.arange(len(same) + 1)
        look = {"cmap": ListedColormap([different, BLUE]), "vmin": 0, "vmax": 1}
        axes.pcolormesh(steps, [row - 0.35, row + 0.35], same[None].astype(int), **look)
    axes.set_yticks(range(len(agreements)), list(agreements))
    axes.set(xlabel="step", ylim=(len(agreements) - 0.5, -0.5))
    key = [Patch(color=BLUE, label="the original's batch"), Patch(color=different, label="another")]
    axes.legend(handles=key, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return drawn
