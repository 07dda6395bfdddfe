"""Probes for A5/01_stability."""

import importlib
from typing import Any


def rates(schedule: str, steps: list[int], settings: list[Any]) -> list[Any]:
    """`settings` are the arguments that follow the step."""
    learning_rate = importlib.import_module("gpt2lib.training.stability").learning_rate
    return [learning_rate(schedule, step, *settings) for step in steps]


def scores(window: list[float], values: list[float]) -> tuple[list[Any], list[float]]:
    """Each value's score in turn, and the window as they leave it."""
    outlier_score = importlib.import_module("gpt2lib.training.stability").outlier_score
    return [outlier_score(window, value) for value in values], window
