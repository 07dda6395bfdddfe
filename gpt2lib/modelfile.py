"""Model files: llm.c's versions 3 (float32) and 5 (bfloat16), read and written."""

from dataclasses import astuple
from pathlib import Path

import numpy as np

from gpt2lib.architecture import parameter_count, shapes_of
from gpt2lib.arrays import from_bfloat16, to_bfloat16
from gpt2lib.config import Config
from gpt2lib.files import (
    HEADER_BYTES,
    PathLike,
    atomic_write,
    pack_header,
    read_header,
    require_intact,
    require_size,
)
from gpt2lib.gpt2 import Tensors, named_views

MAGIC = 20240326
FLOAT32, BFLOAT16 = 3, 5
STORED_AS: dict[int, np.dtype] = {FLOAT32: np.dtype("<f4"), BFLOAT16: np.dtype("<u2")}
WRITE_CHUNK = 1 << 20


def load_model(path: PathLike) -> tuple[Config, np.ndarray]:
    """The sizes and the flat float32 parameters of a model.

    `path` is an llm.c model file, or a Hugging Face GPT-2: its folder or its .safetensors file.
    """
    if not Path(path).exists():
        raise FileNotFoundError(
            f"{path}: there is no such model file or folder; `gpt2course data` fetches GPT-2"
        )
    if Path(path).is_dir() or Path(path).suffix == ".safetensors":
        from gpt2lib.huggingface import load_huggingface  # only this needs their packages

        file = Path(path) / "model.safetensors" if Path(path).is_dir() else Path(path)
        return load_huggingface(file)

    require_intact(Path(path))
    header = read_header(path, MAGIC, list(STORED_AS))
    try:
        config = Config(*header[2:8])
    except ValueError as error:
        raise ValueError(f"{path}: damaged: the header describes no model: {error}") from None
    N, dtype = parameter_count(config), STORED_AS[header[1]]
    require_size(path, N * dtype.itemsize, f"{N:,} parameters")
    stored = np.fromfile(path, dtype, count=N, offset=HEADER_BYTES)
    return config, from_bfloat16(stored) if header[1] == BFLOAT16 else stored


def load_weights(path: PathLike) -> tuple[Config, Tensors]:
    """The sizes and the 16 named tensors of any model that `load_model` reads."""
    try:
        config, flat = load_model(path)
        return config, named_views(flat, shapes_of(config))
    except NotImplementedError:
        # With solutions withheld, A1 looks at the weights before their buffer has been written.
        if not Path(path).is_dir():
            raise
    from gpt2lib.huggingface import stacked_huggingface

    return stacked_huggingface(Path(path) / "model.safetensors")


def save_model(path: PathLike, config: Config, flat: np.ndarray, version: int = FLOAT32) -> None:
    """Write the (N,) parameters as an llm.c model file, which appears only once it is whole."""
    if version not in STORED_AS:
        raise ValueError(f"{path}: version must be 3 (float32) or 5 (bfloat16), not {version!r}")
    N = parameter_count(config)
    if flat.shape != (N,):
        raise ValueError(f"{path}: {config} has {N:,} parameters, not an array of {flat.shape}")
    with atomic_write(path) as file:
        file.write(pack_header(MAGIC, version, *astuple(config)))
        for start in range(0, N, WRITE_CHUNK):
            chunk = np.ascontiguousarray(flat[start : start + WRITE_CHUNK], np.float32)
            stored = to_bfloat16(chunk) if version == BFLOAT16 else chunk
            file.write(stored.astype(STORED_AS[version]).tobytes())
