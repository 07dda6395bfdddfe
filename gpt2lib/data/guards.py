"""What the generator, the tokenizer, the loader and the sampler refuse, and errors that say why."""

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpt2lib.files import HEADER_BYTES, PathLike, read_header

# A vocabulary and its file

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


# Random numbers and sampling


def require_flat_array(items: object) -> None:
    if not isinstance(items, np.ndarray) or items.ndim != 1:
        raise ValueError("shuffle takes a 1-D numpy array; index others with permutation(n)")


def require_generator_state(state: Sequence[int]) -> None:
    # Compiled code checks no bounds, so a bad position must not get that far.
    if len(state) != 625 or not 0 <= state[624] <= 624:
        raise ValueError("not a generator's state: need 624 words, then a position up to 624")
    if not all(0 <= word < 2**32 for word in state):
        raise ValueError("not a generator's state: its words must fit in 32 unsigned bits")


def require_sampler_settings(seed: int, temperature: float, top_k: int | None) -> None:
    if not 0 < seed < 2**64:
        raise ValueError(f"the seed must be 1 to 2**64 - 1 (xorshift sticks at 0), not {seed}")
    if not 0 <= temperature < np.inf:
        raise ValueError(f"the temperature must be finite and 0 or more, not {temperature}")
    if top_k is not None and top_k < 1:
        raise ValueError(f"top_k must be at least 1, or None for every token, not {top_k}")


def require_logits(logits: np.ndarray) -> None:
    if logits.ndim != 1 or logits.size == 0:
        raise ValueError(f"sample takes one row of logits, of shape (V,), not {logits.shape}")
    if not np.isfinite(logits.max()):
        raise ValueError(f"cannot sample: the largest logit is {logits.max()}")


# Shards and the loader


STATE_FIELDS = ("shard_order", "sample_order", "shard_position", "sample_position", "rng")


def matching_files(pattern: PathLike) -> list[str]:
    """The files that match a pattern, in no set order. Raises FileNotFoundError if none does."""
    path = Path(pattern).expanduser()
    # Whatever exists is meant literally, so that a folder may be called "run [2]".
    literal = next(part for part in (path, *path.parents) if os.path.exists(part))
    escaped = Path(glob.escape(str(literal))) / path.relative_to(literal)
    names = [name for name in glob.glob(str(escaped)) if os.path.isfile(name)]
    if not names:
        advice = "check the path, or write the shards first"
        if path.is_dir():
            advice = f"it is a folder; name the shards in it, as in {path / '*_train.bin'}"
        raise FileNotFoundError(f"{pattern}: no file matches: {advice}")
    return names


def require_storable(path: PathLike, array: np.ndarray) -> None:
    """Raise ValueError unless a shard can hold these tokens."""
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(f"{path}: a shard holds integers (n,), not {array.dtype} {array.shape}")
    if array.size >= 2**31:
        raise ValueError(f"{path}: the header cannot count {array.size:,} tokens; use more shards")
    if array.size and not 0 <= array.min() <= array.max() <= 65535:
        token = array.min() if array.min() < 0 else array.max()
        raise ValueError(f"{path}: token {token} does not fit in a shard, which holds 0 to 65535")


def require_settings(B: int, T: int, rank: int, world_size: int) -> None:
    """Raise ValueError for sizes or a rank that make no sense."""
    if B < 1 or T < 1:
        raise ValueError(f"B and T must be at least 1, not B={B} and T={T}")
    if not 0 <= rank < world_size:
        raise ValueError(f"there is no rank {rank} in a world of size {world_size}")


def require_samples(paths: list[Path], lengths: list[int], B: int, T: int, world_size: int) -> None:
    """Raise ValueError unless every shard has enough tokens for one step of all the ranks."""
    needed = world_size * B * T + 1
    for path, length in zip(paths, lengths, strict=True):
        if length < needed:
            raise ValueError(
                f"{path}: too short for one batch: it has {length:,} tokens, and B={B}, T={T} "
                f"on {world_size} rank(s) need {needed:,}; lower B or T, or add data"
            )


def require_known(path: Path, tokens: np.ndarray, start: int, n: int, V: int | None) -> None:
    """Raise ValueError unless the n tokens from `start` on are below V, if V is given."""
    if V is None:
        return
    at = start + int(np.argmax(tokens[start : start + n]))
    if int(tokens[at]) >= V:
        raise ValueError(
            f"{path}: token {tokens[at]} at position {at:,} is outside the "
            f"vocabulary of {V:,}; make the shard with the model's tokenizer"
        )


def state_mismatch(state: dict[str, Any], sizes: list[int], shuffle: bool) -> str | None:
    """Why this saved state cannot belong to a loader with these shards, if it cannot."""
    if missing := [name for name in STATE_FIELDS if name not in state]:
        return f"it lacks {', '.join(missing)}"
    if (state["rng"] is not None) != shuffle:
        return f"it was saved with shuffle={not shuffle}"
    if sorted(state["shard_order"]) != list(range(len(sizes))):
        return f"its order of {len(state['shard_order'])} shards does not fit these {len(sizes)}"
    if not 0 <= state["shard_position"] < len(sizes):
        return f"it is at shard {state['shard_position']} of {len(sizes)}"
    size = sizes[state["shard_order"][state["shard_position"]]]
    if sorted(state["sample_order"]) != list(range(size)):
        return f"its order of {len(state['sample_order'])} samples does not fit the shard's {size}"
    if not 0 <= state["sample_position"] <= size:
        return f"it is at sample {state['sample_position']} of {size}"
    return None


def require_resumable(
    pattern: PathLike, state: dict[str, Any], sizes: list[int], shuffle: bool
) -> None:
    """Raise ValueError unless the state could have come from a loader with these shards."""
    if cause := state_mismatch(state, sizes, shuffle):
        raise ValueError(
            f"{pattern}: cannot resume from this state: {cause}; "
            "use the shards, B, T, world size and shuffling of the run that saved it"
        )


# What a model reads


def require_token_ids(ids: np.ndarray, V: int, what: str) -> None:
    """Raise ValueError unless all are token ids. numpy would take -1 to mean the last row."""
    if not np.issubdtype(ids.dtype, np.integer):
        raise ValueError(f"{what} must be integer token ids, not {ids.dtype}")
    outside = np.argwhere((ids < 0) | (ids >= V))
    if len(outside):
        raise ValueError(
            f"{what}{outside[0].tolist()} is {ids[tuple(outside[0])]}, outside the model's "
            f"vocabulary (0 to {V - 1}); was the text tokenized for another model?"
        )
