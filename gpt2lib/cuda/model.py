"""A model on the device as one object: it owns the buffers, checks input, and runs the passes."""

import math
import os
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from gpt2lib.architecture import (
    pad_vocabulary,
    shapes_of,
    starting_parameters,
)
from gpt2lib.arrays import Array, beside, scratch, to_device, to_host
from gpt2lib.config import Config, LlamaConfig
from gpt2lib.cuda import device, memory, sources, vendor
from gpt2lib.cuda.encoder import group_by_token
from gpt2lib.cuda.hopper_ops import Fp8Ops, VendorFp8Ops, choose_hopper, operations
from gpt2lib.cuda.llama import LlamaPasses
from gpt2lib.cuda.memory import Buffers, Tensors, allocate
from gpt2lib.cuda.ops import Ops, choose_operations
from gpt2lib.cuda.step import (
    Pass,
    Pause,
    Recording,
    gpt2_backward,
    gpt2_forward,
    gpt2_update,
)
from gpt2lib.files import PathLike
from gpt2lib.gpt2 import named_views, require_batch
from gpt2lib.interfaces import AdamW, BlockDone, OptimiserState
from gpt2lib.modelfile import load_model, save_model

# A grid has at most 65,535 blocks along y and z.
MAX_SEQUENCES, MAX_TOKENS = 65_535, 65_535 * 32


def _nothing(layer: int) -> None:
    pass


class GPT2Passes:
    forward = staticmethod(gpt2_forward)
    backward = staticmethod(gpt2_backward)

    def __init__(self, config: Config, weights: Array) -> None:
        self._shapes = shapes_of(config)

    def update(
        self, state: OptimiserState, step: int, settings: AdamW, clip: float | None
    ) -> float:
        return gpt2_update(state, self._shapes, step, settings, clip)


# By a config's `architecture`.
PASSES: dict[str, Callable[[Any, Array], GPT2Passes | LlamaPasses]]
PASSES = {"gpt2": GPT2Passes, "llama": LlamaPasses}


