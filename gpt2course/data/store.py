"""The cache: what a whole file looks like, where one is, and whose turn it is to write."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from gpt2lib.files import atomic_write, cache_folder, find_data

TIMEOUT_SECONDS = 10  # for a server's first answer


class Unavailable(OSError):
    """Something is not on this machine and could not be fetched. The message is one line."""


class Known(NamedTuple):
    """A file whose every byte is known in advance."""

    name: str
    size: int
    sha256: str

    def is_at(self, path: Path, checksum: bool = True) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        return not checksum or sha256_of(path) == self.sha256

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


def sha256_of(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def places(name: str) -> list[Path]:
    """Where to look. The cache is listed even when GPT2COURSE_DATA has a copy: it may be bad."""
    first, cached = find_data(name), cache_folder() / name
    return [cached] if first is None or first == cached else [first, cached]


def find_whole(known: Known) -> Path | None:
    return next((path for path in places(known.name) if known.is_at(path)), None)


def require_online(name: str) -> None:
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise Unavailable(f"{name}: no whole copy is on this machine, and HF_HUB_OFFLINE is set")


def one_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


@contextmanager
def locked(name: str) -> Iterator[Path]:
    """The path of `name` in the cache, which no other process writes until the block ends."""
    locks = cache_folder() / ".locks"
    lock = FileLock(locks / f"{name}.lock")
    try:
        locks.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=2)
    except Timeout:
        print(f"Waiting for another process that is preparing {name}.", flush=True)
        lock.acquire()
    except OSError as error:
        raise Unavailable(
            f"{cache_folder()}: cannot be written ({error.strerror}); "
            "set GPT2COURSE_CACHE to a folder that can"
        ) from error
    try:
        yield cache_folder() / name
    finally:
        lock.release()


def keep(known: Known, content: bytes, origin: str) -> Path:
    """Put `content` in the cache under its real name, provided that it is the real thing."""
    if not known.matches(content):
        raise Unavailable(
            f"{known.name}: the {len(content):,} bytes from {origin} fail their checksum "
            f"({known.size:,} bytes were expected) and were discarded"
        )
    with locked(known.name) as path, atomic_write(path) as file:
        file.write(content)
    return path
