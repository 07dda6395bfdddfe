"""What the training loop does, as opposed to when: each chore works, prints and logs."""

import importlib
import time
from typing import Any

import numpy as np

from gpt2lib.arrays import on_gpu, to_host
from gpt2lib.cpu.generation import generate
from gpt2lib.data import Sampler
from gpt2lib.distributed.shards import shard_bounds
from gpt2lib.gpt2 import named_views, parameter_shapes
from gpt2lib.training.agreement import on_every_rank
from gpt2lib.training.checkpoint import save_checkpoint
from gpt2lib.training.evaluate import validation_loss
from gpt2lib.training.folder import RunFolder
from gpt2lib.training.hellaswag import count_correct
from gpt2lib.training.log import Log
from gpt2lib.training.progress import Progress
from gpt2lib.training.run import Run
from gpt2lib.training.step import take_step


def due(run: Run, every: int) -> bool:
    """At multiples of `every`, and at the end of the run. Never, if `every` is 0 or less."""
    return every > 0 and (run.step % every == 0 or run.step >= run.steps)


def hellaswag_accuracy(run: Run) -> float:
    start, stop = shard_bounds(len(run.examples), run.meeting.rank, run.meeting.world_size)
    mine = count_correct(run.examples[start:stop], run.loader.B, run.loader.T, run.engine.losses)
    return float(sum(run.meeting.share(mine)) / len(run.examples))


def sample_text(run: Run) -> str:
    """From the end-of-text token, with the same coins each time. The CPU's KV cache does it."""
    config, weights, tokenizer = run.engine.config, run.engine.weights, run.tokenizer
    if on_gpu(weights) or weights.dtype != np.float32:
        weights = to_host(weights)
    params = named_views(weights, parameter_shapes(config))
    prompt = [tokenizer.start if tokenizer and tokenizer.start is not None else config.V - 1]
    ops = importlib.import_module("gpt2lib.cpu.plain")  # it needs no compiling
    ids = list(generate(config, params, prompt, run.settings.sample_length - 1, Sampler(), ops))
    return tokenizer.decode(ids) if tokenizer else " ".join(map(str, ids))


class Chores:
    """Every rank calls every chore. One that has no folder or data to work with does nothing."""

    def __init__(self, run: Run, folder: RunFolder | None) -> None:
        self._run, self._folder, self._progress = run, folder, Progress(run)
        self._log: Log | None = None
        self._saved = run.step  # there is a checkpoint of this step, or nothing to save yet
        on_every_rank(run.meeting, self._open_log)

    def _open_log(self) -> None:
        if self._folder and self._run.meeting.rank == 0:
            self._log = Log(self._folder.path, self._run.step)

    def _record(self, step: int, kind: str, **values: Any) -> None:
        def write() -> None:
            if self._log:
                self._log.write(step, kind, **values)

        if self._folder:
            on_every_rank(self._run.meeting, write)

    def save(self) -> None:
        if self._folder and self._saved != self._run.step:
            save_checkpoint(self._run, self._folder)
            self._saved = self._run.step
            self._run.say(f"saved {self._folder.model(self._saved)}")

    def validate(self) -> None:
        run = self._run
        if run.val_loader:
            loss = validation_loss(run, run.val_loader)
            run.say(f"val loss {loss:.4f}")
            self._record(run.step, "val", loss=loss)

    def hellaswag(self) -> None:
        run = self._run
        if run.examples:
            accuracy = hellaswag_accuracy(run)
            run.say(f"HellaSwag {accuracy:.4f}")
            self._record(run.step, "hellaswag", accuracy=accuracy)

    def sample(self) -> None:
        if self._run.meeting.rank == 0:
            self._run.say(f"sample:\n---\n{sample_text(self._run)}\n---")

    def step(self) -> None:
        run, start = self._run, time.perf_counter()
        loss, norm, lr, skipped = take_step(run)
        memory = run.engine.memory()
        seconds = time.perf_counter() - start
        run.say(self._progress.line(loss, norm, lr, seconds, skipped))
        if due(run, run.settings.report_every):
            run.say(f"rank 0 has used {memory / 2**30:.2f} GiB")
        values = {"loss": loss, "lr": lr, "norm": norm, "skipped": int(bool(skipped))}
        self._record(
            run.step - 1, "train", **values, tokens_per_s=round(run.tokens_per_step / seconds)
        )