class GPT2:
    """GPT-2 or Llama in CUDA kernels. A training step is zero_grad, forward_backward, update.

    `flat_params` (the masters), `flat_grads`, `m` and `v` are float32 (N,) arrays on the device,
    in llm.c's order. `params` are named views of the weights that the passes use, and `grads` of
    the gradients. Tokens come as numpy arrays.
    """

    def __init__(
        self,
        config: Config,
        flat_params: np.ndarray | None = None,
        *,
        precision: str | None = None,
        ops: str | None = None,
        simulate: bool | None = None,
        recompute: int = 0,
        seed: int = 42,
        tf32: bool = False,
        optimiser: bool = True,
        graphs: bool = True,
        hopper: bool | None = None,
    ) -> None:
        """Copy `flat_params`, or without them initialise from `seed` as llm.c does.

        precision  "bf16", the default where the card has it; "fp32"; or "fp8", which is bf16 with
                   the blocks' products of `forward_backward` in fp8
        ops        "vendor", the default where cuBLASLt and cuDNN load, or "own"
        simulate   run on ptxsim, which is the default where there is no GPU
        recompute  1 keeps no outputs of GELU or SwiGLU for the backward pass; 2 none of the norms'
        tf32       lets cuBLASLt round fp32 operands to 11 bits, and use the tensor cores
        optimiser  False leaves out the masters and moments, for a caller who keeps its own
        graphs     False launches each kernel from Python, instead of replaying CUDA graphs
        hopper     use A7's kernels, which is the default on an H100 or H200
        """
        card = None if simulate else device.card()
        if card is None and simulate is False:
            raise RuntimeError("there is no GPU that CuPy can use; `gpt2course doctor` says why")
        if recompute not in (0, 1, 2):
            raise ValueError(f"recompute must be 0, 1 or 2, not {recompute!r}")
        self.precision = device.choose_precision(precision, card)
        # In fp8 the backward pass has copies of its own, so the blocks share all that they can.
        self.simulated, self.recompute = card is None, 2 if self.precision == "fp8" else recompute
        self.hopper = choose_hopper(hopper, self.precision, card)
        self.ops_name = choose_operations(ops, self.precision, card)
        self.tf32 = tf32 and self.ops_name == "vendor" and self.precision == "fp32"
        self.ops: Ops = operations(self.ops_name, self.hopper, self.tf32)
        self.graphs, self._chosen_ops = graphs and not self.simulated, self.ops
        _require_channels(config, self.precision)
        self._dtype = _dtype_of(self.precision)
        needed = memory.state_bytes(config, self._dtype, optimiser)
        if card and needed > device.free_memory():
            raise memory.model_too_large(config, needed, device.free_memory())

        flat_params = starting_parameters(config, flat_params, seed)
        self.config, flat_params = pad_vocabulary(config, flat_params)
        masters = to_device(flat_params) if card else flat_params.copy()
        self.weights = masters.astype(self._dtype, copy=False)
        self.flat_params: Array = masters if optimiser else None
        del masters
        self.flat_grads = np.zeros_like(self.weights, np.float32)
        self.m: Array = np.zeros_like(self.flat_grads) if optimiser else None
        self.v: Array = np.zeros_like(self.flat_grads) if optimiser else None
        self.params: Tensors = named_views(self.weights, shapes_of(self.config))
        self.grads: Tensors = named_views(self.flat_grads, shapes_of(self.config))
        self._passes = PASSES[config.architecture](self.config, self.weights)
        self.fp8: Fp8Ops | None = None
        if self.precision == "fp8":
            self.fp8 = (Fp8Ops if self.ops_name == "own" else VendorFp8Ops)(self.params)
        self.updates = 0
        self._drop_buffers()
        self._batch: np.ndarray | None = None  # the tokens that `backward` works on

    @classmethod
    def load(cls, path: PathLike, **options: Any) -> "GPT2":
        """From an llm.c model file, or a Hugging Face folder or its .safetensors file."""
        return cls(*load_model(path), **options)

    def save(self, path: PathLike, version: int = 3) -> None:
        """The masters, as an llm.c model file: version 3 is float32, version 5 bfloat16."""
        flat = self.weights if self.flat_params is None else self.flat_params
        save_model(path, self.config, to_host(flat), version)

    @property
    def acts(self) -> Tensors:
        """The latest pass's "logits" (B, T, Vp) and "losses" (B, T)."""
        return self._buffers.acts

    def logits(self, tokens: np.ndarray) -> Array:
        """The (B, T, V) logits, on the device: a view that the next pass overwrites."""
        tokens = self._checked(tokens, "tokens")
        with self._room_for(*tokens.shape):
            self._upload(tokens=tokens)
            self._run(self._forward, self.ops)
        return self.acts["logits"][..., : self.config.V]

    def forward(self, tokens: np.ndarray, targets: np.ndarray) -> float:
        """The mean loss of predicting (B, T) targets from (B, T) tokens."""
        self._batch = self._start(tokens, targets, self.ops)
        self._classify(None)
        return self._loss()

    def backward(self, scale: float = 1.0) -> None:
        """Add `scale` times the gradient of the latest loss to `grads`. It uses up the logits."""
        if self._batch is None:
            raise RuntimeError(
                "backward() needs forward(tokens, targets) first, "
                "with no backward(), update() or logits() in between"
            )
        self._finish(self._batch, scale, self.ops)

    def forward_backward(
        self,
        tokens: np.ndarray,
        targets: np.ndarray,
        scale: float = 1.0,
        block_done: BlockDone = _nothing,
    ) -> float:
        """`forward` and then `backward`, but with the logits read for both at once.

        `block_done` is told each block's number as soon as its gradients' kernels are queued.
        """
        ops = self.fp8 or self.ops
        self._finish(self._start(tokens, targets, ops), scale, ops, block_done)
        return self._loss()

    def zero_grad(self) -> None:
        """Forget the gradients that have accumulated."""
        self.flat_grads.fill(0)

    def update(
        self,
        lr: float,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        clip: float | None = None,
    ) -> float:
        """One AdamW step, in which only matrices decay. Returns the unclipped gradient norm.

        If that is not finite, the step is not taken.
        """
        if self.m is None:
            raise RuntimeError("this model was made with optimiser=False, so it cannot update")
        self._batch = None
        state = OptimiserState(self.weights, self.flat_params, self.m, self.v, self.flat_grads)
        settings = AdamW(lr, beta1, beta2, eps, weight_decay)
        norm = self._passes.update(state, self.updates + 1, settings, clip)
        self.updates += math.isfinite(norm)
        if self.fp8 and self.fp8.scales.end_step():
            warnings.warn("fp8 overflowed; `model.fp8.scales.overflows` counts", stacklevel=2)
        return norm

    def _checked(self, ids: np.ndarray, what: str) -> np.ndarray:
        ids = np.asarray(ids)
        require_batch(ids, self.config, what)
        _require_grid(*ids.shape)
        return ids.astype(np.int32, order="C")

    def _start(self, tokens: np.ndarray, targets: np.ndarray, ops: Ops) -> np.ndarray:
        tokens, targets = self._checked(tokens, "tokens"), self._checked(targets, "targets")
        if tokens.shape != targets.shape:
            raise ValueError(f"tokens have shape {tokens.shape}, but targets {targets.shape}")
        with self._room_for(*tokens.shape):
            self._upload(tokens=tokens, targets=targets)
            self._run(self._forward, ops)
        return tokens

    def _finish(
        self, tokens: np.ndarray, scale: float, ops: Ops, block_done: BlockDone = _nothing
    ) -> None:
        with self._room_for(*tokens.shape):
            self._classify(scale / tokens.size)
            # The host sorts while the device is still busy with the forward pass.
            order, starts = group_by_token(tokens, self.config.V)
            self._upload(order=order, starts=starts)
            self._run(self._backward, ops, block_done)

    def _upload(self, **arrays: np.ndarray) -> None:
        """Always to the same addresses, since a recorded pass reads no others."""
        for name, array in arrays.items():
            if name in self._inputs:
                self._inputs[name][...] = beside(self.weights, array)
            else:
                self._inputs[name] = beside(self.weights, array)

    def _run(
        self, work: Callable[[Ops, BlockDone], None], ops: Ops, block_done: BlockDone = _nothing
    ) -> None:
        # Operations that a caller has put in our place may be there to watch every call.
        same_launches = not ops.measuring if isinstance(ops, Fp8Ops) else ops is self._chosen_ops
        if self.graphs and same_launches:
            self._replays.run((work.__name__, ops, self.recompute), partial(work, ops), block_done)
        else:
            work(ops, block_done)

    def _forward(self, ops: Ops, _: BlockDone) -> None:
        self._passes.forward(self._buffers, self.params, self._inputs["tokens"], ops)

    def _classify(self, scale: float | None) -> None:
        arrays = self.acts["losses"], self.acts["logits"], self._inputs["targets"]
        self.ops.classifier(*arrays, self.config.V, scale)

    def _backward(self, ops: Ops, block_done: BlockDone) -> None:
        recompute = 0 if ops is self.fp8 else self.recompute
        groups = self._inputs["order"], self._inputs["starts"]
        # The first product has finished with the logits before any attention runs.
        with vendor.cudnn_workspace(self.acts["logits"]):
            self._passes.backward(
                self.grads, self._buffers, self.params, groups, recompute, ops, block_done
            )

    def _drop_buffers(self) -> None:
        self._buffers = Buffers({}, [], {})
        self._inputs: Tensors = {}
        self._replays = Replays()
        if self.fp8:
            self.fp8.kept.clear()

    def _loss(self) -> float:
        return float(to_host(self.acts["losses"]).mean(dtype=np.float64))

    @contextmanager
    def _room_for(self, B: int, T: int) -> Iterator[None]:
        """Have buffers for this batch, and explain a lack of memory."""
        self._batch = None
        sizes = self.config, B, T, self._dtype, self.recompute
        try:
            if not self.acts or self.acts["losses"].shape != (B, T):
                self._drop_buffers()  # the old ones go before the new ones come
                self._buffers = allocate(
                    *sizes, lambda shape, dtype: scratch(self.weights, shape, dtype)
                )
            yield
        except MemoryError as error:
            if self.simulated:
                raise
            self._drop_buffers()
            traceback.clear_frames(error.__traceback__)  # or they would hold on to the memory
            raise memory.batch_too_large(*sizes, device.free_memory(), bool(self.fp8)) from None


