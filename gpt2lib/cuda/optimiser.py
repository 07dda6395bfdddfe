# Built from the notebook A3/08_optimiser. Change it there, not here.
"""Launchers of the gradient's norm and of AdamW."""

import math

import numpy as np

from gpt2lib.arrays import Array, scratch, to_host
from gpt2lib.cuda.launch import blocks_for, launch, packs_in
from gpt2lib.interfaces import AdamW, OptimiserState

NORM_BLOCKS = 1024  # the same on every card, and so is the order of the additions


def global_norm(x: Array) -> float:
    """The length of a flat float32 array. The host waits for it, and adds the blocks' sums."""
    partials = scratch(x, (min(blocks_for(packs_in(x.size, x), 1024), NORM_BLOCKS),))
    launch("sum_of_squares", len(partials), 256, (partials, x, x.size))
    return math.sqrt(to_host(partials).sum(dtype=np.float64))


def adamw(
    state: OptimiserState,
    start: int,
    stop: int,
    step: int,
    settings: AdamW,
    grad_scale: float,
    offset: int = 0,
) -> None:
    """Update elements start to stop - 1. `step` counts from 1, and also seeds the rounding.

    `offset` is where the state begins in the model, for when it holds only a part, as in A4.
    """
    n = stop - start
    # From the betas as the kernel gets them, or the first steps' corrections would be a little off.
    corrections = [1 - float(np.float32(beta)) ** step for beta in (settings.beta1, settings.beta2)]
    scalars = [float(x) for x in (*settings, *corrections, grad_scale)]
    pieces = [array[start:stop] for array in state]
    launch("adamw", blocks_for(n, 256), 256, (*pieces, n, offset + start, *scalars, step))
