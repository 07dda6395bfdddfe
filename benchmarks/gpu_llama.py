"""Llama and Muon on the GPU: that they are right, their kernels' speed, and the whole step's.

    python benchmarks/gpu_llama.py [proof] [kernels] [step]
    python benchmarks/gpu_llama.py --record

The proof compares small models' gradients and updates with the CPU's. The step is timed as in
gpu_step.py, for a 124M-class Llama with QK-norm, beside torch.compile with torch.optim.Muon.
"""

import argparse
import dataclasses
import sys
from typing import Any

import gpu_step
import numpy as np
import recording
from gpu_kernels import describe

from gpt2course.lessons.a6_gpu_block import measured
from gpt2lib import cpu, cuda, muon
from gpt2lib.config import LlamaConfig
from gpt2lib.cuda.device import card
from gpt2lib.cuda.muon import CudaMuon

CASE = gpu_step.Case("llama:d12,qk_norm=1", 32, 1024, ["vendor", "own", "compile"])
SMALL: dict[str, Any] = {"P": 200, "V": 500, "L": 2, "Vp": 504, "F": 680}
MODELS = [
    LlamaConfig(**SMALL, C=256, NH=4, NKV=4, qk_norm=True),
    LlamaConfig(**SMALL, C=576, NH=9, NKV=3),
    LlamaConfig(**SMALL, C=144, NH=3, NKV=1, qk_norm=True, tied=False),
]
PROVED = [*((config, 200) for config in MODELS), (MODELS[1], 192)]  # A7's attention takes that T
# Of a tensor's relative error. bf16 rounds by up to 2^-8, some twenty times on a gradient's way.
LIMITS = {"fp32": 1e-4, "bf16": 0.03}


def _error(got: Any, expected: np.ndarray) -> float:
    return float(np.linalg.norm(cuda.to_host(got) - expected) / np.linalg.norm(expected))


def errors(config: LlamaConfig, B: int, T: int, **options: Any) -> dict[str, float]:
    """The worst gradient's and the worst Newton-Schulz's, against the CPU's in float32."""
    reference, rng = cpu.GPT2(config, ops="plain"), np.random.default_rng(0)
    reference.flat_params += rng.normal(0, 0.02, reference.flat_params.shape)
    tokens, targets = rng.integers(config.V, size=(2, B, T))
    reference.forward(tokens, targets)
    reference.backward()
    model, repeats = cuda.GPT2(config, reference.flat_params, **options), []
    for _ in range(3):  # launched from Python, recorded, and replayed
        model.zero_grad()
        model.forward_backward(tokens, targets)
        repeats.append(cuda.to_host(model.flat_grads).tobytes())
    kernels, stacks = CudaMuon(model.ops.stacked_product), []
    for stack in (tensor for tensor in model.params.values() if tensor.ndim == 3):
        first, again = (cuda.to_host(kernels.newton_schulz(stack.copy())) for _ in range(2))
        stacks.append(_error(first, muon.newton_schulz(cuda.to_host(stack))))
        repeats.append(repeats[0] if np.array_equal(first, again) else b"")
    if len(set(repeats)) > 1:
        raise RuntimeError(f"{config} with {options} does not repeat bit for bit")
    gradients = [_error(model.grads[name], grad) for name, grad in reference.grads.items()]
    return {"gradients": float(np.max(gradients)), "newton_schulz": float(np.max(stacks))}


def proof() -> dict[str, Any] | None:
    results, within = {}, True
    for precision, limit in LIMITS.items():
        for ops in ("own", "vendor"):
            found = [errors(config, 3, T, precision=precision, ops=ops) for config, T in PROVED]
            worst = {name: float(np.max([one[name] for one in found])) for name in found[0]}
            print(precision, ops, *(f"{name} {x:.1e}" for name, x in worst.items()), flush=True)
            results[f"{precision} {ops}"] = worst
            within &= all(error < limit for error in worst.values())
    return {"proof": results} if within else None


def kernels() -> dict[str, Any]:
    runs = {name: measured.run_here(name) for name in measured.EXPERIMENTS}
    for name, run in runs.items():
        print(name, *(describe(m, run) for m in run.measurements), sep="\n", flush=True)
    ceilings = {"copy": run.copy_bandwidth, "fp32": run.fp32_rate, "bf16": run.bf16_rate}
    lists = {name: dataclasses.asdict(run)["measurements"] for name, run in runs.items()}
    return {"ceilings": ceilings, "experiments": lists}


def step() -> dict[str, Any] | None:
    results = gpu_step.compare(CASE, steps=20, at_once=3)
    return results and {"model": CASE.model, "B": CASE.B, "T": CASE.T, "results": results}


PARTS = {"proof": proof, "kernels": kernels, "step": step}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    if set(args.parts) - set(PARTS) or (args.record and args.parts):
        parser.error(f"name some of {', '.join(PARTS)}; or with --record, none")
    if (found := card()) is None or not found.has_bf16:
        parser.error("this needs a GPU with bf16; `gpt2course doctor` says what is here")
    entry_points = ["gpu_llama.PARTS", "gpu_step.measure", f"{measured.__package__}.experiments"]
    stamp = recording.stamp("gpu_llama.py --record", entry_points, found)
    parts = [PARTS[name]() for name in args.parts or PARTS]
    if args.record and all(parts):
        results = {key: value for part in parts if part for key, value in part.items()}
        recording.write(measured.FILE, stamp, results)
    return 0 if all(parts) else 1


if __name__ == "__main__":
    sys.exit(main())
