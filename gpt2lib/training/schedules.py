# Built from the notebook A5/01_stability. Change it there, not here.
"""The learning rate at each step."""

import math

SCHEDULES = ("cosine", "linear", "constant", "wsd")


def learning_rate(
    schedule: str, step: int, peak: float, warmup: int, total: int, final_fraction: float
) -> float:
    """The rate at a step from 0 to `total`, under one of SCHEDULES.

    All but "constant" rise to the peak over `warmup` steps, and fall to peak * final_fraction.
    """
    if schedule == "constant":
        return peak
    if step < warmup:
        return peak * (step + 1) / warmup
    if schedule == "wsd":
        decay_start = 4 * total // 5
        left = 1 - math.sqrt(max(step - decay_start, 0) / (total - decay_start))
    else:
        done = (step - warmup) / max(total - warmup, 1)
        left = 1 - done if schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
    floor = peak * final_fraction
    return floor + (peak - floor) * left
