import hashlib
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gpt2lib.arrays import from_bfloat16, to_bfloat16
from gpt2lib.config import Config
from gpt2lib.files import pack_header
from gpt2lib.gpt2 import parameter_shapes, total_size
from gpt2lib.modelfile import load_model, save_model

sizes, versions = st.integers(1, 5), st.sampled_from([3, 5])
configs = st.builds(
    lambda P, V, L, NH, HS, padding: Config(P, V, L, NH, NH * HS, V + padding - 1), *[sizes] * 6
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.bin"


def write(path, config, version=3):
    N = total_size(parameter_shapes(config))
    flat = np.random.default_rng(N).standard_normal(N, np.float32)
    save_model(path, config, flat, version)
    return flat


@given(configs, versions)
def test_a_saved_model_comes_back(path, config, version):
    flat = write(path, config, version)
    expected = flat if version == 3 else torch.tensor(flat).bfloat16().float().numpy()
    loaded_config, loaded = load_model(path)
    assert loaded_config == config
    assert loaded.dtype == np.float32 and np.array_equal(loaded, expected)


def test_bfloat16_rounds_as_pytorch_does_at_and_beside_every_tie():
    upper = np.arange(2**16, dtype=np.uint32)[:, None] << 16
    values = (upper | np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], np.uint32)).view(np.float32)
    expected = torch.tensor(values).bfloat16().float().numpy()
    np.testing.assert_array_equal(from_bfloat16(to_bfloat16(values)), expected)


@given(configs, versions, st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_called_truncated(path, config, version, fraction):
    write(path, config, version)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(fraction * len(whole))])
    with pytest.raises(ValueError, match="model.bin: truncated"):
        load_model(path)


@given(st.lists(st.integers(-(2**31), 2**31 - 1) | sizes, min_size=6, max_size=6), versions)
def test_a_header_of_any_sizes_with_no_body_is_refused_without_allocating(path, slots, version):
    path.write_bytes(pack_header(20240326, version, *slots))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="model.bin: (damaged|truncated): the header"):
            load_model(path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda raw: pack_header(20240520, 1) + raw[1024:], "not a model file.*token shard"),
        (lambda raw: pack_header(20240326, 4) + raw[1024:], "version 4"),
        (lambda raw: raw + b"\0", "damaged"),
    ],
)
def test_another_kind_of_file_is_named(path, damage, message):
    write(path, Config(2, 3, 1, 1, 2, 4))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"model.bin: .*{message}"):
        load_model(path)


def test_a_missing_model_says_how_to_get_one(tmp_path):
    for missing in (tmp_path / "nothing.bin", tmp_path):
        with pytest.raises(FileNotFoundError, match="gpt2course data"):
            load_model(missing)


def test_a_refused_save_writes_nothing(tmp_path):
    config = Config(2, 3, 1, 1, 2, 4)
    with pytest.raises(ValueError, match="parameters"):
        save_model(tmp_path / "model.bin", config, np.zeros(3, np.float32))
    with pytest.raises(ValueError, match="version"):
        write(tmp_path / "model.bin", config, version=4)
    assert not list(tmp_path.iterdir())


@pytest.mark.sample(1)
@pytest.mark.slow
@pytest.mark.parametrize(("name", "version"), [("gpt2_124M.bin", 3), ("gpt2_124M_bf16.bin", 5)])
def test_gpt2_is_saved_byte_for_byte_as_llmc_saves_it(gpt2_folder, goldens, path, name, version):
    save_model(path, *load_model(gpt2_folder), version)
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    path.unlink()
    assert digest == goldens["files"][name]["sha256"]
