# Built from the notebook A4/02_data_parallel. Change it there, not here.
"""Data parallelism: each rank has the whole model and its own batches, and they sum gradients."""

from collections.abc import Callable

from gpt2lib.arrays import Array
from gpt2lib.data.loader import DataLoader
from gpt2lib.distributed.communicator import Communicator
from gpt2lib.distributed.meeting import Meeting
from gpt2lib.distributed.shards import Piece
from gpt2lib.interfaces import Engine


def average_gradients(grads: Array, communicator: Communicator) -> None:
    """Replace this rank's gradients by the mean of all the ranks'. Every rank calls it.

    grads: (N,) float32, updated in place, and ready to use when this returns
    """
    communicator.all_reduce([grads])
    communicator.wait()
    grads /= communicator.world_size


def reduce_block(
    grads: Array, pieces: list[Piece], layer: int | None, communicator: Communicator
) -> None:
    """Start summing one layer's gradients over the ranks, in place. Do not wait for it.

    grads:  (N,) float32, the whole flat buffer
    pieces: all of its pieces, from `pieces_of`
    layer:  a block's number, or None for the tensors outside the blocks
    """
    if communicator.world_size == 1:
        return
    views = [grads[p.start : p.stop] for p in pieces if p.layer == layer]
    communicator.all_reduce(views)


# Starts summing one block's gradients over the ranks; given None, those outside the blocks.
Reduce = Callable[[int | None], None]


def accumulate(
    engine: Engine, loader: DataLoader, passes: int, meeting: Meeting, reduce: Reduce
) -> float:
    """Start the ranks' sum of the step's mean gradient, and return its mean loss.

    Each rank makes `passes` passes. Only the last reduces, and it sends each block's gradients
    while it works on the next. The caller waits for the sums.
    """
    scale = 1 / (passes * meeting.world_size)
    engine.grads.fill(0)
    loss = 0.0
    for number in range(1, passes + 1):
        tokens, targets = loader.next_batch()
        block_done = reduce if number == passes else lambda layer: None
        loss += engine.accumulate(tokens, targets, scale, block_done)
    reduce(None)  # wte is complete only now, since the encoder adds to it last
    return float(sum(meeting.share(loss)) * scale)
