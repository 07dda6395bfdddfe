# Built from the notebook A5/03_trainer. Change it there, not here.
"""The loss on text that the model does not learn from."""

import numpy as np

from gpt2lib.data import DataLoader
from gpt2lib.training.run import Run


def validation_loss(run: Run, loader: DataLoader) -> float:
    """The mean loss of the first `run.settings.val_batches` batches of every rank's `loader`.

    Every rank calls it, and gets the same number.
    """
    loader.reset()
    batches = (loader.next_batch() for _ in range(run.settings.val_batches))
    mine = float(np.mean([run.engine.losses(*batch).mean(dtype=np.float64) for batch in batches]))
    return float(np.mean(run.meeting.share(mine)))
