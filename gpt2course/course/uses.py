"""Which of the course's files a run has used, so that its results last until one changes."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from gpt2course import layout
from gpt2lib.files import find_data

LOG_SETTING = "GPT2COURSE_USES"
_PACKAGES = ("gpt2course", "gpt2lib", "ptxsim")
_COMPILER = "ptxsim/compiler"

# The digest of each file, by its path from the root. Under "", that of the machine.
Uses = dict[str, str]


def environment(log: Path) -> dict[str, str]:
    """Settings that make a Python, and each that it starts, list what it uses in `log`."""
    log.touch()
    startup = Path(__file__).with_name("startup")
    return {"PYTHONPATH": layout.python_path(startup), LOG_SETTING: str(log)}


def _files_in(folder: str) -> Iterator[str]:
    for path in (layout.ROOT / folder).rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            yield path.relative_to(layout.ROOT).as_posix()


def _name(path: str) -> str:
    """A file in any copy of the library stands for the reference's."""
    name = path.removeprefix(f"{layout.ROOT}/")
    is_ours = name.partition("/")[0] in _PACKAGES
    return name if is_ours else f"gpt2lib/{path.rpartition('/gpt2lib/')[2].lstrip('/')}"


@cache
def _dependencies() -> bytes:
    pins = layout.ROOT / "constraints.txt"
    return pins.read_bytes() if pins.exists() else b""


def _digest(name: str) -> str | None:
    if name:
        path = layout.ROOT / name
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
    real_data = [find_data(file) is not None for file in ("gpt2", "tinyshakespeare.txt")]
    machine = repr((real_data, os.environ.get("PTXSIM_COMPILER")))
    return hashlib.sha256(machine.encode() + _dependencies()).hexdigest()


def _digests(names: Iterable[str]) -> Uses:
    return {name: digest for name in sorted({"", *names}) if (digest := _digest(name))}


def logged(log: Path) -> Uses:
    names = [_name(os.fsdecode(line)) for line in log.read_bytes().splitlines()]
    if any(name.startswith(_COMPILER) for name in names):  # its headers are not read by Python
        names += _files_in(_COMPILER)
    return _digests(names)


def digest_of_all(but: str = "") -> str:
    """For results whose uses are not listed. `but` is the name of files that cannot matter."""
    names = [name for package in _PACKAGES for name in _files_in(package) if Path(name).name != but]
    return hashlib.sha256(repr(_digests(names)).encode()).hexdigest()


def unchanged(uses: Mapping[str, str]) -> bool:
    return "" in uses and all(_digest(name) == digest for name, digest in uses.items())
