# Built from the notebook A5/03_trainer. Change it there, not here.
"""One step of training: accumulate, reduce, judge, update."""

from typing import NamedTuple

from gpt2lib.distributed.data_parallel import accumulate
from gpt2lib.interfaces import AdamW
from gpt2lib.training.run import Run
from gpt2lib.training.schedules import learning_rate
from gpt2lib.training.stability import clip_scale, reason_to_skip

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
