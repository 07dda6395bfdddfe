"""What the trainer prints."""

import datetime
import statistics
from collections import deque

from gpt2lib.cuda.step import mfu
from gpt2lib.training.run import Run

# An empty file in a run's folder, by which a plot knows that the logged speeds mean nothing.
SHARED_GPU = "SHARED_GPU"


def introduction(run: Run) -> str:
    config, W, loader = run.engine.config, run.meeting.world_size, run.loader
    state = "its share of the optimiser" if run.optimiser.sharded else "the optimiser"
    lines = [
        f"model:    {len(run.engine.weights):,} parameters, L={config.L}, C={config.C}, "
        f"NH={config.NH}, V={config.V}, P={config.P}",
        f"device:   {run.engine.description}",
        f"data:     {loader.num_tokens:,} tokens in {loader.pattern}",
        f"step:     {run.tokens_per_step:,} tokens: B={loader.B}, T={loader.T}, "
        f"{run.passes} pass(es) on {W} rank(s)",
        f"memory:   rank 0 holds {state}, {run.optimiser.nbytes / 2**20:,.1f} MiB",
    ]
    if run.val_loader is None and run.settings.val_every and run.settings.val_batches:
        lines.append("note:     with no -j, nothing is validated")
    if run.step:
        lines.append(f"resuming: after step {run.step} of {run.steps}")
    return "\n".join(lines)


class Progress:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._recent: deque[float] = deque(maxlen=20)

    def line(self, loss: float, norm: float, lr: float, seconds: float, skipped: str) -> str:
        """For the step that has just been taken. The console counts steps from 1."""
        run, peak = self._run, self._run.engine.peak
        self._recent.append(seconds)
        rate = run.tokens_per_step / seconds
        left = round(statistics.median(self._recent) * (run.steps - run.step))
        used = "unknown"
        if peak:
            used = (
                f"{mfu(run.engine.config, run.loader.T, rate / run.meeting.world_size, peak):.1%}"
            )
        parts = [
            f"step {run.step:>{len(str(run.steps))}}/{run.steps}",
            f"loss {loss:.4f}",
            f"norm {norm:.2f}",
            f"lr {lr:.2e}",
            f"{1000 * seconds:,.0f} ms",
            f"{rate:,.0f} tokens/s",
            f"MFU {used}",
            f"{datetime.timedelta(seconds=left)} left",
        ]
        return " | ".join([*parts, f"no update: {skipped}"] if skipped else parts)
