"""llm.c's resume state: one rank's moments and masters, and its place in the data."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gpt2lib.files import HEADER_BYTES, atomic_write, pack_header, read_header

MAGIC, VERSION = 20240527, 1
# llm.c keeps its rounding generator here. Our rounding bits follow from the step alone.
ROUNDING_SEED = 13371337
# Unused; draws until the next twist, plus one; the next word's index; the words; two constants.
_GENERATOR = struct.Struct("<QiI624I2I")


@dataclass
class RankState:
    world_size: int
    rank: int
    step: int
    m: np.ndarray
    v: np.ndarray
    masters: np.ndarray | None
    loader: dict[str, Any]  # as DataLoader.get_state gives it; the orders only when shuffling


def write_state(path: Path, state: RankState) -> None:
    loader, generator = state.loader, state.loader["rng"]
    flags = state.masters is not None, generator is not None
    header = bytearray(pack_header(MAGIC, VERSION, state.world_size, state.rank, *flags))
    struct.pack_into("<i", header, 4 * 10, state.step)
    struct.pack_into("<2Q", header, 4 * 20, *2 * [ROUNDING_SEED + state.rank])
    struct.pack_into("<2Q", header, 4 * 30, loader["shard_position"], loader["sample_position"])
    with atomic_write(path) as file:
        file.write(header)
        for array in (state.m, state.v, state.masters):
            if array is not None:
                file.write(np.ascontiguousarray(array, "<f4").data)
        if generator is not None:
            for order in (loader["shard_order"], loader["sample_order"]):
                file.write(struct.pack("<Q", len(order)) + np.array(order, "<i4").tobytes())
            *words, position = generator
            file.write(_GENERATOR.pack(0, 625 - position, position, *words, 0, 0x9908B0DF))


def _take(file: BinaryIO, dtype: str, count: int) -> np.ndarray:
    size = np.dtype(dtype).itemsize * count
    if size > Path(file.name).stat().st_size - file.tell():
        raise EOFError
    return np.fromfile(file, dtype, count)


def read_state(path: Path, size: int, world_size: int) -> RankState:
    """`size` is the number of parameters that this rank's optimiser holds."""
    header = read_header(path, MAGIC, [VERSION])
    saved_world, rank, has_masters, shuffling = header[2:6]
    if saved_world != world_size:
        raise ValueError(
            f"{path}: saved by {saved_world} rank(s), and this job has {world_size}. "
            f"Resume with {saved_world}, or start a new run from its model file with -e"
        )
    positions = np.array(header[30:34], "<i4").view("<u8").tolist()
    loader: dict[str, Any] = {"shard_position": positions[0], "sample_position": positions[1]}
    loader["rng"] = None
    try:
        with open(path, "rb") as file:
            file.seek(HEADER_BYTES)
            m, v = _take(file, "<f4", size), _take(file, "<f4", size)
            masters = _take(file, "<f4", size) if has_masters else None
            if shuffling:
                for order in ("shard_order", "sample_order"):
                    loader[order] = _take(file, "<i4", int(_take(file, "<u8", 1)[0])).tolist()
                _, countdown, _, *words, _, _ = _GENERATOR.unpack(file.read(_GENERATOR.size))
                loader["rng"] = [*words, 625 - countdown]
            if file.read(1):
                raise EOFError
    except (EOFError, struct.error):
        raise ValueError(
            f"{path}: damaged, or saved with another -z or another model: "
            f"its length does not fit an optimiser of {size:,} parameters"
        ) from None
    return RankState(saved_world, rank, header[10], m, v, masters, loader)
