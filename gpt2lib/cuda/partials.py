# Built from the notebook A3/02_reductions. Change it there, not here.
"""The second stage of a sum across blocks."""

from gpt2lib.cuda.arrays import Array
from gpt2lib.cuda.launch import blocks_for, launch


def add_partials(total: Array, partials: Array) -> None:
    """total += partials.sum(axis=0), in float32 and in a fixed order."""
    rows, C = len(partials), total.size
    warps = min(blocks_for(rows, 8), 32)
    launch("add_partials", blocks_for(C, 32), (32, warps), (total, partials, rows, C))
