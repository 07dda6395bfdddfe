"""`own prepare`: text to a tokenizer and shards, in memory that does not grow with the text.

The source is read once, into a spool of clean passages on disk. The tokenizer learns from a sample
of the spool, and then encodes all of it.
"""

import struct
import tempfile
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from tqdm import tqdm

from gpt2course.errors import CourseError
from gpt2course.own import cleaning, folders, vocabulary
from gpt2course.own.reading import entries
from gpt2course.own.sources import File, find_files, hub_errors
from gpt2lib.data import write_shard
from gpt2lib.files import commit_folder

SHARD_TOKENS = 1 << 24
BATCH = 256  # passages that the tokenizer's threads share
_PARTIAL = ".partial_"
_HEADER = struct.Struct("<d?I")  # of a passage in the spool: its lot, `opens`, and its bytes


@dataclass(frozen=True)
class Options:
    vocab: int | str
    column: str
    encoding: str
    no_clean: bool
    min_entry: int
    min_line: int
    validation: float
    max_mb: float


class Passage(NamedTuple):
    lot: float
    opens: bool  # it is the first of its entry
    text: bytes


class Spool:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = self.entries = self.short_entries = 0
        self.lowest_lot = 1.0

    def add(self, text: str, opens: bool) -> None:
        raw, lot = text.encode(), cleaning.lot(text)
        self._file.write(_HEADER.pack(lot, opens, len(raw)) + raw)
        self.size += len(raw)
        self.entries += opens
        self.lowest_lot = min(self.lowest_lot, lot)

    def __iter__(self) -> Iterator[Passage]:
        self._file.seek(0)
        while header := self._file.read(_HEADER.size):
            lot, opens, size = _HEADER.unpack(header)
            yield Passage(lot, opens, self._file.read(size))


class Shards:
    """One side of the split. No shard but an only one is short, as a loader needs a whole batch."""

    def __init__(self, folder: Path, side: str) -> None:
        self._folder, self._side, self._written = folder, side, 0
        self._waiting = array("H")
        self.tokens = self.bytes = 0

    def add(self, ids: list[int], size: int) -> None:
        self._waiting.fromlist(ids)
        self.tokens += len(ids)
        self.bytes += size
        if len(self._waiting) >= 2 * SHARD_TOKENS:
            self.write(SHARD_TOKENS)

    def write(self, count: int | None = None) -> None:
        path = self._folder / f"{self._side}_{self._written:05d}.bin"
        write_shard(path, np.frombuffer(self._waiting[:count], np.uint16))
        del self._waiting[:count]
        self._written += 1


def _bar(doing: str, total: float) -> Any:
    """Only on a terminal: a log or a notebook would fill with its redrawings."""
    return tqdm(desc=doing, total=total, unit="B", unit_scale=True, leave=False, disable=None)


def _passages(file: File, options: Options, reached: Callable[[int], None]) -> Iterator[Any]:
    """Each passage, and whether it opens an entry; or None, for an entry that is too short."""
    clean = cleaning.visible_lines if options.no_clean else cleaning.clean_lines
    with file.open() as raw:
        for lines in entries(file, raw, options.column, options.encoding):
            rest = cleaning.passages(x for x in clean(lines) if len(x) >= options.min_line)
            first: list[str] = []
            length = -1  # the last newline does not count
            while length < max(options.min_entry, 1) and (text := next(rest, "")):
                first.append(text)
                length += len(text)
            if length < max(options.min_entry, 1):
                yield None
                continue
            for i, text in enumerate(chain(first, rest)):
                yield text, i == 0
                reached(raw.tell())


def _read(files: list[File], options: Options, spool: Spool) -> None:
    limit, total, before = options.max_mb * 1e6, sum(file.size for file in files), 0
    with _bar("cleaning", min(limit, total)) as bar:

        def reached(position: int) -> None:
            share = max((before + position) / total, spool.size / limit)
            bar.update(min(share, 1) * min(limit, total) - bar.n)

        for file in files:
            for found in _passages(file, options, reached):
                if found is None:
                    spool.short_entries += 1
                else:
                    spool.add(*found)
                if spool.size >= limit:
                    return
            before += file.size


