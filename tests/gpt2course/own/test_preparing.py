import bz2
import gzip
import json
import lzma

import huggingface_hub
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import tokenizers
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem

from gpt2course.own import preparing, reading, vocabulary
from gpt2course.own.folders import load_data
from gpt2lib.data import Tokenizer
from gpt2lib.data.loader import read_shard

EOT = "<|endoftext|>"


def binaries(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.bin")}


def ids(folder, side):
    return np.concatenate([read_shard(p) for p in sorted(folder.glob(f"{side}_*"))]).tolist()


def lines(folder, *sides):
    tokenizer = Tokenizer.load(folder / "tokenizer.bin")
    kept = [i for side in sides for i in ids(folder, side) if i != tokenizer.eot]
    return tokenizer.decode(kept).splitlines()


def entries(folder, side):
    return Tokenizer.load(folder / "tokenizer.bin").decode(ids(folder, side)).split(EOT)[1:]


def zstd(raw):
    return pyarrow.compress(raw, "zstd", asbytes=True)


def write_rows(path, rows, column="text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.table({"id": range(len(rows)), column: rows}), path)
    else:
        path.write_text("".join(json.dumps({"id": 1, column: row}) + "\n" for row in rows))
    return path


@pytest.fixture
def rows(story):
    return ["\n".join(story[at : at + 5]) for at in range(0, len(story), 5)]


def test_every_line_lands_on_one_side_and_the_split_ignores_the_vocabulary(
    prepare, story_file, story
):
    first, second = prepare(story_file), prepare(story_file, "--vocab", 257)
    assert sorted(lines(first, "train", "val")) == sorted(story)
    assert lines(first, "val") == lines(second, "val") != []
    assert load_data(first).train_tokens == len(ids(first, "train")) < len(ids(second, "train"))


@pytest.mark.parametrize(
    ("name", "save", "flags"),
    [
        ("a.txt", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), ()),
        ("a.txt", lambda text: text.replace("\n", "\r").encode("utf-16"), ()),
        ("a.txt", lambda text: ("\ufeff" + text).encode("utf-16-be"), ("--encoding", "cp1251")),
        ("a.txt", lambda text: text.encode("cp1252"), ("--encoding", "cp1252")),
        ("a.txt.gz", lambda text: gzip.compress(text.encode("utf-16")), ()),
        ("a.txt.bz2", lambda text: bz2.compress(text.encode()), ()),
        ("a.txt.xz", lambda text: lzma.compress(text.encode()), ()),
        ("a", lambda text: zstd(text[:999].encode()) + zstd(text[999:].encode()), ()),
    ],
)
def test_text_gives_the_same_tokens_however_it_was_saved(
    prepare, story_file, monkeypatch, name, save, flags
):
    monkeypatch.setattr(reading, "BLOCK", 37)  # which parts characters, and CR from LF
    other = story_file.with_name(name)
    other.write_bytes(save(story_file.read_text(encoding="utf-8")))
    assert binaries(prepare(other, *flags)) == binaries(prepare(story_file))


@pytest.mark.slow
def test_rows_give_the_same_tokens_from_every_kind_of_source(prepare, rows, tmp_path, monkeypatch):
    expected = binaries(prepare(write_rows(tmp_path / "a.jsonl", rows)))
    untidy = [None, " \n", *(row.replace("\n", "\r\n") for row in rows)]
    table = prepare(write_rows(tmp_path / "a.parquet", untidy, "body"), "--column", "body")
    assert binaries(table) == expected
    assert (load_data(table).entries, load_data(table).short_entries) == (len(rows), 2)

    lines = write_rows(tmp_path / "parts/part-0", rows, "body")
    (tmp_path / "parts/README.md").write_text("What these rows are.")
    (tmp_path / "a.txt.zst").write_bytes(zstd(lines.read_bytes()))
    for source in (lines, lines.parent, tmp_path / "a.txt.zst"):
        assert binaries(prepare(source, "--column", "body")) == expected

    for i, row in enumerate(rows):
        (tmp_path / "files/deep").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"files/deep/{i:03}.txt").write_text(row, encoding="utf-8")
    (tmp_path / "files/._00.txt").write_bytes(b"\0\5")
    assert binaries(prepare(tmp_path / "files")) == expected
    for path in (tmp_path / "files/deep").iterdir():
        path.rename(path.with_suffix(".py"))
    assert binaries(prepare(tmp_path / "files/**/*.py")) == expected

    english = tmp_path / "hub/datasets/wikimedia/wikipedia/20231101.en"
    write_rows(english / "train-00000-of-00002.parquet", rows[:9])
    write_rows(english / "train-00001-of-00002.parquet", rows[9:])
    (english / "README.md").write_text("A card that describes the data set. " * 9)
    hub = DirFileSystem(str(tmp_path / "hub"), LocalFileSystem())
    monkeypatch.setattr(huggingface_hub, "HfFileSystem", lambda: hub)
    for end in ("", "/train-*"):
        assert binaries(prepare(f"hf://datasets/wikimedia/wikipedia/20231101.en{end}")) == expected


