# Built from the notebook A4/03_zero. Change it there, not here.
"""The pieces of the flat parameter buffer, and each rank's slice of a piece."""

import math
from typing import NamedTuple

from gpt2lib.config import Config
from gpt2lib.gpt2 import OUTSIDE_THE_BLOCKS, parameter_shapes


def shard_bounds(n: int, rank: int, world_size: int) -> tuple[int, int]:
    """This rank's (start, stop) among n items. It is empty if they are equal.

    Rank r starts at exactly floor(n r / world_size), and stops where rank r + 1 would start.
    The communicators and the checkpoints rely on these very bounds.
    """
    return n * rank // world_size, n * (rank + 1) // world_size


def all_bounds(n: int, world_size: int) -> list[tuple[int, int]]:
    """Every rank's (start, stop), in the order of the ranks."""
    return [shard_bounds(n, rank, world_size) for rank in range(world_size)]


class Piece(NamedTuple):
    """One tensor of one block, or a tensor outside the blocks: flat[start:stop]."""

    name: str
    layer: int | None
    start: int
    stop: int


def pieces_of(config: Config) -> list[Piece]:
    """In the order of the flat buffer: by tensor, then by layer."""
    pieces, start = [], 0
    for name, shape in parameter_shapes(config).items():
        layers: list[int | None] = [None] if name in OUTSIDE_THE_BLOCKS else [*range(config.L)]
        size = math.prod(shape) // len(layers)
        for layer in layers:
            pieces.append(Piece(name, layer, start, start + size))
            start += size
    return pieces
