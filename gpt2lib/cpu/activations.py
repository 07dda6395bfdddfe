"""The activations: what the forward pass computes, kept because the backward pass needs it."""

import numpy as np
from numpy.typing import DTypeLike

from gpt2lib.config import Config
from gpt2lib.gpt2 import Shapes, Tensors, named_views, total_size

# These have one slice per block.
IN_THE_BLOCKS = (
    *("ln1", "ln1_mean", "ln1_rstd", "qkv", "att", "atty"),
    *("ln2", "ln2_mean", "ln2_rstd", "fch", "fch_gelu"),
)


def activation_shapes(config: Config, B: int, T: int) -> Shapes:
    """The name and shape of every activation, for B sequences of T tokens."""
    L, NH, C, Vp = config.L, config.NH, config.C, config.Vp
    return {
        # The residual stream: the embeddings, then its state after each attention and each MLP.
        "stream": (2 * L + 1, B, T, C),
        # What a branch is about to add to the stream. No gradient needs it, so all share one.
        "branch": (B, T, C),
        "ln1": (L, B, T, C),
        "ln1_mean": (L, B, T),
        "ln1_rstd": (L, B, T),
        "qkv": (L, B, T, 3 * C),
        "att": (L, B, NH, T, T),
        "atty": (L, B, T, C),
        "ln2": (L, B, T, C),
        "ln2_mean": (L, B, T),
        "ln2_rstd": (L, B, T),
        "fch": (L, B, T, 4 * C),
        "fch_gelu": (L, B, T, 4 * C),
        "lnf": (B, T, C),
        "lnf_mean": (B, T),
        "lnf_rstd": (B, T),
        "logits": (B, T, Vp),
        "probs": (B, T, Vp),
        "losses": (B, T),
    }


def allocate(shapes: Shapes, dtype: DTypeLike = np.float32) -> Tensors:
    """Tensors of zeros with these shapes, all in one new buffer."""
    return named_views(np.zeros(total_size(shapes), dtype), shapes)


def block_activations(acts: Tensors, layer: int) -> Tensors:
    """One block's slice of the per-block activations."""
    return {name: acts[name][layer] for name in IN_THE_BLOCKS}
