"""Time one training step of GPT-2 on the GPU: gpt2lib's two settings, and PyTorch at its best.

    python benchmarks/gpu_step.py [-b 32] [--model d12] [--only SIDE ...] [--record]

A step uploads a new batch, then runs forward, backward, clipping and AdamW in bf16 with fp32
master weights, and waits for the GPU. The sides run one after another, each in its own process, on
the same weights and batches. Their losses must agree, or nothing is recorded.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpu_proof.inputs import DECAYED, batches, seeded_weights
from gpu_proof.machine import versions

from gpt2lib.config import Config
from gpt2lib.cpu.parameters import (
    OUTSIDE_THE_BLOCKS,
    Tensors,
    block_parameters,
    named_views,
    parameter_shapes,
)

RECORD = Path(__file__).resolve().parents[1] / "gpt2course" / "recorded" / "gpu_step.json"
SIDES = ("vendor", "own", "eager", "compile")
LR, BETAS, DECAY, CLIP = 1e-4, (0.9, 0.95), 0.1, 1.0
WARM_UP_STEPS = 5
LOSS_TOLERANCE = 0.05  # llm.c's, for bf16

Step = Callable[[np.ndarray], float]
Side = tuple[Step, Callable[[], int]]  # the step, and the most bytes that its arrays have taken


def gpt2lib_side(config: Config, ops: str) -> Side:
    import cupy

    from gpt2lib.cuda import GPT2

    model = GPT2(config, seeded_weights(config), precision="bf16", ops=ops, simulate=False)

    def step(batch: np.ndarray) -> float:
        model.zero_grad()
        loss = model.forward_backward(batch[0], batch[1])
        model.update(LR, *BETAS, weight_decay=DECAY, clip=CLIP)
        cupy.cuda.runtime.deviceSynchronize()
        return loss

    return step, cupy.get_default_memory_pool().total_bytes  # a pool gives nothing back


def pytorch_side(config: Config, compiled: bool, device: str = "cuda") -> Side:
    """Autocast, cuDNN attention, fused AdamW, and a softmax over the padded vocabulary."""
    import torch
    from torch.nn import functional as F
    from torch.nn.attention import SDPBackend, sdpa_kernel

    from gpt2course.oracle import block

    def leaves(arrays: Tensors) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(a, device=device).requires_grad_() for name, a in arrays.items()}

    torch.set_float32_matmul_precision("high")
    params = named_views(seeded_weights(config), parameter_shapes(config))
    outer = leaves({name: params[name] for name in OUTSIDE_THE_BLOCKS})
    blocks = [leaves(block_parameters(params, layer)) for layer in range(config.L)]
    named = [pair for group in (outer, *blocks) for pair in group.items()]
    everything = [tensor for _, tensor in named]
    groups = [
        {"params": [w for name, w in named if name in DECAYED], "weight_decay": DECAY},
        {"params": [w for name, w in named if name not in DECAYED], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, LR, BETAS, fused=True)
    attention = SDPBackend.CUDNN_ATTENTION if device == "cuda" else SDPBackend.MATH

    def mean_loss(tokens: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        x = F.embedding(tokens, outer["wte"]) + outer["wpe"][: tokens.shape[1]]
        for weights in blocks:
            x = block(x, weights, config.NH)
        x = F.layer_norm(x, (config.C,), outer["lnfw"], outer["lnfb"])
        return F.cross_entropy(F.linear(x, outer["wte"]).flatten(0, 1), targets.flatten())

    forward = torch.compile(mean_loss, fullgraph=True) if compiled else mean_loss

    def step(batch: np.ndarray) -> float:
        tokens, targets = (torch.from_numpy(ids).to(device).long() for ids in batch)
        optimizer.zero_grad()
        with sdpa_kernel(attention), torch.autocast(device, torch.bfloat16):
            loss = forward(tokens, targets)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(everything, CLIP)
        optimizer.step()
        return loss.item()  # the copy waits for the update, which is ahead of it in the stream

    return step, torch.cuda.max_memory_allocated


def measure(side: str, config: Config, B: int, T: int, steps: int) -> dict[str, Any]:
    seeded_weights(config)  # drawn before the clock starts
    inputs = batches(config, B, T, WARM_UP_STEPS + steps)
    clock, losses = [time.perf_counter()], []
    if side in ("eager", "compile"):
        step, peak_bytes = pytorch_side(config, compiled=side == "compile")
    else:
        step, peak_bytes = gpt2lib_side(config, side)
    for batch in inputs:
        losses.append(step(batch))
        clock.append(time.perf_counter())
    times = (1000 * np.diff(clock)[WARM_UP_STEPS:]).tolist()
    median = statistics.median(times)
    return {
        "ms": round(median, 2),
        "min_ms": round(min(times), 2),
        "max_ms": round(max(times), 2),
        "tokens_per_s": round(B * T / median * 1000),
        "peak_gib": round(peak_bytes() / 2**30, 2),
        "first_step_s": round(clock[1] - clock[0], 1),
        "losses": [round(loss, 4) for loss in losses],
    }


def measure_in_new_process(side: str, timeout: float) -> dict[str, Any] | None:
    """Print the side's line of the table, or why it has none."""
    command = [sys.executable, __file__, *sys.argv[1:], "--side", side]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        print(f"{side:<8} FAILED: stopped after {timeout:g} s", flush=True)
        return None
    if done.returncode:
        print(f"{side:<8} FAILED with status {done.returncode}\n{done.stderr[-2000:]}", flush=True)
        return None
    result: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    line = (
        "{ms:8.2f} ms ({min_ms:.2f} to {max_ms:.2f}) {tokens_per_s:9,} tokens/s "
        "{peak_gib:6.2f} GiB  first step {first_step_s:5.1f} s"
    ).format(**result)
    first, *_, last = result["losses"]
    print(f"{side:<8}{line}  loss {first:.3f} to {last:.3f}", flush=True)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-b", type=int, default=32, help="sequences in a batch")
    parser.add_argument("-t", type=int, default=1024, help="tokens in a sequence")
    parser.add_argument("--model", type=Config.from_descriptor, default="d12", help="such as d24")
    parser.add_argument("--steps", type=int, default=20, help="timed steps for each side")
    parser.add_argument("--only", nargs="+", choices=SIDES, default=SIDES, help="default: all")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each side")
    parser.add_argument("--record", action="store_true", help=f"write {RECORD.name}")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if min(args.b, args.t, args.steps) < 1 or args.t > args.model.P:
        parser.error(f"-b, -t and --steps must be at least 1, and -t at most {args.model.P}")
    if args.side:
        print(json.dumps(measure(args.side, args.model, args.b, args.t, args.steps)))
        return 0

    from gpt2lib.cuda.device import card

    found = card()
    if found is None or not found.has_bf16:
        parser.error("this needs a GPU with bf16; `gpt2course doctor` says what is here")
    record: dict[str, Any] = {
        "card": found.name,
        "command": " ".join(["python benchmarks/gpu_step.py", *sys.argv[1:]]),
        "B": args.b,
        "T": args.t,
    }
    if args.record:
        from gpt2course.gpu.recordings import source_digests

        record |= {"versions": versions(), "sources": source_digests()}

    print(f"{found.name}; {args.model}, B={args.b}, T={args.t}; median of {args.steps} steps")
    attempts = {side: measure_in_new_process(side, args.timeout) for side in args.only}
    results = {side: result for side, result in attempts.items() if result}
    if not results:
        return 1
    gap = np.ptp([result["losses"] for result in results.values()], axis=0).max()
    print(f"the sides' losses differ by at most {gap:.4f}; the limit is {LOSS_TOLERANCE}")
    if len(results) < len(attempts) or not gap <= LOSS_TOLERANCE:
        return 1
    if args.record:
        text = json.dumps({**record, "results": results}, indent=1)
        RECORD.write_text(text + "\n", encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
