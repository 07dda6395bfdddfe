"""Probes for A2/01_chain_rule."""

import tracemalloc
from typing import Any


def peak_bytes(name: str, arguments: list[Any]) -> int:
    """The most memory that a function of gpt2lib.plain holds during one call."""
    from gpt2lib import plain

    function = getattr(plain, name)
    function(*arguments)  # so that imports and compilation are not counted
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        function(*arguments)
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()
