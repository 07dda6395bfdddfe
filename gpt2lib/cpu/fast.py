"""The fast operations: fused numba kernels, and BLAS for the matrix products.

The names, signatures and meanings are those of `gpt2lib.plain`. Arrays must be contiguous
float32. Kernels do not check indices: `GPT2` validates the tokens before they get here.
"""

from contextlib import AbstractContextManager
from typing import cast

import numpy as np
from llvmlite.binding import add_symbol
from numba import get_num_threads, prange, types
from numba.extending import get_cython_function_address
from threadpoolctl import ThreadpoolController

from gpt2lib.cpu.kernels import (
    adamw_kernel,
    attention_backward_kernel,
    attention_kernel,
    bias_backward_kernel,
    crossentropy_kernel,
    encoder_backward_kernel,
    gelu_backward_kernel,
    gelu_kernel,
    layernorm_backward_kernel,
    layernorm_kernel,
)
from gpt2lib.jit import jit, parallel_jit
from gpt2lib.plain import block_done as block_done


def _checked(x: np.ndarray) -> np.ndarray:
    # Reshaping any other array could make a copy, and the result would be lost with it.
    if x.dtype != np.float32 or not x.flags.c_contiguous:
        raise ValueError(
            "the fast operations need contiguous float32 arrays; the plain ones take any"
        )
    return x


def _flat(x: np.ndarray) -> np.ndarray:
    return _checked(x).reshape(-1)


def _rows(x: np.ndarray) -> np.ndarray:
    return _checked(x).reshape(-1, x.shape[-1])


def encoder_forward(out: np.ndarray, tokens: np.ndarray, wte: np.ndarray, wpe: np.ndarray) -> None:
    encoder_kernel(_checked(out), tokens, wte, wpe)


def encoder_backward(
    dwte: np.ndarray, dwpe: np.ndarray, dout: np.ndarray, tokens: np.ndarray
) -> None:
    encoder_backward_kernel(dwte, dwpe, _checked(dout), tokens)


def layernorm_forward(
    out: np.ndarray,
    mean: np.ndarray,
    rstd: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
) -> None:
    layernorm_kernel(_rows(out), _flat(mean), _flat(rstd), _rows(x), weight, bias)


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
    layernorm_backward_kernel(
        _rows(dx), dweight, dbias, _rows(dout), _flat(mean), _flat(rstd), _rows(x), weight
    )


def matmul_forward(
    out: np.ndarray, x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None
) -> None:
    out, x = _rows(out), _rows(x)
    if len(x) == 1 and weight.shape == (out.size, x.size):
        matvec_kernel(out[0], x[0], weight)
        if bias is not None:
            out += bias
        return
    if bias is not None:
        bias_kernel(out, bias.reshape(out.shape[1]))
    product(out, x, weight.T, accumulate=bias is not None)


def matmul_backward(
    dx: np.ndarray,
    dweight: np.ndarray,
    dbias: np.ndarray | None,
    dout: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
) -> None:
    dout = _rows(dout)
    if dbias is not None:
        bias_backward_kernel(dbias, dout)
    product(_rows(dx), dout, weight)
    product(dweight, dout.T, _rows(x), accumulate=True)


def attention_forward(out: np.ndarray, att: np.ndarray, qkv: np.ndarray) -> None:
    with one_blas_thread():
        attention_kernel(_checked(out), _checked(att), _checked(qkv))


def attention_backward(
    dqkv: np.ndarray, dout: np.ndarray, att: np.ndarray, qkv: np.ndarray
) -> None:
    with one_blas_thread():
        attention_backward_kernel(_checked(dqkv), _checked(dout), _checked(att), _checked(qkv))


def gelu_forward(out: np.ndarray, x: np.ndarray) -> None:
    gelu_kernel(_flat(out), _flat(x))


def gelu_backward(dx: np.ndarray, dout: np.ndarray, x: np.ndarray) -> None:
    gelu_backward_kernel(_flat(dx), _flat(dout), _flat(x))