class Replays:
    """A pass runs plainly once, which compiles and plans all that it needs. Then it is recorded.

    Recordings hold addresses, so new buffers need new `Replays`.
    """

    def __init__(self) -> None:
        self._recordings: dict[Hashable, Recording | None] = {}
        self._usable = True

    def run(self, name: Hashable, work: Pass, pause: Pause) -> None:
        """`name` stands for all that decides which launches `work` makes."""
        key = name, os.environ.get(sources.DRAFTS)  # a notebook's cell may have changed a kernel
        if key in self._recordings and not self._recordings[key] and self._usable:
            self._recordings[key] = self._record(work)
        if recording := self._recordings.get(key):
            recording.replay(pause)
        else:
            work(pause)
            self._recordings[key] = None

    def _record(self, work: Pass) -> Recording | None:
        import cupy

        # The pool keeps free blocks apart for each stream, so the recording could not use these.
        cupy.get_default_memory_pool().free_all_blocks()
        try:
            return Recording(work)
        except RuntimeError as error:
            self._usable = False
            warnings.warn(
                f"going on without CUDA graphs. Does the pass read a number back? ({error})",
                stacklevel=2,
            )
            return None


def _require_channels(config: Config, precision: str) -> None:
    most = 1024 * 16 // _dtype_of(precision).itemsize  # one block holds a row of layer norm
    if config.C % 8 or most < config.C:
        raise ValueError(
            f"the CUDA kernels need C to be a multiple of 8 and, in {precision}, at most {most}; "
            f"this model has C={config.C}. The CPU model takes any C"
        )
    pack = most // 1024  # RoPE takes a pack from each half of a head, and a warp holds the head
    if isinstance(config, LlamaConfig) and (
        config.F % 8 or config.HS % (2 * pack) or 64 * pack < config.HS
    ):
        raise ValueError(
            f"Llama's CUDA kernels need F to be a multiple of 8 and, in {precision}, a head's "
            f"channels to be a multiple of {2 * pack} and at most {64 * pack}; this model has "
            f"F={config.F} and C/NH={config.HS}. The CPU model takes any"
        )


def _require_grid(B: int, T: int) -> None:
    if B > MAX_SEQUENCES or B * T > MAX_TOKENS:
        raise ValueError(
            f"one pass takes at most {MAX_SEQUENCES:,} sequences and {MAX_TOKENS:,} tokens, "
            f"not B={B}, T={T}; accumulate the gradients of smaller batches"
        )


def _dtype_of(precision: str) -> np.dtype:
    import ml_dtypes  # slow to import, and launching one kernel should not wait for it

    return np.dtype(np.float32 if precision == "fp32" else ml_dtypes.bfloat16)
