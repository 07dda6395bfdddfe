"""The kernels of "Never the same twice", read from its page, for recording that very text."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpt2course import layout
from gpt2course.checking.drafts import drafts_from
from gpt2course.course import cuda_cells

PAGE = "book/labs/03_never_the_same.md"


@contextmanager
def launchable() -> Iterator[None]:
    """Meanwhile, `launch` finds the page's kernels."""
    with tempfile.TemporaryDirectory() as folder:
        for file, cell in cuda_cells.of_page((layout.ROOT / PAGE).read_text("utf-8")).items():
            Path(folder, file).write_text(cuda_cells.with_first_line(cell, f"// {file}"), "utf-8")
        with drafts_from(Path(folder)):
            yield
