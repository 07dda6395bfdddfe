"""A file's entries, each as a stream of lines, so that no file is ever in memory whole."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any, BinaryIO

from xopen import xopen

from gpt2course.data.formats import END_OF_TEXT
from gpt2course.data.store import one_line
from gpt2course.decoding import decode
from gpt2course.errors import CourseError
from gpt2course.own.sources import File

BLOCK = 1 << 20  # bytes
LONGEST_LINE = 1 << 20  # characters; a longer line goes on in pieces
LONGEST_RECORD = 1 << 25  # characters of JSON, which can only be parsed whole
_SURROGATE = re.compile("[\ud800-\udfff]")


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each decompressor has types of its own
        raise CourseError(f"{name}: truncated, damaged or unreadable: {one_line(error)}") from None


def _blocks(stream: BinaryIO, name: str) -> Iterator[bytes]:
    with _unpacking(name):
        while block := stream.read(BLOCK):
            yield block


def _lines(blocks: Iterable[str], longest: int) -> Iterator[str]:
    """The same text in lines, of which a very long one is handed on in pieces, cut at a space."""
    rest = ""
    for block in blocks:
        *whole, rest = (rest + block).split("\n")
        yield from (line + "\n" for line in whole)
        if len(rest) > 2 * longest:  # what stays is long too, and so never taken for a short line
            cut = max(rest.rfind(" ", longest, -longest // 2), longest)
            yield rest[:cut]
            rest = rest[cut:]
    if rest:
        yield rest


def _between_separators(blocks: Iterable[str]) -> Iterator[Iterator[str]]:
    runs = groupby(_lines(blocks, LONGEST_LINE), lambda line: line.strip() == END_OF_TEXT)
    return (lines for separator, lines in runs if not separator)


def _no_column(where: str, column: str, present: Iterable[str]) -> CourseError:
    names = ", ".join(map(repr, present)) or "none"
    return CourseError(f"{where}: has no column {column!r}; it has {names}. Choose with --column")


def _json_values(text: Iterable[str], name: str, column: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(_lines(text, LONGEST_RECORD), 1):
        where = f"{name}, line {number:,}"
        if len(line) >= LONGEST_RECORD:
            raise CourseError(f"{where}: has over {LONGEST_RECORD:,} characters; split the record")
        if not (line := line.strip().strip("\ufeff\x1a")):
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise CourseError(f"{where}: not JSON Lines, one object to a line ({cause})") from None
        if not isinstance(record, dict):
            raise CourseError(f'{where}: should be one object, such as {{"{column}": "..."}}')
        if column not in record:
            raise _no_column(where, column, record)
        yield where, record[column]


def _parquet_values(raw: BinaryIO, name: str, column: str) -> Iterator[tuple[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    try:
        # Without these two options a whole row group, which may be the whole file, is read at once.
        table = pyarrow.parquet.ParquetFile(raw, pre_buffer=False, buffer_size=1 << 20)
        if column not in table.schema_arrow.names:
            raise _no_column(name, column, table.schema_arrow.names)
        batches = table.iter_batches(64, columns=[column], use_threads=False)
        values = (value for batch in batches for value in batch.column(0).to_pylist())
        for number, value in enumerate(values, 1):
            yield f"{name}, row {number:,}", value
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise CourseError(f"{name}: cannot be read as Parquet: {error}") from None


def entries(
    file: File, raw: BinaryIO, column: str, encoding: str, removed: Counter[str]
) -> Iterator[Iterator[str]]:
    """A text file is one entry, as is a row. A line that is only end-of-text parts it in two."""
    with _unpacking(file.name):
        stream: Any = xopen(raw, "rb", threads=0)
    text = decode(_blocks(stream, file.name), file.name, encoding)
    if file.kind == "text":
        yield from _between_separators(text)
        return
    if file.kind == "parquet":
        values = _parquet_values(stream, file.name, column)
    else:
        values = _json_values(text, file.name, column)
    for where, value in values:
        if not isinstance(value, str | None):
            raise CourseError(
                f"{where}: column {column!r} holds {type(value).__name__}, not text. "
                "Choose another with --column"
            )
        row, halves = _SURROGATE.subn("", value or "")  # JSON can hold them, but UTF-8 cannot
        removed["halves of emoji"] += halves
        removed["empty entries"] += not row
        yield from _between_separators([row.replace("\r\n", "\n").replace("\r", "\n")])
