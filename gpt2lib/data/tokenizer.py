# Built from the notebook A0/02_tokenizer. Change it there, not here.
"""Text to token ids and back by byte-pair encoding, and llm.c's file for the vocabulary."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from gpt2lib.data.guards import (
    GPT2_END_OF_TEXT_ID,
    LONGEST_TOKEN,
    TOKENIZER_MAGIC,
    require_bytes,
    require_id,
    require_tokenizer_file,
    require_version,
    require_vocabulary,
)
from gpt2lib.data.words import encode_long_word, has_marks, split_words
from gpt2lib.files import HEADER_BYTES, PathLike, atomic_write, pack_header


def single_bytes(word: bytes) -> list[bytes]:
    """Where every word starts out: b"the" is [b"t", b"h", b"e"]."""
    return [word[i : i + 1] for i in range(len(word))]


def merge_pair(parts: list[bytes], pair: tuple[bytes, bytes]) -> list[bytes]:
    """A new list in which each occurrence of the pair is one part, working from the left."""
    merged: list[bytes] = []
    for part in parts:
        if merged and (merged[-1], part) == pair:
            merged[-1] += part
        else:
            merged.append(part)
    return merged


def train_bpe(counts: dict[bytes, int], merges: int) -> list[bytes]:
    """The tokens learned from words with these counts, in order: `merges` of them at most.

    Each is the most frequent pair of neighbours (b"aaa" holds its pair twice), which is then
    joined in every word. Of equally frequent pairs, the smallest (left, right) wins.
    """
    parts = {word: single_bytes(word) for word in counts}
    pairs: Counter[tuple[bytes, bytes]] = Counter()
    for word, count in counts.items():
        for pair in pairwise(parts[word]):
            pairs[pair] += count

    learned: list[bytes] = []
    while len(learned) < merges and (most := max(pairs.values(), default=0)) > 0:
        best = min(pair for pair, count in pairs.items() if count == most)
        token = best[0] + best[1]
        learned.append(token)
        for word in counts:
            if word.find(token) >= 0:  # no other word changes; on bytes, `in` is far slower
                for pair in pairwise(parts[word]):
                    pairs[pair] -= counts[word]
                parts[word] = merge_pair(parts[word], best)
                for pair in pairwise(parts[word]):
                    pairs[pair] += counts[word]
    return learned


def encode_word(word: bytes, ids: dict[bytes, int]) -> list[int]:
    """The ids of one word, given the id of every token.

    Start from single bytes. Join the two neighbours that make the token with the lowest id, the
    leftmost if it can be made in several places. Repeat until no two neighbours make a token.
    """
    parts = single_bytes(word)
    while True:
        joins = [(ids[a + b], i) for i, (a, b) in enumerate(pairwise(parts)) if a + b in ids]
        if not joins:
            return [ids[part] for part in parts]
        _, i = min(joins)
        parts[i : i + 2] = [parts[i] + parts[i + 1]]


class WordEncoder:
    """`encode_word` for a whole corpus. `name` is the vocabulary's, for errors."""

    def __init__(self, ids: dict[bytes, int], name: str) -> None:
        self.ids, self.name = ids, name
        self.seen: dict[bytes, list[int]] = {}

    def encode(self, word: bytes) -> list[int]:
        if word not in self.seen:
            require_bytes(self.name, word, self.ids)
            if len(word) > 100:
                return encode_long_word(word, self.ids)
            if len(self.seen) >= 200_000:  # bounds the memory that a large corpus takes
                self.seen.clear()
            self.seen[word] = encode_word(word, self.ids)
        return self.seen[word]


def pack_tokenizer(tokens: Sequence[bytes], eot: int, version: int, marks: bool = False) -> bytes:
    """The bytes of a tokenizer file."""
    header = pack_header(TOKENIZER_MAGIC, version, len(tokens), eot if version == 2 else 0, marks)
    return header + b"".join(bytes([len(token)]) + token for token in tokens)


def parse_tokenizer(raw: bytes) -> tuple[list[bytes], int]:
    """The tokens and the end-of-text id in the bytes of a tokenizer file.

    Header slots: magic, version, V, end-of-text id (version 1 has none, and means GPT-2's).
    Then, V times: one byte for the token's length, and the token.
    """
    _, version, V, eot = np.frombuffer(raw, dtype="<i4", count=4).tolist()
    tokens = []
    at = HEADER_BYTES
    for _ in range(V):
        length = raw[at]
        tokens.append(raw[at + 1 : at + 1 + length])
        at += 1 + length
    return tokens, GPT2_END_OF_TEXT_ID if version == 1 else eot


