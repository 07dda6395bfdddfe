"""Choosing the precision and the operations for this machine, and refusing what cannot run."""

import warnings

import numpy as np

from gpt2lib.config import Config
from gpt2lib.cuda import vendor
from gpt2lib.cuda.arrays import bfloat16
from gpt2lib.cuda.device import Card

PRECISIONS = {"fp32": np.dtype(np.float32), "bf16": bfloat16}
OPERATION_SETS = ("own", "vendor")
# A grid has at most 65,535 blocks along y and z.
MAX_SEQUENCES, MAX_TOKENS = 65_535, 65_535 * 32


def choose_precision(wanted: str | None, card: Card | None) -> str:
    """`card` is None on ptxsim."""
    if wanted not in (None, *PRECISIONS):
        raise ValueError(f"precision must be 'fp32' or 'bf16', not {wanted!r}")
    if wanted != "fp32" and card is not None and not card.has_bf16:
        major, minor = card.capability
        warnings.warn(
            f"training in fp32: the {card.name} has compute capability {major}.{minor}, and the "
            "bf16 kernels need the bf16 tensor cores and cp.async of 8.0 or later",
            stacklevel=3,
        )
        return "fp32"
    return wanted or "bf16"


def choose_operations(wanted: str | None, precision: str, card: Card | None) -> str:
    if wanted not in (None, *OPERATION_SETS):
        raise ValueError(f"ops must be 'own' or 'vendor', not {wanted!r}")
    if wanted == "own":
        return "own"
    if card is None:
        gaps = ["NVIDIA's libraries do not run on ptxsim"]
    else:
        needed = ("cuBLASLt", "cuDNN") if precision == "bf16" else ("cuBLASLt",)
        missing = vendor.missing()
        gaps = [f"{name} does not load ({missing[name]})" for name in needed if name in missing]
    if wanted and gaps:
        raise ValueError(
            f"ops='vendor' cannot run: {'; '.join(gaps)}. Use 'own', or see `gpt2course doctor`"
        )
    return "own" if gaps else "vendor"


def require_channels(config: Config, precision: str) -> None:
    most = 1024 * 16 // PRECISIONS[precision].itemsize  # one block holds a row of layer norm
    if config.C % 8 or most < config.C:
        raise ValueError(
            f"the CUDA kernels need C to be a multiple of 8 and, in {precision}, at most {most}; "
            f"this model has C={config.C}. The CPU model takes any C"
        )


def require_grid(B: int, T: int) -> None:
    if B > MAX_SEQUENCES or B * T > MAX_TOKENS:
        raise ValueError(
            f"one pass takes at most {MAX_SEQUENCES:,} sequences and {MAX_TOKENS:,} tokens, "
            f"not B={B}, T={T}; accumulate the gradients of smaller batches"
        )
