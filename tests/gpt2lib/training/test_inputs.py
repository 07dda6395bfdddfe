"""Each form of -e, and the defaults. Nothing here reaches the network."""

import shutil
import subprocess

import huggingface_hub
import numpy as np
import pytest

from gpt2lib import config, cpu, export, train
from gpt2lib.modelfile import load_model, save_model


@pytest.fixture(autouse=True)
def hub(toy, tmp_path, monkeypatch):
    """An empty machine, and a stand-in for Hugging Face that has one model."""
    folder = tmp_path / "hub"
    toy.command(export.main, toy.model, folder)

    def download(name, file):
        if name != "someone/tiny":
            raise RuntimeError("404: no such repository\nand much more")
        return str(folder / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: None)
    monkeypatch.setenv("GPT2COURSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("GPT2COURSE_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    return folder


def first_loss(toy, tmp_path, model):
    shutil.rmtree(tmp_path / "first", ignore_errors=True)
    toy.train("-x 1 -o first -e", model)
    return toy.column(tmp_path / "first", "loss")[0]


def test_a_hugging_face_folder_file_or_name_gives_the_same_model(toy, tmp_path, hub):
    expected = first_loss(toy, tmp_path, toy.model)
    for model in (hub, hub / "model.safetensors", "someone/tiny"):
        assert first_loss(toy, tmp_path, model) == pytest.approx(expected, rel=1e-6)


def test_a_name_that_hugging_face_lacks_is_named(toy):
    assert "someone/else: there is no such file" in toy.train("-e someone/else", status=1).err


def test_a_descriptor_gives_a_fresh_model_from_llmcs_seed(toy, tmp_path, monkeypatch):
    monkeypatch.setitem(config.GPT2_SIZES, 1, (8, 2))  # the real sizes take seconds to fill
    fresh = cpu.GPT2(config.Config(P=1024, V=50257, L=1, NH=2, C=8, Vp=50304), ops="plain", seed=42)
    for folder, name in (("a", "d1"), ("b", "gpt2:d1")):
        toy.train(f"-x 1 -n 1 -l 0 -o {folder} -e {name}")
        sizes, flat = load_model(tmp_path / folder / "model_00000001.bin")
        assert sizes == fresh.config and np.array_equal(flat, fresh.flat_params)


def test_a_runs_folder_stands_for_its_newest_checkpoint(toy, tmp_path):
    toy.train("-n 3 -o run")
    newest, older = (first_loss(toy, tmp_path, f"run/model_0000000{n}.bin") for n in (6, 3))
    assert first_loss(toy, tmp_path, "run") == newest != older


def test_precision_follows_the_file_unless_it_is_overridden(toy):
    save_model("bf16.bin", *load_model(toy.model), version=5)
    for words, expected in (
        ("--ops own", "fp32"),
        ("--ops own -e bf16.bin", "bf16"),
        ("--ops own -e bf16.bin --precision fp32", "fp32"),
        ("--ops own --precision bf16", "bf16"),
        ("-e bf16.bin", "fp32"),  # all that the CPU has
    ):
        assert f"operations, {expected}\n" in toy.train(f"-x 0 {words}").out


def test_what_the_flags_leave_out_is_fetched_once(toy, tmp_path, hub, monkeypatch):
    fetches = []

    def fetch(command, **_):
        fetches.append(command[1:])
        shutil.copytree(hub, tmp_path / "cache" / "gpt2")
        for split in ("train", "val"):
            shutil.copy(toy.folder / "val.bin", tmp_path / f"cache/tiny_shakespeare_{split}.bin")

    flags = ["--ops", "plain", "-t", "8", "-x", "2"]
    assert "could not be fetched" in toy.command(train.main, *flags, status=1).err
    monkeypatch.setattr(subprocess, "run", fetch)
    assert "step 2/2" in toy.command(train.main, *flags).out
    assert fetches == [["-m", "gpt2course", "data"]]
