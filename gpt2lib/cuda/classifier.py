# Built from the notebook A3/07_two_ends. Change it there, not here.
"""The launcher of the fused classifier."""

from gpt2lib.arrays import Array
from gpt2lib.cuda.launch import blocks_for, launch, packs_in


def classifier(
    losses: Array, logits: Array, targets: Array, V: int, scale: float | None = None
) -> None:
    """Fill losses (...,) from logits (..., Vp) and int32 targets (...,).

    With a `scale`, the logits are replaced by that times the gradient of each row's loss.
    """
    Vp = logits.shape[-1]
    # Large blocks mean few rows under way at once, so a row is still cached for its second pass.
    threads = min(32 * blocks_for(packs_in(Vp, logits), 32), 1024)
    args = losses, logits, targets, V, Vp, scale is not None, float(scale or 0)
    launch("classifier", losses.size, threads, args)
