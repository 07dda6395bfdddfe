"""What the training loop does, as opposed to when: each chore works, prints and logs."""

import contextlib
import importlib
import math
import time
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from gpt2lib.arrays import on_gpu, to_host
from gpt2lib.cpu.generation import generate
from gpt2lib.data import DataLoader, Sampler
from gpt2lib.distributed.data_parallel import accumulate
from gpt2lib.distributed.shards import shard_bounds
from gpt2lib.gpt2 import named_views, parameter_shapes
from gpt2lib.training.agreement import Refused, on_every_rank
from gpt2lib.training.checkpoint import save_checkpoint
from gpt2lib.training.evaluate import validation_loss
from gpt2lib.training.folder import RunFolder
from gpt2lib.training.hellaswag import count_correct
from gpt2lib.training.log import Log
from gpt2lib.training.progress import Progress
from gpt2lib.training.run import Run
from gpt2lib.training.step import take_step

PATIENCE = 10  # steps in a row with no finite loss or norm, after which a run is given up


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


def is_sound(run: Run) -> bool:
    """Whether the weights can still be learned from. One bad batch does not condemn them.

    It reads the data's first batches with a loader of its own, so the run is not disturbed.
    """
    group, sizes = run.meeting, (run.loader.B, run.loader.T)
    loader = DataLoader(
        run.loader.pattern, *sizes, group.rank, group.world_size, vocab_size=run.loader.vocab_size
    )
    for _ in range(3):
        loss = accumulate(run.engine, loader, 1, group, run.optimiser.reduce)
        if math.isfinite(loss + run.optimiser.norm()):
            return True
    return False


class Chores:
    """Every rank calls every chore. One that has no folder or data to work with does nothing."""

    def __init__(self, run: Run, folder: RunFolder | None) -> None:
        self._run, self._folder, self._progress = run, folder, Progress(run)
        self._log: Log | None = None
        # The step that needs no checkpoint: it has one, or there is nothing to save yet.
        self._saved = run.step if run.steps or (folder and folder.steps()) else -1
        self._not_finite = 0  # steps in a row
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

    def _give_up(self) -> NoReturn:
        steps = self._folder.steps() if self._folder else []
        advice = f"-y 1 resumes from step {steps[-1]}; give" if steps else "Start again with"
        raise Refused(
            f"the run has diverged: after step {self._run.step}, the loss or its gradient is no "
            f"longer finite, and these weights are not saved. {advice} a lower -l or a longer -u"
        )

    def save(self) -> None:
        """Only weights that are sound, since a new checkpoint may displace an older one."""
        if self._folder and self._saved != self._run.step:
            if self._run.step and not is_sound(self._run):
                self._give_up()
            save_checkpoint(self._run, self._folder)
            self._saved = self._run.step
            self._run.say(f"saved {self._folder.model(self._saved)}")

    @contextlib.contextmanager
    def _saving_after(self, *errors: type[Exception]) -> Iterator[None]:
        """A lone rank saves before it fails. Among several, the others would be waiting for it."""
        try:
            yield
        except errors:
            if self._run.meeting.world_size == 1:
                with contextlib.suppress(Exception):
                    self.save()
            raise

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
            with self._saving_after(Exception):
                self._run.say(f"sample:\n---\n{sample_text(self._run)}\n---")

    def step(self) -> None:
        run, start = self._run, time.perf_counter()
        with self._saving_after(OSError, ValueError):  # a bad shard, met before the update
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
        self._not_finite = 0 if math.isfinite(loss + norm) else self._not_finite + 1
        if self._not_finite and (self._not_finite >= PATIENCE or not is_sound(run)):
            self._give_up()
