"""Model files: llm.c's versions 3 (float32) and 5 (bfloat16), read and written."""

from dataclasses import astuple
from pathlib import Path

import numpy as np

from gpt2lib.bfloat16 import from_bfloat16, to_bfloat16
from gpt2lib.checksums import require_intact
from gpt2lib.config import Config
from gpt2lib.cpu.parameters import parameter_shapes, total_size
from gpt2lib.files import (
    HEADER_BYTES,
    PathLike,
    atomic_write,
    pack_header,
    read_header,
    require_size,
)
from gpt2lib.huggingface import load_huggingface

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
    if Path(path).is_dir():
        return load_huggingface(Path(path) / "model.safetensors")
    if Path(path).suffix == ".safetensors":
        return load_huggingface(Path(path))

    require_intact(Path(path))
    header = read_header(path, MAGIC, list(STORED_AS))
    try:
        config = Config(*header[2:8])
    except ValueError as error:
        raise ValueError(f"{path}: damaged: the header describes no model: {error}") from None
    N, dtype = total_size(parameter_shapes(config)), STORED_AS[header[1]]
    require_size(path, N * dtype.itemsize, f"{N:,} parameters")
    stored = np.fromfile(path, dtype, count=N, offset=HEADER_BYTES)
    return config, from_bfloat16(stored) if header[1] == BFLOAT16 else stored


def save_model(path: PathLike, config: Config, flat: np.ndarray, version: int = FLOAT32) -> None:
    """Write the (N,) parameters as an llm.c model file, which appears only once it is whole."""
    if version not in STORED_AS:
        raise ValueError(f"{path}: version must be 3 (float32) or 5 (bfloat16), not {version!r}")
    N = total_size(parameter_shapes(config))
    if flat.shape != (N,):
        raise ValueError(f"{path}: {config} has {N:,} parameters, not an array of {flat.shape}")
    with atomic_write(path) as file:
        file.write(pack_header(MAGIC, version, *astuple(config)))
        for start in range(0, N, WRITE_CHUNK):
            chunk = np.ascontiguousarray(flat[start : start + WRITE_CHUNK], np.float32)
            stored = to_bfloat16(chunk) if version == BFLOAT16 else chunk
            file.write(stored.astype(STORED_AS[version]).tobytes())
