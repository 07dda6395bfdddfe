"""Data parallelism: every rank has the whole model and its own batches, and they sum gradients."""

from collections.abc import Callable

from gpt2lib.cuda.arrays import Array
from gpt2lib.data import DataLoader
from gpt2lib.distributed.communicator import Communicator
from gpt2lib.distributed.meeting import Meeting
from gpt2lib.distributed.shards import Piece
from gpt2lib.training.engine import Engine

# Starts summing one block's gradients over the ranks; given None, those outside the blocks.
Reduce = Callable[[int | None], None]


def reduce_block(
    grads: Array, pieces: list[Piece], layer: int | None, communicator: Communicator
) -> None:
    """Start the all-reduce of this layer's pieces of the flat `grads`, and do not wait for it."""
    communicator.all_reduce([grads[p.start : p.stop] for p in pieces if p.layer == layer])


def accumulate(
    engine: Engine, loader: DataLoader, passes: int, meeting: Meeting, reduce: Reduce
) -> float:
    """Start the ranks' sum of the step's mean gradient, and return its mean loss.

    Only the last pass reduces, and it sends each block's gradients while it works on the next.
    """
    share = 1 / (passes * meeting.world_size)
    engine.grads.fill(0)
    loss = 0.0
    for number in range(1, passes + 1):
        block_done = reduce if number == passes else lambda layer: None
        loss += engine.accumulate(*loader.next_batch(), share, block_done)
    reduce(None)
    return float(sum(meeting.share(loss)) * share)