def residual_forward(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    np.add(a, b, out=out)  # already one pass: there is nothing to fuse


def residual_backward(da: np.ndarray, db: np.ndarray, dout: np.ndarray) -> None:
    residual_backward_kernel(_flat(da), _flat(db), _flat(dout))


def crossentropy_forward(
    losses: np.ndarray, probs: np.ndarray, logits: np.ndarray, targets: np.ndarray, V: int
) -> None:
    crossentropy_kernel(_flat(losses), _rows(probs), _rows(logits), targets.ravel(), V)


def crossentropy_backward(
    dlogits: np.ndarray, probs: np.ndarray, targets: np.ndarray, scale: float
) -> None:
    crossentropy_backward_kernel(_rows(dlogits), _rows(probs), targets.ravel(), np.float32(scale))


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
    adamw_kernel(
        _flat(params), _flat(m), _flat(v), _flat(grads), t, lr, beta1, beta2, eps, weight_decay
    )


# The kernels that are one plain loop each; `gpt2lib.cpu.kernels` has the others. R stands for B*T.
# Every output has one owner, so there are no races and results repeat exactly.


@parallel_jit
def bias_kernel(out: np.ndarray, bias: np.ndarray) -> None:
    """Start every row of out, (R, OC), as the bias. The product is then added on top."""
    for r in prange(len(out)):
        for c in range(len(bias)):
            out[r, c] = bias[c]


@parallel_jit
def matvec_kernel(out: np.ndarray, x: np.ndarray, weight: np.ndarray) -> None:
    """out = weight @ x for one row, as in generation: (OC,), (C,) and (OC, C).

    BLAS would first copy the weights into tiles, which pays only if they are used many times.
    """
    OC, C = weight.shape
    for o in prange(OC):
        total = np.float32(0)
        for c in range(C):
            total += weight[o, c] * x[c]
        out[o] = total


@parallel_jit
def residual_backward_kernel(da: np.ndarray, db: np.ndarray, dout: np.ndarray) -> None:
    """All three are flat."""
    for i in prange(len(dout)):
        da[i] += dout[i]
        db[i] = dout[i]


@parallel_jit
def encoder_kernel(out: np.ndarray, tokens: np.ndarray, wte: np.ndarray, wpe: np.ndarray) -> None:
    """out: (B, T, C).  tokens: (B, T)."""
    B, T, C = out.shape
    for t in prange(T):
        for b in range(B):
            embedding = wte[tokens[b, t]]
            for c in range(C):
                out[b, t, c] = embedding[c] + wpe[t, c]


@parallel_jit
def crossentropy_backward_kernel(
    dlogits: np.ndarray, probs: np.ndarray, targets: np.ndarray, scale: np.float32
) -> None:
    """dlogits, probs: (R, Vp).  targets: (R,)."""
    R, Vp = probs.shape
    for r in prange(R):
        for i in range(Vp):
            dlogits[r, i] = probs[r, i] * scale
        dlogits[r, targets[r]] = (probs[r, targets[r]] - np.float32(1)) * scale


# Matrix products. Left alone, BLAS and numba each keep a pool of threads that spin while they wait
# for work, so each pool takes the cores from the other. Here BLAS is held to one thread, and every
# one of numba's threads calls it for its own share of the product.


# numpy's matmul cannot add to its output; sgemm can. SciPy exports it, and numba's np.dot uses the
# same library. Calling by name rather than by address lets the compiled code be cached.
add_symbol("gpt2lib_sgemm", get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))
SGEMM = types.ExternalFunction("gpt2lib_sgemm", types.void(*[types.voidptr] * 13))
LIBRARIES = ThreadpoolController().select(user_api="blas")
AS_STORED, TRANSPOSED = ord("N"), ord("T")


def one_blas_thread() -> AbstractContextManager[object]:
    """Within this context, BLAS works on the thread that calls it."""
    return cast(AbstractContextManager[object], LIBRARIES.limit(limits=1))


def product(out: np.ndarray, a: np.ndarray, b: np.ndarray, accumulate: bool = False) -> None:
    """out = a @ b, or out += a @ b, with no temporary.

    out: (M, N), contiguous.  a: (M, K) and b: (K, N), each contiguous or the transpose of such.
    """
    # BLAS is given bare addresses, so a mistake here would be a crash and not an exception.
    if a.shape[1] != b.shape[0] or out.shape != (a.shape[0], b.shape[1]):
        raise ValueError(f"cannot multiply {a.shape} by {b.shape} into {out.shape}")
    if any(matrix.dtype != np.float32 for matrix in (out, a, b)):
        raise ValueError("the fast operations need float32 arrays; the plain ones take float64")
    if not (out.flags.c_contiguous and a.flags.forc and b.flags.forc):
        raise ValueError("the fast operations need contiguous arrays")
    with one_blas_thread():
        _shared_product(out, a, b, float(accumulate), get_num_threads())


@parallel_jit
def _shared_product(out: np.ndarray, a: np.ndarray, b: np.ndarray, beta: float, parts: int) -> None:
    # Cutting the longer side of `out` means that only the smaller operand is read by all threads.
    M, N = out.shape
    size = -(-max(M, N) // parts)
    for part in prange(parts):
        start, end = part * size, (part + 1) * size
        if M > N:
            _sgemm(out[start:end, 0:], a[start:end, 0:], b[0:, 0:], beta)
        else:
            _sgemm(out[0:, start:end], a[0:, 0:], b[0:, start:end], beta)


@jit
def _layout(matrix: np.ndarray) -> tuple[int, int]:
    """Whether the matrix is stored transposed, and how many numbers apart its stored rows lie."""
    if matrix.strides[1] == 4:
        return AS_STORED, max(matrix.strides[0] // 4, matrix.shape[1])
    return TRANSPOSED, max(matrix.strides[1] // 4, matrix.shape[0])


@jit
def _sgemm(out: np.ndarray, a: np.ndarray, b: np.ndarray, beta: float) -> None:
    """out = a @ b + beta * out. BLAS stores matrices by column, so it is asked for b.T @ a.T."""
    (M, N), K = out.shape, a.shape[1]
    if M == 0 or N == 0:
        return
    (a_order, lda), (b_order, ldb) = _layout(a), _layout(b)
    # Fortran takes every argument by address.
    orders = np.array([b_order, a_order], np.uint8)
    sizes = np.array([N, M, K, ldb, lda, max(out.strides[0] // 4, N)], np.int32)
    factors = np.array([1.0, beta], np.float32)
    SGEMM(
        orders[0:].ctypes, orders[1:].ctypes,
        sizes[0:].ctypes, sizes[1:].ctypes, sizes[2:].ctypes,
        factors[0:].ctypes, b.ctypes, sizes[3:].ctypes, a.ctypes, sizes[4:].ctypes,
        factors[1:].ctypes, out.ctypes, sizes[5:].ctypes,
    )  # fmt: skip
