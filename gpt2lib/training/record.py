"""run.json: the flags of a run and the fingerprints of its inputs, which resuming goes by."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from gpt2lib.data.loader import read_shard
from gpt2lib.files import read_sealed, sealed
from gpt2lib.training.durable import replace_file
from gpt2lib.training.flags import DEFAULTS, DEVICE_OF, FLAGS, Settings, spelled
from gpt2lib.training.folder import RunFolder, writing

# These describe one launch, not the run. The run's folder has its own copy of the tokenizer.
_OF_A_LAUNCH = {"output", "resume", "tokenizer"} | {
    long.replace("-", "_") for _, long, *_ in FLAGS["ranks"]
}
_PATHS = ("train_data", "val_data", "model", "hellaswag_data")
_WHOLE, _BLOCK = 1 << 23, 1 << 13  # in tokens


@dataclass
class Record:
    settings: dict[str, Any]
    inputs: dict[str, str] = field(default_factory=dict)  # fingerprints, by their flags' names
    since: int = 0  # the step at which the record was begun; later checkpoints have checksums


def read_record(folder: RunFolder) -> Record | None:
    """None for a folder of llm.c's, or of a release that kept no record."""
    if not folder.record.exists():
        return None
    return Record(**read_sealed(folder.record, [key.name for key in fields(Record)]))


def write_record(folder: RunFolder, record: Record) -> None:
    with writing(folder.record):
        replace_file(folder.record, sealed(asdict(record)))


def recorded(flags: dict[str, Any]) -> dict[str, Any]:
    """Those that a run remembers, with paths that hold in any working folder."""
    kept = {name: value for name, value in flags.items() if name not in _OF_A_LAUNCH}
    for name in _PATHS:
        if (value := kept.get(name)) and value != DEFAULTS[name]:
            path = os.path.abspath(os.path.expanduser(value))
            kept[name] = value if name == "model" and not os.path.exists(path) else path
    return kept


def resumed_settings(given: dict[str, Any], folder: RunFolder | None) -> tuple[Settings, list[str]]:
    """The flags that were given, and with -y 1 the record's for the rest. Also what to say."""
    record = read_record(folder) if folder and given.get("resume") else None
    resuming = bool(folder and given.get("resume") and folder.steps())
    if record is None:
        note = "note:     this run has no record of its flags yet; those left out are defaults"
        return Settings(**DEFAULTS | given), [note] if resuming else []
    earlier = recorded(DEFAULTS) | record.settings
    if "model" in given and os.path.abspath(given["model"]) == earlier["model"]:  # perhaps gone
        given = given | {"model": earlier["model"]}
    new = {name: value for name, value in recorded(given).items() if value != earlier[name]}
    # A device or operations that are given anew displace earlier choices that do not go with them.
    if device := given.get("device") or DEVICE_OF.get(given.get("ops", "")):
        fits = {
            "device": earlier["device"] in (None, device),
            "ops": DEVICE_OF.get(earlier["ops"], device) == device,
            "precision": device == "cuda" or earlier["precision"] in (None, "fp32"),
        }
        new |= {name: None for name in fits if not fits[name] and name not in given}
    restored = [
        spelled(name, value)
        for name, value in earlier.items()
        if name not in given | new and value != DEFAULTS[name]
    ]
    lines = [f"restored: {' '.join(restored)}"] if restored else []
    for name, value in new.items():
        lines.append(f"changed:  {spelled(name, value)}, from {spelled(name, earlier[name])}")
    if resuming:  # the weights are the checkpoint's, and -e is only checked, if it is given
        earlier["model"] = None
    return Settings(**DEFAULTS | earlier | new | given), lines


def weights_fingerprint(flat: np.ndarray) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(flat).data):08x}"


def data_fingerprint(paths: Sequence[Path]) -> str:
    """Of the shards' lengths and tokens. Of a large shard it reads 64 blocks, evenly spaced."""
    crc = 0
    for tokens in map(read_shard, paths):
        crc = zlib.crc32(f"{len(tokens)},".encode(), crc)
        spaced = np.linspace(0, len(tokens) - _BLOCK, 64, dtype=np.int64)
        for block in (
            [tokens] if len(tokens) <= _WHOLE else (tokens[i : i + _BLOCK] for i in spaced)
        ):
            crc = zlib.crc32(block.data, crc)
    return f"{crc:08x}"
