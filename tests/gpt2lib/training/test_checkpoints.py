"""Resuming, pruning, and the checkpoints that are refused."""

import json
import os
import shutil

import numpy as np
import pytest

from gpt2lib import export, generate
from gpt2lib.config import Config
from gpt2lib.data.loader import write_shard
from gpt2lib.training.checkpoint import read_state, write_state

FILES = ("model_00000006.bin", "state_00000006_00000.bin", "extra_00000006.json")


def resumed_from(step, toy, whole, words, *more):
    """What the finished run in `whole` comes to, had it died some time after this step."""
    folder = shutil.copytree(whole, whole.with_name(f"from_{step}"))
    for path in folder.glob("*_0*"):
        if f"_{step:08d}" not in path.name:
            path.unlink()
    assert f"after step {step} " in toy.train(words, *more, "-y", 1, "-o", folder).out
    return toy.outcome(folder)


@pytest.mark.parametrize("order", ["", "--no-shuffle", "-w 0"])
def test_resuming_is_bit_exact_within_a_shard_at_its_end_and_in_a_later_epoch(toy, tmp_path, order):
    words = f"-b 20 -d 320 -x 8 -n 1 -u 2 -q 0.1 -v 2 -m 1 {order}"  # shards of 6 and 4 batches
    toy.train(words, "-o", tmp_path / "whole")
    for step in range(1, 9):
        assert resumed_from(step, toy, tmp_path / "whole", words) == toy.outcome(tmp_path / "whole")


def test_the_outlier_windows_are_resumed(toy, tmp_path):
    words, whole = "-x 150 -n 120 -l 1e-5 -sl 0.5 -sg 0.5", tmp_path / "whole"
    toy.train(words, "-o", whole)
    assert 0 < sum(toy.column(whole, "skipped")) < 22
    assert resumed_from(120, toy, whole, words) == toy.outcome(whole)


@pytest.mark.sample(1)
@pytest.mark.slow
@pytest.mark.parametrize("masters", [1, 0])
def test_resuming_is_bit_exact_in_bf16_on_the_cuda_kernels(toy, tmp_path, masters):
    model = toy.write_model(tmp_path / "model.bin", Config(P=4, V=45, L=1, NH=1, C=8, Vp=45))
    words = f"--ops own --precision bf16 -b 1 -t 4 -x 3 -n 1 -w {masters} -e"
    toy.train(words, model, "-o", tmp_path / "whole")
    whole = toy.outcome(tmp_path / "whole")
    assert np.frombuffer(whole["model_00000003.bin"], "<i4", 2)[1] == 5
    assert np.frombuffer(whole["state_00000003_00000.bin"], "<i4", 5)[4] == masters
    assert resumed_from(1, toy, tmp_path / "whole", words, model) == whole


def test_a_state_file_is_read_as_it_was_written_and_refused_at_any_other_length(toy, tmp_path):
    toy.train("-n 6 -o", tmp_path)
    path, N = tmp_path / FILES[1], (toy.model.stat().st_size - 1024) // 4
    whole = path.read_bytes()
    write_state(path, read_state(path, N, 1))
    assert path.read_bytes() == whole
    for damaged in (whole[:9], whole[:2000], whole[: 1028 + 12 * N], whole[:-1], whole + b"\0"):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"{FILES[1]}: (damaged|truncated)"):
            read_state(path, N, 1)


def steps_in(folder, pattern):
    return sorted(int(path.stem.split("_")[1]) for path in folder.glob(pattern))


def test_the_newest_and_the_permanent_checkpoints_are_kept(toy, tmp_path):
    toy.train("-x 11 -n 2 -nk 2 -nm 4 -o", tmp_path)
    for pattern in ("DONE_*", "model_*", "state_*", "extra_*"):
        assert steps_in(tmp_path, pattern) == [4, 8, 10, 11]


def test_pruning_also_removes_what_a_crash_left_of_a_checkpoint(toy, tmp_path):
    toy.train("-x 3 -n 1 -o", tmp_path)
    (tmp_path / "DONE_00000001").unlink()
    toy.train("-x 4 -n 1 -nk 2 -y 1 -o", tmp_path)
    assert steps_in(tmp_path, "model_*") == steps_in(tmp_path, "state_*") == [3, 4]


