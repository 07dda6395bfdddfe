"""A folder that release 0.1.0 prepared and trained for an epoch, with the figures that it gave."""

import json
import tarfile
from pathlib import Path

from gpt2lib import export


def test_it_generates_resumes_exports_and_starts_another_run(own, tmp_path):
    with tarfile.open(Path(__file__).with_name("released_0.1.0.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    boats, on_cpu = tmp_path / "boats", ("--ops", "plain", "--device", "cpu")

    text = own("generate", boats, "--prompt", "Boat", "--tokens", 12, "--temperature", 0)
    assert text == "Boatdddddddddddd\n"
    assert export.main([str(boats / "run"), str(tmp_path / "out")]) == 0
    assert json.loads((tmp_path / "out/config.json").read_bytes())["eos_token_id"] == 269
    assert (tmp_path / "out/tokenizer.json").read_bytes() == (boats / "tokenizer.json").read_bytes()

    said = own("train", boats, *on_cpu, "--epochs", 2)
    assert "epoch 1: perplexity 248.7 in training, 232.9 on validation" in said
    assert "epoch 2: perplexity 221.2 in training, 214.6 on validation" in said
    sizes = "--layers", 1, "--width", 4, "--heads", 1, "--context", 16, "--epochs", 1
    assert "232.9 on validation" in own("train", boats, "--name", "again", *on_cpu, *sizes)
