"""A7's experiments. All but the last need an H100 or an H200, and give nothing on another card."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import cupy
import numpy as np

from gpt2course.course.recordings import Measurement
from gpt2course.lessons.common.gpu import products
from gpt2course.lessons.common.gpu.products import TOKENS, C
from gpt2course.lessons.common.gpu.timing import normal, real, seconds_in_turns

Work = Callable[[], object]


def _on_hopper() -> bool:
    from gpt2lib.cuda.device import card

    found = card()
    return found is not None and found.is_hopper


def _replayed(work: Work) -> Work:
    """As a CUDA graph, which is how the model runs it: Python would be slower than the card."""
    from gpt2lib.cuda.step import Recording

    work()
    graph = Recording(lambda pause: work())  # type: ignore[arg-type]
    return lambda: graph.replay(lambda layer: None)


def _in_turns(works: dict[str, Work], moved: int = 0, flops: int = 0) -> Iterator[Measurement]:
    for label, time in zip(works, seconds_in_turns(list(works.values())), strict=True):
        yield Measurement(label, time, moved, flops)


def hopper_attention() -> Iterator[Measurement]:
    """One layer of the 124M model, for B=32, T=1024. A label is "pass, kernels"."""
    from gpt2lib.cuda import vendor
    from gpt2lib.cuda.hopper_ops import HopperOps
    from gpt2lib.cuda.ops import Ops, VendorOps

    if not _on_hopper():
        return
    rivals = {"A3's kernels": Ops(), "TMA and wgmma": HopperOps()}
    if "cuDNN" not in vendor.missing():
        rivals["cuDNN"] = VendorOps()
    B, T = TOKENS // 1024, 1024
    qkv, dqkv, out, dout = (normal(B, T, width) for width in (3 * C, 3 * C, C, C))
    saved = out, cupy.empty((B, products.NH, T), np.float32), qkv
    for which, arrays in {"forward": saved, "backward": (dqkv, dout, *saved)}.items():
        works = {
            f"{which}, {name}": _replayed(partial(getattr(ops, f"attention_{which}"), *arrays))
            for name, ops in rivals.items()
        }
        yield from _in_turns(works)


def hopper_versions() -> Iterator[Measurement]:
    """The MLP's first product for B=32, T=1024."""
    from gpt2lib.cuda import hopper
    from gpt2lib.cuda.matmul import matmul_tensor_cores

    if not _on_hopper():
        return
    arrays = normal(TOKENS, 4 * C), normal(TOKENS, C), normal(4 * C, C)

    def version(product: Any, stages: int = 3, blocks: int = hopper.SMS) -> Work:
        with mock.patch.multiple(hopper, STAGES=stages, SMS=blocks):
            return _replayed(partial(product, *arrays, b_transposed=True))

    works = {"A3's kernel": version(matmul_tensor_cores)}
    works |= {f"{n} stages": version(hopper.matmul_hopper, n, blocks=2**30) for n in (2, 3)}
    works["3 stages, persistent"] = version(hopper.matmul_hopper)
    works |= {name: version(product) for name, product in products.library_product().items()}
    yield from _in_turns(works, sum(array.nbytes for array in arrays), 2 * arrays[0].size * C)


def hopper_products() -> Iterator[Measurement]:
    """As `model_products`."""
    from gpt2lib.cuda.hopper import matmul_hopper

    if _on_hopper():
        rivals = {"tensor cores": matmul_hopper, **products.library_product()}
        yield from products.fifteen_shapes(rivals, _replayed)


