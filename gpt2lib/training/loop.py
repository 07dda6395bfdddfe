# Built from the notebook A5/03_trainer. Change it there, not here.
"""The training loop: which chore is done when, and how a run stops."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from gpt2lib.training.chores import Chores, due
from gpt2lib.training.folder import RunFolder
from gpt2lib.training.run import Run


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


def training_loop(run: Run, chores: Chores, caught: list[int]) -> int:
    """Train from `run.step` to `run.steps`, doing each chore when it is due.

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
        chores = Chores(self._run, self._folder)
        with deferred_signals() as caught:
            stop = training_loop(self._run, chores, caught)
        if stop:
            saved = "; -y 1 resumes" if self._folder else "; with no -o, nothing is saved"
            self._run.say(f"stopped after step {self._run.step}{saved}")
        return stop
