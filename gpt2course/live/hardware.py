"""Live figures of how a chip stores numbers, fetches them and multiplies them."""

import math

from gpt2course.course.recordings import recorded
from gpt2course.live.frame import LiveFigure

# The name on the figure, then the experiment and the measurement that were recorded.
_KERNELS = {
    "AdamW": ("optimiser", "AdamW"),
    "GELU": ("gelu", "vectorised"),
    "naive fp32 matmul": ("matmul", "naive"),
    "tiled fp32 matmul": ("matmul", "tiled"),
    "cuBLASLt": ("tensor_cores", "cuBLASLt"),
}


def float_bits(value: float = 0.1) -> LiveFigure:
    """A number's bits in six formats, and the neighbours between which it was rounded."""
    if not math.isfinite(value):
        raise ValueError(f"float_bits starts from a finite number, not {value}")
    return LiveFigure(
        "float_bits",
        "The bits of a float",
        "Type 257, 70000 or 1e-8 and change the format. Click a bit to flip it.",
        "The sign, exponent and fraction bits of a number, above a number line on which it is "
        "rounded to the nearest value that the format can hold.",
        float(value),
    )


def memory_access() -> LiveFigure:
    """What one warp's strided read costs in global memory and in shared memory."""
    return LiveFigure(
        "memory_access",
        "One warp reads 32 floats",
        "Raise the stride to 32, a column of a tile. Then try 33.",
        "The sectors of global memory that a strided read fetches, and the queue that it makes at "
        "each bank of shared memory. A stride of 33 wastes sectors, but has no bank conflict.",
    )


def systolic_array() -> LiveFigure:
    """A matrix product, cycle by cycle, on a grid of cells that each keep one weight."""
    return LiveFigure(
        "systolic_array",
        "A systolic array",
        "Step through the cycles. Then feed it more rows, and see how busy it stays.",
        "A grid of cells, each with one weight. Inputs move right and sums move down, a cell in "
        "each cycle, so that every row of the input crosses the grid as a diagonal wave.",
    )


def roofline() -> LiveFigure:
    """A matrix product of any size under the recorded card's roofs, beside measured kernels."""
    card = recorded("matmul")
    measured = {name: recorded(run)[label] for name, (run, label) in _KERNELS.items()}
    return LiveFigure(
        "roofline",
        "The roofline",
        "Add rows until the product reaches the flat roof. When does faster memory help?",
        "The speed that a card allows against FLOPs for each byte: a slope set by memory, then a "
        "flat roof set by arithmetic. A matrix product climbs the slope as it gains rows.",
        {
            "card": card.card,
            "bandwidth": card.copy_bandwidth,
            "peaks": {"bf16": card.bf16_rate, "fp32": card.fp32_rate},
            "kernels": [[name, m.flops / m.bytes, m.rate] for name, m in measured.items()],
        },
    )
