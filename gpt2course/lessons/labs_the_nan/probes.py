"""The probe for labs/02_the_nan's search, which takes a function."""

import importlib
from typing import Any

import numpy as np

PATIENCE = 200


class EndlessSearch(Exception):
    pass


def failure_edge(good: float, bad: float, last_good: float) -> Any:
    """Search a function that works from `good` as far as `last_good`."""
    trials = 0

    def works(x: np.float32) -> bool:
        nonlocal trials
        trials += 1
        if trials > PATIENCE:
            raise EndlessSearch(f"still searching after {PATIENCE} trials")
        return float(x) <= last_good if good < bad else float(x) >= last_good

    search = importlib.import_module("gpt2lib.labs.the_nan").failure_edge
    return [float(end) for end in search(works, np.float32(good), np.float32(bad))]
