"""Experiments on the kernels that memory holds back. Each array is far larger than the cache.

The FLOPs are rough counts for each element, good enough to place a kernel on the roofline.
"""

from collections.abc import Callable, Iterator
from typing import Any

import cupy
import numpy as np

from gpt2course.course.recordings import Measurement
from gpt2course.lessons.common.gpu.timing import fitting, normal, real, seconds

C, V, VP, TOKENS, PARAMETERS = 768, 50257, 50304, 32768, 124_475_904


def _timed(label: str, work: Callable[[], object], moved: list[Any], flops: int) -> Measurement:
    return Measurement(label, seconds(work), sum(array.nbytes for array in moved), flops)


def _rows(count: int) -> list[Any]:
    """Arrays of (N, C), each with as many elements as the MLP's widest at B=32, T=1024."""
    N = fitting(4 * TOKENS, count * C * real().itemsize)
    return [normal(N, C) for _ in range(count)]


def _one_thread_for(per_thread: int, name: str, *arrays: Any) -> Callable[[], object]:
    from gpt2lib.cuda.launch import blocks_for, launch

    n = arrays[0].size
    return lambda: launch(name, blocks_for(n, 256 * per_thread), 256, (*arrays, n))


def residual() -> Iterator[Measurement]:
    from gpt2lib.cuda.elementwise import residual_forward

    arrays = _rows(3)
    n = arrays[0].size
    yield _timed("coalesced", _one_thread_for(1, "residual_forward", *arrays), arrays, n)
    yield _timed("vectorised", lambda: residual_forward(*arrays), arrays, n)


def gelu() -> Iterator[Measurement]:
    from gpt2lib.cuda.elementwise import gelu_backward, gelu_forward

    out, x, dout = _rows(3)
    yield _timed("naive", _one_thread_for(32, "gelu_in_runs", out, x), [out, x], 8 * x.size)
    yield _timed("coalesced", _one_thread_for(1, "gelu_coalesced", out, x), [out, x], 8 * x.size)
    yield _timed("vectorised", lambda: gelu_forward(out, x), [out, x], 8 * x.size)
    yield _timed("backward", lambda: gelu_backward(out, dout, x), [out, dout, x], 18 * x.size)


def _statistics(x: Any) -> tuple[Any, Any]:
    return normal(len(x), dtype=np.float32), normal(len(x), dtype=np.float32)


def layernorm() -> Iterator[Measurement]:
    from gpt2lib.cuda.launch import blocks_for, launch
    from gpt2lib.cuda.layernorm import layernorm_forward

    out, x = _rows(2)
    N, w, b, stats, flops = len(x), normal(C), normal(C), _statistics(x), 8 * x.size
    args = out, x, w, b, N, C
    versions = {
        "naive": lambda: launch("layernorm_per_thread", blocks_for(N, 256), 256, args),
        "coalesced": lambda: launch("layernorm_per_warp", blocks_for(N, 8), 256, args),
        "vectorised": lambda: layernorm_forward(out, *stats, x, w, b),
    }
    yield from (_timed(label, work, [out, x], flops) for label, work in versions.items())


def residual_layernorm() -> Iterator[Measurement]:
    from gpt2lib.cuda.elementwise import residual_forward
    from gpt2lib.cuda.layernorm import layernorm_forward, residual_layernorm_forward

    arrays = total, out, x, branch = _rows(4)
    w, b, stats = normal(C), normal(C), _statistics(x)

    def apart() -> None:
        residual_forward(total, x, branch)
        layernorm_forward(out, *stats, total, w, b)

    def fused() -> None:
        residual_layernorm_forward(total, out, *stats, x, branch, w, b)

    yield _timed("two kernels", apart, arrays, 9 * x.size)
    yield _timed("fused", fused, arrays, 9 * x.size)


def layernorm_backward() -> Iterator[Measurement]:
    from gpt2lib.cuda.layernorm import layernorm_backward as backward

    dx, dout, x = _rows(3)
    dw, db = cupy.zeros((2, C), np.float32)
    args = dx, dw, db, dout, *_statistics(x), x, normal(C)
    yield _timed("backward", lambda: backward(*args), [dx, dx, dout, x], 14 * x.size)


def bias_backward() -> Iterator[Measurement]:
    from gpt2lib.cuda.matmul import bias_backward as backward

    dout, dbias = _rows(1)[0].reshape(-1, 4 * C), cupy.zeros(4 * C, np.float32)
    yield _timed("bias gradient", lambda: backward(dbias, dout), [dout], dout.size)


def encoder() -> Iterator[Measurement]:
    """Token ids follow Zipf's law, as words do. Each table row that is used counts once."""
    from gpt2lib.cuda.encoder import encoder_backward, encoder_forward, group_by_token

    odds = 1 / np.arange(1, V + 1)
    B = fitting(32, 1024 * C * real().itemsize + (4 << 20))
    tokens = np.random.default_rng(0).choice(V, (B, 1024), p=odds / odds.sum()).astype(np.int32)
    out, wte, wpe, ids = normal(B, 1024, C), normal(V, C), normal(1024, C), cupy.asarray(tokens)
    used = len(np.unique(tokens))
    moved = [out, wte[:used], wpe]
    yield _timed("forward", lambda: encoder_forward(out, ids, wte, wpe), moved, out.size)
    dwte, dwpe = cupy.zeros((V, C), np.float32), cupy.zeros((1024, C), np.float32)
    args = dwte, dwpe, out, *map(cupy.asarray, group_by_token(tokens, V))
    moved = [out, *2 * [dwte[:used], dwpe]]
    yield _timed("backward", lambda: encoder_backward(*args), moved, 2 * out.size)


def classifier() -> Iterator[Measurement]:
    from gpt2lib.cuda.classifier import classifier as run

    N = fitting(TOKENS // 4, VP * real().itemsize)
    logits, losses = normal(N, VP), cupy.empty(N, np.float32)
    targets = cupy.asarray(np.random.default_rng(0).integers(0, V, N, dtype=np.int32))

    def fused() -> None:
        run(losses, logits, targets, V, scale=1.0)

    def apart() -> None:
        run(losses, logits, targets, V)
        fused()

    yield _timed("loss, then gradient", apart, [logits, logits], 8 * logits.size)
    yield _timed("fused", fused, [logits, logits], 8 * logits.size)


def optimiser() -> Iterator[Measurement]:
    from gpt2lib.cuda.launch import launch
    from gpt2lib.cuda.optimiser import NORM_BLOCKS, adamw
    from gpt2lib.interfaces import AdamW, OptimiserState

    n = fitting(PARAMETERS, 20)
    masters, m, v, grads = (normal(n, dtype=np.float32) for _ in range(4))
    v *= v
    args = cupy.empty(NORM_BLOCKS, np.float32), grads, n
    yield _timed("norm", lambda: launch("sum_of_squares", NORM_BLOCKS, 256, args), [grads], 2 * n)
    state = OptimiserState(normal(n), masters, m, v, grads)
    settings, moved = AdamW(1e-4, 0.9, 0.95, 1e-8, 0.1), [*state, masters, m, v]
    yield _timed("AdamW", lambda: adamw(state, 0, n, 10, settings, 1.0), moved, 17 * n)
