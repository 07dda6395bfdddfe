"""The buffers that a training step fills, for one size of batch."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpt2lib.config import Config
from gpt2lib.cuda.arrays import Array

Tensors = dict[str, Array]
Allocate = Callable[[tuple[int, ...], np.dtype], Array]
FLOAT32 = np.dtype(np.float32)


class Buffers(NamedTuple):
    acts: Tensors  # outside the blocks
    blocks: list[Tensors]  # a name in two blocks may be one array
    dacts: Tensors  # gradients, shared by all blocks


def allocate(
    config: Config, B: int, T: int, dtype: np.dtype, recompute: int, new: Allocate
) -> Buffers:
    """With recompute 1 all blocks share one GELU output; with 2, their layer norms' outputs too."""
    L, C = config.L, config.C

    def wide(times: int = 1) -> Array:
        return new((B, T, times * C), dtype)

    def for_each_block(times: int, shared: bool) -> list[Array]:
        return [wide(times)] * L if shared else [wide(times) for _ in range(L)]

    stream, branch = [wide() for _ in range(2 * L + 1)], wide()
    gelu = for_each_block(4, shared=recompute >= 1)
    ln1, ln2 = (for_each_block(1, shared=recompute >= 2) for _ in range(2))
    # In the order in which they run: each block's two, and then the final one.
    normed = [*(array for pair in zip(ln1, ln2, strict=True) for array in pair), wide()]
    stats = [(new((B, T), FLOAT32), new((B, T), FLOAT32)) for _ in normed]

    def norm(name: str, i: int) -> Tensors:
        return {name: normed[i], f"{name}_mean": stats[i][0], f"{name}_rstd": stats[i][1]}

    blocks = [
        dict(zip(("x", "middle", "out"), stream[2 * layer : 2 * layer + 3], strict=True))
        | {"qkv": wide(3), "atty": wide(), "lse": new((B, config.NH, T), FLOAT32)}
        | {"branch": branch, "fch": wide(4), "fch_gelu": gelu[layer]}
        | norm("ln1", 2 * layer)
        | norm("ln2", 2 * layer + 1)
        | norm("next_ln", 2 * layer + 2)
        for layer in range(L)
    ]
    acts = norm("lnf", 2 * L)
    acts |= {"logits": new((B, T, config.Vp), dtype), "losses": new((B, T), FLOAT32)}
    # `branch` is dead once the forward pass ends, and the two narrow gradients are never both live.
    dacts = {"stream": wide(), "ln": branch, "atty": branch, "qkv": wide(3), "fch": wide(4)}
    return Buffers(acts, blocks, dacts)


def activation_bytes(config: Config, B: int, T: int, dtype: np.dtype, recompute: int) -> int:
    sizes: list[int] = []
    allocate(config, B, T, dtype, recompute, lambda s, d: sizes.append(math.prod(s) * d.itemsize))
    return sum(sizes)
