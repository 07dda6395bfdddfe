"""A run remembers its flags, its model and its data."""

import shutil

import pytest

from gpt2lib import train
from gpt2lib.config import Config
from gpt2lib.data.loader import read_shard, write_shard
from gpt2lib.modelfile import load_model, save_model

WORDS = "-n 3 -l 1e-2 -k linear -u 2 -q 0.2 -d 32 -v 2 --no-shuffle"


@pytest.fixture
def run(toy, tmp_path, monkeypatch):
    """Six steps from files of its own, named as seen from their folder."""
    monkeypatch.chdir(shutil.copytree(toy.folder, tmp_path / "files"))
    toy.train(f"{WORDS} -e model.bin -i train_*.bin -j val.bin -o run")
    return tmp_path / "files" / "run"


def resume(toy, run, *words, status=0):
    return toy.command(train.main, "-o", run, "-y", 1, *words, status=status)


@pytest.mark.parametrize("lost", [[6], [3, 6]])
def test_flags_that_are_left_out_are_restored_even_before_a_checkpoint(toy, run, lost, monkeypatch):
    whole = toy.outcome(run)
    for step in lost:
        (run / f"DONE_{step:08d}").unlink()
    monkeypatch.chdir(run)
    printed = resume(toy, run).out
    assert "-l 0.01" in printed and "changed" not in printed
    assert toy.outcome(run) == whole


def test_a_flag_that_is_given_anew_is_applied_printed_and_remembered(toy, run):
    assert "-k constant, from -k linear" in resume(toy, run, "-x", 7, "-k", "constant").out
    resume(toy, run, "-x", 8)
    assert toy.column(run, "lr")[5:] == [pytest.approx(0.004), 0.01, 0.01]


def test_another_model_or_other_data_is_refused_whatever_its_name(toy, run):
    record = (run / "run.json").read_bytes()
    toy.write_model("deep.bin", Config(P=12, V=45, L=3, NH=2, C=16, Vp=48))
    assert "another model" in resume(toy, run, "-e", "deep.bin", status=1).err
    config, flat = load_model("model.bin")
    save_model("model.bin", config, 2 * flat)
    assert "another model" in resume(toy, run, "-e", "model.bin", status=1).err
    assert "other data" in resume(toy, run, "-j", "train_1.bin", status=1).err
    write_shard("train_1.bin", read_shard("train_1.bin")[::-1].copy())
    assert "other data" in resume(toy, run, status=1).err
    assert (run / "run.json").read_bytes() == record


def test_files_that_have_only_moved_are_the_same_and_the_first_model_may_be_gone(toy, run):
    (run.parent / "model.bin").unlink()
    resume(toy, run, "-x", 7, "-e", "model.bin")
    assert "step 8/8" in toy.train(f"{WORDS} -x 8 -y 1 -o", run).out


def test_a_folder_with_no_record_resumes_and_gains_one(toy, run):
    whole = toy.outcome(run)
    for name in ("run.json", "DONE_00000006"):
        (run / name).unlink()
    assert "no record" in toy.train(f"{WORDS} -x 6 -y 1 -o", run).out
    (run / "DONE_00000006").unlink()
    resume(toy, run)
    assert toy.outcome(run) == whole


def test_a_damaged_record_is_named(toy, run):
    (run / "run.json").write_text((run / "run.json").read_text().replace("0.01", "0.09"))
    assert "run.json: damaged" in resume(toy, run, status=1).err
