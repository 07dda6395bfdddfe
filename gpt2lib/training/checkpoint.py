"""Saving and restoring all that a run needs to go on as if it had never stopped."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gpt2lib.arrays import to_host
from gpt2lib.files import checksum, read_extra, require_intact, sealed
from gpt2lib.modelfile import BFLOAT16, FLOAT32, save_model
from gpt2lib.training.agreement import on_every_rank
from gpt2lib.training.durable import replace_file
from gpt2lib.training.folder import RunFolder, writing
from gpt2lib.training.resume import restore_state
from gpt2lib.training.run import Run
from gpt2lib.training.statefile import RankState, read_state, write_state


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
            "crc32": {name: crc for files in by_rank for name, crc in files.items()},
            "windows": run.windows,
            "batching": _batching(run),
        }
        with writing(folder.extra(run.step)):
            replace_file(folder.extra(run.step), sealed(extra))
        folder.commit(run.step, run.settings.keep, run.settings.permanent_every)

    on_every_rank(run.meeting, finish if run.meeting.rank == 0 else lambda: None)


def require_present(*paths: Path) -> None:
    for path in paths:
        if not path.is_file():
            raise ValueError(f"{path}: missing")


@contextmanager
def with_way_back(folder: RunFolder | None, step: int) -> Iterator[None]:
    """If the checkpoint proves damaged, say how to fall back on the one before."""
    try:
        yield
    except ValueError as error:
        earlier = [s for s in folder.steps() if s < step] if folder else []
        of_its_files = rf"_{step:08d}(_\d+)?\.(bin|json): (damaged:|missing|truncated)"
        if not folder or not earlier or not re.search(of_its_files, str(error)):
            raise
        advice = f"To resume from step {earlier[-1]} instead, delete {folder.done(step)}"
        raise ValueError(f"{error}. {advice}") from None


def restore(run: Run, folder: RunFolder, step: int) -> None:
    """Fill in all but the weights, which the engine was made with."""
    optimiser, meeting = run.optimiser, run.meeting
    # Rank 0's file says how many ranks there were, even if this rank had none.
    if not (path := folder.state(step, meeting.rank)).exists() and meeting.rank:
        read_state(folder.state(step, 0), optimiser.size, meeting.world_size)
    require_present(path)
    require_intact(path)
    state = read_state(path, optimiser.size, meeting.world_size)
    if (state.step, state.rank) != (step, meeting.rank):
        raise ValueError(f"{path}: damaged: it holds step {state.step} of rank {state.rank}")
    extra = read_extra(folder.extra(step))
    if extra and extra["batching"] != _batching(run):
        flags = " ".join(f"{flag} {value}" for flag, value in extra["batching"].items())
        raise ValueError(f"{path}: its place in the data counts batches of {flags}; use those")

    loader = state.loader
    if loader["rng"] is None:  # the file leaves out orders that are not shuffled
        sizes = run.loader.sizes
        loader["shard_order"] = list(range(len(sizes)))
        loader["sample_order"] = np.arange(sizes[loader["shard_position"] % len(sizes)]).tolist()
    restore_state(run, state, extra["windows"] if extra else run.windows)
