import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpt2lib.files import (
    HEADER_BYTES,
    atomic_folder,
    atomic_write,
    pack_header,
    read_header,
    require_size,
    write_file,
)

SHARD = 20240520


@given(slots=st.lists(st.integers(-(2**31), 2**31 - 1), max_size=254))
def test_a_header_reads_back_as_written_and_padded_with_zeros(tmp_path_factory, slots):
    path = tmp_path_factory.getbasetemp() / "header.bin"
    path.write_bytes(pack_header(SHARD, 1, *slots))
    assert read_header(path, SHARD, [1]) == [SHARD, 1, *slots] + [0] * (254 - len(slots))


def test_a_header_is_little_endian():
    assert pack_header(1, 0x0203) == b"\x01\0\0\0\x03\x02\0\0".ljust(1024, b"\0")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "truncated"),
        (pack_header(SHARD, 1)[:-1], "truncated.*only 1023"),
        (pack_header(7, 1), "magic number is 7"),
        (pack_header(20240326, 3), "it is a model file"),
        (pack_header(SHARD, 9), "version 9; only 1 or 2"),
    ],
    ids=["empty", "short", "unknown magic", "other kind", "version"],
)
def test_a_bad_header_is_refused_with_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.bin").write_bytes(content)
    with pytest.raises(ValueError, match=f"bad.bin.*{cause}"):
        read_header(tmp_path / "bad.bin", SHARD, [1, 2])


def test_a_body_must_be_exactly_as_long_as_claimed(tmp_path):
    path = tmp_path / "body.bin"
    path.write_bytes(bytes(HEADER_BYTES + 10))
    require_size(path, 10, "5 tokens")
    with pytest.raises(ValueError, match="body.bin: truncated.*6 tokens"):
        require_size(path, 12, "6 tokens")
    with pytest.raises(ValueError, match="body.bin: damaged.*4 tokens"):
        require_size(path, 8, "4 tokens")


def test_a_file_takes_its_name_only_when_it_is_whole(tmp_path):
    path = tmp_path / "out.bin"
    with atomic_write(path) as file:
        file.write(b"whole")
        assert not path.exists()
    assert path.read_bytes() == b"whole"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.bin"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_writing_into_a_missing_folder_names_the_folder(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match="no folder.*gone"),
        atomic_write(tmp_path / "gone/a"),
    ):
        pass


def test_the_bytes_are_synced_before_the_name_and_then_each_new_folder(tmp_path, monkeypatch):
    path, synced = tmp_path / "new" / "out.bin", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    write_file(path, b"whole")
    inodes = [place.stat().st_ino for place in (path, path.parent, tmp_path)]
    assert synced == list(zip(inodes, [False, True, True], strict=True))


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "grades.csv"
    path.touch(0o600)
    write_file(path, b"new")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_link_is_followed_and_a_pipe_is_not_replaced(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write_file(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_bytes() == b"new"
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_file(tmp_path / "pipe", b"new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)


@pytest.mark.parametrize(("amend", "names"), [(False, ["second"]), (True, ["first", "second"])])
def test_a_folder_has_its_name_only_once_it_is_whole(tmp_path, amend, names):
    folder = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt), atomic_folder(folder, amend) as draft:
        (draft / "first").touch()
        raise KeyboardInterrupt
    assert not folder.exists()
    with atomic_folder(folder, amend) as draft:
        (draft / "second").touch()
    assert os.listdir(tmp_path) == ["out"] and sorted(os.listdir(folder)) == names
