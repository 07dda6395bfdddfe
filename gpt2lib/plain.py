# Built from the notebooks named below. Change it there, not here.
"""The plain operations, each forward and backward: numpy, in float32 or float64."""

import math

import numpy as np

# From A1/01_embeddings


def encoder_forward(out: np.ndarray, tokens: np.ndarray, wte: np.ndarray, wpe: np.ndarray) -> None:
    """Give each token the sum of its own embedding and its position's.

    out:    (B, T, C), written
    tokens: (B, T), integer ids
    wte:    (V, C), a row for each token of the vocabulary
    wpe:    (P, C), a row for each position; P >= T
    """
    T = tokens.shape[1]
    out[...] = wte[tokens] + wpe[:T]  # (B, T, C) + (T, C)


EPS = 1e-5  # added to the variance, so that a constant vector does not divide by zero


def layernorm_forward(
    out: np.ndarray,
    mean: np.ndarray,
    rstd: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
) -> None:
    """Normalise each token's channels to mean 0 and variance 1, then scale and shift them.

    out:          (B, T, C), written
    mean, rstd:   (B, T), written: each token's mean, and 1 / sqrt(its variance + EPS)
    x:            (B, T, C)
    weight, bias: (C,)
    """
    mean[...] = x.mean(axis=-1)
    centred = x - mean[..., None]  # (B, T, C)
    variance = (centred**2).mean(axis=-1)  # (B, T)
    rstd[...] = 1 / np.sqrt(variance + EPS)
    out[...] = centred * rstd[..., None] * weight + bias


# From A1/02_mlp


def matmul_forward(
    out: np.ndarray, x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None
) -> None:
    """A linear layer: each token's C channels become OC channels.

    out:    (B, T, OC), written
    x:      (B, T, C)
    weight: (OC, C), a row for each output channel
    bias:   (OC,), or None for a layer without one
    """
    rows = x.reshape(-1, x.shape[-1])  # (B*T, C): one large product beats B small ones
    out[...] = (rows @ weight.T).reshape(out.shape)
    if bias is not None:
        out += bias


GELU_SCALE = math.sqrt(2 / math.pi)  # gives the gate the slope of the normal CDF at zero
GELU_CUBIC = 0.044715  # fitted, to follow that curve away from zero


def gelu_forward(out: np.ndarray, x: np.ndarray) -> None:
    """GELU of each element, in the tanh form that GPT-2 was trained with.

    out: the shape of x, written; it may be x itself
    x:   any shape
    """
    inner = GELU_SCALE * (x + GELU_CUBIC * x * x * x)  # numpy's x**3 is much slower
    out[...] = 0.5 * x * (1 + np.tanh(inner))