def decode_available(raw: bytes) -> tuple[str, bytes]:
    """The text in raw, and the bytes at its end that begin a character but do not finish it.

    In UTF-8 a first byte from 0xC0 begins 2 bytes, from 0xE0 3 and from 0xF0 4; the others in
    a character are 0x80 to 0xBF. Bytes that are not valid UTF-8 become U+FFFD.
    """
    cut = len(raw)
    for have in range(1, min(3, len(raw)) + 1):
        byte = raw[-have]
        if not 0x80 <= byte <= 0xBF:
            need = 4 if byte >= 0xF0 else 3 if byte >= 0xE0 else 2 if byte >= 0xC0 else 1
            if have < need:
                cut -= have
            break
    return raw[:cut].decode("utf-8", errors="replace"), raw[cut:]


class StreamDecoder:
    """Decodes token by token, holding back a character until its last byte has come."""

    def __init__(self, tokenizer: "Tokenizer") -> None:
        self.tokenizer = tokenizer
        self.pending = b""

    def push(self, token: int) -> str:
        """The text that this token completes, which may be none."""
        text, self.pending = decode_available(self.pending + self.tokenizer.token_bytes(token))
        return text

    def flush(self) -> str:
        """End the stream: a character that was never finished becomes U+FFFD."""
        text, self.pending = self.pending.decode("utf-8", errors="replace"), b""
        return text


END_OF_TEXT = "<|endoftext|>"


def learn_vocabulary(text: str, vocab_size: int) -> list[bytes]:
    """256 bytes, the merges, and end-of-text last. A short text gives fewer than vocab_size."""
    if vocab_size < 257:
        raise ValueError(f"vocab_size is {vocab_size}; the bytes and end-of-text need 257")
    parts, marks = text.split(END_OF_TEXT), has_marks(text)
    counts = Counter(word[:LONGEST_TOKEN] for part in parts for word in split_words(part, marks))
    merged = train_bpe(counts, vocab_size - 257)
    return [*single_bytes(bytes(range(256))), *merged, END_OF_TEXT.encode()]


class Tokenizer:
    """A vocabulary: tokens[i] is the bytes of token i, and token `eot` separates documents."""

    def __init__(
        self, tokens: Sequence[bytes], eot: int, name: str = "the tokenizer", marks: bool = False
    ) -> None:
        require_vocabulary(name, tokens, eot)
        self.tokens, self.vocab_size, self.eot, self.name = list(tokens), len(tokens), eot, name
        self.marks = marks
        # Backwards, so that a token that is listed twice keeps its lower id.
        self.ids = {tokens[i]: i for i in reversed(range(len(tokens))) if i != eot}
        self.words = WordEncoder(self.ids, name)

    @classmethod
    def load(cls, path: PathLike) -> "Tokenizer":
        """Read llm.c's tokenizer file, version 1 or 2."""
        header = require_tokenizer_file(path)
        return cls(*parse_tokenizer(Path(path).read_bytes()), name=str(path), marks=header[4] == 1)

    @classmethod
    def train(cls, text: str, vocab_size: int) -> "Tokenizer":
        """Learn a vocabulary of at most this size."""
        tokens = learn_vocabulary(text, vocab_size)
        return cls(tokens, eot=len(tokens) - 1, marks=has_marks(text))

    def save(self, path: PathLike, version: int = 2) -> None:
        """Write llm.c's tokenizer file. Version 1 can hold only a vocabulary of GPT-2's size."""
        require_version(path, version, self.vocab_size, self.eot)
        with atomic_write(path) as file:
            file.write(pack_tokenizer(self.tokens, self.eot, version, self.marks))

    def encode(self, text: str, special: bool = True) -> list[int]:
        """The ids of a text. "<|endoftext|>" becomes `eot`, or with special=False stays text."""
        ids = []
        for i, part in enumerate(text.split(END_OF_TEXT) if special else [text]):
            if i > 0:
                ids.append(self.eot)
            for word in split_words(part, self.marks):
                ids += self.words.encode(word)
        return ids

    def encode_documents(self, documents: Iterable[str]) -> list[int]:
        """Training data: the ids of each document, with `eot` before it."""
        return [i for text in documents for i in [self.eot, *self.encode(text, special=False)]]

    def token_bytes(self, token: int) -> bytes:
        """The bytes of one token, which need not be whole characters."""
        require_id(self.name, token, self.vocab_size)
        return self.tokens[token]

    def decode(self, ids: Iterable[int]) -> str:
        """The text of these ids. Bytes that are not valid UTF-8 become U+FFFD."""
        return b"".join(map(self.token_bytes, ids)).decode("utf-8", errors="replace")

    def stream(self) -> StreamDecoder:
        """A decoder for ids that arrive one at a time."""
        return StreamDecoder(self)
