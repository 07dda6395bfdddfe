"""Time one training step of GPT-2 124M on the CPU: gpt2lib's two sets of operations, and PyTorch.

    python benchmarks/cpu_step.py [--rounds 10] [--record]

A step zeroes the gradients and runs forward, backward and AdamW, in float32 at B=4, T=64. Each
side has its own process and the same weights and batch. They take turns, so that a busy moment
slows them all alike. The losses must agree, or no time is reported.
"""

import argparse
from pathlib import Path

import numpy as np
import recording
from cpu_turns import Work, report, take_turns

from gpt2course.lessons.a2_fast_cpu.step import pytorch_step, random_weights
from gpt2lib.config import Config

ROOT = Path(__file__).resolve().parents[1]
RECORD = ROOT / "gpt2course" / "lessons" / "a2_fast_cpu" / "cpu_step.json"
MEASURED = "cpu_step.prepare", "gpt2lib.plain", "gpt2lib.cpu.fast"  # the two sets of operations
SIDES = ("plain", "fast", "pytorch")
CONFIG = Config.from_descriptor("d12")
B, T = 4, 64
LR, DECAY = 1e-4, 0.01


def gpt2lib_step(ops: str, tokens: np.ndarray, targets: np.ndarray) -> Work:
    from gpt2lib.cpu.model import GPT2

    model = GPT2(CONFIG, random_weights(CONFIG), ops=ops)

    def run() -> float:
        model.zero_grad()
        loss = model.forward(tokens, targets)
        model.backward()
        model.update(LR, weight_decay=DECAY)
        return loss

    return run


def prepare(side: str) -> Work:
    tokens, targets = np.random.default_rng(0).integers(CONFIG.V, size=(2, B, T))
    if side == "pytorch":
        return pytorch_step(CONFIG, tokens, targets, LR, DECAY)
    return gpt2lib_step(side, tokens, targets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=10, help="timed steps for each side")
    parser.add_argument("--record", action="store_true", help=f"write {RECORD.relative_to(ROOT)}")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    stamp = recording.stamp(f"cpu_step.py --rounds {args.rounds} --record", MEASURED, None)
    sides = take_turns(SIDES, prepare, lambda losses: bool(np.ptp(losses) < 1e-2), args.rounds)
    print(f"GPT-2 124M, B={B}, T={T}, float32; {stamp['processor']}; median of {args.rounds} steps")
    report(sides, "pytorch")
    if args.record:
        recording.write(RECORD, stamp, {"B": B, "T": T, "sides": sides})


if __name__ == "__main__":
    main()
