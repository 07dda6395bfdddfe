"""The suspect of labs/01_will_not_learn: a correct attention layer, called in the wrong way."""

from collections.abc import Callable

import numpy as np

from gpt2course.lessons.common.lab_bench import tiny_model
from gpt2lib.config import Config
from gpt2lib.cpu import GPT2

Layer = Callable[[np.ndarray, np.ndarray | None], np.ndarray]
Caller = Callable[[np.ndarray, Layer], np.ndarray]


def _heads(x: np.ndarray, parts: int, NH: int) -> np.ndarray:
    """(T, B, parts * C) as (parts, B, NH, T, HS)."""
    return x.reshape(*x.shape[:2], parts, NH, -1).transpose(2, 1, 3, 0, 4)


def _sequence_first(parts: list[np.ndarray]) -> np.ndarray:
    """The inverse of `_heads`."""
    joined = np.stack(parts).transpose(3, 1, 0, 2, 4)
    return joined.reshape(*joined.shape[:2], -1)


def _weights(q: np.ndarray, k: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    from gpt2lib.plain import softmax

    likeness = np.matmul(q * q.shape[-1] ** -0.5, k.transpose(0, 1, 3, 2))
    if mask is not None:
        likeness[:, :, mask] = -np.inf
    return softmax(likeness)


def sequence_first_attention(x: np.ndarray, mask: np.ndarray | None, NH: int) -> np.ndarray:
    """(T, B, 3C) to (T, B, C). Where mask[t, s] is True, t may not look at s."""
    q, k, v = _heads(x, 3, NH)
    return _sequence_first([_weights(q, k, mask) @ v])


def sequence_first_gradient(x: np.ndarray, mask: np.ndarray | None, NH: int) -> np.ndarray:
    """(T, B, 4C), the input and then the output's gradient, to the input's gradient."""
    from gpt2lib.plain import softmax_backward

    q, k, v, above = _heads(x, 4, NH)
    weights = _weights(q, k, mask)
    below = softmax_backward(above @ v.transpose(0, 1, 3, 2), weights) * q.shape[-1] ** -0.5
    flipped = [array.transpose(0, 1, 3, 2) for array in (below, weights)]
    return _sequence_first([below @ k, flipped[0] @ q, flipped[1] @ above])


def model_with(config: Config, caller: Caller) -> GPT2:
    """A model whose attention is `caller(qkv, layer)`.

    A caller only rearranges rows, so the same one can take the gradient through the layer.
    """

    def forward(out: np.ndarray, att: np.ndarray, qkv: np.ndarray) -> None:
        out[...] = caller(qkv, lambda x, mask: sequence_first_attention(x, mask, config.NH))

    def backward(dqkv: np.ndarray, dout: np.ndarray, att: np.ndarray, qkv: np.ndarray) -> None:
        both = np.concatenate([qkv, dout], axis=-1)
        dqkv[...] = caller(both, lambda x, mask: sequence_first_gradient(x, mask, config.NH))

    return tiny_model(config, attention_forward=forward, attention_backward=backward)


def suspect(config: Config) -> GPT2:
    """The colleague's model."""
    return model_with(config, lambda qkv, layer: layer(qkv, None))


def second_attempt(config: Config) -> GPT2:
    """The colleague's model, with the first of its two bugs mended."""
    return model_with(config, lambda qkv, layer: layer(qkv.swapaxes(0, 1), None).swapaxes(0, 1))
