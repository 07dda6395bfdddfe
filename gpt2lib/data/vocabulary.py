"""The limits of a vocabulary and of its file, and the errors for whatever breaks them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gpt2lib.files import HEADER_BYTES, PathLike, read_header

TOKENIZER_MAGIC = 20240328
GPT2_END_OF_TEXT_ID = 50256  # the last of GPT-2's tokens
LONGEST_TOKEN = 255  # the file gives a token's length one byte


def require_vocabulary(name: str, tokens: Sequence[bytes], eot: int) -> None:
    """Raise ValueError unless a tokenizer file could hold these tokens."""
    if not 0 <= eot < len(tokens):
        raise ValueError(f"{name}: end-of-text id {eot} is outside its {len(tokens):,} tokens")
    for i, token in enumerate(tokens):
        if not 1 <= len(token) <= LONGEST_TOKEN:
            raise ValueError(f"{name}: token {i} has {len(token)} bytes; it needs 1 to 255")


def require_id(name: str, token: int, V: int) -> None:
    """Raise ValueError for an id outside the vocabulary. A list would accept a negative one."""
    if not 0 <= token < V:
        raise ValueError(f"{name}: token {token} is outside the vocabulary, 0 to {V - 1}")


def require_bytes(name: str, word: bytes, ids: Mapping[bytes, int]) -> None:
    """Raise ValueError unless each byte of the word is a token."""
    for i in range(len(word)):
        if word[i : i + 1] not in ids:
            raise ValueError(f"{name}: cannot encode: no token is the byte {word[i : i + 1]!r}")


def require_version(path: PathLike, version: int, V: int, eot: int) -> None:
    """Raise ValueError unless a file of this version can describe the vocabulary."""
    if version not in (1, 2):
        raise ValueError(f"{path}: a tokenizer file has version 1 or 2, not {version}")
    if version == 1 and not eot == V - 1 == GPT2_END_OF_TEXT_ID:
        raise ValueError(f"{path}: version 1 means 50,257 tokens, end-of-text last; use 2")


def require_tokenizer_file(path: PathLike) -> list[int]:
    """The header. Raises ValueError unless this tokenizer file ends with its last token."""
    header = read_header(path, TOKENIZER_MAGIC, versions=(1, 2))
    version, V = header[1:3]
    if V < 1 or (version == 1 and V != GPT2_END_OF_TEXT_ID + 1):
        raise ValueError(f"{path}: damaged: a file of version {version} cannot hold {V:,} tokens")
    raw = Path(path).read_bytes()
    end, found = HEADER_BYTES, 0
    while found < V and end < len(raw):
        end, found = end + 1 + raw[end], found + 1
    if found < V or end > len(raw):
        raise ValueError(
            f"{path}: truncated: the header claims {V:,} tokens, but the file ends sooner"
        )
    if extra := len(raw) - end:
        raise ValueError(f"{path}: damaged: {extra:,} bytes follow the last of its {V:,} tokens")
    return header
