"""The operations of a training step on an H100 or H200, in bf16 and in fp8."""

from functools import partial
from typing import Any

import numpy as np

from gpt2lib.arrays import Array, beside, on_gpu, scratch, to_host
from gpt2lib.cuda import hopper_flash, sources
from gpt2lib.cuda.device import Card
from gpt2lib.cuda.elementwise import launch_on_packs
from gpt2lib.cuda.fp8 import (
    GRADIENT,
    INPUT,
    LIMITS,
    WEIGHT,
    Fp8,
    Scales,
    cast_transpose,
    delayed_scales,
)
from gpt2lib.cuda.hopper import GELU, GELU_BACKWARD, SMS, matmul_hopper
from gpt2lib.cuda.launch import as_rows, blocks_for, launch, packs_in
from gpt2lib.cuda.layernorm import layernorm_backward
from gpt2lib.cuda.memory import Tensors
from gpt2lib.cuda.ops import Ops, VendorOps, own
from gpt2lib.withheld import Needs


def layernorm_backward_warps(
    dx: Array,
    dweight: Array,
    dbias: Array,
    dout: Array,
    mean: Array,
    rstd: Array,
    x: Array,
    weight: Array,
) -> None:
    """As `layernorm_backward`, which takes the rows that are too wide for a warp's registers."""
    N, C = as_rows(x).shape
    packs, blocks = blocks_for(packs_in(C, x), 32), min(blocks_for(N, 12), SMS)
    if packs > 3:
        return layernorm_backward(dx, dweight, dbias, dout, mean, rstd, x, weight)
    partials = scratch(x, (2, blocks, C))
    args = dx, *partials, dout, mean, rstd, x, weight, N, C
    launch("layernorm_backward_warps", blocks, 12 * 32, args, PACKS=packs)
    totals = dweight, dbias, partials, blocks, C
    launch("add_both_partials", (blocks_for(C, 32), 2), (32, 32), totals, MOST_ROWS=SMS)


class HopperOps(Ops):
    """Attention and products by wgmma, with GELU and the biases' gradients inside the products."""

    layernorm_backward = staticmethod(layernorm_backward_warps)

    def attention_forward(self, out: Array, lse: Array, qkv: Array) -> None:
        if hopper_flash.suits(out, lse):
            hopper_flash.forward(out, lse, qkv)
        else:
            super().attention_forward(out, lse, qkv)

    def attention_backward(
        self, dqkv: Array, dout: Array, out: Array, lse: Array, qkv: Array
    ) -> None:
        if hopper_flash.suits(out, lse):
            hopper_flash.backward(dqkv, dout, out, lse, qkv)
        else:
            super().attention_backward(dqkv, dout, out, lse, qkv)

    @staticmethod
    def gelu_forward(out: Array, x: Array) -> None:
        launch_on_packs("gelu_by_tanh", out, x)

    # code-spoils:A3.block_forward
    @staticmethod
    def block_forward(a: Tensors, p: Tensors, ops: "HopperOps") -> None:
        """GPT-2's block, as in `step`, but with the MLP as one operation."""
        ops.matmul_forward(a["qkv"], a["ln1"], p["qkvw"], p["qkvb"])
        ops.attention_forward(a["atty"], a["lse"], a["qkv"])
        ops.matmul_forward(a["branch"], a["atty"], p["attprojw"], p["attprojb"])
        written = a["middle"], a["ln2"], a["ln2_mean"], a["ln2_rstd"]
        ops.residual_layernorm_forward(*written, a["x"], a["branch"], p["ln2w"], p["ln2b"])
        ops.mlp_forward(a, p)
        written = a["out"], a["next_ln"], a["next_ln_mean"], a["next_ln_rstd"]
        norm = p["next_lnw"], p["next_lnb"]
        ops.residual_layernorm_forward(*written, a["middle"], a["branch"], *norm)

    # code-spoils:A3.block_backward
    @staticmethod
    def block_backward(g: Tensors, d: Tensors, a: Tensors, p: Tensors, ops: "HopperOps") -> None:
        dx = d["stream"]
        ops.mlp_backward(g, d, a, p)
        saved = a["ln2_mean"], a["ln2_rstd"], a["middle"], p["ln2w"]
        ops.layernorm_backward(dx, g["ln2w"], g["ln2b"], d["ln"], *saved)
        ops.matmul_backward(d["atty"], g["attprojw"], g["attprojb"], dx, a["atty"], p["attprojw"])
        ops.attention_backward(d["qkv"], d["atty"], a["atty"], a["lse"], a["qkv"])
        ops.matmul_backward(d["ln"], g["qkvw"], g["qkvb"], d["qkv"], a["ln1"], p["qkvw"])
        saved = a["ln1_mean"], a["ln1_rstd"], a["x"], p["ln1w"]
        ops.layernorm_backward(dx, g["ln1w"], g["ln1b"], d["ln"], *saved)

    def matmul_backward(
        self, dx: Array, dweight: Array, dbias: Array | None, dout: Array, x: Array, weight: Array
    ) -> None:
        self._product(as_rows(dx), as_rows(dout), weight)
        self._weight_gradient(dweight, dbias, dout, x)

    def mlp_forward(self, a: Tensors, p: Tensors) -> None:
        """From a["ln2"] to a["branch"]."""
        out, x, pre = (as_rows(a[name]) for name in ("fch_gelu", "ln2", "fch"))
        fused: dict[str, Any] = {"epilogue": GELU, "pre": pre}
        matmul_hopper(out, x, p["fcw"], p["fcb"], b_transposed=True, **fused)
        self.matmul_forward(a["branch"], a["fch_gelu"], p["fcprojw"], p["fcprojb"])

    def mlp_backward(self, g: Tensors, d: Tensors, a: Tensors, p: Tensors) -> None:
        """From d["stream"] to d["ln"]."""
        dpre, dout, pre = as_rows(d["fch"]), as_rows(d["stream"]), as_rows(a["fch"])
        matmul_hopper(dpre, dout, p["fcprojw"], epilogue=GELU_BACKWARD, pre=pre)
        self._weight_gradient(g["fcprojw"], g["fcprojb"], dout, a["fch_gelu"])
        self.matmul_backward(d["ln"], g["fcw"], g["fcb"], dpre, a["ln2"], p["fcw"])

    def _weight_gradient(self, dweight: Array, dbias: Array | None, dout: Array, x: Array) -> None:
        operands = dweight, as_rows(dout), as_rows(x)
        if dbias is None:
            self._product(*operands, a_transposed=True, accumulate=True)
        else:
            matmul_hopper(*operands, a_transposed=True, accumulate=True, row_sums=dbias)

    def _product(self, out: Array, a: Array, *rest: Any, **layout: Any) -> None:
        matmul_hopper(out, a, *rest, **layout)


