"""Knowing that the files of a run's folder are as the trainer wrote them."""

import json
import re
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gpt2lib.files import PathLike

FORMAT = 1  # of run.json and of extra_STEP.json
_SEAL = "own_crc32"


def checksum(path: PathLike) -> int:
    crc = 0
    with open(path, "rb") as file:
        while chunk := file.read(1 << 24):
            crc = zlib.crc32(chunk, crc)
    return crc


def _seal_of(values: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(values, sort_keys=True).encode())


def sealed(values: dict[str, Any]) -> bytes:
    """As JSON that holds its format, and a checksum of all the rest."""
    values = {"format": FORMAT} | values
    return json.dumps(values | {_SEAL: _seal_of(values)}, indent=1).encode() + b"\n"


def read_sealed(path: Path, keys: Collection[str]) -> dict[str, Any]:
    """What `sealed` was given. A file with no checksum of its own needs only the right keys."""
    try:
        values = dict(json.loads(path.read_bytes()))
        newer = values["format"] > FORMAT
        whole = values.pop(_SEAL, None) in (None, _seal_of(values))
    except (ValueError, KeyError, TypeError):
        values, newer, whole = {}, False, False
    if newer:
        raise ValueError(f"{path}: written by a newer release; upgrade to read it")
    if not whole or values.keys() != {"format", *keys}:
        raise ValueError(f"{path}: damaged: not what the trainer wrote")
    return {key: values[key] for key in keys}


def read_extra(path: Path) -> dict[str, Any] | None:
    """A checkpoint's extra_STEP.json. None for a checkpoint of llm.c's, which has none."""
    if not path.exists():
        return None
    extra = read_sealed(path, ("crc32", "windows", "batching"))
    tables = all(isinstance(table, dict) for table in extra.values())
    if not tables or {*extra["windows"], *extra["batching"]} != {"loss", "norm", "-b", "-t"}:
        raise ValueError(f"{path}: damaged: not what the trainer wrote")
    return extra


def require_intact(path: Path) -> None:
    """Raise ValueError if this is a checkpoint's file, and its checksum is not the saved one."""
    of_a_checkpoint = re.fullmatch(r"(?:model|state)_(\d{8})(?:_\d{5})?\.bin", path.name)
    extra = of_a_checkpoint and read_extra(path.with_name(f"extra_{of_a_checkpoint[1]}.json"))
    if extra and extra["crc32"].get(path.name) != checksum(path):
        raise ValueError(f"{path}: damaged: its checksum is not the one that was saved")
