"""A vocabulary of any size, made fit for kernels that move whole packs."""

import dataclasses

import numpy as np

from gpt2lib.config import Config


def pad_vocabulary(config: Config, flat: np.ndarray) -> tuple[Config, np.ndarray]:
    """Add rows of zeros to wte until Vp is a multiple of 8, so that logits are whole packs."""
    rows = -config.Vp % 8
    if rows:
        flat = np.insert(flat, config.Vp * config.C, np.zeros(rows * config.C, flat.dtype))
    return dataclasses.replace(config, Vp=config.Vp + rows), flat
