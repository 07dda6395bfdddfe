"""What benchmarks/gpu_llama.py recorded, and the kernels' speed on this machine's GPU."""

import json

from gpt2course.course import recordings
from gpt2course.course.recordings import Results, Run
from gpt2course.lessons.common import gpu
from gpt2lib.cuda.device import card

FILE = recordings.FOLDER / "gpu_llama.json"
EXPERIMENTS = ("llama_kernels", "muon_products")
SIDES = {
    "own": "the book's kernels alone",
    "vendor": "with cuBLASLt",
    "compile": "torch.compile",
}


def run_here(name: str) -> Run:
    return gpu.run_here(name, f"{__package__}.experiments")


def recorded_kernels() -> Results:
    return Results(recordings.recorded("llama_kernels", FILE), None)


def kernels() -> Results:
    return Results(recorded_kernels().recorded, run_here("llama_kernels") if card() else None)


def newton_schulz() -> tuple[dict[str, float], str]:
    """Milliseconds by the way it is done, and the card."""
    run = recordings.recorded("muon_products", FILE)
    return {m.label: 1000 * m.seconds for m in run.measurements}, run.card


def step() -> tuple[dict[str, float], str]:
    """Milliseconds by side, and the card."""
    stored = json.loads(FILE.read_bytes())
    return {label: stored["results"][side]["ms"] for side, label in SIDES.items()}, stored["card"]
