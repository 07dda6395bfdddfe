"""Against what llm.c's CUDA trainer made of a small model, where that run is on this machine."""

import re
import shutil

import numpy as np
import pytest

from gpt2lib import train
from gpt2lib.files import find_data
from gpt2lib.modelfile import load_model
from gpt2lib.training.checkpoint import read_state, write_state

FLAGS = "-b 4 -t 64 -d 512 -x 12 -n 6 -l 1e-3 -u 3 -q 0.1 -c 0.1 -v 6 -m 2 -s 0 -f 0 --ops plain"
STATE = "state_00000006_00000.bin"
NUMBER = r"\d+\.\d+"


@pytest.fixture(scope="module")
def theirs():
    return find_data("llmc-run") or pytest.skip("GPT2COURSE_DATA holds no llmc-run")


def run(toy, theirs, folder, *more):
    data = "-e", theirs / "model_fp32.bin", "-i", theirs / "train_*.bin", "-j", theirs / "val.bin"
    return toy.command(train.main, *data, *FLAGS.split(), "-o", folder, *more)


@pytest.fixture(scope="module")
def ours(toy, theirs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fp32")
    run(toy, theirs, folder)
    return folder


def assert_alike(log, expected, loss_tolerance):
    """The same lines with the same digits, and numbers that are close."""
    texts = log.read_text(), expected.read_text()
    assert len({re.sub(NUMBER, lambda m: "#" * len(m[0]), text) for text in texts}) == 1
    for field, tolerance in (("t[re]l", loss_tolerance), ("lr", 0), ("norm", 0.011)):
        got, wanted = (np.array(re.findall(f"{field}:({NUMBER})", text), float) for text in texts)
        assert len(got) >= 12
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance)


def test_the_fp32_log_is_reproduced(ours, theirs):
    assert_alike(ours / "main.log", theirs / "fp32.log", 1e-3)


def test_its_bf16_checkpoint_resumes(toy, theirs, tmp_path):
    for path in (theirs / "bf16").iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    assert "after step 6 of 12" in run(toy, theirs, tmp_path, "-y", "1").out
    assert toy.column(tmp_path, "step") == [*range(6, 12)]
    assert_alike(tmp_path / "main.log", theirs / "bf16" / "main.log", 1e-2)


def without_rounding_generator(state):
    """Slots 20 to 23. gpt2lib's rounding bits follow from the step, so it has no such state."""
    return state[:80] + state[96:]


def test_our_state_file_has_its_header_and_its_loader_byte_for_byte(ours, theirs):
    N = len(load_model(theirs / "model_fp32.bin")[1])
    got, wanted = (ours / STATE).read_bytes(), (theirs / "bf16" / STATE).read_bytes()
    assert without_rounding_generator(got[:1024]) == without_rounding_generator(wanted[:1024])
    assert len(wanted[1024 + 12 * N :]) > 2520
    assert got[1024 + 12 * N :] == wanted[1024 + 12 * N :]
    # The moments and masters lie in the same order, though theirs come from bf16 gradients.
    got, wanted = (np.frombuffer(raw, "<f4", 3 * N, 1024).reshape(3, N) for raw in (got, wanted))
    assert (np.linalg.norm(got - wanted, axis=1) < 0.05 * np.linalg.norm(wanted, axis=1)).all()


def test_its_state_file_is_written_back_unchanged(theirs, tmp_path):
    N, original = len(load_model(theirs / "model_fp32.bin")[1]), theirs / "bf16" / STATE
    write_state(tmp_path / STATE, read_state(original, N, 1))
    got, wanted = (tmp_path / STATE).read_bytes(), original.read_bytes()
    assert without_rounding_generator(got) == without_rounding_generator(wanted)
