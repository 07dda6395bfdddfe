"""One sum, launched again and again: the experiment of the lab "Never the same twice"."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpt2course.errors import CourseError

if TYPE_CHECKING:
    from ptxsim import Report

__all__ = ["Launch", "Repeats", "launch_once", "losses", "measure", "report"]

FILE = Path(__file__).with_name("gpu_repeats.json")
BLOCKS, THREADS, LAUNCHES = 512, 256, 200

# Each kernel's arguments before `x`.
KERNELS = {
    "total_plain": ("total", "seen", "shares"),
    "total_atomic": ("total", "seen", "shares"),
    "total_ticket": ("total", "seen", "shares", "counter"),
    "total_in_order": ("total", "shares", "counter"),
    "total_locked": ("total", "counter"),
}


@dataclass(frozen=True)
class Launch:
    """What one launch left in memory. An array that the kernel does not take stays zero."""

    total: np.float32
    seen: np.ndarray  # (blocks,)
    shares: np.ndarray  # (blocks,)


@dataclass(frozen=True)
class Repeats:
    where: str  # the card, and whether this is a recording
    totals: np.ndarray  # (LAUNCHES,), of losses()
    whole_totals: np.ndarray  # (LAUNCHES,), of losses().round()
    first: Launch
    other: Launch  # the first launch whose total differs from that one's, or else the last


def losses() -> np.ndarray:
    """Random numbers that stand in for a loss per token. RandomState's stream never changes."""
    return np.random.RandomState(0).exponential(3.3, BLOCKS * THREADS).astype(np.float32)


def launch_once(kernel: str, x: Any) -> Launch:
    """Sum x from zeroed memory: on the GPU for a CuPy array, and on ptxsim for a numpy one."""
    from gpt2lib.arrays import beside, to_host
    from gpt2lib.cuda.launch import launch

    _require_known(kernel)
    if x.ndim != 1 or not x.size or x.size % THREADS:
        raise CourseError(f"x must be a vector of whole blocks of {THREADS}, not {x.shape}")
    blocks = x.size // THREADS
    sizes = {"total": 1, "seen": blocks, "shares": blocks}
    memory = {name: beside(x, np.zeros(size, np.float32)) for name, size in sizes.items()}
    memory["counter"] = beside(x, np.zeros(1, np.int32))
    launch(kernel, blocks, THREADS, (*(memory[name] for name in KERNELS[kernel]), x))
    return Launch(to_host(memory["total"])[0], to_host(memory["seen"]), to_host(memory["shares"]))


def report(kernel: str, x: np.ndarray) -> "Report":
    """What ptxsim has to say about one launch. A finding does not raise."""
    from gpt2lib.cuda.launch import watch

    with watch() as reports:
        launch_once(kernel, x)
    return reports[0]


def _require_known(kernel: str) -> None:
    if kernel not in KERNELS:
        raise CourseError(f"the lab has no kernel {kernel!r}; choose from {', '.join(KERNELS)}")


def repeat(kernel: str, x: Any, where: str, launches: int = LAUNCHES) -> Repeats:
    runs = [launch_once(kernel, x) for _ in range(launches)]
    whole = x.round()
    whole_totals = [launch_once(kernel, whole).total for _ in range(launches)]
    other = next((run for run in runs if run.total != runs[0].total), runs[-1])
    totals = np.array([run.total for run in runs])
    return Repeats(where, totals, np.array(whole_totals), runs[0], other)


def run_here(kernel: str) -> Repeats:
    from gpt2course.lessons.common.gpu.timing import card_name
    from gpt2lib.arrays import to_device

    return repeat(kernel, to_device(losses()), f"{card_name()}, measured here")


def as_json(repeats: Repeats) -> dict[str, Any]:
    """Each float32 as the shortest decimal that reads back as the same bits."""

    def short(values: Any) -> list[float]:
        return [float(str(value)) for value in np.atleast_1d(values)]

    launches = [[short(v) for v in vars(run).values()] for run in (repeats.first, repeats.other)]
    return {
        "totals": short(repeats.totals),
        "whole_totals": short(repeats.whole_totals),
        "launches": launches,
    }


def from_json(stored: dict[str, Any], where: str) -> Repeats:
    def exact(values: list[float]) -> np.ndarray:
        return np.array(values, np.float32)

    first, other = (Launch(exact(t)[0], exact(a), exact(b)) for t, a, b in stored["launches"])
    return Repeats(where, exact(stored["totals"]), exact(stored["whole_totals"]), first, other)


def measure(kernel: str, recorded: bool = False) -> Repeats:
    """Launch the notebook's kernel many times on this GPU. Without one, give the recording."""
    from gpt2lib.cuda.device import card

    _require_known(kernel)
    if not recorded and card():
        return run_here(kernel)
    stored = json.loads(FILE.read_bytes())
    return from_json(stored["kernels"][kernel], f"{stored['card']}, recorded")