def residual_forward(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Add a branch's result to the residual stream.

    out: (B, T, C), written
    a:   (B, T, C), the stream
    b:   (B, T, C), the branch's result
    """
    out[...] = a + b


# From A1/03_attention


def softmax(x: np.ndarray) -> np.ndarray:
    """Turn scores into weights that sum to 1 along the last axis. A score of -inf gets 0.

    x:       (..., N)
    returns: a new array of the same shape and dtype
    """
    # Subtracting the maximum changes nothing in exact arithmetic, and keeps exp from overflowing.
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def split_heads(x: np.ndarray, NH: int) -> np.ndarray:
    """Give each head its own HS = C / NH consecutive channels of every token.

    x:       (B, T, C)
    returns: (B, NH, T, HS)
    """
    B, T, C = x.shape
    return x.reshape(B, T, NH, C // NH).transpose(0, 2, 1, 3)


def merge_heads(x: np.ndarray) -> np.ndarray:
    """Lay each token's heads side by side: the inverse of `split_heads`.

    x:       (B, NH, T, HS)
    returns: (B, T, C), where C = NH * HS
    """
    B, NH, T, HS = x.shape
    return x.transpose(0, 2, 1, 3).reshape(B, T, NH * HS)


def attention_forward(out: np.ndarray, att: np.ndarray, qkv: np.ndarray) -> None:
    """In every head, each position takes a weighted mean of the values at and before it.

    out: (B, T, C), written
    att: (B, NH, T, T), written: att[b, h, t, s] is the weight that t gives to s, 0 for s > t
    qkv: (B, T, 3C): the queries, then the keys, then the values
    """
    _, NH, T, _ = att.shape
    q, k, v = (split_heads(part, NH) for part in np.split(qkv, 3, axis=-1))  # (B, NH, T, HS)
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])  # (B, NH, T, T)
    visible = np.tri(T, dtype=bool)  # (T, T): true where s <= t
    att[...] = softmax(np.where(visible, scores, -np.inf))
    out[...] = merge_heads(att @ v)


# From A1/04_gpt2


def crossentropy_forward(
    losses: np.ndarray, probs: np.ndarray, logits: np.ndarray, targets: np.ndarray, V: int
) -> None:
    """Softmax over the V real tokens, and minus the log of each target's probability.

    losses:  (B, T), written; finite even where the target's probability underflows to 0
    probs:   (B, T, Vp), written; 0 for the padding ids, V and above
    logits:  (B, T, Vp)
    targets: (B, T), integer ids below V
    """
    real = logits[..., :V]
    shifted = real - real.max(axis=-1, keepdims=True)  # (B, T, V)
    exponentials = np.exp(shifted)
    total = exponentials.sum(axis=-1)  # (B, T), between 1 and V
    probs[..., :V] = exponentials / total[..., None]
    probs[..., V:] = 0
    b, t = np.indices(targets.shape)
    losses[...] = np.log(total) - shifted[b, t, targets]


# From A2/01_chain_rule


def residual_backward(da: np.ndarray, db: np.ndarray, dout: np.ndarray) -> None:
    """Backward through out = a + b, where `a` is the residual stream and `b` a branch's result.

    da:   (B, T, C), accumulates
    db:   (B, T, C), overwritten
    dout: (B, T, C)
    """
    da += dout
    db[...] = dout


def gelu_backward(dx: np.ndarray, dout: np.ndarray, x: np.ndarray) -> None:
    """Backward through out = gelu(x), in the tanh form.

    dx:      overwritten
    dout, x: the same shape as dx, which may be any
    """
    tanh = np.tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x))
    inner_slope = GELU_SCALE * (1 + 3 * GELU_CUBIC * x * x)
    slope = 0.5 * (1 + tanh) + 0.5 * x * (1 - tanh * tanh) * inner_slope
    dx[...] = dout * slope


def matmul_backward(
    dx: np.ndarray,
    dweight: np.ndarray,
    dbias: np.ndarray | None,
    dout: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
) -> None:
    """Backward through out = x @ weight.T + bias.

    dx:      (B, T, C), overwritten
    dweight: (OC, C), accumulates
    dbias:   (OC,), accumulates; None if the layer has no bias
    dout:    (B, T, OC)
    x:       (B, T, C)
    weight:  (OC, C)
    """
    OC, C = weight.shape
    drows = dout.reshape(-1, OC)  # (B*T, OC)
    dx[...] = (drows @ weight).reshape(dx.shape)
    dweight += drows.T @ x.reshape(-1, C)  # the product sums over all B*T tokens
    if dbias is not None:
        dbias += drows.sum(axis=0)


def crossentropy_backward(
    dlogits: np.ndarray, probs: np.ndarray, targets: np.ndarray, scale: float
) -> None:
    """Backward through softmax and cross-entropy together, for loss = scale * losses.sum().

    dlogits: (B, T, Vp), overwritten
    probs:   (B, T, Vp), the softmax of the logits
    targets: (B, T), integer ids
    scale:   the weight of each token: 1 / (B * T) for the mean of one batch
    """
    b, t = np.indices(targets.shape)
    dlogits[...] = probs
    dlogits[b, t, targets] -= 1
    dlogits *= scale


def encoder_backward(
    dwte: np.ndarray, dwpe: np.ndarray, dout: np.ndarray, tokens: np.ndarray
) -> None:
    """Backward through out = wte[tokens] + wpe[:T].

    dwte:   (Vp, C), accumulates
    dwpe:   (P, C), accumulates; P >= T
    dout:   (B, T, C)
    tokens: (B, T), integer ids, which may repeat
    """
    T = tokens.shape[1]
    np.add.at(dwte, tokens, dout)  # `dwte[tokens] += dout` would count a repeated id once
    dwpe[:T] += dout.sum(axis=0)


# From A2/02_layernorm_attention


def layernorm_backward(
    dx: np.ndarray,
    dweight: np.ndarray,
    dbias: np.ndarray,
    dout: np.ndarray,
    mean: np.ndarray,
    rstd: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
) -> None:
    """Backward through out = (x - mean) * rstd * weight + bias, where mean and rstd depend on x.

    dx:             (B, T, C), accumulates, since x is the residual stream
    dweight, dbias: (C,), accumulate
    dout, x:        (B, T, C)
    mean, rstd:     (B, T), from the forward pass
    weight:         (C,)
    """
    norm = (x - mean[..., None]) * rstd[..., None]  # (B, T, C)
    dbias += dout.sum(axis=(0, 1))
    dweight += (dout * norm).sum(axis=(0, 1))

    dnorm = dout * weight
    through_mean = dnorm.mean(axis=-1, keepdims=True)  # (B, T, 1)
    through_variance = norm * (dnorm * norm).mean(axis=-1, keepdims=True)  # (B, T, C)
    dx += rstd[..., None] * (dnorm - through_mean - through_variance)


def softmax_backward(dout: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Backward through out = softmax(x), along the last axis. Returns dx.

    dout, out: (..., N), and so is dx
    """
    average = (dout * out).sum(axis=-1, keepdims=True)  # (..., 1)
    return out * (dout - average)


def attention_backward(
    dqkv: np.ndarray, dout: np.ndarray, att: np.ndarray, qkv: np.ndarray
) -> None:
    """Backward through causal multi-head attention.

    dqkv: (B, T, 3C), overwritten
    dout: (B, T, C)
    att:  (B, NH, T, T), from the forward pass: att[b, h, t, s] is the weight that t gave to s
    qkv:  (B, T, 3C): queries, keys and values, side by side
    """
    NH = att.shape[1]
    q, k, v = (split_heads(part, NH) for part in np.split(qkv, 3, axis=-1))  # (B, NH, T, HS)
    dheads = split_heads(dout, NH)  # (B, NH, T, HS)

    dv = att.swapaxes(-1, -2) @ dheads
    datt = dheads @ v.swapaxes(-1, -2)  # (B, NH, T, T)
    # A masked weight is 0, which makes its score's gradient 0: the mask needs no code here.
    dproducts = softmax_backward(datt, att) / math.sqrt(q.shape[-1])  # of q·k, before scaling
    dq = dproducts @ k
    dk = dproducts.swapaxes(-1, -2) @ q
    dqkv[...] = np.concatenate([merge_heads(dq), merge_heads(dk), merge_heads(dv)], axis=-1)


# From A2/03_training


def block_done(layer: int) -> None:
    """Told that a block's gradients are complete. A trainer puts its own in this one's place."""


def adamw_update(
    params: np.ndarray,
    m: np.ndarray,
    v: np.ndarray,
    grads: np.ndarray,
    t: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
) -> None:
    """Make update number t, counting from 1.

    params: (N,), updated in place
    m, v:   (N,), updated in place: the running means of the gradient and of its square
    grads:  (N,)
    """
    m[...] = beta1 * m + (1 - beta1) * grads
    v[...] = beta2 * v + (1 - beta2) * grads * grads
    # Having started at 0, both means are too small by a known factor.
    m_hat = m / (1 - beta1**t)
    v_hat = v / (1 - beta2**t)
    params -= lr * (m_hat / (np.sqrt(v_hat) + eps) + weight_decay * params)
