"""Where text comes from: a file, a folder, a pattern, or a data set on Hugging Face."""

import glob
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from gpt2course.data.store import one_line
from gpt2course.errors import CourseError

EXAMPLE, HUB = "tinyshakespeare", "hf://datasets/"
KINDS = dict.fromkeys((".txt", ".text", ".md", ".rst"), "text")
KINDS |= {".jsonl": "json", ".ndjson": "json", ".json": "json", ".parquet": "parquet"}
_PACKED = re.compile(r"\.(gz|bz2|xz|zstd?)$")


@dataclass(frozen=True)
class File:
    name: str
    size: int
    open: Callable[[], BinaryIO]
    kind: str = "text"

    @property
    def suffix(self) -> str:
        return PurePosixPath(_PACKED.sub("", self.name.lower())).suffix


def _named(file: File, rows: bool) -> File:
    """One that is read whatever its name. With `rows`, it is JSON Lines unless it is Parquet."""
    kind = KINDS.get(file.suffix, "text")
    if file.suffix in (".csv", ".tsv") and not rows:
        raise CourseError(f"{file.name}: save a table as JSON Lines or Parquet, to keep its rows")
    return replace(file, kind="json" if rows and kind == "text" else kind)


def _chosen(source: str, files: list[File], rows: bool) -> list[File]:
    """Those of a folder that hold its text. A plain .json is far more often settings."""
    known = [x for x in files if x.suffix in KINDS and not x.name.lower().endswith(".json")]
    if rows and all(KINDS[file.suffix] == "text" for file in known):
        wanted = [_named(file, rows) for file in files if file.suffix not in (".md", ".rst")]
    else:
        wanted = [_named(file, rows=False) for file in known]
    pattern = f". A pattern in quotes takes any kind, as in '{source.rstrip('/')}/**/*.py'"
    advice = "" if source.startswith(HUB) else pattern
    if not wanted:
        suffixes = ", ".join(suffix for suffix in KINDS if suffix != ".json")
        raise CourseError(f"{source}: holds no file that ends in {suffixes}{advice}")
    if others := sorted({file.name for file in files} - {file.name for file in wanted}):
        print(f"passing over {len(others):,} file(s) of other kinds, such as {others[0]}{advice}")
    return wanted


def _local(path: Path) -> File:
    return File(str(path), path.stat().st_size, lambda: path.open("rb"))


def _in_folder(folder: Path) -> list[File]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    shown = [p for p in paths if not any(x[0] == "." for x in p.relative_to(folder).parts)]
    return list(map(_local, shown))


@contextmanager
def hub_errors(source: str) -> Iterator[None]:
    """Name the data set when Hugging Face fails, be it at the start or half way through."""
    try:
        yield
    except Exception as error:  # the types vary with the HTTP client that huggingface_hub uses
        if isinstance(error, CourseError) or not source.startswith(HUB):
            raise
        raise CourseError(
            f"{source}: could not be read from Hugging Face ({one_line(error)}). "
            "Check the name and the network, or download its files and name their folder"
        ) from None


def _on_hub(source: str) -> list[File]:
    """The files are read over the network as they are needed, and none is kept."""
    from huggingface_hub import HfFileSystem

    hub, path = HfFileSystem(), source.removeprefix("hf://").rstrip("/")
    if path.count("/") < 2:
        raise CourseError(f"{source}: a data set is named {HUB}OWNER/NAME[/FOLDER]")
    search: Any = hub.glob if "*" in path else hub.find
    opened: Any = hub.open
    return [
        File(f"hf://{name}", facts["size"], partial(opened, name, "rb"))
        for name, facts in sorted(search(path, detail=True).items())
        if facts["type"] == "file" and PurePosixPath(name).name != "README.md"
    ]


def find_files(source: str, rows: bool) -> list[File]:
    """The files to read, in a fixed order. `rows` says that a column was asked for."""
    path = Path(source).expanduser()
    if source.startswith(HUB):
        files = _on_hub(source)
        if [file.name for file in files] != [source]:
            return _chosen(source, files, rows)
    elif path.is_dir():
        return _chosen(source, _in_folder(path), rows)
    elif source == EXAMPLE and not path.is_file():
        from gpt2course.data import corpus

        text = corpus().encode()
        return [File(EXAMPLE, len(text), lambda: io.BufferedReader(io.BytesIO(text)))]
    else:
        matches = [path] if path.is_file() else map(Path, glob.glob(str(path), recursive=True))
        files = [_local(match) for match in sorted(matches) if match.is_file()]
    if not files:
        raise CourseError(
            f"{source}: no such file or folder. A data set on Hugging Face is {HUB}OWNER/NAME"
        )
    return [_named(file, rows) for file in files]
