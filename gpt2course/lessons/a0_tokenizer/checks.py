"""Checks for A0/02_tokenizer. None needs GPT-2's vocabulary."""

import struct
from itertools import product
from typing import Any

from gpt2course.checking.definition import check
from gpt2course.checking.runners import OutOfTime
from gpt2course.checking.trial import Trial
from gpt2course.lessons.a0_tokenizer import models, probes
from gpt2course.lessons.common.slips import Case, as_arguments, compare_cases

ENCODING_SECONDS = 6


def _letters(trial: Trial, count: int) -> list[bytes]:
    """Different letters, in alphabetical order."""
    return [bytes([code]) for code in sorted(trial.sizes(count, low=ord("a"), high=ord("z")))]


def _draw(trial: Trial, items: list[bytes], low: int, high: int) -> list[bytes]:
    return [items[i] for i in trial.rng.integers(len(items), size=trial.rng.integers(low, high))]


def _corpus(trial: Trial, letters: list[bytes], words: int) -> dict[bytes, int]:
    return {
        b"".join(_draw(trial, letters, 1, 9)): int(trial.rng.integers(1, 6)) for _ in range(words)
    }


@check("A0.merge_pair", points=3, difficulty=1, minutes=10)
def merge_pair(trial: Trial) -> None:
    """One pair merged, wherever it occurs"""
    a, b, c = _letters(trial, 3)
    cases: list[Case] = [
        {"parts": [c, a, b, a, b, c], "pair": (a, b)},
        {"parts": [b, a, a, b], "pair": (a, b)},
        {"parts": [a, a, a], "pair": (a, a)},
        {"parts": [a, b + c, a + b, c], "pair": (a + b, c)},
        {"parts": [a], "pair": (a, a)},
        {"parts": [], "pair": (a, b)},
    ]
    for pair in product([a, b, a + b], repeat=2):
        cases.append({"parts": _draw(trial, [a, b, a + b], 6, 13), "pair": pair})
    results = []
    for case in cases:
        with trial.errors_mean(
            {"The last part has no right neighbour, and the list may be empty.": "IndexError"}
        ):
            got = trial.call(parts=trial.updated(case["parts"]), pair=case["pair"])
        if got["parts"] != case["parts"]:
            trial.fail("it changed its input parts", mistake="Build a new list, and return that.")
        results.append(got.returned)
    compare_cases(trial, cases, results, models.merge, models.MERGE_SLIPS, as_arguments)


@check("A0.train_bpe", points=8, difficulty=3, minutes=25, banned=["sentencepiece"])
def train_bpe(trial: Trial) -> None:
    """A vocabulary learned from word counts"""
    a, b, c, d = letters = _letters(trial, 4)
    n = int(trial.rng.integers(2, 6))
    cases: list[Case] = [
        {"counts": {a + b: 1, a + b + c: 1, c + d: n + 1}, "merges": 2},
        {"counts": {b + a: n, a + b: n, c + d: n}, "merges": 3},
        {"counts": {a + b + c: n, a + d: n, a + b: 1}, "merges": 3},
        {"counts": {b + b + b: n, a + c: n + 1}, "merges": 2},
        {"counts": {a + b: n}, "merges": 0},
        {"counts": _corpus(trial, letters[:3], 8), "merges": 6},
        {"counts": _corpus(trial, [*letters, b" ", b"\xc3"], 30), "merges": 25},
    ]
    exhausted: list[Case] = [
        {"counts": {a + b + c: 1, d: n}, "merges": 5},
        {"counts": {}, "merges": 2},
    ]
    ran_out = "When no word has two parts left, stop and return what has been learned."
    integers = "Iterating over bytes gives integers. Start each word with `single_bytes`."
    with trial.errors_mean(
        {
            ran_out: "empty",
            f"{ran_out} There is then no best pair to pick.": "IndexError",
            integers: "int found",
        }
    ):
        results = [trial.call(**case).returned for case in cases + exhausted]
    if any(isinstance(token, int) for token in results[0] or []):
        trial.fail("the tokens should be bytes, but are integers", mistake=integers)
    if results[: len(cases)] == [models.train(**case) for case in cases]:
        for case, got in zip(exhausted, results[len(cases) :], strict=True):
            if len(got) == case["merges"]:
                mistake = f"A pair whose count has fallen to 0 no longer occurs. {ran_out}"
                trial.fail("it learned too many tokens", f"{as_arguments(case)}\n{got}", mistake)
    slips = models.TRAINING_SLIPS
    compare_cases(trial, cases + exhausted, results, models.train, slips, as_arguments)