def _sample(spool: Spool, held_out: float) -> Iterator[str]:
    """Training passages from all over the text, in the order of their lots, which is no order."""
    highest = held_out + vocabulary.SAMPLE_BYTES / spool.size
    chosen = {p.lot: p.text for p in spool if held_out < p.lot <= highest}
    if not chosen:  # a few passages, repeated for megabytes, can all miss the sample
        chosen = {p.lot: p.text for p in islice((p for p in spool if held_out < p.lot), BATCH)}
    with _bar("learning tokens", sum(map(len, chosen.values()))) as bar:
        for lot in sorted(chosen):
            bar.update(len(chosen[lot]))
            yield chosen.pop(lot).decode()


def _encode(spool: Spool, held_out: float, folder: Path) -> tuple[int, Shards, Shards]:
    tokenizer = vocabulary.export(folder)
    V = tokenizer.get_vocab_size()
    train, val, last = Shards(folder, "train"), Shards(folder, "val"), None
    passages = iter(spool)
    with _bar("encoding", spool.size) as bar:
        while batch := list(islice(passages, BATCH)):
            encodings = tokenizer.encode_batch_fast([p.text.decode() for p in batch])
            for passage, encoding in zip(batch, encodings, strict=True):
                side = val if passage.lot <= held_out else train
                # End-of-text also marks the gap that a passage of the other side leaves.
                opening = [V - 1] if passage.opens or side is not last else []
                side.add(opening + encoding.ids, len(passage.text))
                last = side
            bar.update(sum(len(passage.text) for passage in batch))
    train.write()
    val.write()
    return V, train, val


def _fill(source: str, folder: Path, options: Options) -> folders.Data:
    if options.vocab == "gpt2":
        vocabulary.take_gpt2(folder)
    with tempfile.TemporaryFile(dir=folder) as file:
        spool = Spool(file)
        with hub_errors(source):
            _read(find_files(source), options, spool)
        if not spool.size:
            raise CourseError(
                f"{source}: no text is left after cleaning; {spool.short_entries:,} entries were "
                "empty or short. See --min-entry, --min-line and --no-clean"
            )
        held_out = max(options.validation, spool.lowest_lot)  # at least one passage
        if not any(passage.lot > held_out for passage in spool):
            raise CourseError(
                f"{source}: of its {spool.size:,} clean bytes, none is left to train on once some "
                "are held out. Give more text, or a lower --validation"
            )
        if isinstance(options.vocab, int):
            vocabulary.learn(_sample(spool, held_out), options.vocab, folder)
        V, train, val = _encode(spool, held_out, folder)
    counts = train.bytes, train.tokens, val.bytes, val.tokens
    return folders.Data(source, V, spool.entries, spool.short_entries, *counts)


def prepare(source: str, folder: Path, options: Options) -> folders.Data:
    """The folder gets its files only when all are whole, and data.json last."""
    new = not folder.exists()
    if not new and any(not path.name.startswith(_PARTIAL) for path in folder.iterdir()):
        raise CourseError(f"{folder}: is not empty, and nothing in it will be overwritten")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=folder) as partial:
            data = _fill(source, Path(partial), options)
            commit_folder(Path(partial), folder)
        folders.save(folder / folders.DATA, data)
    finally:
        if new:
            with suppress(OSError):
                folder.rmdir()  # which succeeds only if we failed
    return data


def summary(data: folders.Data) -> str:
    per_token = (data.train_bytes + data.val_bytes) / (data.train_tokens + data.val_tokens)
    return (
        f"entries:    {data.entries:,} kept, {data.short_entries:,} empty or short\n"
        f"vocabulary: {data.vocab:,} tokens, which cover {per_token:.2f} bytes each on average\n"
        f"training:   {data.train_tokens:,} tokens from {data.train_bytes:,} bytes\n"
        f"validation: {data.val_tokens:,} tokens from {data.val_bytes:,} bytes"
    )
