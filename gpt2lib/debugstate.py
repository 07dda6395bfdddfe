"""The debug state: one batch, with the logits, loss and gradients that PyTorch found for it."""

from dataclasses import dataclass

import numpy as np

from gpt2lib.config import Config
from gpt2lib.files import (
    HEADER_BYTES,
    PathLike,
    atomic_write,
    pack_header,
    read_header,
    require_size,
)
from gpt2lib.gpt2 import parameter_shapes, require_batch, total_size

MAGIC = 20240327
VERSION = 2


@dataclass(frozen=True, eq=False)
class DebugState:
    tokens: np.ndarray  # (B, T)
    targets: np.ndarray  # (B, T)
    logits: np.ndarray  # (B, T, V), without padding
    loss: float
    flat_grads: np.ndarray  # (N,), laid out as the parameters are


def load_debug_state(path: PathLike, config: Config) -> DebugState:
    """Read the state of a model of these sizes, which the file itself does not record."""
    B, T = read_header(path, MAGIC, [VERSION])[2:4]
    if B < 1 or T < 1:
        raise ValueError(f"{path}: damaged: the header claims a batch of B={B}, T={T}")
    V, N = config.V, total_size(parameter_shapes(config))
    claim = f"B={B}, T={T}, here read for a model of {V:,} tokens and {N:,} parameters"
    require_size(path, 4 * (2 * B * T + B * T * V + 1 + N), claim)

    with open(path, "rb") as file:
        file.seek(HEADER_BYTES)
        tokens, targets = np.fromfile(file, "<i4", 2 * B * T).reshape(2, B, T)
        try:
            require_batch(tokens, config, "tokens")
            require_batch(targets, config, "targets")
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        logits = np.fromfile(file, "<f4", B * T * V).reshape(B, T, V)
        loss = float(np.fromfile(file, "<f4", 1)[0])
        return DebugState(tokens, targets, logits, loss, np.fromfile(file, "<f4", N))


def save_debug_state(path: PathLike, state: DebugState) -> None:
    """Write the state in llm.c's format. The file appears only once it is whole."""
    batch = state.tokens.shape
    if len(batch) != 2 or state.targets.shape != batch or state.logits.shape[:-1] != batch:
        raise ValueError(
            f"{path}: tokens {batch}, targets {state.targets.shape} and logits "
            f"{state.logits.shape} must have the shapes (B, T), (B, T) and (B, T, V)"
        )
    with atomic_write(path) as file:
        file.write(pack_header(MAGIC, VERSION, *batch))
        for ids in (state.tokens, state.targets):
            file.write(np.ascontiguousarray(ids, "<i4").data)
        for values in (state.logits, state.loss, state.flat_grads):
            file.write(np.ascontiguousarray(values, "<f4").data)
