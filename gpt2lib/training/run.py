"""Everything that one rank of a run holds."""

import signal
from dataclasses import dataclass, field

from gpt2lib.data import DataLoader
from gpt2lib.distributed.meeting import Meeting
from gpt2lib.inputs import ModelTokenizer
from gpt2lib.interfaces import Engine
from gpt2lib.training.flags import Settings
from gpt2lib.training.hellaswag import Example
from gpt2lib.training.optimiser import Optimiser


@dataclass
class Run:
    settings: Settings
    meeting: Meeting
    engine: Engine
    optimiser: Optimiser
    loader: DataLoader
    val_loader: DataLoader | None
    tokenizer: ModelTokenizer | None
    examples: list[Example]  # HellaSwag's, for all the ranks
    passes: int  # on each rank, in one step
    steps: int  # in the whole run
    step: int = 0  # the next one to take
    windows: dict[str, list[float]] = field(default_factory=lambda: {"loss": [], "norm": []})
    caught: list[int] = field(default_factory=list)  # the signals that have told this rank to stop

    @property
    def tokens_per_step(self) -> int:
        return self.passes * self.loader.B * self.loader.T * self.meeting.world_size

    def say(self, text: str) -> None:
        """If nobody is reading any more, the run stops as for a signal, and so is saved."""
        try:
            if self.meeting.rank == 0:
                print(text, flush=True)
        except SystemExit:  # from gpt2lib.console
            if not self.caught:
                self.caught.append(signal.SIGPIPE)
