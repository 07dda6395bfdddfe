"""Stopwatches for CPU code, and a view of what numba made of a loop."""

import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpt2course.lessons.common.lab_bench import replaced


def best_time(function: Callable[..., object], *arguments: object, repeats: int = 5) -> float:
    """The seconds of the fastest call. A first call, which may have to compile, is not timed."""
    function(*arguments)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


@dataclass(frozen=True)
class Profile:
    seconds: float  # of the fastest step
    parts: dict[str, float]  # that step's seconds by operation, forward and backward together
    loss: float  # of the last step


def profile(step: Callable[[], float], model: Any = None, repeats: int = 3) -> Profile:
    """Time a training step after one to warm up; given its `GPT2`, each operation too."""
    spent: Counter[str] = Counter()

    def timed(name: str, operation: Callable[..., None]) -> Callable[..., None]:
        def run(*arguments: object) -> None:
            start = time.perf_counter_ns()
            operation(*arguments)
            spent[name.partition("_")[0]] += time.perf_counter_ns() - start

        return run

    step()
    if model is not None:
        ops = model.ops
        names = [name for name in vars(ops) if name.endswith(("_forward", "_backward", "_update"))]
        model.ops = replaced(ops, **{name: timed(name, getattr(ops, name)) for name in names})
    try:
        rounds = []
        for _ in range(repeats):
            spent.clear()
            start = time.perf_counter()
            loss = step()
            seconds = time.perf_counter() - start
            parts = {name: nanoseconds / 1e9 for name, nanoseconds in spent.most_common()}
            rounds.append((seconds, parts | {"the rest": seconds - sum(parts.values())}))
    finally:
        if model is not None:
            model.ops = ops
    return Profile(*min(rounds, key=lambda timing: timing[0]), loss)


def widest_division(kernel: Any) -> str:
    """What the widest division in a compiled kernel works on, such as "8 x float32".

    The kernel must have been called, and not loaded from numba's disk cache.
    """
    code = "".join(kernel.inspect_llvm().values())
    found = re.findall(r"= fdiv [a-z ]*?(?:<(?:vscale x )?(\d+) x )?(float|double)\b", code)
    if not found:
        return "no division"
    lanes, kind = max((int(lanes or 1), kind) for lanes, kind in found)
    return f"{lanes} x {'float32' if kind == 'float' else 'float64'}"
