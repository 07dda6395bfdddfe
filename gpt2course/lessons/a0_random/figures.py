"""Figures for A0/01_random."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.common.bit_figures import bit_row, raster
from gpt2course.lessons.common.diagram import arrow, box, label, sheet, table


@figure(
    "A seed makes a state, which the twist renews. The state gives words. Words give shuffled "
    "orders and uniform numbers; uniform numbers give pairs of normals, and those give weights."
)
def overview() -> Figure:
    drawn, axes = sheet(38)

    def step(start: tuple[float, float], end: tuple[float, float], name: str) -> None:
        arrow(axes, start, end)
        x, y = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
        x, y = (x + 8.5, y) if start[0] == end[0] else (x, y - 2.3)
        label(axes, x, y, name, family="monospace", fontsize=10.5)

    for x, name, colour in ((8, "seed", GREY), (36, "state", BLUE), (64, "words", BLUE)):
        box(axes, (x, 13), (13, 8), name, colour)
    box(axes, (92, 13), (13, 8), "shuffled\norders", GREEN)
    box(axes, (64, 31), (13, 8), "uniform\nnumbers", ORANGE)
    box(axes, (36, 31), (13, 8), "pairs of\nnormals", ORANGE)
    box(axes, (8, 31), (13, 8), "starting\nweights", GREEN)
    for left, name in ((14.5, "seed_state"), (42.5, "randint32"), (70.5, "permute")):
        step((left, 13), (left + 15, 13), name)
    step((64, 17), (64, 27), "randfloat32")
    step((57.5, 31), (42.5, 31), "box_muller")
    step((29.5, 31), (14.5, 31), "fill_normal")
    arrow(axes, (39.5, 9), (32.5, 9), bend=1.1)
    label(axes, 36, 3, "twist", family="monospace", fontsize=10.5)
    return drawn


@figure(
    "The bits of the first words for two neighbouring seeds, and where they differ: one bit in "
    "word 0, and about half of the bits in later words."
)
def words(panels: Mapping[str, np.ndarray]) -> Figure:
    drawn, row = canvas(3.2, columns=3, sharey=True)
    for axes, (title, values), colour in zip(
        row, panels.items(), (BLUE, BLUE, ORANGE), strict=True
    ):
        raster(axes, values, 32, colour)
        axes.set_title(title)
    row[0].set_ylabel("word")
    return drawn


@figure(
    "One step of the twist on 8-bit words. The top bit of one word is joined to the low bits of "
    "the next, shifted right, xored with a constant, and xored with a distant word."
)
def twist_step(word: int, following: int, far: int, constant: int) -> Figure:
    joined = (word & 0x80) | (following & 0x7F)
    mixed = (joined >> 1) ^ (constant * (joined & 1))
    parity = "odd" if joined & 1 else "even"
    rows: list[tuple[str, int, Callable[[int], str], str]] = [
        ("word j", word, lambda c: ORANGE if c == 0 else GREY, "gives its top bit"),
        ("word j + 1", following, lambda c: BLUE if c else GREY, "gives the others"),
        ("1. joined", joined, lambda c: BLUE if c else ORANGE, f"ends in {joined & 1}"),
        ("2. shifted", joined >> 1, lambda c: (GREY, ORANGE, BLUE)[min(c, 2)], ""),
        ("the constant", constant, lambda _: GREY, ""),
        ("3. xored", mixed, lambda _: PURPLE, f"joined was {parity}"),
        ("word j + 397", far, lambda _: GREY, ""),
        ("4. new word j", mixed ^ far, lambda _: GREEN, ""),
    ]
    drawn, axes = sheet(39)
    for row, (name, value, colour, note) in enumerate(rows):
        top = 1.5 + 4.6 * row
        weight = "bold" if name[0].isdigit() else "normal"
        label(axes, 31, top + 1.8, name, ha="right", fontweight=weight)
        bit_row(axes, 33, top, value, 8, colour)
        label(axes, 67, top + 1.8, note, ha="left", fontsize=11)
    return drawn


@figure(
    "The share of bits in which two states differ, against the number of twists. It starts near "
    "zero and takes hundreds of twists to approach one half."
)
def spread(shares: Sequence[float]) -> Figure:
    drawn, axes = canvas(2.8)
    axes.plot(100 * np.array(shares), linewidth=1.2)
    axes.axhline(50, color=GREY, linestyle="--", linewidth=1.2)
    axes.annotate(" unrelated states", (0, 52), fontsize=11)
    axes.set(xlabel="twists", ylabel="bits that differ (%)", ylim=(0, 60))
    return drawn


@figure("A flat histogram of uniform numbers, and pairs of them scattered evenly over a square.")
def square(pairs: np.ndarray) -> Figure:
    drawn, (left, right) = canvas(3.1, columns=2, width_ratios=(1.4, 1))
    left.hist(pairs.ravel(), bins=10, range=(0, 1), color=BLUE, edgecolor="white")
    left.set(xlabel="value", ylabel="count")
    right.scatter(*pairs.T, s=3, color=BLUE, linewidths=0)
    right.set(xlabel="one draw", ylabel="the next draw", aspect="equal")
    return drawn


@figure(
    "Points in a square, coloured in four bands by u, and the same points after Box-Muller: a "
    "round cloud, densest in the middle, in which the bands have become rings."
)
def square_to_bell(pairs: np.ndarray, points: np.ndarray) -> Figure:
    drawn, (left, right) = canvas(3.7, columns=2)
    colours = np.array([INK, ORANGE, BLUE, PURPLE])[(4 * pairs[:, 0]).astype(int)]
    left.scatter(*pairs.T, s=5, c=colours, linewidths=0)
    left.set(title="uniform", xlabel="u", ylabel="v", aspect="equal")
    right.scatter(*points.T, s=5, c=colours, linewidths=0)
    right.set(title="normal", xlabel="x", ylabel="y", aspect="equal", xlim=(-4, 4), ylim=(-4, 4))
    return drawn


@figure(
    "An array in three stages. It is filled with uniforms; in each whole block of 16, elements 8 "
    "apart are paired; then the last 16 are drawn and paired again."
)
def blocks(n: int) -> Figure:
    drawn, axes = sheet(41)
    width, whole = 96 / n, n // 16 * 16

    def row(top: float, title: str, starts: Sequence[int], rest: Callable[[int], str]) -> None:
        roles = {s + i: "uv"[i // 8] for s in starts for i in range(16)}

        def fill(_: int, i: int) -> str:
            return tint(BLUE if roles[i] == "u" else ORANGE, 0.45) if i in roles else rest(i)

        label(axes, 2, top - (5.2 if starts else 2.2), title, ha="left", fontweight="bold")
        table(axes, (2, top), [roles.get(i, "") for i in range(n)], (width, 3.4), fill, fontsize=10)
        for i in sorted({0, n - 1, *starts, *(start + 8 for start in starts)}):
            label(axes, 2 + (i + 0.5) * width, top + 5, str(i), fontsize=10)
        for start in starts:
            x = 2 + (start + 0.5) * width
            arrow(axes, (x, top), (x + 8 * width, top), bend=-0.28)

    row(4.5, f"1. Draw {n} uniforms", [], lambda _: tint(GREY))
    row(19, "2. In each whole block, pair i with i + 8", range(0, whole, 16), lambda _: tint(GREY))
    row(34, "3. Draw the last 16 afresh, and pair them", [n - 16], lambda _: tint(GREEN, 0.35))
    label(axes, 2 + (n - 16) * width / 2, 39, "finished", fontsize=10.5)
    label(axes, 2 + (n + whole - 1) * width / 2, 17, "left over", fontsize=10.5)
    return drawn


@figure("A histogram of the generated numbers, which follows the bell curve drawn over it.")
def bell(values: np.ndarray) -> Figure:
    drawn, axes = canvas(2.7)
    x = np.linspace(-4, 4, 200)
    axes.hist(values, bins=64, range=(-4, 4), density=True, color=tint(BLUE, 0.6), label="yours")
    axes.plot(x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), color=INK, label="the bell curve")
    axes.set(xlabel="value", ylabel="density")
    axes.legend()
    return drawn


@figure(
    "A shuffle, row by row. Each step swaps the last unsettled item with a picked one at or before "
    "it, and the settled part grows from the right."
)
def shuffle_steps(letters: str, picks: Sequence[int]) -> Figure:
    items, n = list(letters), len(letters)
    drawn, axes = sheet(6 + 5 * n)

    def row(top: float, i: int, j: int) -> None:
        def fill(_: int, k: int) -> str:
            return tint(GREEN, 0.35) if k > i else tint(ORANGE, 0.5) if k in (i, j) else "white"

        table(axes, (30, top), items, (6, 4), fill, fontsize=12)

    for k in range(n):
        label(axes, 33 + 6 * k, 2.5, str(k), fontsize=10.5)
    for step, j in enumerate(picks):
        i, top = n - 1 - step, 4.5 + 5 * step
        row(top, i, j)
        label(axes, 28, top + 2, f"i = {i}, picks j = {j}", ha="right")
        action = f"{items[i]} stays" if i == j else f"swap {items[j]} and {items[i]}"
        label(axes, 32 + 6 * n, top + 2, action, ha="left")
        items[i], items[j] = items[j], items[i]
    row(4.5 + 5 * len(picks), -1, -1)
    label(axes, 28, 6.5 + 5 * len(picks), "all settled", ha="right")
    return drawn


@figure("How often each of the six orders of three items came up. All are close to a sixth.")
def orders(counts: Mapping[str, int]) -> Figure:
    drawn, axes = canvas(2.5)
    names = sorted(counts)
    axes.bar(names, [counts[name] for name in names], color=BLUE, width=0.6)
    axes.axhline(
        sum(counts.values()) / 6, color=INK, linestyle="--", linewidth=1.2, label="a sixth"
    )
    axes.set(xlabel="order", ylabel="count")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.9))
    return drawn


@figure("Normal numbers from this generator as dots, each inside the ring that marks PyTorch's.")
def beside_torch(ours: np.ndarray, theirs: np.ndarray) -> Figure:
    drawn, axes = canvas(2.8)
    axes.plot(theirs, "o", color=ORANGE, markersize=10, fillstyle="none", mew=1.8, label="PyTorch")
    axes.plot(ours, "o", color=BLUE, markersize=4, label="yours")
    axes.margins(y=0.1)
    axes.set(xlabel=f"the last {len(ours)} normals", ylabel="value")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return drawn
