# Built from the notebook A5/03_trainer. Change it there, not here.
"""The training loop: a step, a validation, which callback is due when, and how a run stops."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from gpt2lib.data import DataLoader
from gpt2lib.distributed.parallel import accumulate
from gpt2lib.interfaces import AdamW
from gpt2lib.training.callbacks import Callbacks, due
from gpt2lib.training.checkpoint import RunFolder
from gpt2lib.training.run import Run
from gpt2lib.training.stability import clip_scale, learning_rate, reason_to_skip

BETAS, EPS, CLIP = (0.9, 0.95), 1e-8, 1.0  # llm.c's, and no flag changes them


class Outcome(NamedTuple):
    loss: float
    norm: float  # before clipping
    lr: float
    skipped: str  # why there was no update, or ""


def take_step(run: Run) -> Outcome:
    """Learn from the next batches, unless there is a reason to skip, and advance `run.step`.

    A skipped update still uses up its batches, and moves the schedule on.
    """
    s = run.settings
    if s.overfit:
        run.loader.reset()
    loss = accumulate(run.engine, run.loader, run.passes, run.meeting, run.optimiser.reduce)
    norm = run.optimiser.norm()
    lr = learning_rate(s.schedule, run.step, s.learning_rate, s.warmup, run.steps, s.final_fraction)
    limits = {"loss": s.skip_loss, "norm": s.skip_norm}
    skipped = reason_to_skip({"loss": loss, "norm": norm}, run.windows, limits)
    run.step += 1
    if not skipped:
        settings = AdamW(lr, *BETAS, EPS, s.weight_decay)
        run.optimiser.update(run.step, settings, clip_scale(norm, CLIP))
    return Outcome(loss, norm, lr, skipped)


def validation_loss(run: Run, loader: DataLoader) -> float:
    """The mean loss of the first `run.settings.val_batches` batches of every rank's `loader`.

    Every rank calls it, and gets the same number.
    """
    loader.reset()
    batches = (loader.next_batch() for _ in range(run.settings.val_batches))
    mine = float(np.mean([run.engine.losses(*batch).mean(dtype=np.float64) for batch in batches]))
    return float(np.mean(run.meeting.share(mine)))


@contextmanager
def deferred_signals(caught: list[int] | None = None, quiet: bool = False) -> Iterator[list[int]]:
    """Signals are only noted in `caught`, so that the loop can stop between two steps."""
    caught = [] if caught is None else caught
    ctrl_c: list[float] = []  # when each came

    def note(number: int, _: object) -> None:
        caught.append(number)
        if number == signal.SIGINT:
            ctrl_c.append(time.monotonic())
            if ctrl_c[-1] - ctrl_c[0] > 0.1:  # any sooner, and it is a launcher's echo of the first
                raise KeyboardInterrupt
            if len(ctrl_c) == 1 and not quiet:
                with suppress(OSError):  # not `print`, which this may have interrupted
                    os.write(2, b"\nstopping after this step; Ctrl-C again stops now, unsaved\n")

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under `nohup`
        numbers.append(signal.SIGHUP)
    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, note) for number in numbers if in_main}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def training_loop(run: Run, chores: Callbacks, caught: list[int]) -> int:
    """Train from `run.step` to `run.steps`, doing each callback when it is due.

    caught: the numbers of the signals that have reached this rank so far
    Returns 0, or the number of the signal that stopped the run; the same on every rank.
    """
    s = run.settings
    while True:
        if stop := max(run.meeting.share(max(caught, default=0))):
            chores.save()
            return int(stop)
        trained, finished = run.step > 0, run.step >= run.steps
        if due(run, s.checkpoint_every):
            chores.save()
        if due(run, s.val_every):
            chores.validate()
        if finished or (trained and due(run, s.val_every)):
            chores.hellaswag()
        if trained and due(run, s.sample_every):
            chores.sample()
        if finished:
            return 0
        chores.step()


class Loop:
    def __init__(self, run: Run, folder: RunFolder | None) -> None:
        self._run, self._folder = run, folder

    def train(self) -> int:
        """Go on to the last step. Returns 0, or the number of the signal that stopped the run."""
        run, callbacks = self._run, Callbacks(self._run, self._folder, take_step, validation_loss)
        if not run.settings.checkpoint_every:  # without -n, only the end is due
            run.settings.checkpoint_every = max(run.steps, 1)
        with deferred_signals(run.caught, quiet=run.meeting.rank > 0) as caught:
            stop = training_loop(run, callbacks, caught)
        if stop:
            saved = "; -y 1 resumes" if self._folder else "; with no -o, nothing is saved"
            run.say(f"stopped after step {run.step}{saved}")
        return stop
