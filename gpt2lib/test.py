"""`python -m gpt2lib.test`: compare this library with PyTorch on GPT-2 124M, as llm.c's test does.

The logits and gradients come from a debug state; the ten losses are the ones llm.c publishes.
With `--device cuda`, a machine without the weights or a GPU compares with the CPU model instead.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpt2lib.console import command
from gpt2lib.cpu.model import GPT2, OPERATION_SETS
from gpt2lib.debugstate import DebugState, load_debug_state
from gpt2lib.gpt2 import named_views, parameter_shapes
from gpt2lib.paths import find

DEBUG_STATE = "gpt2_124M_debug_state.bin"
CUDA_OPERATION_SETS = ("own", "vendor")

# PyTorch's loss before each of ten AdamW steps on the debug state's batch, with these settings.
EXPECTED_LOSSES = (
    *(5.270007, 4.059707, 3.375123, 2.800783, 2.315382),
    *(1.849029, 1.394656, 0.999147, 0.624080, 0.376511),
)
ADAMW = {"lr": 1e-4, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.01}

LOGIT_TOLERANCE = 1e-2
LOSS_TOLERANCE = 1e-2
GRADIENT_TOLERANCE = 2e-2
# Nearly every gradient is smaller than the absolute tolerance; this one makes zeros fail.
RELATIVE_TOLERANCE = 1e-3


def report(name: str, okay: bool, detail: str) -> bool:
    print(f"  {name:<10} {'OK' if okay else 'NOT OK':<7}{detail}", flush=True)
    return bool(okay)


def compare_first_step(model: GPT2, state: DebugState, loss: float) -> bool:
    """Report the logits, the loss and the 16 gradients. A NaN fails every comparison."""
    worst = np.abs(model.acts["logits"][..., : model.config.V] - state.logits).max()
    okay = report("logits", worst <= LOGIT_TOLERANCE, f"largest error {worst:.1e}")
    close = abs(loss - state.loss) <= LOSS_TOLERANCE
    okay &= report("loss", close, f"{loss:.6f}, expected {state.loss:.6f}")
    for name, expected in named_views(state.flat_grads, parameter_shapes(model.config)).items():
        error = model.grads[name] - expected
        worst = np.abs(error).max()
        relative = float(np.linalg.norm(error)) / max(float(np.linalg.norm(expected)), 1e-30)
        close = worst <= GRADIENT_TOLERANCE and relative <= RELATIVE_TOLERANCE
        okay &= report(f"d{name}", close, f"largest error {worst:.1e}, relative {relative:.1e}")
    return okay


def compare(model: GPT2, state: DebugState, expected_losses: Sequence[float]) -> bool:
    """Train on the state's batch for one step per expected loss, reporting each comparison."""
    okay = True
    for step, expected in enumerate(expected_losses):
        start = time.perf_counter()
        model.zero_grad()
        loss = model.forward(state.tokens, state.targets)
        model.backward()
        model.update(**ADAMW)
        seconds = time.perf_counter() - start
        if step == 0:
            okay &= compare_first_step(model, state, loss)
        detail = f"loss {loss:.6f}, expected {expected:.6f} ({seconds:.1f} s)"
        okay &= report(f"step {step}", abs(loss - expected) <= LOSS_TOLERANCE, detail)
    return okay


def locate(given: Path | None, name: str) -> Path:
    path = given or find(name)
    if path is None:
        raise FileNotFoundError(
            f"{name} is not on this machine; run `gpt2course data --debug-state` to get it"
        )
    return path


def describe_library(folder: Path) -> None:
    """Say whose code is being tested, since a student has both their own and the reference."""
    print(f"testing the gpt2lib in {folder}")
    listing = folder / "borrowed.txt"
    borrowed = listing.read_text(encoding="utf-8").split() if listing.is_file() else []
    if borrowed:
        print(f"the reference stands in for: {', '.join(borrowed)}")


def run_on_cpu(model_path: Path | None, state_path: Path | None, only: str | None) -> bool:
    model_path, state_path = locate(model_path, "gpt2"), locate(state_path, DEBUG_STATE)
    okay = True
    for ops in [only] if only else OPERATION_SETS:
        model = GPT2.load(model_path, ops=ops)
        state = load_debug_state(state_path, model.config)
        print(f"the {ops} operations:")
        okay &= compare(model, state, EXPECTED_LOSSES)
        del model, state  # before the next pair is loaded: together they take 3 GiB
    return okay


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m gpt2lib.test", description=__doc__)
    parser.add_argument("--model", type=Path, help="GPT-2 124M: a model file or a folder")
    parser.add_argument("--state", type=Path, help="its debug state")
    parser.add_argument(
        "--ops",
        choices=(*OPERATION_SETS, *CUDA_OPERATION_SETS),
        help="default: plain, then fast; for cuda, own, then vendor",
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="default: cpu")
    parser.add_argument("--precision", choices=("fp32", "bf16"), help="default for cuda: both")
    args = parser.parse_args(argv)
    allowed = CUDA_OPERATION_SETS if args.device == "cuda" else OPERATION_SETS
    if args.ops not in (None, *allowed):
        parser.error(f"--device {args.device} takes --ops {' or '.join(allowed)}")
    if args.device == "cpu" and args.precision == "bf16":
        parser.error("--precision bf16 needs --device cuda")
    return args


@command
def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    describe_library(Path(__file__).resolve().parent)
    try:
        if args.device == "cuda":
            from gpt2lib.cuda import selftest

            okay = selftest.run(args.model, args.state, args.ops, args.precision)
        else:
            okay = run_on_cpu(args.model, args.state, args.ops)
    except (OSError, ValueError, NotImplementedError) as error:
        print(f"error: {str(error) or 'an exercise is not written yet'}", file=sys.stderr)
        okay = False
    print(f"overall okay: {int(okay)}")
    return 0 if okay else 1


if __name__ == "__main__":
    sys.exit(main())
