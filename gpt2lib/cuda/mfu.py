# Built from the notebook A3/09_whole_step. Change it there, not here.
"""Model FLOPs utilisation: how much of the card's arithmetic goes into the model."""

from gpt2lib.config import Config
from gpt2lib.cpu.parameters import parameter_shapes, total_size


def mfu(config: Config, T: int, tokens_per_second: float, peak: float) -> float:
    """The share, from 0 to 1, of `peak` FLOP/s that training on sequences of T tokens uses."""
    N = total_size(parameter_shapes(config))
    flops_per_token = 6 * N + 6 * config.L * config.C * T
    return flops_per_token * tokens_per_second / peak
