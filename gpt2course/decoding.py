"""A user's file as text: in the encoding that its byte-order mark or --encoding names."""

import argparse
import codecs
import io
from collections.abc import Iterable, Iterator

import webencodings

from gpt2course.errors import CourseError


def _known(name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name} is not an encoding that Python knows") from None


def add_encoding_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "of a file without a byte-order mark (default: utf-8)"
    parser.add_argument("--encoding", type=_known, default="utf-8", metavar="X", help=meaning)


def decode(blocks: Iterable[bytes], name: str, encoding: str) -> Iterator[str]:
    """The text, block by block. Every line ends with LF, however it was saved."""
    named = webencodings.Encoding(encoding, codecs.lookup(encoding))
    newlines, line = io.IncrementalNewlineDecoder(None, translate=True), 1
    try:
        for text in map(newlines.decode, webencodings.iter_decode(blocks, named, "strict")[0]):
            before, zero, _ = text.partition("\0")
            line += before.count("\n")
            if zero:  # valid UTF-8, but no text has any
                raise UnicodeError(f"line {line:,} holds zero bytes")
            yield text
        yield newlines.decode("", final=True)
    except UnicodeError as error:
        cause = str(error)
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
            cause = f"the byte 0x{error.object[error.start]:02X} near line {line:,} does not decode"
        raise CourseError(
            f"{name}: {cause}. Save it as plain text in UTF-8, or name its encoding, as in "
            "--encoding cp1252 (Western Europe), cp1251 (Cyrillic), gbk (Chinese) or utf-16-le"
        ) from None
