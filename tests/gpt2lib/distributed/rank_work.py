"""What the tests' ranks run. Starting ranks is slow, so one job does many things."""

import contextlib
import io
import os
import shutil
import tracemalloc
from pathlib import Path
from unittest import mock

import numpy as np

from gpt2lib import plain, train
from gpt2lib.distributed.backends import MpiCommunicator
from gpt2lib.distributed.parallel import shard_bounds


def collectives(meeting, communicator):
    """On lengths that the ranks divide, that they do not, and that leave some with nothing."""
    rank, W, lengths = meeting.rank, meeting.world_size, (12, 7, 1)

    def mine():
        return [np.arange(1, n + 1, dtype=np.float32) * (rank + 1) for n in lengths]

    summed, whole, gathered, received = mine(), mine(), mine(), np.zeros(12, np.float32)
    slices = [np.zeros(len(range(*shard_bounds(n, rank, W))), np.float32) for n in lengths]
    outgoing = mine()[0]
    communicator.all_reduce(summed)
    communicator.reduce_scatter(slices, whole)
    communicator.all_gather(gathered)
    communicator.exchange(outgoing, (rank + 1) % W, received, (rank - 1) % W)
    communicator.wait()
    return [[array.tolist() for array in kind] for kind in (summed, slices, gathered, [received])]


@contextlib.contextmanager
def watching(result):
    """Note the backward pass's attention (a) and encoder (e), reductions (r) and waits (w)."""
    result["events"] = ""

    def noting(owner, name, letter):
        real = getattr(owner, name)

        def call(*arguments):
            result["events"] += letter
            return real(*arguments)

        return mock.patch.object(owner, name, call)

    with (
        noting(plain, "attention_backward", "a"),
        noting(plain, "encoder_backward", "e"),
        noting(MpiCommunicator, "all_reduce", "r"),
        noting(MpiCommunicator, "reduce_scatter", "r"),
        noting(MpiCommunicator, "wait", "w"),
    ):
        yield


@contextlib.contextmanager
def measuring(result):
    tracemalloc.start()
    yield
    result["peak"] = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def poisoning(result):
    real, first = plain.gelu_backward, iter([True])

    def once(out, *rest):
        return out.fill(np.nan) if next(first, False) else real(out, *rest)

    return mock.patch.object(plain, "gelu_backward", once)


def filling_the_disk(result):
    return mock.patch.object(os, "fsync", side_effect=OSError(28, "No space left on device"))


def runs(meeting, communicator, plan):
    """Each entry has the trainer's flags. It may name a checkpoint's files to start with, and one
    of the functions above for the last rank to run under."""
    results = {"collectives": collectives(meeting, communicator)}
    for name, entry in plan.items():
        if "copy" in entry and meeting.rank == 0:
            source, step, folder = entry["copy"]
            Path(folder).mkdir()
            for path in Path(source).iterdir():
                if "log" in path.name or "run" in path.name or f"_{step:08d}" in path.name:
                    shutil.copy(path, folder)
        result, printed = {}, io.StringIO()
        with contextlib.ExitStack() as stack:
            stack.enter_context(contextlib.redirect_stdout(printed))
            stack.enter_context(contextlib.redirect_stderr(printed))
            if "under" in entry and meeting.rank == meeting.world_size - 1:
                stack.enter_context(globals()[entry["under"]](result))
            result["status"] = train.main(entry["flags"])
        results[name] = result | {"printed": printed.getvalue()}
    return results


def fail_on_rank_1(meeting, communicator):
    if meeting.rank == 1:
        raise KeyError("a slip")
    meeting.share(None)
