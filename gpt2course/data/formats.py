"""llm.c's tokenizer files and shards, made with Hugging Face's `tokenizers`.

This repeats a little of gpt2lib.data on purpose. In a notebook that package is the student's
own, and a mistake in it must not reach the cache, which every workspace shares.
"""

import io
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from gpt2lib.files import HEADER_BYTES, pack_header, read_header

END_OF_TEXT = "<|endoftext|>"
VALIDATION_TOKENS = 32768


def pack_vocabulary(vocab: dict[str, int], marks: bool = False) -> bytes:
    """The tokenizer file, version 2, for the contents of a vocab.json."""
    from gpt2lib.huggingface import SPELLING  # late, as it imports the student's modules too

    byte_of = {character: byte for byte, character in SPELLING.items()}
    words = sorted(vocab, key=vocab.__getitem__)
    body = b"".join(bytes([len(word), *(byte_of[c] for c in word)]) for word in words)
    return pack_header(20240328, 2, len(vocab), vocab[END_OF_TEXT], marks) + body


def load_tokenizer(path: Path) -> Tokenizer:
    """Hugging Face's tokenizer for a file that `pack_vocabulary` made."""
    from gpt2lib.huggingface import tokenizer_for

    eot, marks = read_header(path, 20240328, versions=(2,))[3:5]
    body, tokens = io.BytesIO(path.read_bytes()[HEADER_BYTES:]), []
    while length := body.read(1):
        tokens.append(body.read(length[0]))
    return tokenizer_for(tokens, eot, marks == 1)


def pack_shards(text: str, tokenizer_path: Path) -> tuple[bytes, bytes]:
    """The training and the validation shard of a text, cut up as llm.c cuts Tiny Shakespeare."""
    tokenizer = load_tokenizer(tokenizer_path)
    marked = END_OF_TEXT + text.replace("\n\n", "\n\n" + END_OF_TEXT)
    tokens = np.array(tokenizer.encode(marked).ids, dtype="<u2")
    train, val = (
        pack_header(20240520, 1, len(part)) + part.tobytes()
        for part in (tokens[VALIDATION_TOKENS:], tokens[:VALIDATION_TOKENS])
    )
    return train, val
