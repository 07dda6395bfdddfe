import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpt2lib.data import read_shard, write_shard
from gpt2lib.data.loader import find_shards

token_lists = st.lists(st.integers(0, 65535), max_size=50)


def file_of(tokens, count=None, magic=20240520, version=1):
    count = len(tokens) if count is None else count
    return struct.pack(f"<3i1012x{len(tokens)}H", magic, version, count, *tokens)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("shards") / "shard.bin"


@given(tokens=token_lists)
def test_any_tokens_are_written_and_read_in_llmcs_format(path, tokens):
    write_shard(path, tokens)
    assert path.read_bytes() == file_of(tokens)
    assert read_shard(path).tolist() == tokens


def test_a_shard_is_mapped_read_only(path):
    write_shard(path, np.arange(10)[::2])
    tokens = read_shard(path)
    assert isinstance(tokens, np.memmap) and not tokens.flags.writeable


@given(tokens=token_lists, data=st.data())
def test_a_shard_cut_anywhere_is_called_truncated(path, tokens, data):
    whole = file_of(tokens)
    path.write_bytes(whole[: -data.draw(st.integers(1, len(whole)))])
    with pytest.raises(ValueError, match="shard.bin: truncated"):
        read_shard(path)


@given(count=st.integers(-(2**31), 2**31 - 1).filter(lambda count: count != 3))
def test_a_header_with_any_wrong_count_is_refused(path, count):
    path.write_bytes(file_of([1, 2, 3], count))
    with pytest.raises(ValueError, match=f"shard.bin.*claims {count:,} tokens"):
        read_shard(path)


@pytest.mark.parametrize(
    ("magic", "version", "cause"),
    [(5, 1, "magic number is 5"), (20240801, 7, "Llama"), (20240520, 2, "version 2")],
)
def test_another_kind_of_file_is_refused(path, magic, version, cause):
    path.write_bytes(file_of([1], magic=magic, version=version))
    with pytest.raises(ValueError, match=f"shard.bin.*{cause}"):
        read_shard(path)


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [([1, 65536], "token 65536"), ([-1, 5], "token -1"), ([0.5], "float"), ([[1]], r"\(1, 1\)")],
)
def test_what_a_shard_cannot_hold_is_not_written(tmp_path, tokens, cause):
    with pytest.raises(ValueError, match=f"out.bin.*{cause}"):
        write_shard(tmp_path / "out.bin", tokens)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["my data", "données", "run [2]", "[a-z]"])
def test_shards_are_found_in_order_whatever_their_folder_is_called(tmp_path, monkeypatch, name):
    folder = tmp_path / name
    (folder / "t_folder.bin").mkdir(parents=True)
    for file in ("t_2.bin", "t_10.bin", "v[0].bin"):
        (folder / file).touch()
    assert find_shards(folder / "t_*.bin") == [folder / "t_10.bin", folder / "t_2.bin"]
    assert find_shards(folder / "v[0].bin") == [folder / "v[0].bin"]
    assert find_shards(tmp_path / "*" / "t_[0-9].bin") == [folder / "t_2.bin"]
    monkeypatch.chdir(tmp_path)
    assert [path.name for path in find_shards(f"{name}/t_?.bin")] == ["t_2.bin"]


def test_a_pattern_that_matches_nothing_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"train_\*.bin: no file matches"):
        find_shards(tmp_path / "absent" / "train_*.bin")
    with pytest.raises(FileNotFoundError, match="it is a folder"):
        find_shards(tmp_path)
