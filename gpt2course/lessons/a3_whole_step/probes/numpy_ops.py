"""A block's operations in numpy, with the signatures of the device's `Ops`: nothing to compile."""

import numpy as np

__all__ = [
    "attention_backward",
    "attention_forward",
    "gelu_backward",
    "gelu_forward",
    "layernorm_backward",
    "layernorm_forward",
    "matmul_backward",
    "matmul_forward",
    "residual_layernorm_forward",
]

Array = np.ndarray


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def matmul_forward(out: Array, x: Array, weight: Array, bias: Array | None) -> None:
    out[...] = x @ weight.T + (0 if bias is None else bias)


def matmul_backward(
    dx: Array, dweight: Array, dbias: Array | None, dout: Array, x: Array, weight: Array
) -> None:
    if dbias is not None:
        dbias += _rows(dout).sum(axis=0)
    dx[...] = dout @ weight
    dweight += _rows(dout).T @ _rows(x)


def _tanh(x: Array) -> Array:
    return np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))


def gelu_forward(out: Array, x: Array) -> None:
    out[...] = 0.5 * x * (1 + _tanh(x))


def gelu_backward(dx: Array, dout: Array, x: Array) -> None:
    inner_slope = (2 / np.pi) ** 0.5 * (1 + 3 * 0.044715 * x**2)
    dx[...] = dout * 0.5 * (1 + _tanh(x) + x * (1 - _tanh(x) ** 2) * inner_slope)


def layernorm_forward(
    out: Array, mean: Array, rstd: Array, x: Array, weight: Array, bias: Array
) -> None:
    mean[...], rstd[...] = x.mean(axis=-1), (x.var(axis=-1) + 1e-5) ** -0.5
    out[...] = (x - mean[..., None]) * rstd[..., None] * weight + bias


def residual_layernorm_forward(
    total: Array,
    out: Array,
    mean: Array,
    rstd: Array,
    x: Array,
    branch: Array,
    weight: Array,
    bias: Array,
) -> None:
    total[...] = x + branch
    layernorm_forward(out, mean, rstd, total, weight, bias)


def layernorm_backward(
    dx: Array,
    dweight: Array,
    dbias: Array,
    dout: Array,
    mean: Array,
    rstd: Array,
    x: Array,
    weight: Array,
) -> None:
    normed, dnormed = (x - mean[..., None]) * rstd[..., None], dout * weight
    dweight += _rows(dout * normed).sum(axis=0)
    dbias += _rows(dout).sum(axis=0)
    along = (dnormed * normed).mean(axis=-1, keepdims=True)
    dx += (dnormed - dnormed.mean(axis=-1, keepdims=True) - normed * along) * rstd[..., None]


def _heads(x: Array, lse: Array) -> Array:
    B, NH, T = lse.shape
    return x.reshape(B, T, NH, -1).swapaxes(1, 2)


def _scores(qkv: Array, lse: Array) -> tuple[Array, Array, Array, Array]:
    q, k, v = (_heads(part, lse) for part in np.split(qkv, 3, axis=-1))
    scores = q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5
    return np.where(np.tri(lse.shape[-1], dtype=bool), scores, -np.inf), q, k, v


def attention_forward(out: Array, lse: Array, qkv: Array) -> None:
    scores, _, _, v = _scores(qkv, lse)
    lse[...] = np.logaddexp.reduce(scores, axis=-1)
    out[...] = (np.exp(scores - lse[..., None]) @ v).swapaxes(1, 2).reshape(out.shape)


def attention_backward(dqkv: Array, dout: Array, out: Array, lse: Array, qkv: Array) -> None:
    scores, q, k, v = _scores(qkv, lse)
    weights, dheads = np.exp(scores - lse[..., None]), _heads(dout, lse)
    delta = (dheads * _heads(out, lse)).sum(axis=-1, keepdims=True)
    dscores = weights * (dheads @ v.swapaxes(-1, -2) - delta) / q.shape[-1] ** 0.5
    parts = dscores @ k, dscores.swapaxes(-1, -2) @ q, weights.swapaxes(-1, -2) @ dheads
    dqkv[...] = np.concatenate([x.swapaxes(1, 2).reshape(out.shape) for x in parts], axis=-1)
