"""From the flags to a run that is ready for its next step. Bad input is refused here, early."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from gpt2lib import inputs
from gpt2lib.config import Config
from gpt2lib.cuda.device import OutOfMemory, card
from gpt2lib.cuda.memory import pad_vocabulary
from gpt2lib.data import DataLoader
from gpt2lib.distributed.communicator import Communicator
from gpt2lib.distributed.meeting import Meeting
from gpt2lib.interfaces import Engine
from gpt2lib.training import checkpoint
from gpt2lib.training.agreement import on_every_rank
from gpt2lib.training.flags import Settings
from gpt2lib.training.folder import RunFolder
from gpt2lib.training.hellaswag import read_examples
from gpt2lib.training.optimiser import Optimiser
from gpt2lib.training.run import Run


def choose_device(settings: Settings) -> str:
    if settings.device:
        return str(settings.device)
    if settings.ops:
        return "cuda" if settings.ops in ("own", "vendor") else "cpu"
    return "cuda" if card() else "cpu"


def _cuda_options(s: Settings) -> dict[str, Any]:
    return {"ops": s.ops, "recompute": s.recompute, "tf32": bool(s.tf32)}


def _model(s: Settings, name: str | None) -> tuple[Config, np.ndarray, str | None]:
    """Drawing random weights takes seconds, in which the GPU's kernels can be compiled."""
    config = inputs.described(name)
    if config is None or s.device != "cuda" or card() is None:
        return inputs.find_model(name)
    other_thread = ThreadPoolExecutor(1)
    drawn = other_thread.submit(inputs.find_model, name)
    other_thread.shutdown(wait=False)
    from gpt2lib.cuda.model import rehearse

    rehearse(config, s.batch_size, s.sequence_length, precision=s.precision, **_cuda_options(s))
    return drawn.result()


def _engine(settings: Settings, config: Config, flat: np.ndarray, stored: str | None) -> Engine:
    if settings.device == "cpu":
        from gpt2lib.cpu.model import CpuEngine

        if settings.precision == "bf16":
            raise ValueError("the CPU trains in fp32 only; --precision bf16 needs --device cuda")
        return CpuEngine(config, flat, settings.ops or "fast", settings.recompute)
    from gpt2lib.training.cuda_engine import CudaEngine

    options = {"precision": settings.precision or stored, **_cuda_options(settings)}
    with warnings.catch_warnings(record=True, action="always") as notes:
        engine = CudaEngine(config, flat, **options)
    for note in notes:
        print(note.message, file=sys.stderr)
    return engine


def _loaders(s: Settings, meeting: Meeting, V: int) -> tuple[DataLoader, DataLoader | None]:
    def loader(pattern: str, shuffle: bool) -> DataLoader:
        sizes = s.batch_size, s.sequence_length, meeting.rank, meeting.world_size
        return DataLoader(pattern, *sizes, shuffle, vocab_size=V)

    validating = s.val_every and s.val_batches
    val = s.val_data or (inputs.default_shard("val") if validating or s.overfit else "")
    train = val if s.overfit else s.train_data or inputs.default_shard("train")
    return loader(train, not (s.no_shuffle or s.overfit)), loader(
        val, False
    ) if validating else None


def _passes(s: Settings, world_size: int) -> int:
    one = s.batch_size * s.sequence_length * world_size
    if s.total_batch == -1:
        return 1
    if s.total_batch < one or s.total_batch % one:
        raise ValueError(
            f"-d {s.total_batch} is not a multiple of the {one:,} tokens in one pass "
            f"(-b {s.batch_size}, -t {s.sequence_length}, {world_size} rank(s))"
        )
    return int(s.total_batch // one)


def _assemble(
    s: Settings, meeting: Meeting, communicator: Communicator, folder: RunFolder | None, step: int
) -> Run:
    """`step` is that of the checkpoint to resume from, or -1."""
    passes = _passes(s, meeting.world_size)
    if folder and step >= 0:
        checkpoint.require_intact(folder, step, folder.model(step))
    model = str(folder.model(step)) if folder and step >= 0 else inputs.locate(s.model)
    config, flat, stored = _model(s, model)
    config, flat = pad_vocabulary(config, flat)
    if s.sequence_length > config.P:
        raise ValueError(f"-t {s.sequence_length} is beyond the model's {config.P} positions")
    loader, val_loader = _loaders(s, meeting, config.V)
    shards = loader.paths + (val_loader.paths if val_loader else [])
    tokenizer = inputs.find_tokenizer(s.tokenizer, model, config.V, shards)
    fits = s.batch_size, s.sequence_length, config.V
    examples = read_examples(Path(s.hellaswag_data), *fits) if s.hellaswag else []

    engine = _engine(s, config, flat, stored)
    try:
        optimiser = Optimiser(engine, flat, meeting, communicator, s.zero, s.master_weights)
    except MemoryError:
        each = 8 + 4 * (engine.precision == "bf16" and s.master_weights)
        needed = each * len(flat) / (meeting.world_size if s.zero else 1) / 2**30
        raise OutOfMemory(
            f"the optimiser needs {needed:.2f} GiB beside the weights and gradients, and there is "
            "less. Use a smaller model, -w 0, or more ranks with -z 1"
        ) from None
    run = Run(
        s, meeting, engine, optimiser, loader, val_loader, tokenizer, examples, passes, s.steps
    )
    if s.steps == -1:
        run.steps = max(1, loader.num_tokens // run.tokens_per_step)
    if folder and step >= 0:
        checkpoint.restore(run, folder, step)
    return run


def prepare(
    settings: Settings, meeting: Meeting, communicator: Communicator, folder: RunFolder | None
) -> Run:
    """Every rank calls it. Rank 0 claims the folder, and says which checkpoint all resume from."""

    def newest() -> int:
        if folder is None or meeting.rank:
            return -1
        folder.claim(settings.resume)
        return max(folder.steps(), default=-1)

    step = on_every_rank(meeting, newest)[0]
    runs: list[Run] = []

    def assemble() -> None:
        runs.append(_assemble(settings, meeting, communicator, folder, step))

    if folder and step >= 0:
        on_every_rank(meeting, lambda: checkpoint.with_way_back(folder, step, assemble))
        runs[0].optimiser.gather_weights()
    else:
        on_every_rank(meeting, assemble)

    def keep_tokenizer() -> None:
        if folder and meeting.rank == 0:
            inputs.keep_in_run(folder.path, runs[0].tokenizer)

    on_every_rank(meeting, keep_tokenizer)
    return runs[0]
