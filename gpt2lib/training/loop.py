"""The training loop, and what happens between its steps."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpt2lib.training import evaluate
from gpt2lib.training.agreement import on_every_rank
from gpt2lib.training.checkpoint import save_checkpoint
from gpt2lib.training.folder import RunFolder
from gpt2lib.training.log import Log
from gpt2lib.training.progress import Progress
from gpt2lib.training.run import Run
from gpt2lib.training.step import take_step


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM are only noted, so that the loop can stop between two steps."""
    caught: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Loop:
    def __init__(self, run: Run, folder: RunFolder | None) -> None:
        self._run, self._folder, self._progress = run, folder, Progress(run)
        self._log: Log | None = None
        self._saved = run.step  # there is a checkpoint of this step, or nothing to save yet

    def train(self) -> int:
        """Go on to the last step. Returns 0, or the number of the signal that stopped the run."""
        run, s = self._run, self._run.settings
        on_every_rank(run.meeting, self._open_log)
        with deferred_signals() as caught:
            while True:
                if stop := max(run.meeting.share(max(caught, default=0))):
                    self._save()
                    saved = "; -y 1 resumes" if self._folder else "; with no -o, nothing is saved"
                    run.say(f"stopped after step {run.step}{saved}")
                    return int(stop)
                if run.step > 0 and self._due(s.checkpoint_every):
                    self._save()
                self._evaluate()
                if run.step >= run.steps:
                    return 0
                self._step()

    def _due(self, every: int) -> bool:
        return every > 0 and (self._run.step % every == 0 or self._run.step >= self._run.steps)

    def _open_log(self) -> None:
        if self._folder and self._run.meeting.rank == 0:
            self._log = Log(self._folder.path, self._run.step)

    def _record(self, step: int, kind: str, **values: Any) -> None:
        if self._folder:
            log = self._log
            on_every_rank(self._run.meeting, lambda: log and log.write(step, kind, **values))

    def _save(self) -> None:
        if self._folder and self._saved != self._run.step:
            save_checkpoint(self._run, self._folder)
            self._saved = self._run.step
            self._run.say(f"saved {self._folder.model(self._saved)}")

    def _evaluate(self) -> None:
        run, s = self._run, self._run.settings
        if run.val_loader and self._due(s.val_every):
            loss = evaluate.validation_loss(run, run.val_loader)
            run.say(f"val loss {loss:.4f}")
            self._record(run.step, "val", loss=loss)
        last = run.step >= run.steps
        if run.examples and (last or (run.step > 0 and self._due(s.val_every))):
            accuracy = evaluate.hellaswag_accuracy(run)
            run.say(f"HellaSwag {accuracy:.4f}")
            self._record(run.step, "hellaswag", accuracy=accuracy)
        if run.meeting.rank == 0 and run.step > 0 and self._due(s.sample_every):
            run.say(f"sample:\n---\n{evaluate.sample_text(run)}\n---")

    def _step(self) -> None:
        run, start = self._run, time.perf_counter()
        loss, norm, lr, skipped = take_step(run)
        memory = run.engine.memory()
        seconds = time.perf_counter() - start
        run.say(self._progress.line(loss, norm, lr, seconds, skipped))
        if self._due(run.settings.report_every):
            run.say(f"rank 0 has used {memory / 2**30:.2f} GiB")
        values = {"loss": loss, "lr": lr, "norm": norm, "skipped": int(bool(skipped))}
        self._record(
            run.step - 1, "train", **values, tokens_per_s=round(run.tokens_per_step / seconds)
        )
