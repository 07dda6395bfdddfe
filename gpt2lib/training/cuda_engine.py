"""The CUDA model, as the trainer sees it."""

from typing import Any

import numpy as np

from gpt2lib.arrays import Array
from gpt2lib.config import Config
from gpt2lib.cuda import GPT2, to_host
from gpt2lib.cuda.device import bf16_peak, card
from gpt2lib.cuda.optimiser import adamw, global_norm
from gpt2lib.interfaces import AdamW, BlockDone, OptimiserState


class CudaEngine:
    def __init__(self, config: Config, flat_params: np.ndarray, **options: Any) -> None:
        model = self._model = GPT2(config, flat_params, optimiser=False, **options)
        self.config, self.precision = model.config, model.precision
        self.weights, self.grads = model.weights, model.flat_grads
        gpu = None if model.simulated else card()
        self.peak = bf16_peak(gpu.name) if gpu and model.precision == "bf16" else None
        where = f"the {gpu.name}" if gpu else "ptxsim"
        self.description = f"{where}, {model.ops_name} operations, {model.precision}"
        if model.tf32:
            self.description += " with TF32 products"

    def losses(self, tokens: np.ndarray, targets: np.ndarray) -> np.ndarray:
        self._model.forward(tokens, targets)
        return to_host(self._model.acts["losses"])

    def accumulate(
        self, tokens: np.ndarray, targets: np.ndarray, scale: float, block_done: BlockDone
    ) -> float:
        return self._model.forward_backward(tokens, targets, scale, block_done)

    def squared_norm(self, grads: Array) -> float:
        return global_norm(grads) ** 2

    def adamw(
        self, state: OptimiserState, offset: int, step: int, settings: AdamW, grad_scale: float
    ) -> None:
        adamw(state, 0, len(state.weights), step, settings, grad_scale, offset)

    def memory(self) -> int:
        if self._model.simulated:
            return 0
        import cupy

        cupy.cuda.get_current_stream().synchronize()
        return int(cupy.get_default_memory_pool().total_bytes())
