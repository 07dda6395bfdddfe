# Built from the notebook A2/04_fast_cpu. Change it there, not here.
"""Fused float32 kernels, for what waits on memory and what waits on exp. R stands for B*T."""

import math

import numpy as np
from numba import prange

from gpt2lib.jit import jit, parallel_jit
from gpt2lib.plain import EPS, GELU_CUBIC, GELU_SCALE


@parallel_jit
def adamw_kernel(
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
    """Make AdamW's update number t, counting from 1, in one parallel pass with no temporaries.

    params, m, v: (N,) float32, updated in place
    grads:        (N,) float32
    """
    # Whatever is the same for every parameter is worked out once, and then made float32.
    keep1, take1 = np.float32(beta1), np.float32(1 - beta1)
    keep2, take2 = np.float32(beta2), np.float32(1 - beta2)
    step = np.float32(lr / (1 - beta1**t))
    correction = np.float32(1 / (1 - beta2**t))
    decay, epsilon = np.float32(lr * weight_decay), np.float32(eps)
    for i in prange(len(params)):
        p, g = params[i], grads[i]
        mean = keep1 * m[i] + take1 * g
        square = keep2 * v[i] + take2 * g * g
        m[i], v[i] = mean, square
        params[i] = p - (step * mean / (np.sqrt(square * correction) + epsilon) + decay * p)


@parallel_jit
def layernorm_kernel(
    out: np.ndarray,
    mean: np.ndarray,
    rstd: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
) -> None:
    """out, x: (R, C).  mean, rstd: (R,). A row stays in the cache for all three loops."""
    R, C = x.shape
    for r in prange(R):
        total = squares = np.float32(0)
        for c in range(C):
            total += x[r, c]
        centre = np.float32(total / C)
        for c in range(C):
            squares += (x[r, c] - centre) * (x[r, c] - centre)
        scale = np.float32(1 / np.sqrt(squares / C + EPS))
        for c in range(C):
            out[r, c] = (x[r, c] - centre) * scale * weight[c] + bias[c]
        mean[r], rstd[r] = centre, scale


COLUMNS = 64  # a sum over rows is shared out by columns, this many to a task


@parallel_jit
def bias_backward_kernel(dbias: np.ndarray, dout: np.ndarray) -> None:
    """Add the rows of dout, (R, OC), to dbias."""
    R, OC = dout.shape
    for task in prange((OC + COLUMNS - 1) // COLUMNS):
        start, end = task * COLUMNS, (task + 1) * COLUMNS
        sums = dbias[start:end]
        for r in range(R):
            douts = dout[r, start:end]
            for c in range(len(sums)):
                sums[c] += douts[c]


@parallel_jit
def encoder_backward_kernel(
    dwte: np.ndarray, dwpe: np.ndarray, dout: np.ndarray, tokens: np.ndarray
) -> None:
    """dout: (B, T, C). Shared out by columns, because two rows may hold the same token."""
    B, T, C = dout.shape
    for task in prange((C + COLUMNS - 1) // COLUMNS):
        for b in range(B):
            for t in range(T):
                for c in range(task * COLUMNS, min((task + 1) * COLUMNS, C)):
                    dwte[tokens[b, t], c] += dout[b, t, c]
                    dwpe[t, c] += dout[b, t, c]


@parallel_jit
def layernorm_backward_kernel(
    dx: np.ndarray,
    dweight: np.ndarray,
    dbias: np.ndarray,
    dout: np.ndarray,
    mean: np.ndarray,
    rstd: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
) -> None:
    """dx, dout, x: (R, C).  mean, rstd: (R,). dx is shared out by rows, the others by columns."""
    R, C = x.shape
    for r in prange(R):
        centre, scale = mean[r], rstd[r]
        dnorm_sum = product_sum = np.float32(0)
        for c in range(C):
            dnorm = dout[r, c] * weight[c]
            dnorm_sum += dnorm
            product_sum += dnorm * (x[r, c] - centre) * scale
        dnorm_mean, product_mean = np.float32(dnorm_sum / C), np.float32(product_sum / C)
        for c in range(C):
            norm = (x[r, c] - centre) * scale
            dx[r, c] += scale * (dout[r, c] * weight[c] - dnorm_mean - norm * product_mean)

    for task in prange((C + COLUMNS - 1) // COLUMNS):
        start, end = task * COLUMNS, (task + 1) * COLUMNS
        dw, db = dweight[start:end], dbias[start:end]
        for row in range(R):
            douts, xs = dout[row, start:end], x[row, start:end]
            for c in range(len(dw)):
                dw[c] += douts[c] * (xs[c] - mean[row]) * rstd[row]
                db[c] += douts[c]


ZERO, ONE = np.float32(0), np.float32(1)
LN2, LOG2E = np.float32(math.log(2)), np.float32(1 / math.log(2))
EXP_LIMIT = np.float32(87)  # a little further, and float32 runs out of exponents
TAYLOR = tuple(np.float32(1 / math.factorial(n)) for n in range(7, -1, -1))
# Added to a small whole number k, this gives a float32 whose lowest bits are k + 127.
EXPONENT_SHIFTER = np.float32(2**23 + 127)


@jit
def exp(x: np.float32) -> np.float32:
    """e**x = 2**k * e**r, with a short series for e**r. Above 87 it stays e**87; below -87, 0."""
    x = EXP_LIMIT if x > EXP_LIMIT else x  # written so that a NaN passes through
    k = np.rint(x * LOG2E)
    r = x - k * LN2
    series = ZERO
    for coefficient in TAYLOR:
        series = series * r + coefficient
    # Writing k + 127 into a float32's exponent field makes 2**k.
    power = np.int32(np.float32(k + EXPONENT_SHIFTER).view(np.int32) << 23).view(np.float32)
    return ZERO if x < -EXP_LIMIT else series * power


# (1 + tanh(u)) / 2 is sigmoid(2u), so GELU is x * sigmoid(LINEAR * x + CUBIC * x**3).
LINEAR, CUBIC = np.float32(2 * GELU_SCALE), np.float32(2 * GELU_SCALE * GELU_CUBIC)


@parallel_jit
def gelu_kernel(out: np.ndarray, x: np.ndarray) -> None:
    """Both are flat."""
    for i in prange(len(x)):
        value = x[i]
        out[i] = value / (ONE + exp(-value * (LINEAR + CUBIC * value * value)))


@parallel_jit
def gelu_backward_kernel(dx: np.ndarray, dout: np.ndarray, x: np.ndarray) -> None:
    """All three are flat."""
    for i in prange(len(x)):
        value = x[i]
        sigmoid = ONE / (ONE + exp(-value * (LINEAR + CUBIC * value * value)))
        dinner = LINEAR + np.float32(3) * CUBIC * value * value
        dx[i] = dout[i] * sigmoid * (ONE + value * (ONE - sigmoid) * dinner)


@jit
def softmax_row(out: np.ndarray, x: np.ndarray, count: int) -> tuple[float, float]:
    """Softmax of x[:count], then zeros; out may be x. Returns the maximum and the denominator."""
    largest = x[0]
    for i in range(count):
        largest = x[i] if x[i] > largest else largest
    total = 0.0  # float64: a float32 total would drop most of a vocabulary's tiny terms
    for i in range(count):
        exponential = exp(x[i] - largest)
        out[i] = exponential
        total += np.float64(exponential)
    inverse = np.float32(1 / total)
    for i in range(count):
        out[i] *= inverse
    for i in range(count, len(out)):
        out[i] = ZERO
    return largest, total


@parallel_jit
def crossentropy_kernel(
    losses: np.ndarray, probs: np.ndarray, logits: np.ndarray, targets: np.ndarray, V: int
) -> None:
    """losses, targets: (R,).  probs, logits: (R, Vp). A row comes from memory once."""
    for r in prange(len(losses)):
        target_logit = logits[r, targets[r]]
        largest, total = softmax_row(probs[r], logits[r], V)
        losses[r] = math.log(total) - (target_logit - largest)


@jit
def take_head(x: np.ndarray, index: int, HS: int, scale: float) -> np.ndarray:
    """The index-th group of HS columns of x, (T, n*HS), scaled and made contiguous for BLAS."""
    head = np.empty((len(x), HS), np.float32)
    for t in range(len(x)):
        row = x[t, index * HS :]
        for i in range(HS):
            head[t, i] = row[i] * np.float32(scale)
    return head


@jit
def put_head(x: np.ndarray, index: int, head: np.ndarray) -> None:
    """Store head, (T, HS), as the index-th group of HS columns of x."""
    T, HS = head.shape
    for t in range(T):
        row = x[t, index * HS :]
        for i in range(HS):
            row[i] = head[t, i]


@parallel_jit
def attention_kernel(out: np.ndarray, att: np.ndarray, qkv: np.ndarray) -> None:
    """One task per head of each sequence; its (T, HS) pieces are small enough to stay in cache."""
    B, NH, T, _ = att.shape
    HS = out.shape[2] // NH
    for task in prange(B * NH):
        b, h = divmod(np.int64(task), NH)
        q = take_head(qkv[b], h, HS, 1 / math.sqrt(HS))
        k = take_head(qkv[b], NH + h, HS, 1.0)
        v = take_head(qkv[b], 2 * NH + h, HS, 1.0)
        scores = np.dot(q, k.T)  # (T, T)
        for t in range(T):
            softmax_row(att[b, h, t], scores[t], t + 1)
        put_head(out[b], h, np.dot(att[b, h], v))


@parallel_jit
def attention_backward_kernel(
    dqkv: np.ndarray, dout: np.ndarray, att: np.ndarray, qkv: np.ndarray
) -> None:
    """The same tasks. Each owns its head's columns of dqkv."""
    B, NH, T, _ = att.shape
    HS = dout.shape[2] // NH
    for task in prange(B * NH):
        b, h = divmod(np.int64(task), NH)
        q = take_head(qkv[b], h, HS, 1 / math.sqrt(HS))
        k = take_head(qkv[b], NH + h, HS, 1 / math.sqrt(HS))
        v = take_head(qkv[b], 2 * NH + h, HS, 1.0)
        dhead, weights = take_head(dout[b], h, HS, 1.0), att[b, h]
        dscores = np.dot(dhead, v.T)  # (T, T): datt, until the loop takes it through the softmax
        for t in range(T):
            expected = ZERO
            for s in range(t + 1):
                expected += weights[t, s] * dscores[t, s]
            for s in range(T):
                dscores[t, s] = weights[t, s] * (dscores[t, s] - expected)
        put_head(dqkv[b], h, np.dot(dscores, k))
        put_head(dqkv[b], NH + h, np.dot(dscores.T, q))
        put_head(dqkv[b], 2 * NH + h, np.dot(weights.T, dhead))