def test_nothing_is_removed_until_a_newer_checkpoint_is_on_the_disk(toy, tmp_path, monkeypatch):
    """A power cut keeps only contents that were synced, under names whose folder was synced."""
    contents, names, removed = set(), set(), []
    fsync, unlink = os.fsync, os.unlink

    def syncing(descriptor):
        fsync(descriptor)
        status = os.fstat(descriptor)
        contents.add((status.st_ino, status.st_size))
        if status.st_ino == tmp_path.stat().st_ino:
            for step in steps_in(tmp_path, "DONE_*"):
                parts = list(tmp_path.glob(f"[mse]*_{step:08d}*"))
                assert len(parts) == 3 and all(map(safe, parts))
            names.clear()
            names.update(os.listdir(tmp_path))

    def safe(path):
        return path.name in names and (path.stat().st_ino, path.stat().st_size) in contents

    def removing(path, **options):
        if (name := os.path.basename(path)).startswith(("DONE", "model", "state", "extra")):
            step = int(name.split("_")[1][:8])
            assert f"DONE_{step + 2:08d}" in names
            assert name.startswith("DONE") or f"DONE_{step:08d}" not in names
            assert safe(tmp_path / "main.log") and safe(tmp_path / "log.csv")
            removed.append(step)
        unlink(path, **options)

    monkeypatch.setattr(os, "fsync", syncing)
    monkeypatch.setattr(os, "unlink", removing)
    toy.train("-n 2 -nk 1 -o", tmp_path)
    assert removed == [2] * 4 + [4] * 4


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def flip_a_bit(path):
    raw = bytearray(path.read_bytes())
    raw[len(raw) // 2] ^= 1
    path.write_bytes(raw)


def misspell(path):
    path.write_text(path.read_text().replace('"loss"', '"lost"'))


def cut_short(path):
    os.truncate(path, path.stat().st_size - 5)


@pytest.mark.parametrize(
    ("name", "damage"),
    [(name, damage) for name in FILES[:2] for damage in (flip_a_bit, cut_short, os.unlink)]
    + [(FILES[2], damage) for damage in (cut_short, misspell, os.unlink)],
)
def test_a_bad_checkpoint_is_named_and_the_advice_works(toy, tmp_path, name, damage):
    toy.train("-n 3 -o", tmp_path)
    whole = toy.outcome(tmp_path)
    damage(tmp_path / name)
    before = contents_of(tmp_path)
    said = toy.train("-n 3 -y 1 -o", tmp_path, status=1).err
    assert f"{tmp_path / name}: " in said and f"delete {tmp_path / 'DONE_00000006'}" in said
    assert contents_of(tmp_path) == before
    (tmp_path / "DONE_00000006").unlink()
    toy.train("-n 3 -y 1 -o", tmp_path)
    assert toy.outcome(tmp_path) == whole


def test_every_reader_of_a_run_refuses_a_damaged_model(toy, tmp_path):
    run = tmp_path / "run"
    toy.train("-o", run)
    flip_a_bit(run / FILES[0])
    for model in (run, run / FILES[0]):
        assert "checksum" in toy.train("-e", model, status=1).err
        assert "checksum" in toy.command(generate.main, "-e", model, status=1).err
        assert "checksum" in toy.command(export.main, model, tmp_path / "out", status=1).err


def test_a_finished_run_leaves_its_weights_whatever_its_length(toy, tmp_path):
    for steps in (0, 1, 5):
        toy.train(f"-x {steps} -o", tmp_path / str(steps))
        assert steps_in(tmp_path / str(steps), "DONE_*") == [steps]


def test_logs_that_a_run_would_overwrite_are_kept(toy, tmp_path):
    logs = []
    for rate in (1e-3, 1e-2, 1e-4):  # each as if killed before its first checkpoint
        toy.train(f"-l {rate} -o", tmp_path)
        (tmp_path / "DONE_00000006").unlink()
        logs.append([(tmp_path / name).read_text() for name in ("main.log", "log.csv")])
    for number in (1, 2):
        kept = [(tmp_path / f"{name}.{number}").read_text() for name in ("main.log", "log.csv")]
        assert kept == logs[number - 1] != logs[2]


def test_a_bad_shard_is_not_blamed_on_the_checkpoint(toy, tmp_path):
    toy.train("-n 3 -o", tmp_path)
    write_shard(tmp_path / "short.bin", [1] * 100)
    cut_short(tmp_path / "short.bin")
    said = toy.train("-y 1 -i", tmp_path / "short.bin", "-o", tmp_path, status=1).err
    assert "short.bin: truncated" in said and "DONE" not in said


def test_a_newer_releases_checkpoint_is_refused_in_plain_words(toy, tmp_path):
    toy.train("-n 3 -o", tmp_path)
    (tmp_path / FILES[2]).write_text(json.dumps({"format": 2}))
    assert "newer release" in toy.train("-y 1 -o", tmp_path, status=1).err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-y 0", "earlier run's checkpoints, up to step 6"),
        ("-y 1 -b 4", "-b 2 -t 8"),
        ("-y 1 --no-shuffle", "saved with shuffle=True"),
    ],
)
def test_a_start_that_does_not_fit_the_folder_changes_nothing(toy, tmp_path, words, said):
    toy.train("-n 3 -o", tmp_path)
    before = contents_of(tmp_path)
    assert said in toy.train(f"-n 1 -nk 1 {words} -o", tmp_path, status=1).err
    assert contents_of(tmp_path) == before
