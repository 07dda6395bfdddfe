"""Saving and restoring all that a run needs to go on as if it had never stopped."""

import json
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gpt2lib.arrays import to_host
from gpt2lib.modelfile import BFLOAT16, FLOAT32, save_model
from gpt2lib.training.agreement import on_every_rank
from gpt2lib.training.durable import replace_file
from gpt2lib.training.folder import RunFolder, writing
from gpt2lib.training.resume import restore_state
from gpt2lib.training.run import Run
from gpt2lib.training.statefile import RankState, read_state, write_state

EXTRA_FORMAT = 1


def checksum(path: Path) -> int:
    crc = 0
    with open(path, "rb") as file:
        while chunk := file.read(1 << 24):
            crc = zlib.crc32(chunk, crc)
    return crc


def _files_of_rank(folder: RunFolder, step: int, rank: int) -> list[Path]:
    return [folder.state(step, rank), *([folder.model(step)] if rank == 0 else [])]


def _write_own_files(run: Run, folder: RunFolder) -> dict[str, int]:
    engine, optimiser, rank = run.engine, run.optimiser, run.meeting.rank
    if rank == 0:  # the weights as they were rounded, and not the masters rounded afresh
        version = FLOAT32 if engine.precision == "fp32" else BFLOAT16
        save_model(folder.model(run.step), engine.config, to_host(engine.weights), version)
    masters = optimiser.masters
    if masters is None and run.settings.master_weights:
        masters = optimiser.mine(engine.weights)
    state = RankState(
        run.meeting.world_size,
        rank,
        run.step,
        m=to_host(optimiser.m),
        v=to_host(optimiser.v),
        masters=None if masters is None else to_host(masters),
        loader=run.loader.get_state(),
    )
    write_state(folder.state(run.step, rank), state)
    return {path.name: checksum(path) for path in _files_of_rank(folder, run.step, rank)}


def _batching(run: Run) -> dict[str, int]:
    """What gives the loader's position its meaning."""
    return {"-b": run.loader.B, "-t": run.loader.T}


def save_checkpoint(run: Run, folder: RunFolder) -> None:
    """Every rank calls it. The checkpoint counts once its DONE file exists, and that comes last."""
    by_rank = on_every_rank(run.meeting, lambda: _write_own_files(run, folder))

    def finish() -> None:
        extra = {
            "format": EXTRA_FORMAT,
            "crc32": {name: crc for files in by_rank for name, crc in files.items()},
            "windows": run.windows,
            "batching": _batching(run),
        }
        with writing(folder.extra(run.step)):
            replace_file(folder.extra(run.step), json.dumps(extra).encode())
        folder.commit(run.step, run.settings.keep, run.settings.permanent_every)

    on_every_rank(run.meeting, finish if run.meeting.rank == 0 else lambda: None)


def read_extra(folder: RunFolder, step: int) -> dict[str, Any] | None:
    """None for a checkpoint of llm.c's, which has no such file."""
    path = folder.extra(step)
    if not path.exists():
        return None
    try:
        extra = json.loads(path.read_bytes())
        if extra["format"] <= EXTRA_FORMAT:
            return {key: dict(extra[key]) for key in ("crc32", "windows", "batching")}
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path}: damaged: not what the trainer wrote") from None
    raise ValueError(f"{path}: written by a newer release; upgrade to resume from it")


def require_intact(folder: RunFolder, step: int, path: Path) -> None:
    if not path.is_file():
        raise ValueError(f"{path}: missing")
    extra = read_extra(folder, step)
    if extra and extra["crc32"].get(path.name) != checksum(path):
        raise ValueError(f"{path}: damaged: its checksum is not the one that was saved")


def with_way_back(folder: RunFolder, step: int, read: Callable[[], Any]) -> Any:
    """Do `read`. If the checkpoint is damaged, say how to fall back on the one before."""
    try:
        return read()
    except ValueError as error:
        earlier = [s for s in folder.steps() if s < step]
        of_its_files = rf"_{step:08d}(_\d+)?\.(bin|json): (damaged:|missing|truncated)"
        if not earlier or not re.search(of_its_files, str(error)):
            raise
        advice = f"To resume from step {earlier[-1]} instead, delete {folder.done(step)}"
        raise ValueError(f"{error}. {advice}") from None


def restore(run: Run, folder: RunFolder, step: int) -> None:
    """Fill in all but the weights, which the engine was made with."""
    optimiser, meeting = run.optimiser, run.meeting
    # Rank 0's file says how many ranks there were, even if this rank had none.
    if not (path := folder.state(step, meeting.rank)).exists() and meeting.rank:
        read_state(folder.state(step, 0), optimiser.size, meeting.world_size)
    require_intact(folder, step, path)
    state = read_state(path, optimiser.size, meeting.world_size)
    if (state.step, state.rank) != (step, meeting.rank):
        raise ValueError(f"{path}: damaged: it holds step {state.step} of rank {state.rank}")
    extra = read_extra(folder, step)
    if extra and extra["batching"] != _batching(run):
        flags = " ".join(f"{flag} {value}" for flag, value in extra["batching"].items())
        raise ValueError(f"{path}: its place in the data counts batches of {flags}; use those")

    loader = state.loader
    if loader["rng"] is None:  # the file leaves out orders that are not shuffled
        sizes = run.loader.sizes
        loader["shard_order"] = list(range(len(sizes)))
        loader["sample_order"] = np.arange(sizes[loader["shard_position"] % len(sizes)]).tolist()
    restore_state(run, state, extra["windows"] if extra else run.windows)
