# Built from the notebook A0/03_loader. Change it there, not here.
"""llm.c's token shards, and batches from them in llm.c's order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gpt2lib.data.guards import (
    matching_files,
    require_known,
    require_resumable,
    require_samples,
    require_settings,
    require_storable,
)
from gpt2lib.data.mt19937 import MT19937
from gpt2lib.files import (
    HEADER_BYTES,
    PathLike,
    atomic_write,
    pack_header,
    read_header,
    require_size,
)

SHARD_MAGIC = 20240520


def write_tokens(file: BinaryIO, tokens: np.ndarray) -> None:
    """Write integer tokens (n,) as a shard: the header (magic, 1, n), then little-endian uint16."""
    file.write(pack_header(SHARD_MAGIC, 1, len(tokens)))
    file.write(tokens.astype("<u2").tobytes())


def write_shard(path: PathLike, tokens: Sequence[int] | np.ndarray) -> None:
    """Save tokens (n,), each 0 to 65,535. The file appears only once it is whole."""
    array = np.asarray(tokens)
    require_storable(path, array)
    with atomic_write(path) as file:
        write_tokens(file, array)


def map_tokens(path: PathLike) -> np.ndarray:
    """A shard's tokens, uint16 (n,), mapped read-only: a page is read when it is first used."""
    return np.memmap(path, dtype="<u2", mode="r", offset=HEADER_BYTES)


def read_shard(path: PathLike) -> np.ndarray:
    """`map_tokens`, with a clear error if the file is not a whole shard."""
    n = read_header(path, SHARD_MAGIC, versions=(1,))[2]
    require_size(path, 2 * n, f"{n:,} tokens")
    return map_tokens(path) if n else np.empty(0, dtype="<u2")


def find_shards(pattern: PathLike) -> list[Path]:
    """The files that match a pattern such as "data/train_*.bin", sorted by name."""
    return [Path(name) for name in sorted(matching_files(pattern))]


def cut_batch(tokens: np.ndarray, start: int, B: int, T: int) -> tuple[np.ndarray, np.ndarray]:
    """Inputs from tokens[start] on, and the token that follows each: two new int32 (B, T).

    tokens: uint16 (n,), with n >= start + B * T + 1
    """
    window = tokens[start : start + B * T + 1]
    inputs = np.array(window[:-1], dtype=np.int32).reshape(B, T)
    targets = np.array(window[1:], dtype=np.int32).reshape(B, T)
    return inputs, targets


def rank_offset(sample: int, B: int, T: int, rank: int, world_size: int) -> int:
    """Where in the shard this rank's batch starts: the ranks' batches lie side by side."""
    return (sample * world_size + rank) * B * T


@dataclass
class Cursor:
    """Where a loader is in its data. A sample is what all the ranks read in one step."""

    shard_order: np.ndarray  # int32 (shards,): this epoch's order of the shards
    sample_order: np.ndarray  # int32 (samples,): the order within the current shard
    shard_position: int  # of the current shard, in shard_order
    sample_position: int  # of the next sample, in sample_order
    rng: MT19937 | None  # None when not shuffling


def enter_shard(cursor: Cursor, sizes: list[int], position: int) -> None:
    """Move the cursor to the start of the shard at this position in its shard order.

    sizes[s] is the number of samples in shard s. Position 0 begins an epoch: a shuffling cursor
    first shuffles the shard order that it has. The samples are counted afresh from 0 in each
    shard, then shuffled likewise.
    """
    if cursor.rng is not None and position == 0:
        cursor.rng.shuffle(cursor.shard_order)
    cursor.shard_position = position
    cursor.sample_position = 0
    cursor.sample_order = np.arange(sizes[cursor.shard_order[position]], dtype=np.int32)
    if cursor.rng is not None:
        cursor.rng.shuffle(cursor.sample_order)


def next_sample(cursor: Cursor, sizes: list[int]) -> tuple[int, int]:
    """The numbers of the shard and of the sample to read now; the cursor moves past them.

    A shard that is used up is left only here, when more is asked for. After the last one, the
    next epoch begins.
    """
    if cursor.sample_position == len(cursor.sample_order):
        enter_shard(cursor, sizes, (cursor.shard_position + 1) % len(sizes))
    shard = cursor.shard_order[cursor.shard_position]
    sample = cursor.sample_order[cursor.sample_position]
    cursor.sample_position += 1
    return int(shard), int(sample)


def save_cursor(cursor: Cursor) -> dict[str, Any]:
    """The cursor's five fields, by name, as values that JSON can hold: ints, lists and None."""
    return {
        "shard_order": cursor.shard_order.tolist(),
        "sample_order": cursor.sample_order.tolist(),
        "shard_position": int(cursor.shard_position),
        "sample_position": int(cursor.sample_position),
        "rng": None if cursor.rng is None else cursor.rng.get_state(),
    }


def resume_cursor(state: dict[str, Any]) -> Cursor:
    """A new cursor that carries on exactly as the one given to `save_cursor` would have."""
    rng = None
    if state["rng"] is not None:
        rng = MT19937(0)
        rng.set_state(state["rng"])
    return Cursor(
        shard_order=np.array(state["shard_order"], dtype=np.int32),
        sample_order=np.array(state["sample_order"], dtype=np.int32),
        shard_position=state["shard_position"],
        sample_position=state["sample_position"],
        rng=rng,
    )


class DataLoader:
    """One rank's endless stream of batches from the shards that match `pattern`.

    Given `vocab_size`, it refuses a batch that holds a token outside the vocabulary.
    """

    def __init__(
        self,
        pattern: PathLike,
        B: int,
        T: int,
        rank: int = 0,
        world_size: int = 1,
        shuffle: bool = False,
        *,
        vocab_size: int | None = None,
    ) -> None:
        require_settings(B, T, rank, world_size)
        self.pattern, self.B, self.T = pattern, B, T
        self.rank, self.world_size, self.vocab_size = rank, world_size, vocab_size
        self.paths = find_shards(pattern)
        lengths = [len(read_shard(path)) for path in self.paths]
        require_samples(self.paths, lengths, B, T, world_size)
        self.num_tokens = sum(lengths)
        self.sizes = [(length - 1) // (world_size * B * T) for length in lengths]
        self.mapped: dict[int, np.ndarray] = {}  # one shard at a time: each holds a file open
        order = np.arange(len(self.paths), dtype=np.int32)
        rng = MT19937(42 + rank) if shuffle else None
        self.cursor = Cursor(order, np.empty(0, dtype=np.int32), 0, 0, rng)
        self.reset()

    def reset(self) -> None:
        """Begin a new epoch. When shuffling, its order is a new one."""
        enter_shard(self.cursor, self.sizes, 0)

    def next_batch(self) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and targets, int32 (B, T)."""
        shard, sample = next_sample(self.cursor, self.sizes)
        if shard not in self.mapped:
            self.mapped = {shard: read_shard(self.paths[shard])}
        tokens = self.mapped[shard]
        start = rank_offset(sample, self.B, self.T, self.rank, self.world_size)
        require_known(self.paths[shard], tokens, start, self.B * self.T + 1, self.vocab_size)
        return cut_batch(tokens, start, self.B, self.T)

    def get_state(self) -> dict[str, Any]:
        """Where the loader is, as plain values."""
        return save_cursor(self.cursor)

    def set_state(self, state: dict[str, Any]) -> None:
        """Carry on from where `get_state` was called, on a loader with the same settings."""
        require_resumable(self.pattern, state, self.sizes, shuffle=self.cursor.rng is not None)
        self.cursor = resume_cursor(state)
