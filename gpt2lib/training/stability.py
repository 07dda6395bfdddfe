# Built from the notebook A5/01_stability. Change it there, not here.
"""What keeps a run stable: the learning rate's schedule, clipping, and skipping outliers."""

import math

import numpy as np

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


def clip_scale(norm: float, limit: float) -> float:
    """The factor that brings a gradient of length `norm` down to at most `limit`."""
    return limit / norm if norm > limit else 1.0


WINDOW = 128  # how many of the latest values a new one is compared with


def outlier_score(window: list[float], value: float) -> float:
    """Add the value to the window of the latest ones, and return its z-score among them.

    window: at most WINDOW values, oldest first; updated in place
    The score is NaN for the WINDOW values that fill the window, and for a value that is not
    finite, which stays out of it. It is 0 if all the values in the window are equal.
    """
    if not math.isfinite(value):
        return math.nan
    window.append(value)
    if len(window) <= WINDOW:
        return math.nan
    del window[0]
    if min(window) == max(window):
        return 0.0
    return float((value - np.mean(window)) / np.std(window))


def reason_to_skip(
    values: dict[str, float], windows: dict[str, list[float]], limits: dict[str, float]
) -> str:
    """Why this step should not be learned from, naming the value at fault; or "" if it should.

    All three have the keys "loss" and "norm".
    values:  this step's
    windows: for `outlier_score`; every one is updated, whatever the verdict
    limits:  the highest z-score that is allowed; 0 allows any
    """
    scores = {name: outlier_score(windows[name], value) for name, value in values.items()}
    for name, value in values.items():
        if not math.isfinite(value):
            return f"the {name} is {value}"
        if limits[name] and scores[name] > limits[name]:
            return f"the {name} is {scores[name]:.1f} deviations above its mean"
    return ""
