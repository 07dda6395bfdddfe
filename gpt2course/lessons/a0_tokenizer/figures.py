"""Figures for A0/02_tokenizer."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, GREEN, GREY, INK, ORANGE, RED, canvas, figure
from gpt2course.lessons.common.diagram import arrow, label, sheet
from gpt2course.lessons.common.token_figures import MONO, chip, chips, header, span, spelled

Pair = tuple[bytes, bytes]


@figure(
    "Four characters that take one, two, three and four bytes. A first byte's leading bits give "
    "the length, and every further byte starts with the bits 10."
)
def utf8(text: str) -> Figure:
    drawn, axes = sheet(8 + 6 * len(text))
    for x, name in ((8, "character"), (26, "first byte"), (67, "continuing bytes")):
        label(axes, x, 3, name, fontweight="bold")
    for row, character in enumerate(text):
        y = 9 + 6 * row
        label(axes, 8, y, character, fontsize=17)
        for i, byte in enumerate(character.encode()):
            bits, left = f"{byte:08b}", 16.5 + 20.5 * i
            lead = bits.index("0") + 1
            chip(axes, left, y, 19, "", ORANGE if i else BLUE)
            label(axes, left + 1, y, f"{byte:02X}", ha="left", **MONO)
            label(axes, left + 6.5, y, bits[:lead], ha="left", fontweight="bold", **MONO)
            label(axes, left + 7.3 + 1.26 * lead, y, bits[lead:], ha="left", **MONO)
    return drawn


@figure("Two lines cut into words. Spaces go with the word after them; punctuation stands alone.")
def words(lines: Sequence[Sequence[bytes]]) -> Figure:
    drawn, axes = sheet(7 + 6 * len(lines))
    for row, line in enumerate(lines):
        chips(axes, 3, 4 + 6 * row, [spelled(word) for word in line], (BLUE, ORANGE), gap=1.2)
    label(axes, 3, 3.5 + 6 * len(lines), "␣ is a space, \\n a new line", ha="left", fontsize=11)
    return drawn


@figure(
    "Three rounds of training on four words. Each shows the words' parts above a bar chart of the "
    "commonest pairs. The winners make ak, then ake, then bake."
)
def rounds(
    counts: Mapping[bytes, int], merge: Callable[[list[bytes], Pair], list[bytes]]
) -> Figure:
    drawn, (tops, bottoms) = canvas(4.4, rows=2, columns=3, height_ratios=(1, 1.7))
    parts = {word: [bytes([byte]) for byte in word] for word in counts}
    for number, (top, axes) in enumerate(zip(tops, bottoms, strict=True), start=1):
        pairs = Counter(p for w in counts for p in list(pairwise(parts[w])) * counts[w])
        ranked = sorted(pairs, key=lambda pair: (-pairs[pair], pair))[:5]
        lines = [f"{counts[w]} × {' '.join(map(spelled, parts[w]))}" for w in counts]
        top.text(0, 0.45, "\n".join(lines), va="center", linespacing=1.4, **MONO)
        top.set_title(f"round {number}", loc="left", fontweight="bold")
        top.set_axis_off()
        names = [", ".join(map(spelled, pair)) for pair in ranked]
        bars = axes.barh(names, [pairs[pair] for pair in ranked], color=[ORANGE] + [BLUE] * 4)
        axes.bar_label(bars, padding=3)
        axes.invert_yaxis()
        axes.set(xlabel="count", xlim=(0, sum(counts.values()) + 1))
        parts = {word: merge(parts[word], ranked[0]) for word in counts}
    bottoms[0].set_ylabel("commonest pairs")
    return drawn


@figure("Tokens from five stages of training: pairs of letters at first, and later whole words.")
def learned(tokens: Sequence[bytes]) -> Figure:
    drawn, axes = sheet(31)
    for row in range(5):
        first, y = row * (len(tokens) - 10) // 4, 4 + 5.7 * row
        label(axes, 21, y, f"merges {first + 1}–{first + 10}", ha="right", fontsize=11)
        chips(axes, 23, y, [spelled(token) for token in tokens[first : first + 10]])
    return drawn


@figure(
    "The word 'there' is encoded row by row. The join with the lowest id is made each time: he, "
    "then re, then here. The join th is possible at first, but is never made."
)
def joins(word: bytes, ids: Mapping[bytes, int]) -> Figure:
    rows = [[bytes([byte]) for byte in word]]
    offers: list[dict[int, int]] = []
    while True:
        offers.append(
            {i: ids[a + b] for i, (a, b) in enumerate(pairwise(rows[-1])) if a + b in ids}
        )
        if not offers[-1]:
            break
        parts, i = rows[-1], min(offers[-1], key=offers[-1].__getitem__)
        rows.append([*parts[:i], parts[i] + parts[i + 1], *parts[i + 2 :]])
    drawn, axes = sheet(10 * len(rows) - 2)
    unit = 55 / len(word)
    for row, (parts, offer) in enumerate(zip(rows, offers, strict=True)):
        left, y = 6.0, 4 + 10 * row
        note = f"no join is left: {[ids[part] for part in parts]}"
        for i, part in enumerate(parts):
            chip(axes, left + 1, y, unit * len(part) - 2, spelled(part), BLUE, 14)
            left += unit * len(part)
            if i in offer:
                lowest = offer[i] == min(offer.values())
                arrow(axes, (left, y + 3.4), (left, y), RED if lowest else GREY)
                weight = "bold" if lowest else "normal"
                label(axes, left, y + 4.8, str(offer[i]), fontweight=weight)
                if lowest:
                    note = f"{offer[i]} is lowest: make “{spelled(part + parts[i + 1])}”"
        label(axes, 65, y, note, ha="left")
    return drawn


@figure("Bytes per token on unseen text start at 1 and rise with the merges, ever more slowly.")
def compression(merges: Sequence[int], ratios: Sequence[float]) -> Figure:
    drawn, axes = canvas(2.9)
    axes.plot(merges, ratios, "o-", color=BLUE)
    axes.set(xlabel="merges in the vocabulary", ylabel="bytes per token\non unseen text")
    return drawn


@figure(
    "A small tokenizer file. Four header slots and zeros fill 1,024 bytes. Then each token is one "
    "byte for its length, followed by its own bytes."
)
def file_layout(raw: bytes) -> Figure:
    drawn, axes = sheet(31)
    header(axes, raw, ["magic", "version", "V", "end-of-text"])
    label(axes, 11, 22, "body", ha="right", fontweight="bold")
    unit, at, id = 84 / (len(raw) - 1024), 1024, 0
    while at < len(raw):
        left, length = 13 + unit * (at - 1024), raw[at]
        label(axes, left + unit / 2, 18, str(at), fontsize=10)
        chip(axes, left, 22, unit, str(length), ORANGE)
        for i in range(1, length + 1):
            chip(axes, left + unit * i, 22, unit, spelled(raw[at + i : at + i + 1]), GREEN)
        span(axes, left, left + unit * (length + 1), 25.5, f"token {id}", GREY)
        at, id = at + 1 + length, id + 1
    label(axes, 11, 18, "byte", ha="right", fontsize=10)
    return drawn


@figure(
    "Tokens arrive from left to right. When one ends inside a character, those bytes are held "
    "back, and the character appears with the token that completes it."
)
def stream(arrivals: Sequence[tuple[bytes, str, bytes]]) -> Figure:
    drawn, axes = sheet(23)
    for y, name in ((4, "token's bytes"), (13, "text shown"), (19, "held back")):
        label(axes, 17, y, name, ha="right", fontsize=11.5)
    unit = 80 / len(arrivals)
    for i, (token, text, held) in enumerate(arrivals):
        left = 19 + unit * i
        chip(axes, left, 4, unit - 1, token.hex(" ").upper(), BLUE)
        arrow(axes, (left + unit / 2 - 0.5, 6.3), (left + unit / 2 - 0.5, 10.7), GREY)
        chip(axes, left, 13, unit - 1, spelled(text.encode()), GREEN if text else GREY, 14)
        chip(axes, left, 19, unit - 1, held.hex(" ").upper(), ORANGE if held else GREY)
    return drawn


@figure(
    "Five texts cut into GPT-2's tokens, with their ids. Common English words are one token each; "
    "numbers are cut unevenly, and Greek falls apart into letters and bytes."
)
def encodings(texts: Sequence[Sequence[tuple[bytes, int]]]) -> Figure:
    drawn, axes = sheet(1 + 8.5 * len(texts))
    for row, tokens in enumerate(texts):
        y, names = 3.5 + 8.5 * row, [spelled(token) for token, _ in tokens]
        edges = chips(axes, 3, y, names, (BLUE, ORANGE), least=7.5)
        for (left, right), (_, id) in zip(edges, tokens, strict=True):
            label(axes, (left + right) / 2, y + 3.7, str(id), fontsize=10.5, color=INK)
    return drawn
