"""Probes for A3/01_first_kernel."""

import numpy as np


def gelu_backward_in_place(gradient: np.ndarray, x: np.ndarray, blocks: int) -> np.ndarray:
    """What is left in one array that is passed as both dx and dout."""
    from gpt2lib.cuda.launch import launch, watch

    gradient = gradient.copy()
    with watch("gelu_backward.cu"):
        launch("gelu_backward", blocks, 32, (gradient, gradient, x.copy(), x.size))
    return gradient