class VendorHopperOps(HopperOps, VendorOps):
    """Our kernels where they have something to fuse or are the faster, and else the libraries."""

    _product = VendorOps._product

    def matmul_forward(self, out: Array, x: Array, weight: Array, bias: Array | None) -> None:
        if len(as_rows(x)) < 128 * SMS:  # too few tiles: the library has smaller ones
            return super().matmul_forward(out, x, weight, bias)
        matmul_hopper(as_rows(out), as_rows(x), weight, bias, b_transposed=True)


_NOWHERE = Fp8(None, None, None)


def _bytes(other: Array, rows: int, columns: int) -> Array:
    if rows % 16 or columns % 16:
        raise ValueError(
            f"fp8 needs every width of the model, and B * T, to be a multiple of 16, and a matrix "
            f"here is {rows} x {columns}. Change those sizes, or use bf16"
        )
    return scratch(other, (rows, columns // 4)).view(np.uint8)


def _address(array: Array) -> int:
    return int(array.data.ptr if on_gpu(array) else array.ctypes.data)


class Fp8Ops(HopperOps):
    """The blocks' products in fp8. The backward pass reads only what the forward pass has cast."""

    def __init__(self, params: Tensors) -> None:
        super().__init__()
        matrices = [matrix for tensor in params.values() if tensor.ndim == 3 for matrix in tensor]
        self._layers = {_address(matrix): number for number, matrix in enumerate(matrices)}
        self.scales = Scales(len(matrices), matrices[0])
        self.kept: dict[tuple[int, int], Array] = {}  # transposed inputs and weights

    @property
    def measuring(self) -> bool:
        """In the first step there is no history, so each tensor is measured before it is cast."""
        return not len(self.scales.history)

    def _room(self, weight: Array, role: int, x: Array) -> Fp8:
        layer, (M, N) = self._layers[_address(weight)], as_rows(x).shape
        transposed = self.kept.get((layer, role))
        if transposed is None or transposed.shape != (N, M):
            transposed = _bytes(x, N, M)
        if role != GRADIENT:
            self.kept[layer, role] = transposed
        return Fp8(_bytes(x, M, N), transposed, self.scales.meters[layer, role])

    def _cast(self, weight: Array, role: int, x: Array) -> Fp8:
        cast = self._room(weight, role, x)
        if self.measuring:
            trial = beside(x, np.zeros(3, np.float32))
            cast_transpose(cast._replace(meter=trial), as_rows(x), role == GRADIENT)
            amax = to_host(trial)[None, 1:2]
            cast.meter[:1] = beside(x, delayed_scales(amax, LIMITS[role]).astype(np.float32))
        cast_transpose(cast, as_rows(x), role == GRADIENT)
        return cast

    def _forward(
        self,
        out: Array,
        x: Fp8,
        weight: Array,
        bias: Array | None,
        to: Fp8 = _NOWHERE,
        **fused: Any,
    ) -> None:
        w = self._cast(weight, WEIGHT, weight)
        fused["fp8"] = x.meter, w.meter, *to
        matmul_hopper(as_rows(out), x.plain, w.plain, bias, b_transposed=True, **fused)

    def _backward(
        self,
        dx: Array,
        dweight: Array,
        dbias: Array | None,
        dout: Fp8,
        weight: Array,
        to: Fp8 = _NOWHERE,
        **fused: Any,
    ) -> None:
        layer = self._layers[_address(weight)]
        meters, product = (
            self.scales.meters[layer],
            partial(matmul_hopper, b_transposed=True, e5m2=True),
        )
        fp8 = dout.meter, meters[WEIGHT], *to
        product(as_rows(dx), dout.plain, self.kept[layer, WEIGHT], fp8=fp8, **fused)
        fp8, x = (dout.meter, meters[INPUT], *_NOWHERE), self.kept[layer, INPUT]
        product(dweight, dout.transposed, x, accumulate=True, row_sums=dbias, fp8=fp8)

    def matmul_forward(self, out: Array, x: Array, weight: Array, bias: Array | None) -> None:
        if _address(weight) in self._layers:
            self._forward(out, self._cast(weight, INPUT, x), weight, bias)
        else:
            super().matmul_forward(out, x, weight, bias)

    def matmul_backward(
        self, dx: Array, dweight: Array, dbias: Array | None, dout: Array, x: Array, weight: Array
    ) -> None:
        if _address(weight) in self._layers:
            self._backward(dx, dweight, dbias, self._cast(weight, GRADIENT, dout), weight)
        else:
            super().matmul_backward(dx, dweight, dbias, dout, x, weight)

    def mlp_forward(self, a: Tensors, p: Tensors) -> None:
        x, pre = self._cast(p["fcw"], INPUT, a["ln2"]), as_rows(a["fch"])
        if self.measuring:
            self._forward(pre, x, p["fcw"], p["fcb"])
            self.gelu_forward(a["fch_gelu"], a["fch"])
            hidden = self._cast(p["fcprojw"], INPUT, a["fch_gelu"])
        else:
            hidden = self._room(p["fcprojw"], INPUT, pre)
            self._forward(pre, x, p["fcw"], p["fcb"], hidden, epilogue=GELU, pre=pre)
        self._forward(a["branch"], hidden, p["fcprojw"], p["fcprojb"])

    def mlp_backward(self, g: Tensors, d: Tensors, a: Tensors, p: Tensors) -> None:
        dout, pre = self._cast(p["fcprojw"], GRADIENT, d["stream"]), as_rows(a["fch"])
        second = d["fch"], g["fcprojw"], g["fcprojb"], dout, p["fcprojw"]
        if self.measuring:
            self._backward(*second)
            self.gelu_backward(d["fch"], d["fch"], a["fch"])
            dhidden = self._cast(p["fcw"], GRADIENT, d["fch"])
        else:
            dhidden = self._room(p["fcw"], GRADIENT, pre)
            self._backward(*second, dhidden, epilogue=GELU_BACKWARD, pre=pre)
        self._backward(d["ln"], g["fcw"], g["fcb"], dhidden, p["fcw"])


class VendorFp8Ops(Fp8Ops, VendorHopperOps):
    """With the head, and attention, as in bf16."""


def choose_hopper(wanted: bool | None, precision: str, card: Card | None) -> bool:
    """Whether to use A7's kernels. `card` is None on ptxsim, which uses them only if asked."""
    if wanted and (precision == "fp32" or (card and not card.is_hopper)):
        raise ValueError("Hopper's kernels need an H100 or an H200, or ptxsim; and bf16 or fp8")
    if precision == "fp8" and wanted is False:
        raise ValueError("only Hopper's kernels multiply fp8; leave out hopper=False")
    if wanted is not None or precision != "bf16":
        return bool(wanted) or precision == "fp8"
    try:
        for file in ("matmul_hopper.cu", "hopper_flash_forward.cu", "hopper_flash_keys.cu"):
            sources.require_written(file)
    except Needs:  # the class withholds them, and A3's will do
        return False
    return card is not None and card.is_hopper


def operations(name: str, hopper: bool, tf32: bool) -> Ops:
    if name == "own":
        return HopperOps() if hopper else own
    return VendorHopperOps() if hopper else VendorOps(tf32)
