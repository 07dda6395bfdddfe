# Built from the notebook A1/05_generation. Change it there, not here.
"""Generation: one token at a time, remembering the keys and values of those before it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gpt2lib.config import Config
from gpt2lib.data.guards import require_token_ids
from gpt2lib.data.sampling import Sampler
from gpt2lib.gpt2 import Tensors, activation_shapes, allocate, block_parameters, gpt2_forward
from gpt2lib.interfaces import Ops
from gpt2lib.plain import softmax, split_heads


def cache_shape(config: Config) -> tuple[int, ...]:
    """(L, 2, NH, P, HS): for each layer, every head's keys and then its values, by position."""
    return (config.L, 2, config.NH, config.P, config.C // config.NH)


def cached_attention(out: np.ndarray, cache: np.ndarray, qkv: np.ndarray, position: int) -> None:
    """Attention for one new token, which also stores its key and value for those to come.

    out:   (1, 1, C), written
    cache: (2, NH, P, HS), one layer's keys and values. Slots before `position` are filled,
           slot `position` is written, and later slots hold rubbish
    qkv:   (1, 1, 3C), of the token at `position`
    """
    _, NH, _, HS = cache.shape
    q, k, v = qkv.reshape(3, NH, HS)
    cache[0, :, position] = k
    cache[1, :, position] = v
    keys, values = cache[:, :, : position + 1]  # (NH, position + 1, HS): no future, so no mask
    scores = q[:, None] @ keys.swapaxes(-1, -2) / math.sqrt(HS)  # (NH, 1, position + 1)
    out[...] = (softmax(scores) @ values).reshape(out.shape)


def cached_step(
    logits: np.ndarray,
    cache: np.ndarray,
    params: Tensors,
    token: int,
    position: int,
    ops: Ops,
) -> None:
    """The forward pass for one more token, with `cached_attention` in place of attention.

    logits: (Vp,), written
    cache:  (L, 2, NH, P, HS), filled before slot `position`; that slot is written
    """
    x = (params["wte"][token] + params["wpe"][position]).reshape(1, 1, -1)  # (1, 1, C)
    C = x.shape[-1]
    ln, atty, branch = np.empty((3, 1, 1, C), x.dtype)
    qkv = np.empty((1, 1, 3 * C), x.dtype)
    fch, fch_gelu = np.empty((2, 1, 1, 4 * C), x.dtype)
    mean, rstd = np.empty((2, 1, 1), x.dtype)

    for layer in range(len(cache)):
        p = block_parameters(params, layer)
        ops.layernorm_forward(ln, mean, rstd, x, p["ln1w"], p["ln1b"])
        ops.matmul_forward(qkv, ln, p["qkvw"], p["qkvb"])
        cached_attention(atty, cache[layer], qkv, position)
        ops.matmul_forward(branch, atty, p["attprojw"], p["attprojb"])
        x += branch  # no backward pass follows, so nothing needs keeping

        ops.layernorm_forward(ln, mean, rstd, x, p["ln2w"], p["ln2b"])
        ops.matmul_forward(fch, ln, p["fcw"], p["fcb"])
        ops.gelu_forward(fch_gelu, fch)
        ops.matmul_forward(branch, fch_gelu, p["fcprojw"], p["fcprojb"])
        x += branch

    ops.layernorm_forward(ln, mean, rstd, x, params["lnfw"], params["lnfb"])
    ops.matmul_forward(logits[None, None], ln, params["wte"], None)


def prefill(
    logits: np.ndarray,
    cache: np.ndarray,
    config: Config,
    params: Tensors,
    context: Sequence[int],
    ops: Ops,
) -> None:
    """Fill the cache for a whole context in one ordinary forward pass.

    logits: (Vp,), written with those of the last token
    cache:  (L, 2, NH, P, HS), written up to the context's length
    """
    T = len(context)
    acts = allocate(activation_shapes(config, 1, T), cache.dtype)
    gpt2_forward(acts, params, np.array([context]), ops)
    _, k, v = np.split(acts["qkv"][:, 0], 3, axis=-1)  # (L, T, C): the layers act as a batch
    cache[:, 0, :, :T] = split_heads(k, config.NH)
    cache[:, 1, :, :T] = split_heads(v, config.NH)
    logits[...] = acts["logits"][0, -1]


def generate(
    config: Config,
    params: Tensors,
    prompt: Sequence[int],
    count: int,
    sampler: Sampler,
    ops: Ops,
) -> Iterator[int]:
    """Yield `count` token ids that continue the prompt, each as soon as it is chosen.

    The model sees at most P tokens. Of a longer prompt it reads the last P. When the context
    is full it keeps the newer half and reads that again, because every position has changed.
    """
    if len(prompt) == 0:
        raise ValueError("the prompt is empty; to start from nothing, give the end-of-text token")
    require_token_ids(np.asarray(prompt), config.V, "prompt")
    context = [int(token) for token in prompt[-config.P :]]
    cache = np.empty(cache_shape(config), params["wte"].dtype)
    logits = np.empty(config.Vp, cache.dtype)

    for produced in range(count):
        if produced == 0:
            prefill(logits, cache, config, params, context, ops)
        elif len(context) > config.P:
            context = context[-math.ceil(config.P / 2) :]
            prefill(logits, cache, config, params, context, ops)
        else:
            cached_step(logits, cache, params, context[-1], len(context) - 1, ops)
        context.append(sampler.sample(logits[: config.V]))  # never a padding id
        yield context[-1]
