"""Probes for A0/02_tokenizer."""

import time


def parse(raw: bytes) -> tuple[list[bytes], int, list[str]]:
    """The tokens, the end-of-text id, and the tokens' types, which the way back would hide."""
    from gpt2lib.data.tokenizer import parse_tokenizer

    tokens, eot = parse_tokenizer(raw)
    return tokens, eot, sorted({type(token).__name__ for token in tokens})


def encode_words(words: list[bytes], tokens: list[bytes], seconds: float) -> list[list[int]]:
    """Gives up once the CPU time is over, since a notebook is slow to stop it."""
    from gpt2lib.data.tokenizer import encode_word

    ids = {token: i for i, token in enumerate(tokens)}
    deadline = time.process_time() + seconds
    return [encode_word(word, ids) for word in words if time.process_time() <= deadline]