def hopper_fusions() -> Iterator[Measurement]:
    """At the 124M model's sizes. A label is "job, before" or "job, after"."""
    from gpt2lib.cuda import hopper
    from gpt2lib.cuda.hopper_ops import HopperOps
    from gpt2lib.cuda.matmul import bias_backward
    from gpt2lib.cuda.ops import own

    if not _on_hopper():
        return
    x, dx, dout = (normal(TOKENS, C) for _ in range(3))
    pre, wide, weight, bias = (normal(*s) for s in 2 * [(TOKENS, 4 * C)] + [(4 * C, C), (4 * C,)])
    dweight, dbias = (cupy.zeros(array.shape, np.float32) for array in (weight, bias))
    product = hopper.matmul_hopper
    forward = partial(product, a=x, b=weight, bias=bias, b_transposed=True)
    backward = partial(product, wide, dout, weight.reshape(C, 4 * C))
    gradient = partial(product, dweight, pre, x, a_transposed=True, accumulate=True)
    norm = dx, dbias[:C], dbias[-C:], dout, *normal(2, TOKENS, dtype=np.float32), x, bias[:C]
    jobs: dict[str, tuple[Work, Work]] = {
        "product and GELU": (
            lambda: (forward(pre), own.gelu_forward(wide, pre)),
            partial(forward, wide, epilogue=hopper.GELU, pre=pre),
        ),
        "product and GELU's gradient": (
            lambda: (backward(), own.gelu_backward(wide, wide, pre)),
            partial(backward, epilogue=hopper.GELU_BACKWARD, pre=pre),
        ),
        "weight's and bias's gradients": (
            lambda: (gradient(), bias_backward(dbias, pre)),  # type: ignore[func-returns-value]
            partial(gradient, row_sums=dbias),
        ),
        "layer norm backward": (
            partial(own.layernorm_backward, *norm),
            partial(HopperOps.layernorm_backward, *norm),
        ),
    }
    for job, (before, after) in jobs.items():
        works = {f"{job}, before": _replayed(before), f"{job}, after": _replayed(after)}
        yield from _in_turns(works, 4 * x.nbytes if job.startswith("layer norm") else 0)


def fp8_mlp() -> Iterator[Measurement]:
    """The forward pass of the 124M model's MLP, from a bf16 input to a bf16 output."""
    from gpt2lib.cuda.hopper_ops import Fp8Ops, HopperOps

    if not _on_hopper():
        return
    widths = {"ln2": C, "fch": 4 * C, "fch_gelu": 4 * C, "branch": C}
    a = {name: normal(TOKENS, width) for name, width in widths.items()}
    params = {"fcw": normal(1, 4 * C, C), "fcprojw": normal(1, C, 4 * C)}
    p = {name: w[0] for name, w in params.items()} | {"fcb": normal(4 * C), "fcprojb": normal(C)}
    ops = Fp8Ops(params)
    ops.mlp_forward(a, p)
    ops.scales.end_step()

    # code-spoils:A3.block_forward
    def apart() -> None:
        ops.matmul_forward(a["fch"], a["ln2"], p["fcw"], p["fcb"])
        ops.gelu_forward(a["fch_gelu"], a["fch"])
        ops.matmul_forward(a["branch"], a["fch_gelu"], p["fcprojw"], p["fcprojb"])

    works: dict[str, Work] = {
        "bf16": partial(HopperOps().mlp_forward, a, p),
        # code-spoils:A3.block_forward
        "fp8, GELU and its cast apart": apart,
        "fp8, both in the epilogue": partial(ops.mlp_forward, a, p),
    }
    yield from _in_turns({label: _replayed(work) for label, work in works.items()})


def batching() -> Iterator[Measurement]:
    """The 124M model's forward pass on B sequences of one token. A label is B."""
    from gpt2lib.architecture import parameter_count
    from gpt2lib.config import Config
    from gpt2lib.cuda import GPT2

    config = Config.from_descriptor("d12")
    flat = 0.02 * np.random.default_rng(0).standard_normal(parameter_count(config), np.float32)
    precision = "fp32" if real() == np.float32 else "bf16"
    model = GPT2(config, flat, precision=precision, ops="own", hopper=False, optimiser=False)
    for B in (1, 4, 16, 64, 256, 1024, 4096):
        tokens = np.arange(B).reshape(B, 1)
        yield from _in_turns({str(B): partial(model.logits, tokens)})
