"""Probes for A0/03_loader. A cursor travels as its fields, with a seed for its generator."""

import json
import mmap
import tracemalloc
from typing import Any

import numpy as np

# Keys of the results, worded so that a verdict can name them.
NEXT_DRAW = "the generator's next draw"
SAMPLES = "the list of (shard, sample)"
POSITIONS = "the list of the two positions after each call"


def write(path: str, tokens: np.ndarray, stride: int) -> tuple[bool, np.ndarray]:
    """Whether the file was left open, and the tokens as they were left."""
    from gpt2lib.data.loader import write_tokens

    with open(path, "wb") as file:
        write_tokens(file, tokens[::stride])
        return not file.closed, tokens


def read(path: str) -> dict[str, Any]:
    from gpt2lib.data.loader import map_tokens

    tokens = map_tokens(path)
    owner: Any = tokens
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return {
        "tokens": np.array(tokens),
        "mapped": isinstance(owner, mmap.mmap),
        "writeable": np.asarray(tokens).flags.writeable,
    }


def cut(tokens: np.ndarray, start: int, B: int, T: int) -> dict[str, Any]:
    from gpt2lib.data.loader import cut_batch

    tokens.flags.writeable = False  # as a mapped shard is
    inputs, targets = cut_batch(tokens, start, B, T)
    return {"inputs": inputs, "targets": targets, "shared": np.shares_memory(inputs, targets)}


def bytes_allocated_by_cut(length: int, start: int, B: int, T: int) -> int:
    from gpt2lib.data.loader import cut_batch

    tokens = np.zeros(length, dtype=np.uint16)
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        cut_batch(tokens, start, B, T)
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        tracemalloc.stop()


def _cursor(fields: dict[str, Any]) -> Any:
    from gpt2lib.data.loader import Cursor
    from gpt2lib.data.mt19937 import MT19937

    rng = None
    if fields["seed"] is not None:
        rng = MT19937(fields["seed"])
        rng.randint32()  # so that seeding again does not restore it
    return Cursor(
        np.array(fields["shard_order"], dtype=np.int32),
        np.array(fields["sample_order"], dtype=np.int32),
        fields["shard_position"],
        fields["sample_position"],
        rng,
    )


def _kind(value: Any) -> str:
    return f"{value.dtype} array" if isinstance(value, np.ndarray) else type(value).__name__


def _inspect(cursor: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """The cursor's values, and the types of those fields that are not numbers."""
    kinds = {name: _kind(getattr(cursor, name)) for name in ("shard_order", "sample_order", "rng")}
    values = {
        "shard_order": np.asarray(cursor.shard_order).tolist(),
        "sample_order": np.asarray(cursor.sample_order).tolist(),
        "shard_position": cursor.shard_position,
        "sample_position": cursor.sample_position,
        NEXT_DRAW: cursor.rng.randint32() if kinds["rng"] == "MT19937" else None,
    }
    return values, kinds


def enter(
    fields: dict[str, Any], sizes: list[int], position: int
) -> tuple[dict[str, Any], dict[str, str]]:
    from gpt2lib.data.loader import enter_shard

    cursor = _cursor(fields)
    enter_shard(cursor, sizes, position)
    return _inspect(cursor)


def walk(fields: dict[str, Any], sizes: list[int], steps: int) -> dict[str, Any]:
    from gpt2lib.data.loader import next_sample

    cursor = _cursor(fields)
    samples, positions = [], []
    for _ in range(steps):
        samples.append(next_sample(cursor, sizes))
        positions.append((cursor.shard_position, cursor.sample_position))
    return {SAMPLES: samples, POSITIONS: positions}


def resume(fields: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str], bool]:
    """The resumed cursor's values and types, and whether the saved state was left alone."""
    from gpt2lib.data.loader import resume_cursor, save_cursor

    text = json.dumps(save_cursor(_cursor(fields)))
    state = json.loads(text)
    values, kinds = _inspect(resume_cursor(state))
    return values, kinds, json.dumps(state, default=repr) == text
