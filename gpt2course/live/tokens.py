"""Live figures of tokens: how they are cut from text, shared among ranks, and chosen."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

from gpt2course.live.frame import LiveFigure

_MOST_BYTES = 48  # of a text: what fits on a phone as single bytes
_SHARD = 72  # tokens
_BEST = 40  # tokens whose logits are kept one by one, and so the largest top-k
_BIN = 0.05  # the other logits are pooled, in bins of this width


def _spelling(token: bytes) -> str:
    """The token's text, with hex for bytes that are not whole characters."""
    return token.decode("utf-8", errors="backslashreplace")


def _stages(text: str, ids: dict[bytes, int]) -> list[tuple[int, list[int]]]:
    """The text's ids with no merges, and after each merge that changes them, with that one's id."""
    from gpt2lib.data.tokenizer import encode_word
    from gpt2lib.data.words import split_words

    if not 0 < len(text.encode()) <= _MOST_BYTES:
        raise ValueError(f"the figure has room for 1 to {_MOST_BYTES} bytes of text, not {text!r}")
    words = split_words(text)
    pieces = {word[i:j] for word in words for i, j in combinations(range(len(word) + 1), 2)}
    known = {piece: ids[piece] for piece in pieces if len(piece) == 1}
    stages = [(-1, [ids[bytes([byte])] for byte in text.encode()])]
    for piece in sorted((pieces & ids.keys()) - known.keys(), key=ids.__getitem__):
        known[piece] = ids[piece]
        encoded = [int(i) for word in words for i in encode_word(word, known)]
        if encoded != stages[-1][1]:
            stages.append((ids[piece], encoded))
    return stages


def bpe_merges(tokens: Sequence[bytes], texts: Sequence[str]) -> LiveFigure:
    """Each text, cut by more and more of a vocabulary. tokens[i] is the bytes of token i."""
    if isinstance(texts, str) or not texts:
        raise ValueError("texts must be a list of one or more strings")
    if {bytes([byte]) for byte in range(256)} != set(tokens[:256]):
        raise ValueError("tokens must be a vocabulary that starts with the 256 single bytes")
    ids = {tokens[i]: i for i in reversed(range(len(tokens)))}
    stages = [(text, _stages(text, ids)) for text in texts]
    used = {i for _, steps in stages for _, encoded in steps for i in encoded}
    return LiveFigure(
        "bpe_merges",
        "Byte-pair merges",
        "Replay the merges in the order of their ids. Which text gains least?",
        "A text that starts as single bytes, and joins into longer tokens as the vocabulary grows. "
        "A curve shows its number of tokens falling against the number of merges.",
        {
            "merges": len(tokens) - 256,
            "texts": stages,
            "spellings": {i: _spelling(tokens[i]) for i in sorted(used)},
        },
    )


def loader_ranks() -> LiveFigure:
    """Which tokens of a small shard each rank reads in each step, by the library's rank_offset."""
    from gpt2lib.data.loader import rank_offset

    starts = {
        f"{B},{T},{W}": [
            [int(rank_offset(sample, B, T, rank, W)) for rank in range(W)]
            for sample in range((_SHARD - 1) // (W * B * T))
        ]
        for B, T, W in product((1, 2, 3), (2, 3, 4), (1, 2, 3, 4))
    }
    return LiveFigure(
        "loader_ranks",
        "The loader across ranks",
        "Step through the shard. Then swap the values of W and B.",
        "A shard as a row of tokens. In each step the ranks read batches that lie side by side, "
        "and one more token as the last target. The end of the shard is never read.",
        {"length": _SHARD, "starts": starts},
    )


def _summary(prompt: str, logits: np.ndarray, decode: Callable[[list[int]], str]) -> dict[str, Any]:
    """The best tokens, and a histogram of the rest: enough for the softmax at any temperature."""
    logits = np.asarray(logits, np.float64)
    if logits.ndim != 1 or logits.size == 0 or not np.isfinite(logits.max()):
        raise ValueError(
            f"the logits after {prompt!r} must be one row (V,), with a finite number, "
            "and no NaN or +inf"
        )
    order = np.argsort(-logits, kind="stable")[: np.isfinite(logits).sum()]
    ranked = logits[order] - logits.max()
    rest = ranked[_BEST:]
    _, bins, counts = np.unique(np.floor(rest / _BIN), return_inverse=True, return_counts=True)
    means = np.bincount(bins, rest) / counts
    return {
        "prompt": prompt,
        "names": [decode([int(token)]) for token in order[:_BEST]],
        "best": ranked[:_BEST].round(4).tolist(),
        "rest": list(zip(means.round(3).tolist(), counts.tolist(), strict=True)),
    }


def sampling(logits: Mapping[str, np.ndarray], decode: Callable[[list[int]], str]) -> LiveFigure:
    """The next token's chances under temperature and top-k. `logits` has a row for each prompt."""
    if not isinstance(logits, Mapping) or not logits:
        raise ValueError("logits must be a dictionary from each prompt to its row of logits")
    return LiveFigure(
        "sampling",
        "Temperature and top-k",
        "Raise the temperature and watch the last bar. Then cut it off with top-k.",
        "Bars of the chances of the likeliest next tokens, and one bar for all the others. A high "
        "temperature moves the probability into that tail, and top-k removes the tail.",
        [_summary(prompt, row, decode) for prompt, row in logits.items()],
    )
