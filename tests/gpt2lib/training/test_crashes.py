"""Kills, signals and full disks. The trainers are forks of this process, so they start at once."""

import errno
import itertools
import os
import random
import resource
import shutil
import signal
import sys
import time
from contextlib import contextmanager

import pytest

from gpt2lib import train
from gpt2lib.data.loader import write_shard

RUN = "-x 24 -n 2 -nk 1 -v 3 -u 2 -q 0.1 -y 1 -o"


class Trainer:
    def __init__(self, flags, file_limit):
        reading, writing = os.pipe()
        self.pid, self.status = os.fork(), None
        if self.pid == 0:
            status = 99
            try:
                os.close(reading)
                os.dup2(writing, 2)
                for number in (
                    signal.SIGINT,
                    signal.SIGHUP,
                ):  # a job in the background ignores them
                    signal.signal(number, signal.SIG_DFL)
                sys.stdout = sys.stderr = os.fdopen(writing, "w", buffering=1)
                if file_limit:
                    resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
                status = train.main(flags)
            except SystemExit as leaving:
                status = leaving.code
            finally:
                os._exit(status)
        os.close(writing)
        self.lines = os.fdopen(reading)

    def await_step(self):
        assert any(line.startswith("step ") and "loss" in line for line in self.lines)

    def end(self, number=0):
        """Send this signal, if any. Returns the exit status and the rest of what it printed."""
        os.kill(self.pid, number)
        with self.lines:
            printed = self.lines.read()
        return self.wait(), printed

    def wait(self):
        self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.status


@contextmanager
def forked(flags, file_limit=None):
    trainer = Trainer(flags, file_limit)
    try:
        yield trainer
    finally:
        if trainer.status is None:
            trainer.end(signal.SIGKILL)


@pytest.fixture(scope="module")
def undisturbed(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    toy.train(RUN, folder)
    return toy.outcome(folder)


def newest(folder):
    return max((int(path.name[5:]) for path in folder.glob("DONE_*")), default=0)


@pytest.mark.slow
def test_after_each_of_50_kills_the_run_resumes_and_ends_the_same(toy, tmp_path, undisturbed):
    rng, kills, folder, places = random.Random(0), 0, tmp_path / "run", set()
    while kills < 50:
        before = newest(folder)
        with forked(toy.flags(RUN, folder)) as trainer:
            for _ in range(rng.randrange(14)):  # start-up takes seven lines
                trainer.lines.readline()
            time.sleep(rng.uniform(0, 0.01))
            status, printed = trainer.end(signal.SIGKILL)
        assert status in (0, -signal.SIGKILL), printed
        kills += status != 0
        assert newest(folder) >= before
        if step := newest(folder):
            places.add(step)
            copy = shutil.copytree(folder, tmp_path / "copy")
            assert f"after step {step} " in toy.train(RUN, copy, "-x", step).out
            shutil.rmtree(copy)
        if step == 24 or kills == 50:
            toy.train(RUN, folder)
            assert toy.outcome(folder) == undisturbed
            assert not list(folder.glob(".*.partial"))
            shutil.rmtree(folder)
    assert len(places) >= 3


@pytest.mark.slow
def test_a_disk_that_fills_at_any_write_stops_the_run_and_loses_nothing(toy, tmp_path, monkeypatch):
    words = "-x 2 -n 1 -nk 1 -y 1 -o"
    toy.train(words, tmp_path / "whole")
    for room in itertools.count():
        folder, calls = tmp_path / str(room), itertools.count()

        def fsync(descriptor, calls=calls, room=room):
            if next(calls) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            with forked(toy.flags(words, folder)) as trainer:
                status, printed = trainer.end()
        if status == 0:
            break
        complaint = printed.splitlines()[-1]
        assert status == 1 and "No space left" in complaint and str(folder) in complaint
        assert newest(folder) >= printed.count("saved ")
        toy.train(words, folder)
        assert toy.outcome(folder) == toy.outcome(tmp_path / "whole")
    assert room > 15


@pytest.mark.parametrize(("limit", "name"), [(0, "run.json"), (9000, "model_"), (50_000, "state_")])
def test_a_write_that_stops_half_way_is_named_and_done_again(
    toy, tmp_path, undisturbed, limit, name
):
    toy.train(RUN, tmp_path, "-x", 2, "-u", 2)  # a warm-up is the same whatever the run's length
    limit += (tmp_path / "log.csv").stat().st_size
    with forked(toy.flags(RUN, tmp_path), file_limit=limit) as trainer:
        status, printed = trainer.end()
    assert status == 1 and name in printed.splitlines()[-1] and newest(tmp_path) == 2
    toy.train(RUN, tmp_path)
    assert toy.outcome(tmp_path) == undisturbed


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_a_checkpoint_and_ends_the_run(toy, tmp_path, number):
    with forked(toy.flags("-x 1000000 -o", tmp_path / "run")) as trainer:
        trainer.await_step()
        status, printed = trainer.end(number)
    step = newest(tmp_path / "run")
    assert status == 128 + number and f"stopped after step {step}; -y 1 resumes" in printed
    assert toy.column(tmp_path / "run", "step") == [*range(step)]
    for folder in ("run", "whole"):
        toy.train(f"-x {step + 2} -n 1000000 -y 1 -o", tmp_path / folder)
    assert toy.outcome(tmp_path / "run") == toy.outcome(tmp_path / "whole")


def test_ctrl_c_is_answered_within_a_long_step_and_a_second_one_ends_the_run(toy, tmp_path):
    with forked(toy.flags("-d 160000000 -v 1 -o", tmp_path)) as trainer:
        assert any(line.startswith("val loss") for line in trainer.lines)
        os.kill(trainer.pid, signal.SIGINT)
        assert any("Ctrl-C again" in line for line in trainer.lines)
        time.sleep(0.2)
        assert trainer.end(signal.SIGINT) == (130, "")


@pytest.mark.parametrize(("number", "status"), [(0, 141), (signal.SIGINT, 130)])
def test_a_run_whose_reader_has_gone_is_saved(toy, tmp_path, number, status):
    """As after `| head`, and after a Ctrl-C that has ended `tee` too."""
    with forked(toy.flags("-x 1000000 -o", tmp_path)) as trainer:
        trainer.await_step()
        os.kill(trainer.pid, number)
        trainer.lines.close()
        assert trainer.wait() == status
    assert toy.column(tmp_path, "step") == [*range(newest(tmp_path))] != []


def test_a_bad_token_far_into_the_data_does_not_cost_the_steps_before_it(toy, tmp_path):
    write_shard(tmp_path / "bad.bin", [1] * 70 + [99] * 30)
    said = toy.train("--no-shuffle -i", tmp_path / "bad.bin", "-o", tmp_path, status=1).err
    assert "token 99" in said and newest(tmp_path) == 4


def test_a_second_trainer_is_turned_away_and_the_first_goes_on(toy, tmp_path):
    with forked(toy.flags("-x 1000000 -o", tmp_path)) as first:
        first.await_step()
        for resume in (0, 1):
            said = toy.train(f"-y {resume} -o", tmp_path, status=1).err
            assert f"{tmp_path}: another trainer is running" in said
        assert first.end(signal.SIGTERM)[0] == 143
    assert toy.column(tmp_path, "step") == [*range(newest(tmp_path))]
