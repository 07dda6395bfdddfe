"""Figures for A1/05_generation."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpt2course.course.figure_style import (
    BLUE,
    DIVERGING,
    GREEN,
    GREY,
    ORANGE,
    canvas,
    figure,
    tint,
)
from gpt2course.lessons.a1_gpt2.figures import half_block
from gpt2course.lessons.common.diagram import arrow, label, sheet, table

_NEW, _AGAIN, _CACHED = BLUE, tint(ORANGE, 0.6), tint(GREEN, 0.2)


@figure("The ten likeliest next tokens, as bars. None of them is anywhere near certain.")
def candidates(probs: np.ndarray, decode: Callable[[list[int]], str]) -> Figure:
    drawn, axes = canvas(2.7)
    best = np.argsort(-probs)[:10]
    axes.bar(range(len(best)), probs[best], color=BLUE)
    axes.set_xticks(range(len(best)), [decode([int(token)]).strip() for token in best], fontsize=11)
    axes.set(xlabel="next token", ylabel="probability")
    return drawn


def _squares(axes: Axes, corner: tuple[float, float], fills: list[list[str]]) -> None:
    blank = np.full((len(fills), len(fills[0])), "")
    table(axes, corner, blank, (4, 3.4), lambda row, column: fills[row][column])


def _key(axes: Axes, top: float, meanings: Mapping[str, str]) -> None:
    for i, (meaning, fill) in enumerate(meanings.items()):
        _squares(axes, (12 + 29 * i, top), [[fill]])
        label(axes, 17.5 + 29 * i, top + 1.7, meaning, ha="left", fontsize=11)


@figure(
    "Rounds of generation against positions. Without a cache, each round computes every position "
    "again, filling a triangle. With one, each round computes only its newest position."
)
def work(prompt: int, rounds: int) -> Figure:
    drawn, axes = sheet(19 + 3.4 * rounds)
    T = prompt + rounds - 1
    for left, title, old in ((12, "the obvious way", _AGAIN), (58, "this page's way", _CACHED)):
        rows = [[_NEW] * prompt] + [[old] * t + [_NEW] for t in range(prompt, T)]
        _squares(axes, (left, 9), [row + ["white"] * (T - len(row)) for row in rows])
        label(axes, left + 2 * T, 2.5, title, fontweight="bold")
        label(axes, left + 2 * T, 6.6, "position →", fontsize=11)
        for row in range(rounds):
            label(axes, left - 1, 10.7 + 3.4 * row, f"round {row + 1}", ha="right", fontsize=10.5)
    _key(axes, 13 + 3.4 * rounds, {"computed": _NEW, "repeated": _AGAIN, "remembered": _CACHED})
    return drawn


@figure(
    "One head's cache with five slots: two filled earlier, one just written, two unused. The query "
    "and the three keys give scores, softmax gives weights, and these mix the three values."
)
def one_head(query: np.ndarray, keys: np.ndarray, values: np.ndarray, P: int) -> Figure:
    drawn, axes = sheet(19 + 4 * P)
    n, HS = keys.shape
    scores = keys @ query / math.sqrt(HS)
    weights = np.exp(scores) / np.exp(scores).sum()
    new, bottom = tint(BLUE, 0.35), 6 + 4 * P

    def fill(slot: int, _: int) -> str:
        return _CACHED if slot < n - 1 else new if slot == n - 1 else tint(GREY)

    def short(value: float) -> str:
        return "?" if np.isnan(value) else f"{round(value, 2):g}"

    for left, name, rows in ((15, "keys", keys), (73, "values", values)):
        label(axes, left + 3 * HS, 3, name, fontweight="bold")
        slots = np.vstack([rows, np.full((P - n, HS), np.nan)])
        table(axes, (left, 6), slots, fill=fill, text=short)
    for slot in range(P):
        name = f"new: slot {slot}" if slot == n - 1 else f"slot {slot}"
        label(axes, 14, 8 + 4 * slot, name, ha="right", fontsize=10.5)
    for left, name, column in ((45, "scores", scores), (59, "weights", weights)):
        label(axes, left + 4, 3, name, fontweight="bold")
        table(axes, (left, 6), column[:, None], (8, 4), text=short)
    for start in (39.5, 53.5, 67.5):
        arrow(axes, (start, 6 + 2 * n), (start + 5, 6 + 2 * n))
    table(axes, (15, bottom + 6), query, fill=lambda *_: new)
    table(axes, (73, bottom + 6), weights @ values, text=short)
    label(axes, 14, bottom + 8, "query", ha="right", fontweight="bold")
    label(axes, 72, bottom + 8, "out", ha="right", fontweight="bold")
    arrow(axes, (15 + 3 * HS, bottom + 5.5), (15 + 3 * HS, bottom + 0.5))
    arrow(axes, (73 + 3 * HS, bottom + 0.5), (73 + 3 * HS, bottom + 5.5))
    return drawn


@figure(
    "The first slots of one head's keys and values, as heat maps. Each token read so far has "
    "filled one row, and the rows after them are untouched."
)
def contents(head: np.ndarray, words: Sequence[str]) -> Figure:
    drawn, panels = canvas(3.2, columns=2, sharey=True)
    names = [word.strip() for word in words] + ["(unused)"] * 2
    for axes, slots, title in zip(panels, head[:, : len(names)], ("keys", "values"), strict=True):
        limit = np.nanmax(np.abs(slots))
        colours = DIVERGING.with_extremes(bad=tint(GREY, 0.5))
        image = axes.imshow(slots, aspect="auto", cmap=colours, vmin=-limit, vmax=limit)
        axes.set(title=f"head 0's {title}", xlabel="channel")
        drawn.colorbar(image, ax=axes)
    panels[0].set_yticks(range(len(names)), names, fontsize=11)
    return drawn


@figure(
    "One block for a single token. It is wired as in the full pass, but attention reads and "
    "extends the block's cache, and both branches add to the same array x."
)
def step() -> Figure:
    drawn, axes = sheet(51)
    attention = [
        ("layer norm\nln1w, ln1b", "(1, 1, C)", GREY),
        ("matmul\nqkvw, qkvb", "(1, 1, 3C)", GREY),
        ("cached attention\ncache[layer]", "(1, 1, C)", ORANGE),
        ("matmul\nattprojw, attprojb", "(1, 1, C)", GREY),
    ]
    mlp = [
        ("layer norm\nln2w, ln2b", "(1, 1, C)", GREY),
        ("matmul\nfcw, fcb", "(1, 1, 4C)", GREY),
        ("GELU", "(1, 1, 4C)", GREY),
        ("matmul\nfcprojw, fcprojb", "(1, 1, C)", GREY),
    ]
    half_block(axes, 1, ("x", "x"), attention)
    half_block(axes, 27, ("x", "x"), mlp)
    return drawn


@figure(
    "The time for one more token against the length of the context, on logarithmic axes. The full "
    "pass climbs, and the cached step stays level."
)
def gain(lengths: Sequence[int], full: Sequence[float], cached: Sequence[float]) -> Figure:
    drawn, axes = canvas(3.4)
    slow, fast = 1e3 * np.array(full), 1e3 * np.array(cached)
    axes.loglog(lengths, slow, "o-", color=ORANGE, label="full pass")
    axes.loglog(lengths, fast, "s--", color=BLUE, label="cached step")
    for T, high, low in zip(lengths, slow, fast, strict=True):
        axes.plot([T, T], [low, high], ":", color=GREY, linewidth=1.2)
        axes.text(T, math.sqrt(high * low), f" {high / low:.1f}×", va="center")
    axes.set_xticks(lengths, [str(T) for T in lengths])
    axes.set_xticks([], minor=True)
    axes.set(xlabel="tokens of context, T", ylabel="milliseconds for\nthe next token")
    axes.margins(x=0.12, y=0.1)
    axes.legend(loc="upper left")
    return drawn


@figure(
    "Rounds of generation in a model with eight positions. The context grows until it is full; "
    "then its newer half is computed again at the first positions, and it grows once more."
)
def window(P: int, prompt: int, rounds: int) -> Figure:
    drawn, axes = sheet(15 + 3.4 * rounds)
    total, first = prompt + rounds - 1, 0
    label(axes, 20 + 2 * total, 2.5, f"the text's tokens, each with its position (P = {P})")
    for row, end in enumerate(range(prompt, total + 1)):
        overflows = end - first > P
        first = end - math.ceil(P / 2) if overflows else first
        old = _AGAIN if overflows else _CACHED if row else _NEW
        top = 5 + 3.4 * row
        fills = ["white"] * first + [old] * (end - first - 1) + [_NEW] + ["white"] * (total - end)
        _squares(axes, (20, top), [fills])
        for token in range(first, end):
            ink = {"color": "white"} if fills[token] == _NEW else {}
            label(axes, 22 + 4 * token, top + 1.8, str(token - first), fontsize=10.5, **ink)
        label(axes, 19, top + 1.7, f"round {row + 1}", ha="right", fontsize=10.5)
        call = "prefill" if overflows or not row else "cached_step"
        label(axes, 22 + 4 * total, top + 1.7, call, ha="left", fontsize=10.5)
    _key(axes, 9 + 3.4 * rounds, {"computed": _NEW, "repeated": _AGAIN, "remembered": _CACHED})
    return drawn
