"""The environment variable that makes gpt2lib prefer a notebook's live CUDA cells to its own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# gpt2lib.cuda.sources.DRAFTS, which cannot be imported before it is settled whose gpt2lib it is.
DRAFTS = "GPT2LIB_KERNEL_DRAFTS"


def use_drafts(folder: Path | str | None) -> None:
    if folder is None:
        os.environ.pop(DRAFTS, None)
    else:
        os.environ[DRAFTS] = str(folder)


@contextmanager
def drafts_from(folder: Path | None) -> Iterator[None]:
    """Meanwhile, this process and those that it starts see these drafts, or none."""
    before = os.environ.get(DRAFTS)
    use_drafts(folder)
    try:
        yield
    finally:
        use_drafts(before)
