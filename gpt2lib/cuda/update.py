# Built from the notebook A3/09_whole_step. Change it there, not here.
"""The update of the whole model: the norm, clipping, and AdamW."""

import math

from gpt2lib.cpu.parameters import Shapes
from gpt2lib.cuda.optimiser import AdamW, OptimiserState, adamw, global_norm

DECAYED = ("wte", "wpe", "qkvw", "attprojw", "fcw", "fcprojw")


def gpt2_update(
    state: OptimiserState, shapes: Shapes, step: int, settings: AdamW, clip: float | None
) -> float:
    """Take one step, and return the gradient's norm as it was before clipping.

    shapes: the tensors in the order in which the flat arrays hold them; only DECAYED ones decay
    clip:   a longer gradient counts as if scaled down to this length; None for no limit
    state.grads is never changed. If the norm is not finite, change nothing, but still return it.
    """
    norm = global_norm(state.grads)
    if not math.isfinite(norm):
        return norm
    grad_scale = clip / norm if clip is not None and norm > clip else 1.0
    start = 0
    for name, shape in shapes.items():
        stop = start + math.prod(shape)
        decay = settings.weight_decay if name in DECAYED else 0.0
        adamw(state, start, stop, step, settings._replace(weight_decay=decay), grad_scale)
        start = stop
    return norm
