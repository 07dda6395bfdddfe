"""Byte-pair encoding and stream decoding, done plainly, and with the mistakes that people make."""

import codecs
from collections import Counter
from itertools import pairwise
from typing import Any

Pair = tuple[bytes, bytes]

MERGE_SLIPS = {
    "never": "Nothing was merged. `pair` is a tuple, and a list such as a slice of `parts` never "
    "equals a tuple.",
    "tuple": "The pair itself was put in the list. Join its two halves into one `bytes`.",
    "once": "Only the first occurrence was merged. Carry on to the end of the list.",
    "backwards": "Overlapping occurrences are merged from the left: a a a becomes aa a.",
    "reused": "After a merge, the right-hand part is used again. Step past both parts.",
    "last lost": "The last part is lost: it has no right neighbour, but belongs in the result.",
    "last always": "The last part is added even when it has just been merged.",
    "spelling": "Neighbours that only spell the same bytes as the pair were merged too. Compare "
    "each part with its own half of the pair.",
}


def merge(parts: list[bytes], pair: Pair, slip: str = "") -> list[Any]:
    if slip == "never":
        return parts
    token = pair if slip == "tuple" else b"".join(pair)
    places = [
        i
        for i, found in enumerate(pairwise(parts))
        if found == pair or (slip == "spelling" and b"".join(found) == token)
    ]
    if slip == "reused":
        return [token if i in places else part for i, part in enumerate(parts)]
    chosen: set[int] = set()
    for i in {"once": places[:1], "backwards": places[::-1]}.get(slip, places):
        if not chosen & {i - 1, i + 1}:
            chosen.add(i)
    merged = [token if i in chosen else p for i, p in enumerate(parts) if i - 1 not in chosen]
    if len(parts) - 2 in chosen:
        return merged + parts[-1:] if slip == "last always" else merged
    return merged[:-1] if slip == "last lost" else merged


TRAINING_SLIPS = {
    "unweighted": "Each distinct word was counted once. Its pairs count as often as it occurs.",
    "first": "A tie went to the pair that was met first. It goes to the smallest (left, right).",
    "largest": "A tie went to the largest pair. It goes to the smallest (left, right).",
    "joined": "Ties are settled by the tuple (left, right), not by the joined bytes.",
    "overwritten": "Each word's count replaces the pair's total so far. Add to it.",
    "distinct": "A pair that occurs twice in one word counts twice.",
    "no overlap": "Overlapping occurrences all count: a a a holds its pair twice.",
    "unmerged": "The words never change, so the same pair wins every round. Keep what "
    "`merge_pair` returns, and count from that.",
    "stale": "The pairs were counted only once. Each merge destroys some and creates others.",
    "kept": "The counts of earlier rounds were carried over. Start each count from zero.",
    "twice": "It stops too soon: a pair that occurs only once is still learned.",
    "pairs": "These are the pairs. A token is the pair's two parts, joined.",
    "with bytes": "Return only the learned tokens, without the 256 single bytes.",
    "one more": "It learns one token more than `merges`.",
}


def _count_pairs(words: list[tuple[list[bytes], int]], slip: str) -> Counter[Pair]:
    pairs: Counter[Pair] = Counter()
    for parts, count in words:
        for pair, places in Counter(pairwise(parts)).items():
            if slip == "overwritten":
                pairs[pair], places = 0, 1
            if slip == "no overlap":
                places = len(parts) - len(merge(parts, pair))
            pairs[pair] += {"unweighted": places, "distinct": count}.get(slip, places * count)
    return pairs


def train(counts: dict[bytes, int], merges: int, slip: str = "") -> list[Any]:
    words = [([bytes([byte]) for byte in word], count) for word, count in counts.items()]
    learned: list[Pair] = []
    pairs: Counter[Pair] = Counter()
    for _ in range(merges + (slip == "one more")):
        if slip == "stale" and learned:
            del pairs[learned[-1]]
        else:
            pairs = _count_pairs(words, slip) + (pairs if slip == "kept" else Counter())
        most = max(pairs.values(), default=0)
        if most < (2 if slip == "twice" else 1):
            break
        tied = [pair for pair in pairs if pairs[pair] == most]
        others = {"first": tied[0], "largest": max(tied), "joined": min(tied, key=b"".join)}
        learned.append(others.get(slip, min(tied)))
        if slip != "unmerged":
            words = [(merge(parts, learned[-1]), count) for parts, count in words]
    if slip == "pairs":
        return learned
    singles = [bytes([byte]) for byte in range(256)] if slip == "with bytes" else []
    return singles + [left + right for left, right in learned]


