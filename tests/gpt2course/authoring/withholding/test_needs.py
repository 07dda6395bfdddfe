"""What work does when it depends on a withheld exercise."""

import os
import sys

import numpy as np
import pytest

from gpt2course.answers.assemble import BORROWED_LIST, assemble
from gpt2course.answers.extract import extract
from gpt2course.checking.judge import Judge, find_check
from gpt2course.checking.needs import needed_by
from gpt2course.checking.runners import in_process
from gpt2course.course import catalog
from gpt2course.grading.own_work import OwnWorkGrader
from gpt2course.workspace.commands import start
from gpt2course.workspace.store import Workspace
from gpt2lib import modelfile
from gpt2lib.config import Config
from gpt2lib.data import write_shard
from gpt2lib.distributed.spawn import run_job
from gpt2lib.gpt2 import parameter_shapes, total_size
from gpt2lib.huggingface import save_huggingface
from gpt2lib.withheld import withheld

COURSE = catalog.load()
slow = pytest.mark.slow


def answer(id):
    return extract(COURSE.exercise(id), COURSE.lesson_of(id), [COURSE.exercise(id).solution])


def test_a_clone_withholds_nothing_and_what_is_withheld_is_not_called_borrowed(all_withheld):
    assert not COURSE.withheld and all_withheld.withheld == set(COURSE.exercises)
    assert all(e.stub == COURSE.exercise(id).stub for id, e in all_withheld.exercises.items())
    files = assemble(all_withheld, {})
    assert BORROWED_LIST not in files
    assert not [name for name, data in files.items() if b"Borrowed from" in data]


@pytest.mark.parametrize(
    ("id", "prerequisite"),
    [
        ("A0.train_bpe", "A0.merge_pair"),
        pytest.param("A0.randint32", "A0.twist", marks=slow, id="numba"),
        pytest.param("A3.block_sum", "A3.warp_sum", marks=slow, id="CUDA"),
    ],
)
def test_a_check_waits_for_the_students_own_prerequisite(all_withheld, tmp_path, id, prerequisite):
    def verdict(others):
        return Judge(tmp_path)(find_check(id), answer(id), lambda p, _: in_process(p), others)

    waiting = verdict({})
    assert (waiting.status, waiting.points, needed_by(waiting)) == ("TODO", 0, prerequisite)
    assert verdict({prerequisite: answer(prerequisite).source}).status == "PASS"


@slow
def test_grade_takes_a_prerequisite_from_any_notebook_or_from_what_passed_earlier(
    all_withheld, tmp_path, write_answer
):
    def verdict():
        with OwnWorkGrader() as grader:
            verdicts = grader.grade_lesson(COURSE.lesson_of("A1.cached_attention"), tmp_path)
            return next(v for v in verdicts if v.row.id == "A1.cached_attention")

    start(tmp_path)
    write_answer(tmp_path, "A1.cached_attention", answer("A1.cached_attention").source)
    write_answer(tmp_path, "A1.softmax", answer("A1.softmax").source)
    assert verdict().status == "PASS"
    write_answer(tmp_path, "A1.softmax", "def softmax(x):\n    return x")
    assert needed_by(verdict()) == "A1.softmax"
    Workspace(tmp_path).install("A1.softmax", answer("A1.softmax").source)
    assert verdict().status == "PASS"


@slow
def test_the_trainer_says_what_it_needs_without_a_traceback(all_withheld, tmp_path, run):
    start(tmp_path)
    env = os.environ | {"GPT2COURSE_DATA": str(tmp_path)}
    flags = ["-e", "d6", "-i", "tokens.bin", "-j", "tokens.bin", "-x", 1, "--device", "cpu"]
    write_shard(tmp_path / "tokens.bin", np.arange(9000))
    said = run("gpt2lib.train", *flags, cwd=tmp_path, status=1, env=env).stderr
    assert said.startswith("error: TODO: needs A") and "Traceback" not in said


@slow
def test_ranks_say_what_they_need_and_nothing_more():
    rank = "from gpt2lib.withheld import Needs; raise Needs('A4.shard_bounds')"
    with pytest.raises(NotImplementedError, match="^TODO: needs A4.shard_bounds"):
        run_job([sys.executable, "-c", rank], 60)


def test_the_weights_can_be_looked_at_before_their_buffer_is_written(tmp_path, monkeypatch):
    config = Config(P=5, V=7, L=2, NH=3, C=6, Vp=128)
    flat = np.arange(total_size(parameter_shapes(config)), dtype=np.float32)
    save_huggingface(tmp_path, config, flat)
    _, usual = modelfile.load_weights(tmp_path)
    monkeypatch.setattr(modelfile, "named_views", withheld("A1.named_views")(lambda: None))
    loaded, stacked = modelfile.load_weights(tmp_path)
    assert loaded == config
    np.testing.assert_equal(stacked, usual)
