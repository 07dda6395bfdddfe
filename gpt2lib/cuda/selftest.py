"""`python -m gpt2lib.test --device cuda`: the best comparison that this machine allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpt2lib import cpu
from gpt2lib.config import Config
from gpt2lib.cuda import GPT2, to_host, vendor
from gpt2lib.cuda.device import card
from gpt2lib.debugstate import DebugState, load_debug_state
from gpt2lib.gpt2 import named_views, parameter_shapes
from gpt2lib.modelfile import load_model
from gpt2lib.paths import find
from gpt2lib.test import DEBUG_STATE, locate, report

# The settings of llm.c's test_gpt2.cu, and the loss that it expects before each of ten steps.
LR, BETAS, CLIP = 1e-4, (0.9, 0.95), 1.0
EXPECTED_LOSSES = (
    *(5.270009, 4.060681, 3.320085, 2.717550, 2.181066),
    *(1.653923, 1.168050, 0.736873, 0.401021, 0.187493),
)
# PyTorch in fp32 on a CPU is 2e-4 from those losses. The limit for bf16 is llm.c's.
LOSS_TOLERANCE = {"fp32": 1e-3, "bf16": 0.05}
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
    return Expected(config, flat_params, state, EXPECTED_LOSSES, LR, trained=True)


def from_cpu_model(config: Config, B: int, T: int, steps: int) -> Expected:
    rng = np.random.default_rng(0)
    lr = 10 * LR  # so that one lost update moves the loss by more than its tolerance
    model = cpu.GPT2(config, ops="plain")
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


def choose(model_path: Path | None, state_path: Path | None) -> Expected:
    """Say which of the three comparisons this machine gets, and prepare it."""
    gpu = card()
    if gpu is None:
        if model_path or state_path:
            raise ValueError("--model and --state need a GPU; without them, ptxsim runs a tiny one")
        print("no GPU: a tiny model on ptxsim, against the CPU model")
        return from_cpu_model(TINY, B=2, T=7, steps=3)
    if model_path or state_path or (find("gpt2") and find(DEBUG_STATE)):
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


def compare(model: GPT2, expected: Expected) -> bool:
    """Report the first step's logits and gradients, and every step's loss. A NaN fails."""
    state, V = expected.first_step, expected.config.V
    tolerance = (TRAINED_TOLERANCE if expected.trained else SEEDED_TOLERANCE)[model.precision]
    lost = LOST_IN_BF16 if expected.trained and model.precision == "bf16" else ()
    grads = named_views(state.flat_grads, parameter_shapes(expected.config))
    grads["wte"] = grads["wte"][:V]
    okay = compare_tensor("logits", to_host(model.logits(state.tokens)), state.logits, tolerance)
    for step, right in enumerate(expected.losses):
        model.zero_grad()
        loss = model.forward_backward(state.tokens, state.targets)
        if step == 0:
            for name, grad in grads.items():
                limit = None if name in lost else tolerance
                okay &= compare_tensor(f"d{name}", to_host(model.grads[name]), grad, limit)
        model.update(expected.lr, *BETAS, clip=CLIP)
        close = abs(loss - right) <= LOSS_TOLERANCE[model.precision]
        okay &= report(f"step {step}", close, f"loss {loss:.6f}, expected {right:.6f}")
    return okay


def settings(ops: str | None, precision: str | None) -> list[tuple[str, str]]:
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


def run(model: Path | None, state: Path | None, ops: str | None, precision: str | None) -> bool:
    expected = choose(model, state)
    okay = True
    for name, kind in settings(ops, precision):
        print(f"the {name} operations, in {kind}:")
        try:
            tested = GPT2(expected.config, expected.flat_params, precision=kind, ops=name)
            okay &= compare(tested, expected)
            del tested  # before the next one takes its memory
        except ValueError:  # a setting that cannot run here
            raise
        except Exception as error:  # from either compiler, ptxsim's findings, or the card
            okay = report("stopped", False, str(error))
    return okay
