"""What keeps one bad batch from ruining a run: clipping, and skipping outliers."""

import math

import numpy as np

WINDOW = 128


def clip_scale(norm: float, limit: float) -> float:
    """The factor that brings a gradient of this length down to at most the limit."""
    return limit / norm if norm > limit else 1.0


def outlier_score(window: list[float], value: float) -> float:
    """Add the value to the window of the latest ones, and return its z-score among them.

    NaN while the window fills, and for a value that is not finite, which stays out of it.
    """
    if not math.isfinite(value):
        return math.nan
    window.append(value)
    if len(window) <= WINDOW:
        return math.nan
    del window[0]
    deviation = float(np.std(window))
    return (value - float(np.mean(window))) / deviation if np.ptp(window) else 0.0


def reason_to_skip(
    values: dict[str, float], windows: dict[str, list[float]], limits: dict[str, float]
) -> str:
    """Why this step's "loss" and "norm" should not be learned from, or "". A limit of 0 is off."""
    scores = {name: outlier_score(windows[name], value) for name, value in values.items()}
    for name, value in values.items():
        if not math.isfinite(value):
            return f"the {name} is {value}"
        if limits[name] and scores[name] > limits[name]:
            return f"the {name} is {scores[name]:.1f} deviations above its mean"
    return ""