@pytest.mark.parametrize("form", ["rows", "separators"])
def test_the_text_reaches_the_shards_as_it_is(own, tmp_path, form):
    code = "# row {0}\ndef f(a):\n\n\n\tif a[0]  > a[i]:  \n        return [{0}]\n"
    prose = "== Day {0} ==\n---\nso\xadft\xa0e\u0301\u200b \x1b[0m\f[citation needed]\u2028\n\n"
    rows = [text.format(i) for i in range(60) for text in (code, prose, "Hi {0}\n")]
    source = write_rows(tmp_path / "a.jsonl", rows)
    if form == "separators":
        source = tmp_path / "a.txt"
        source.write_text(f"{EOT}\n" + f"{EOT} \n".join(rows) + EOT, encoding="utf-8")
    folder = tmp_path / "out"
    assert "removed:    nothing" in own("prepare", source, folder, "--vocab", 300)
    assert sorted(entries(folder, "train") + entries(folder, "val")) == sorted(rows)


def test_clean_says_what_it_removed(own, prepare, rows, tmp_path):
    untidy = ["short", *("# Day\n  " + row.replace("\n", "[1]\n\n") for row in rows)]
    source = write_rows(tmp_path / "a.jsonl", untidy)
    said = own("prepare", source, tmp_path / "out", "--vocab", 300, "--clean")
    counts = "citations (560)", "blank lines (560)", "headings (140)", "short entries (1)"
    assert all(count in said for count in counts)
    tidy = write_rows(tmp_path / "b.jsonl", [row + "\n" for row in rows])
    assert binaries(tmp_path / "out") == binaries(prepare(tidy, "--no-clean"))


def test_a_learnt_vocabulary_keeps_marks_in_words(prepare, story_file):
    story_file.write_text("".join(f"{i} विद्यालय\n" for i in range(200)), encoding="utf-8")
    folder = prepare(story_file)
    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).encode(" विद्यालय").ids
    assert (
        len(theirs) == 1 and Tokenizer.load(folder / "tokenizer.bin").encode(" विद्यालय") == theirs
    )


def test_a_models_vocabulary_is_taken_with_its_end_of_text(own, prepare, story_file, tmp_path):
    first = prepare(story_file)
    assert binaries(prepare(story_file, "--vocab", first / "tokenizer.bin")) == binaries(first)
    (first / "config.json").write_text('{"eos_token_id": 0}')
    second = prepare(story_file, "--vocab", first)
    assert ids(second, "val") == [0 if i == 299 else i for i in ids(first, "val")]
    assert "is not a size" in own("prepare", story_file, tmp_path / "x", "--vocab=1k", status=2)


def test_a_hub_that_fails_is_named(own, tmp_path, monkeypatch):
    def unreachable():
        raise RuntimeError("no route")

    monkeypatch.setattr(huggingface_hub, "HfFileSystem", unreachable)
    printed = own("prepare", "hf://datasets/a/b", tmp_path / "out", status=2)
    assert "hf://datasets/a/b" in printed and "no route" in printed


def test_both_tokenizer_files_give_the_shards_ids_and_end_of_text_stays_text(
    prepare, rows, tmp_path
):
    rows = [f"{row} <|endoftext|> 猫\n" for row in rows]
    folder = prepare(write_rows(tmp_path / "a.jsonl", rows))
    ours = Tokenizer.load(folder / "tokenizer.bin")
    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    held = [row for row in rows if row in ours.decode(ids(folder, "val"))]
    assert ids(folder, "val") == ours.encode_documents(held) != []
    assert ids(folder, "train") == ours.encode_documents(x for x in rows if x not in held)
    assert theirs.encode(rows[0]).ids == ours.encode(rows[0])


