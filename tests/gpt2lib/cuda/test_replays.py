"""When passes are recorded. `benchmarks/gpu_correctness.py` tries real graphs, on a GPU."""

import sys
from unittest.mock import Mock

import pytest

from gpt2lib.cuda import model, sources


@pytest.fixture
def recorder(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", Mock())
    monkeypatch.setattr(model, "Recording", Mock())
    return model.Recording


def test_a_pass_runs_once_and_is_then_recorded_once_and_replayed(recorder):
    passes, work = model.Replays(), Mock()
    for _ in range(4):
        passes.run("forward", work, print)
    assert (work.call_count, recorder.call_count, recorder().replay.call_count) == (1, 1, 3)


def test_a_changed_kernel_is_not_hidden_by_an_old_recording(recorder, monkeypatch):
    passes, work = model.Replays(), Mock()
    for folder in ("first", "first", "second"):
        monkeypatch.setenv(sources.DRAFTS, folder)
        passes.run("forward", work, print)
    assert work.call_count == 2


def test_a_pass_that_cannot_be_recorded_still_runs_after_one_warning(recorder):
    recorder.side_effect = RuntimeError("not permitted when stream is capturing")
    passes, work = model.Replays(), Mock()
    with pytest.warns(UserWarning, match="without CUDA graphs") as said:
        for _ in range(3):
            passes.run("forward", work, print)
    assert (work.call_count, len(said)) == (3, 1)