ENCODING_SLIPS = {
    "longest": "This takes the longest token that fits, from the left. Replay the merges instead, "
    "lowest id first.",
    "leftmost": "This joins the first neighbours that make a token. Look at all of them, and join "
    "those whose token has the lowest id.",
    "highest": "The highest id was joined first. The lowest is the earliest merge.",
    "max": "The highest id was joined first, from the right. Take the lowest, from the left.",
    "rightmost": "When a token can be made in several places, the leftmost goes first.",
    "once": "It stops after one join. Repeat until no two neighbours make a token.",
    "last gap": "The last two parts are never considered for a join.",
    "parts": "These are the right parts. Return their ids.",
    "values": "A single byte's id need not be its value. Look it up in `ids` like any other part.",
}


def encode(word: bytes, ids: dict[bytes, int], slip: str = "") -> list[Any]:
    if slip == "longest" and word:
        n = max(n for n in range(1, len(word) + 1) if word[:n] in ids)
        return [ids[word[:n]], *encode(word[n:], ids, slip)]
    cuts = list(range(len(word) + 1))
    for _ in range(1 if slip == "once" else len(word)):
        inner = range(1, len(cuts) - (2 if slip == "last gap" else 1))
        made = {i: ids[t] for i in inner if (t := word[cuts[i - 1] : cuts[i + 1]]) in ids}
        if not made:
            break
        id = (max if slip in ("highest", "max") else min)(made.values())
        places = [i for i in made if made[i] == id or slip == "leftmost"]
        del cuts[places[-1 if slip in ("rightmost", "max") else 0]]
    parts = [word[start:end] for start, end in pairwise(cuts)]
    if slip == "parts":
        return parts
    return [part[0] if slip == "values" and len(part) == 1 else ids[part] for part in parts]


DECODING_SLIPS = {
    "replaced": "Nothing is held back, so an unfinished character becomes U+FFFD.",
    "dropped": "The unfinished character's bytes are dropped. Return them, for the next call.",
    "all held": "Everything is held back. The whole characters before the unfinished one are "
    "available now.",
    "whole held": "A last character that has all its bytes is held back too. Compare how many its "
    "first byte promises with how many there are.",
    "short held": "A last character of two or three bytes is held back although it has all its "
    "bytes. Count how many there are.",
    "promise kept": "A character that has just the bytes it promises is finished. Hold one back "
    "only if it has fewer.",
    "always held": "The last character is always held back, even a single byte. It is unfinished "
    "only if it has fewer bytes than its first byte promises.",
    "first byte": "An unfinished character at the very start of `raw` is not held back. Index 0 "
    "can hold a first byte too.",
    "above F0": "0xF0 itself begins a character of four bytes. Each range includes its lower end.",
    "two back": "Three bytes of a four-byte character are not held back. Look back that far, and "
    "remember that a first byte from 0xF0 promises four.",
    "minus zero": "With nothing to hold back, everything is held back: `raw[:-0]` is empty.",
}


def decode(raw: bytes, slip: str = "") -> tuple[str, bytes]:
    """For the start of a valid text, on which all right answers agree."""
    text = codecs.getincrementaldecoder("utf-8")().decode(raw)
    held = raw[len(text.encode()) :]
    missed = {
        "replaced": True,
        "two back": len(held) == 3,
        "first byte": not text,
        "above F0": len(held) == 3 and held[0] == 0xF0,
    }
    if missed.get(slip):
        return raw.decode(errors="replace"), b""
    if slip == "always held" and text and not held:
        return text[:-1], text[-1].encode()
    if slip == "promise kept" and not held and 0 < len(text[-1:].encode()) <= 3:
        return text[:-1], text[-1].encode()
    if slip == ("all held" if held else "minus zero"):
        return "", raw
    longest_held = {"whole held": 4, "short held": 3}.get(slip, 0)
    if not held and 1 < len(text[-1:].encode()) <= longest_held:
        return text[:-1], text[-1].encode()
    return text, b"" if slip == "dropped" else held