def test_the_tokenizer_does_not_learn_from_validation(prepare, tmp_path):
    rows = [f"{letter * 8} {letter * 8}\n" for letter in "abcdefghijklmnopqrst"]
    folder = prepare(write_rows(tmp_path / "a.jsonl", rows), "--validation", 0.25, "--vocab", 400)
    tokens = Tokenizer.load(folder / "tokenizer.bin").tokens
    learned = {
        x: {2 * line[0].encode() in tokens for line in lines(folder, x)} for x in ("train", "val")
    }
    assert learned == {"train": {True}, "val": {False}}


@pytest.mark.slow
def test_gpt2s_vocabulary_gives_gpt2s_ids(prepare, story_file, gpt2_folder):
    folder = prepare(story_file, "--vocab", "gpt2")
    gpt2 = tokenizers.Tokenizer.from_file(str(gpt2_folder / "tokenizer.json"))
    held = ids(folder, "val")
    assert held[0] == 50256
    assert held == gpt2.encode(gpt2.decode(held, skip_special_tokens=False)).ids


def test_many_shards_hold_the_same_tokens_and_none_is_short(prepare, story_file, monkeypatch):
    whole = prepare(story_file)
    monkeypatch.setattr(preparing, "SHARD_TOKENS", 2000)
    cut = prepare(story_file)
    lengths = [len(read_shard(path)) for path in cut.glob("train_*")]
    assert len(lengths) > 2 and min(lengths) >= 2000
    assert ids(cut, "train") == ids(whole, "train")


def test_an_endless_line_is_read_in_pieces_and_stays_whole(prepare, story, story_file, monkeypatch):
    story_file.write_text(" ".join(story), encoding="utf-8")
    whole = binaries(prepare(story_file))
    monkeypatch.setattr(reading, "LONGEST_LINE", 500)
    monkeypatch.setattr(reading, "BLOCK", 500)
    assert binaries(prepare(story_file)) == whole
    assert max(map(len, reading._lines(["word " * 100] * 99, 500))) <= 1500


def test_ever_new_words_end_the_tokenizers_sample(monkeypatch):
    monkeypatch.setattr(vocabulary, "DISTINCT_BYTES", 100)
    assert len(list(vocabulary._until_enough_words(f"{i:010}" for i in range(99)))) == 11
    assert len(list(vocabulary._until_enough_words(["the same"] * 99))) == 99


def test_the_flags_that_choose_text(prepare, story, story_file):
    assert (
        10_000
        <= len("\n".join(lines(prepare(story_file, "--max-mb", 0.0101), "train", "val")).encode())
        < 12_300
    )
    long = lines(prepare(story_file, "--min-line", 35, "--validation", 0.5), "train", "val")
    assert sorted(long) == sorted(line for line in story if len(line) >= 35)


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("a.txt", "one\ncafé au lait".encode("cp1252"), "0xE9 near line 2"),
        ("a.txt", "plain".encode("utf-16-le"), "--encoding"),
        ("a.txt", b"", "has no text"),
        ("a.txt", b"one passage", "Give more text"),
        ("a.txt.gz", gzip.compress(b"words " * 99, mtime=0)[:-9], "truncated"),
        ("a.txt.zst", zstd(b"words " * 99)[:-3], "truncated"),
        ("a.txt.xz", b"not packed at all", "damaged"),
        ("a.jsonl", b'{"text": "a"}\n{"body": "b"}', "line 2: has no column 'text'; it has 'body'"),
        ("a.jsonl", b'{"text": ["a"]}', "holds list"),
        ("a.json", b'[\n{"text": "a"}]', "line 1: not JSON Lines"),
        ("a.parquet", b"PAR1", "cannot be read as Parquet"),
        ("a.csv", b"text\na", "JSON Lines or Parquet"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(own, tmp_path, name, content, named):
    (tmp_path / name).write_bytes(content)
    printed = own("prepare", tmp_path / name, tmp_path / "out", status=2)
    assert name in printed and named in printed
    assert not (tmp_path / "out").exists()


def test_parquets_missing_column_is_named(own, tmp_path, rows):
    source = write_rows(tmp_path / "a.parquet", rows, "body")
    assert "it has 'id', 'body'" in own("prepare", source, tmp_path / "out", status=2)


def test_a_folder_in_use_is_not_overwritten(own, story_file):
    assert "not empty" in own("prepare", story_file, story_file.parent, status=2)
    assert list(story_file.parent.iterdir()) == [story_file]
