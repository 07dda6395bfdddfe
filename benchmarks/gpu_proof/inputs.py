"""Seeded weights and batches."""

from functools import lru_cache

import numpy as np

from gpt2lib.config import Config
from gpt2lib.gpt2 import named_views, parameter_shapes, total_size

DECAYED = ("wte", "wpe", "qkvw", "attprojw", "fcw", "fcprojw")


@lru_cache(maxsize=1)
def seeded_weights(config: Config) -> np.ndarray:
    """GPT-2's initial scale, but no gain is 1 and no bias 0: those would hide a forgotten one."""
    shapes = parameter_shapes(config)
    flat = np.random.default_rng(0).standard_normal(total_size(shapes), np.float32)
    flat *= 0.02
    params = named_views(flat, shapes)
    params["wte"][config.V :] = 0
    for name in ("attprojw", "fcprojw"):
        params[name] /= (2 * config.L) ** 0.5
    for name in ("ln1w", "ln2w", "lnfw"):
        params[name][...] = 1 + 5 * params[name]
    return flat


def batches(config: Config, B: int, T: int, count: int) -> np.ndarray:
    """(count, 2, B, T) tokens and targets. As in text, a few ids are common and most are rare."""
    rng = np.random.default_rng(1)
    odds = 1 / np.arange(1, config.V + 1)
    ranks = rng.choice(config.V, (count, 2, B, T), p=odds / odds.sum())
    ids = rng.permutation(config.V)[ranks].astype(np.int32)
    ids[..., 0, 0] = 0, config.V - 1
    ids[..., -1, -1] = config.V - 1, 0
    return ids