@check(
    "A0.encode_word",
    points=7,
    difficulty=2,
    minutes=15,
    banned=["gpt2lib.data.words.encode_long_word"],
    timed=True,
)
def encode_word(trial: Trial) -> None:
    """A word's ids, by replaying the merges"""
    a, b, c, d = letters = _letters(trial, 4)
    singles = [bytes([byte]) for byte in trial.rng.permutation(256).tolist()]

    def numbered(merged: list[bytes]) -> dict[bytes, int]:
        return {token: i for i, token in enumerate(singles + merged)}

    # Only vocabularies that training can give: on others, right algorithms disagree.
    small = numbered([b + c, a + b, a + a, b + c + d, a + b + c + d])
    trained = numbered(models.train(_corpus(trial, letters, 40), 40))
    words = [a, a + b, a + b + c, a + a + a, a + b + c + d, d + b + c + a + b + c]
    cases: list[Case] = [{"word": word, "ids": small} for word in words]
    cases += [{"word": word, "ids": trained} for word in _corpus(trial, letters, 40)]
    cases.append({"word": b" \xc3" + b"".join(_draw(trial, letters, 40, 60)), "ids": trained})

    def describe(case: Case) -> str:
        word = case["word"]
        return f"with word={word!r}; in it, { {t: i for t, i in case['ids'].items() if t in word} }"

    with trial.errors_mean(
        {
            "A word may be down to one part, or have no neighbours that make a token.": "empty",
            "Not all neighbours make a token, and the keys of `ids` are bytes, never integers "
            "or tuples.": "KeyError",
        }
    ):
        results = [trial.call(**case).returned for case in cases]
    compare_cases(trial, cases, results, models.encode, models.ENCODING_SLIPS, describe)
    _encode_at_scale(trial, letters, trained)


def _encode_at_scale(trial: Trial, letters: list[bytes], trained: dict[bytes, int]) -> None:
    unused = [bytes([byte]) for byte in range(256) if bytes([byte]) not in letters]
    tokens = [*trained, *(left + right for left, right in product(unused, repeat=2))][:50_257]
    alphabet = [letter[0] for letter in letters]
    words = [bytes(row) for row in trial.rng.choice(alphabet, (5000, 8)).tolist()]
    advice = (
        "Do not loop over `ids`, sort it or copy it: it has 50,257 entries. Look up each pair of "
        "neighbours in it instead."
    )
    with trial.within(ENCODING_SECONDS, f"encoding {len(words):,} short words", advice):
        late = ENCODING_SECONDS + 1
        got = trial.probe(probes.encode_words, words=words, tokens=tokens, seconds=late)
        if len(got) < len(words):
            raise OutOfTime
    expected = [models.encode(word, trained) for word in words[-20:]]
    trial.equal("the encoding with a large vocabulary", got[-20:], expected)


@check("A0.parse_tokenizer", points=4, difficulty=1, minutes=10, stretch=True)
def parse_tokenizer(trial: Trial) -> None:
    """The tokenizer file, versions 1 and 2"""
    tokens = [letter * n for letter, n in zip(_letters(trial, 5), trial.sizes(5), strict=True)]
    _file_case(trial, tokens, version=2, eot=int(trial.rng.integers(1, 4)))
    awkward = [b"\x00", b" \n", trial.rng.bytes(255), b"\xe2\x82", trial.rng.bytes(128)]
    _file_case(trial, (tokens + awkward) * 30, version=2, eot=int(trial.rng.integers(256, 299)))
    _file_case(trial, tokens, version=2, eot=0)
    _file_case(trial, (tokens * 10_052)[:50_257], version=1, eot=50_256)


