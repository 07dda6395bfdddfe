"""The GPU's measurements: the recorded ones, and beside them this machine's own, if it has a GPU.

The experiments run whichever gpt2lib is imported, which in a notebook is the student's.
"""

import importlib
from collections.abc import Callable

from gpt2course.course.recordings import Measurement, Results, Run, recorded
from gpt2course.errors import CourseError

__all__ = ["Measurement", "Results", "Run", "measure", "recorded"]

# Each is a function of that name, in the module given.
EXPERIMENTS = {
    "residual": "streaming",
    "gelu": "streaming",
    "layernorm": "streaming",
    "residual_layernorm": "streaming",
    "layernorm_backward": "streaming",
    "bias_backward": "streaming",
    "encoder": "streaming",
    "classifier": "streaming",
    "optimiser": "streaming",
    "matmul": "products",
    "tensor_cores": "products",
    "model_products": "products",
    "attention": "products",
    "flash": "products",
    "training": "step",
    "profile": "step",
    "gains": "step",
    "hopper_attention": "hopper",
    "hopper_versions": "hopper",
    "hopper_products": "hopper",
    "hopper_fusions": "hopper",
    "fp8_mlp": "hopper",
    "batching": "hopper",
}


def run_here(name: str, where: str | None = None) -> Run:
    """Run an experiment on this machine's GPU. `where` is its module, if it is not one of A3's."""
    from gpt2course.lessons.common.gpu import timing

    module = importlib.import_module(where or f"gpt2course.lessons.common.gpu.{EXPERIMENTS[name]}")
    experiment: Callable[[], list[Measurement]] = getattr(module, name)
    try:
        ceilings = timing.ceilings()
        return Run(timing.card_name(), "measured here", *ceilings, list(experiment()))
    finally:
        timing.release_memory()


def measure(name: str) -> Results:
    """An experiment's recorded results, and where there is a GPU, its results here and now."""
    from gpt2lib.cuda.device import card

    if name not in EXPERIMENTS:
        raise CourseError(f"there is no experiment {name!r}; choose from {', '.join(EXPERIMENTS)}")
    return Results(recorded(name), run_here(name) if card() else None)
