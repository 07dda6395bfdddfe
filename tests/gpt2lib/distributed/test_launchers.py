"""How a job under mpiexec ends: always with a message, and with no process left."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from gpt2lib.distributed.spawn import RanksFailed, mpiexec, run_job, run_ranks

pytestmark = pytest.mark.slow


def trainer(toy, *words):
    return [sys.executable, "-m", "gpt2lib.train", *toy.flags(*words)]


@pytest.fixture
def training(toy, jobs, tmp_path):
    job = jobs.start(*mpiexec(2), *trainer(toy, "-x 1000000 -z 1 -o", tmp_path))
    jobs.read_until(job, "| loss")
    assert len(jobs.alive()) >= 3
    return job


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_mpiexec_saves_every_ranks_state(toy, jobs, training, tmp_path, number):
    os.killpg(training.pid, number)  # to its whole group, as a terminal does
    printed = training.communicate(timeout=60)[0]
    step = len(toy.column(tmp_path, "step"))
    assert f"stopped after step {step};" in printed and training.returncode
    assert len(list(tmp_path.glob(f"*_{step:08d}*"))) == 5
    assert not jobs.left_behind()


def test_under_torchrun_the_ranks_train_as_one(toy, jobs, tmp_path):
    words = "--no-shuffle -d 32 -z 1 -o"
    torchrun = (
        "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --local-addr 127.0.0.1"
    )
    torchrun += " --rdzv-endpoint 127.0.0.1:0"
    job = jobs.start(sys.executable, *torchrun.split(), *trainer(toy, words, tmp_path / "two")[1:])
    printed = job.communicate(timeout=300)[0]
    assert job.returncode == 0 and printed.count("on 2 rank(s)") == 1, printed
    toy.train(words, tmp_path / "one")
    one, two = (toy.column(tmp_path / name, "loss") for name in ("one", "two"))
    assert two == pytest.approx(one, rel=1e-5)


def test_a_killed_rank_ends_the_job(jobs, training):
    (victim,) = jobs.alive("PMI_RANK=1") or jobs.alive("OMPI_COMM_WORLD_RANK=1")
    os.kill(victim, signal.SIGKILL)
    assert "signal 9" in training.communicate(timeout=60)[0] and training.returncode
    assert not jobs.left_behind()


def test_a_killed_launcher_leaves_no_rank(jobs, training):
    training.kill()
    assert not jobs.left_behind()


def test_a_rank_that_never_arrives_ends_the_job(toy, jobs):
    job = jobs.start(*mpiexec(1), *trainer(toy, "--meeting-timeout 1"), ":", "-n", 1, "sleep", 600)
    assert "not all of the 2 ranks arrived within 1 s" in job.communicate(timeout=60)[0]
    assert job.returncode and not jobs.left_behind()


def test_ranks_on_different_devices_are_refused(toy, jobs):
    job = jobs.start(*mpiexec(1), *trainer(toy), ":", "-n", 1, *trainer(toy, "--ops own"))
    assert "rank 0 is on cpu, and rank 1 on cuda" in job.communicate(timeout=60)[0]
    assert job.returncode and not jobs.left_behind()


def test_from_python_an_error_or_a_timeout_is_raised_and_ends_the_ranks(jobs, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("GPT2LIB_TEST_JOB", jobs.mark)
    with pytest.raises(RanksFailed, match="(?s)rank 1 failed.*KeyError: 'a slip'"):
        run_ranks("rank_work.fail_on_rank_1", 2)
    with pytest.raises(RanksFailed, match="stopped after 1 s"):
        run_job([*mpiexec(2), "sleep", "600"], timeout=1)
    assert not jobs.left_behind()


def test_ranks_end_when_the_python_that_started_them_is_killed(jobs):
    code = "from gpt2lib.distributed.spawn import *; run_job([*mpiexec(2), 'sleep', '600'], 600)"
    kernel, deadline = jobs.start(sys.executable, "-c", code), time.monotonic() + 60
    while not (jobs.alive("PMI_RANK=1") or jobs.alive("OMPI_COMM_WORLD_RANK=1")):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    kernel.kill()
    assert not jobs.left_behind()
