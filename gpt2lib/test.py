"""`python -m gpt2lib.test`: compare this library with PyTorch on GPT-2 124M, as llm.c's test does.

The logits and gradients come from a debug state; the ten losses are the ones llm.c publishes.
With `--device cuda`, a machine without the weights or a GPU compares with the CPU model instead.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpt2lib import cuda
from gpt2lib.config import Config
from gpt2lib.console import command
from gpt2lib.cpu.model import GPT2, OPERATION_SETS
from gpt2lib.cuda import vendor
from gpt2lib.cuda.device import card
from gpt2lib.debugstate import DebugState, load_debug_state
from gpt2lib.files import find_data
from gpt2lib.gpt2 import named_views, parameter_shapes
from gpt2lib.modelfile import load_model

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
    path = given or find_data(name)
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


# On the GPU, or on ptxsim: the best comparison that this machine allows.

# The settings of llm.c's test_gpt2.cu, and the loss that it expects before each of ten steps.
LR, BETAS, CLIP = 1e-4, (0.9, 0.95), 1.0
CUDA_LOSSES = (
    *(5.270009, 4.060681, 3.320085, 2.717550, 2.181066),
    *(1.653923, 1.168050, 0.736873, 0.401021, 0.187493),
)
# PyTorch in fp32 on a CPU is 2e-4 from those losses. The limit for bf16 is llm.c's.
CUDA_LOSS_TOLERANCE = {"fp32": 1e-3, "bf16": 0.05}
# Relative error per tensor. On GPT-2, PyTorch's own bf16 gradients are up to 0.1 from its fp32.
TRAINED_TOLERANCE = {"fp32": 1e-3, "bf16": 0.2}
SEEDED_TOLERANCE = {"fp32": 1e-4, "bf16": 0.03}
# Except these, in which large terms all but cancel: PyTorch's bf16 dlnfw is off by its own size.
LOST_IN_BF16 = ("lnfw", "lnfb")

# Heads of 64 channels, so that bf16 takes flash attention. No other size fills a block.
SMALL = Config(P=128, V=1001, L=2, NH=3, C=192, Vp=1024)
TINY = Config(P=8, V=21, L=1, NH=1, C=64, Vp=24)


@dataclass(frozen=True)
class Expected:
    config: Config
    flat_params: np.ndarray
    first_step: DebugState
    losses: Sequence[float]
    lr: float
    trained: bool


def from_files(model_path: Path, state_path: Path) -> Expected:
    config, flat_params = load_model(model_path)
    state = load_debug_state(state_path, config)
    return Expected(config, flat_params, state, CUDA_LOSSES, LR, trained=True)


def from_cpu_model(config: Config, B: int, T: int, steps: int) -> Expected:
    rng = np.random.default_rng(0)
    lr = 10 * LR  # so that one lost update moves the loss by more than its tolerance
    model = GPT2(config, ops="plain")
    for name, tensor in model.params.items():
        if name.startswith("ln") or name.endswith("b"):  # 1 and 0 would hide a forgotten one
            tensor += rng.normal(0, 0.05, tensor.shape)
    flat_params = model.flat_params.copy()
    tokens, targets = rng.integers(config.V, size=(2, B, T))
    logits = model.logits(tokens).copy()
    losses = []
    for step in range(steps):
        model.zero_grad()
        losses.append(model.forward(tokens, targets))
        model.backward()
        if step == 0:
            state = DebugState(tokens, targets, logits, losses[0], model.flat_grads.copy())
        model.flat_grads *= min(1.0, CLIP / float(np.linalg.norm(model.flat_grads)))
        model.update(lr, *BETAS)
    return Expected(config, flat_params, state, losses, lr, trained=False)


def choose_expected(model_path: Path | None, state_path: Path | None) -> Expected:
    """Say which of the three comparisons this machine gets, and prepare it."""
    gpu = card()
    if gpu is None:
        if model_path or state_path:
            raise ValueError("--model and --state need a GPU; without them, ptxsim runs a tiny one")
        print("no GPU: a tiny model on ptxsim, against the CPU model")
        return from_cpu_model(TINY, B=2, T=7, steps=3)
    if model_path or state_path or (find_data("gpt2") and find_data(DEBUG_STATE)):
        print(f"{gpu.name}: GPT-2 against PyTorch's debug state and llm.c's ten losses")
        return from_files(locate(model_path, "gpt2"), locate(state_path, DEBUG_STATE))
    print(f"{gpu.name}: a seeded model, against the CPU model")
    print("(after `gpt2course data --debug-state`, this tests GPT-2 124M instead)")
    return from_cpu_model(SMALL, B=3, T=100, steps=10)


def compare_tensor(
    name: str, actual: np.ndarray, expected: np.ndarray, limit: float | None
) -> bool:
    """Rows of padding are left out, since the two models may have different numbers of them."""
    error = actual[: len(expected)] - expected
    relative = float(np.linalg.norm(error)) / max(float(np.linalg.norm(expected)), 1e-30)
    detail = f"largest error {np.abs(error).max():.1e}, relative {relative:.1e}"
    if limit is None:
        return report(name, np.isfinite(relative), f"{detail} (in bf16 it need only be finite)")
    return report(name, relative <= limit, detail)


def compare_on_cuda(model: cuda.GPT2, expected: Expected) -> bool:
    """Report the first step's logits and gradients, and every step's loss. A NaN fails."""
    state, V = expected.first_step, expected.config.V
    tolerance = (TRAINED_TOLERANCE if expected.trained else SEEDED_TOLERANCE)[model.precision]
    lost = LOST_IN_BF16 if expected.trained and model.precision == "bf16" else ()
    grads = named_views(state.flat_grads, parameter_shapes(expected.config))
    grads["wte"] = grads["wte"][:V]
    okay = compare_tensor(
        "logits", cuda.to_host(model.logits(state.tokens)), state.logits, tolerance
    )
    for step, right in enumerate(expected.losses):
        model.zero_grad()
        loss = model.forward_backward(state.tokens, state.targets)
        if step == 0:
            for name, grad in grads.items():
                limit = None if name in lost else tolerance
                okay &= compare_tensor(f"d{name}", cuda.to_host(model.grads[name]), grad, limit)
        model.update(expected.lr, *BETAS, clip=CLIP)
        close = abs(loss - right) <= CUDA_LOSS_TOLERANCE[model.precision]
        okay &= report(f"step {step}", close, f"loss {loss:.6f}, expected {right:.6f}")
    return okay


def cuda_settings(ops: str | None, precision: str | None) -> list[tuple[str, str]]:
    """Whatever was not asked for takes every value that this machine can run."""
    gpu = card()
    operations, precisions = [ops or "own"], [precision or "fp32"]
    if gpu and not ops:
        missing = vendor.missing()
        for library, reason in missing.items():
            print(f"vendor is left out, since {library} does not load: {reason}")
        if not missing:
            operations.append("vendor")
    if not precision:
        if gpu is None or gpu.has_bf16:
            precisions.append("bf16")
        else:
            print(f"bf16 is left out, since the {gpu.name} does not have it")
    return [(ops, precision) for ops in operations for precision in precisions]


def run_on_cuda(
    model: Path | None, state: Path | None, ops: str | None, precision: str | None
) -> bool:
    expected = choose_expected(model, state)
    okay = True
    for name, kind in cuda_settings(ops, precision):
        print(f"the {name} operations, in {kind}:")
        try:
            tested = cuda.GPT2(expected.config, expected.flat_params, precision=kind, ops=name)
            okay &= compare_on_cuda(tested, expected)
            del tested  # before the next one takes its memory
        except ValueError:  # a setting that cannot run here
            raise
        except Exception as error:  # from either compiler, ptxsim's findings, or the card
            okay = report("stopped", False, str(error))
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
            okay = run_on_cuda(args.model, args.state, args.ops, args.precision)
        else:
            okay = run_on_cpu(args.model, args.state, args.ops)
    except (OSError, ValueError, NotImplementedError) as error:
        print(f"error: {str(error) or 'an exercise is not written yet'}", file=sys.stderr)
        okay = False
    print(f"overall okay: {int(okay)}")
    return 0 if okay else 1


if __name__ == "__main__":
    sys.exit(main())
