"""The kernels of "Never the same twice", read from its page, for recording that very text."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpt2course import layout
from gpt2course.checking.drafts import drafts_from
from gpt2course.course import cuda_cells
from gpt2course.course.recordings import source_digests

PAGE = layout.ROOT / "book" / "labs" / "03_never_the_same.md"
HEADERS = ("block_sum.cuh", "warp_sum.cuh")  # the library's, which the page includes


def cells() -> dict[str, str]:
    found = re.findall(r"^(%%cuda (\S+)\n.*?)^```$", PAGE.read_text("utf-8"), re.M | re.S)
    return {file: cell for cell, file in found}


def digests() -> dict[str, str]:
    """Identifies each file's code, whatever its comments and layout."""
    own = {
        file: hashlib.sha256(cuda_cells.squeezed(cell).encode()).hexdigest()[:12]
        for file, cell in cells().items()
    }
    return own | {file: source_digests()[file] for file in HEADERS}


@contextmanager
def launchable() -> Iterator[None]:
    """Meanwhile, `launch` finds the page's kernels."""
    with tempfile.TemporaryDirectory() as folder:
        for file, cell in cells().items():
            Path(folder, file).write_text(cuda_cells.with_first_line(cell, f"// {file}"), "utf-8")
        with drafts_from(Path(folder)):
            yield