def _file_case(trial: Trial, tokens: list[bytes], version: int, eot: int) -> None:
    raw = struct.pack("<4i1008x", 20240328, version, len(tokens), eot if version == 2 else 0)
    raw += b"".join(bytes([len(token)]) + token for token in tokens)
    with trial.errors_mean(
        {
            "It reads past the end. Each token takes its length and one byte more, and V is "
            "slot 2, four bytes wide.": "IndexError",
            "Tokens stay bytes: one need not be valid UTF-8.": "UnicodeDecodeError",
            "A numpy uint8 cannot count past 255. Make each length a Python int.": "uint8",
            "Only the header is made of 4-byte slots. Say how many to read.": "multiple of",
        }
    ):
        got, got_eot, types = trial.probe(probes.parse, raw=raw)
    if wrong := set(types) - {"bytes"}:
        mistake = "Tokens stay bytes: a slice of `raw` is already what is wanted."
        trial.fail(f"the tokens should be bytes, but one is {min(wrong)}", mistake=mistake)
    mistakes: dict[str, Any] = {
        "These come from the header's zeros. It has 256 slots, which is 1,024 bytes.": (
            lambda: [b""] * len(tokens)
        ),
        "A token starts after its length byte.": lambda: [bytes([len(t)]) + t[:-1] for t in tokens],
        "Each token lacks its last byte: the length does not count the length byte.": (
            lambda: [token[:-1] for token in tokens]
        ),
        "The index never moves on from the first token.": lambda: tokens[:1] * len(tokens),
    }
    trial.equal("the list of tokens", got, tokens, mistakes)
    mistakes = {
        "Version 1 leaves slot 3 unused. Its end-of-text id is always 50256.": 0,
        "In version 2 the end-of-text id is slot 3, and need not be the last.": len(tokens) - 1,
        "Only version 1 means 50256. In version 2 it is slot 3, even when that is 0.": 50_256,
    }
    trial.equal(f"the end-of-text id of a version {version} file", got_eot, eot, mistakes)


@check(
    "A0.decode_available",
    points=6,
    difficulty=2,
    minutes=15,
    stretch=True,
    banned=["codecs", "_codecs", "encodings", "io.TextIOWrapper"],
)
def decode_available(trial: Trial) -> None:
    """Decoding that waits for an unfinished character"""
    ranges = [(0x61, 0x7B), (0xC0, 0x800), (0x1000, 0xD000), (0x10000, 0x110000)]
    drawn = "".join(chr(trial.rng.integers(low, high)) for low, high in ranges)
    # Each character both alone and after others; then the edges of each length, and a real U+FFFD.
    texts = [drawn, *drawn, "\x7f\x80\u07ff\u0800\uffff\U00010000\U0010ffff", "a\ufffd\ufffdb"]
    starts = [text.encode()[:n] for text in texts for n in range(1, len(text.encode()) + 1)]
    cases: list[Case] = [{"raw": raw} for raw in [*starts, b""]]
    with trial.errors_mean(
        {
            "Decode only what comes before an unfinished character, and let invalid bytes become "
            "U+FFFD.": "UnicodeDecodeError",
            "`raw` may be empty, or hold nothing but continuing bytes.": "IndexError",
        }
    ):
        results = [trial.call(**case).returned for case in cases]
        compare_cases(trial, cases, results, models.decode, models.DECODING_SLIPS, as_arguments)
        whole = [character.encode() for character in drawn]
        broken = [b"\xff", b"\x80", b"\xbf" * 5, b"\xed\xa0", whole[2][:2], whole[3][:3]]
        for bad in broken:
            _stream_case(trial, [bad, b"abcd"])
            _stream_case(trial, [bad + whole[2][:1], whole[2][1:]])
        # Two first bytes in a row: only the second can still be finished.
        _stream_case(trial, [whole[1] + whole[3][:1] + whole[2][:1], whole[2][1:]])
        for _ in range(10):
            raw = b"".join(_draw(trial, whole + broken, 3, 7))
            step = int(trial.rng.integers(1, 5))
            _stream_case(trial, [raw[i : i + step] for i in range(0, len(raw), step)])


def _stream_case(trial: Trial, pieces: list[bytes]) -> None:
    """Right answers differ in when they give up on invalid bytes, so only the whole text counts."""
    text, held = "", b""
    for piece in pieces:
        raw = held + piece
        more, held = trial.call(raw=raw).returned
        text += more
        if len(held) > 3:
            mistake = "Invalid bytes will never be finished. Let them become U+FFFD, and move on."
            trial.fail(
                f"of {raw!r} it holds back {len(held)} bytes; 3 is the most", mistake=mistake
            )
    raw = b"".join(pieces)
    text += held.decode(errors="replace")
    mistakes = {
        "Invalid bytes were dropped. They should become U+FFFD.": raw.decode(errors="ignore"),
        "After an invalid byte, an unfinished character was not held back. Decide from the last "
        "bytes alone.": "".join(piece.decode(errors="replace") for piece in pieces),
    }
    trial.equal(f"the text streamed from {pieces}", text, raw.decode(errors="replace"), mistakes)
