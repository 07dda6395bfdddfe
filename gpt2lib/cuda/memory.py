"""A training step's buffers, how much GPU memory they take, and what to do when there is less."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpt2lib.architecture import parameter_count, shapes_of
from gpt2lib.arrays import Array
from gpt2lib.config import Config, LlamaConfig
from gpt2lib.cuda.device import OutOfMemory

Tensors = dict[str, Array]
Allocate = Callable[[tuple[int, ...], np.dtype], Array]
FLOAT32 = np.dtype(np.float32)
GIB = 2**30


class Buffers(NamedTuple):
    acts: Tensors  # outside the blocks
    blocks: list[Tensors]  # a name in two blocks may be one array
    dacts: Tensors  # gradients, shared by all blocks


def allocate(
    config: Config, B: int, T: int, dtype: np.dtype, recompute: int, new: Allocate
) -> Buffers:
    """With recompute 1 all blocks share the output of GELU or SwiGLU; with 2, the norms' too."""
    L, C = config.L, config.C
    if isinstance(config, LlamaConfig):
        keys, F = config.NKV * config.HS, config.F
        widths = {"qkv": C + 2 * keys, "fch": 2 * F} | ({"qk": C + keys} if config.qk_norm else {})
        bent, statistics, gradients = "fch_swiglu", ["rstd"], ["qkv", "fch", "fch_swiglu"]
    else:
        widths, F = {"qkv": 3 * C, "fch": 4 * C}, 4 * C
        bent, statistics, gradients = "fch_gelu", ["mean", "rstd"], ["qkv", "fch"]

    def wide(width: int = C) -> Array:
        return new((B, T, width), dtype)

    def for_each_block(width: int, shared: bool) -> list[Array]:
        return [wide(width)] * L if shared else [wide(width) for _ in range(L)]

    stream, branch = [wide() for _ in range(2 * L + 1)], wide()
    hidden = for_each_block(F, shared=recompute >= 1)
    ln1, ln2 = (for_each_block(C, shared=recompute >= 2) for _ in range(2))
    # In the order in which they run: each block's two, and then the final one.
    normed = [*(array for pair in zip(ln1, ln2, strict=True) for array in pair), wide()]
    stats = [{kind: new((B, T), FLOAT32) for kind in statistics} for _ in normed]

    def norm(name: str, i: int) -> Tensors:
        return {name: normed[i]} | {f"{name}_{kind}": array for kind, array in stats[i].items()}

    blocks = [
        dict(zip(("x", "middle", "out"), stream[2 * layer : 2 * layer + 3], strict=True))
        | {name: wide(width) for name, width in widths.items()}
        | {"atty": wide(), "lse": new((B, config.NH, T), FLOAT32)}
        | {"branch": branch, bent: hidden[layer]}
        | norm("ln1", 2 * layer)
        | norm("ln2", 2 * layer + 1)
        | norm("next_ln", 2 * layer + 2)
        for layer in range(L)
    ]
    acts = norm("lnf", 2 * L)
    acts |= {"logits": new((B, T, config.Vp), dtype), "losses": new((B, T), FLOAT32)}
    # `branch` is dead once the forward pass ends, and the two narrow gradients are never both live.
    dacts = {"stream": wide(), "ln": branch, "atty": branch}
    dacts |= {name: wide(widths.get(name, F)) for name in gradients}
    return Buffers(acts, blocks, dacts)


def activation_bytes(config: Config, B: int, T: int, dtype: np.dtype, recompute: int) -> int:
    sizes: list[int] = []
    allocate(
        config,
        B,
        T,
        dtype,
        recompute,
        lambda s, d: sizes.append(math.prod(s) * np.dtype(d).itemsize),
    )
    return sum(sizes)


def state_bytes(config: Config, dtype: np.dtype, optimiser: bool = True) -> int:
    """Masters, gradients and two moments in float32; in bf16, the weights as well."""
    each = (16 if dtype == np.float32 else 18) if optimiser else 4 + np.dtype(dtype).itemsize
    return parameter_count(config) * each


def fp8_bytes(config: Config, tokens: int) -> int:
    """A byte for each linear layer's weights and inputs, and two casts of the widest on the way."""
    matrices = [shape for shape in shapes_of(config).values() if len(shape) == 3]
    kept = sum(L * inputs * (outputs + tokens) for L, outputs, inputs in matrices)
    return kept + 2 * 2 * tokens * max(max(shape[1:]) for shape in matrices)


def batch_bytes(
    config: Config, B: int, T: int, dtype: np.dtype, recompute: int, fp8: bool = False
) -> int:
    """The activations, and an allowance for partial sums and the libraries' workspaces."""
    passing = (128 << 20) + 2 * B * T * config.C * 4 + (fp8_bytes(config, B * T) if fp8 else 0)
    if isinstance(config, LlamaConfig) and config.NKV < config.NH:
        passing += 2 * B * T * 3 * config.C * np.dtype(dtype).itemsize  # see heads.ungrouped
    # cuDNN's deterministic backward pass takes an attention matrix, and borrows the logits for it.
    if dtype != np.float32 and config.Vp <= config.NH * T + 2 * config.C:
        passing += B * config.NH * T * T * np.dtype(dtype).itemsize
    return activation_bytes(config, B, T, dtype, recompute) + passing


def largest_batch(
    config: Config, T: int, dtype: np.dtype, recompute: int, room: int, fp8: bool = False
) -> int:
    """The largest B whose `batch_bytes` fit in `room`; 0 if none does."""
    one, two = (batch_bytes(config, B, T, dtype, recompute, fp8) for B in (1, 2))
    return max(0, 1 + (room - one) // (two - one))


def model_too_large(config: Config, needed: int, room: int) -> OutOfMemory:
    return OutOfMemory(
        f"the weights, gradients and optimiser of this model (L={config.L}, C={config.C}) need "
        f"{needed / GIB:.2f} GiB of GPU memory before any batch, and "
        f"{room / GIB:.2f} GiB is free. Lower L or C, or close other programs that use the GPU"
    )


def batch_too_large(
    config: Config, B: int, T: int, dtype: np.dtype, recompute: int, room: int, fp8: bool = False
) -> OutOfMemory:
    """`room` is what is free beside the model."""
    state, batch = state_bytes(config, dtype), batch_bytes(config, B, T, dtype, recompute, fp8)
    fits = min(largest_batch(config, T, dtype, recompute, room, fp8), B - 1)
    advice = f"Lower B to {fits} and accumulate gradients" if fits else "Lower T"
    for level in range(recompute + 1, 3):
        if batch_bytes(config, B, T, dtype, level) <= room:
            advice += f", or set recompute={level}"
            break
    return OutOfMemory(
        f"B={B}, T={T} needs {(state + batch) / GIB:.2f} GiB of GPU memory ({state / GIB:.2f} for "
        f"the model, {batch / GIB:.2f} for the batch), and {(state + room) / GIB:.2f} GiB is "
        f"available. {advice}"
    )
