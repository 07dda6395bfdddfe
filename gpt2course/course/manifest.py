"""The record of what the last build wrote, by which an edit to a built file is noticed."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

MANIFEST = "built.sha256"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def manifest_for(files: Mapping[str, bytes]) -> bytes:
    """In the format of `sha256sum`."""
    return "".join(f"{digest(files[name])}  {name}\n" for name in sorted(files)).encode()


def last_built(root: Path) -> dict[str, str]:
    """Each built file's digest, by its path from `root`."""
    lines = (root / MANIFEST).read_text().splitlines() if (root / MANIFEST).exists() else []
    return {name: value for value, _, name in (line.partition("  ") for line in lines) if name}
