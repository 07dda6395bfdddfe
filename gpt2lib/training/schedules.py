"""The learning rate at each step."""

import math

SCHEDULES = ("cosine", "linear", "constant", "wsd")


def learning_rate(
    schedule: str, step: int, peak: float, warmup: int, total: int, final_fraction: float
) -> float:
    """For a step counted from 0. All but "constant" first rise to the peak over `warmup` steps."""
    if schedule == "constant":
        return peak
    if step < warmup:
        return peak * (step + 1) / warmup
    floor = peak * final_fraction
    if schedule == "wsd":  # stable at the peak, until the last fifth
        decay_start = 4 * total // 5
        left = 1 - math.sqrt(max(step - decay_start, 0) / max(total - decay_start, 1))
    else:
        done = (step - warmup) / max(total - warmup, 1)
        left = 1 - done if schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
    return floor + (peak - floor) * left
