"""Time one training step of GPT-2 on the GPU: gpt2lib, and PyTorch at its best.

    python benchmarks/gpu_step.py [-b 32] [--model d12] [--only SIDE ...]
    python benchmarks/gpu_step.py --record

A step takes the next batch from the loader and uploads it, then runs forward, backward, clipping
and AdamW, and waits for the GPU. The sides are timed one after another, each in its own process, on
the same weights and text. Their losses must agree, or nothing is recorded. `--record` runs the two
cases that the book shows, in about six minutes.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import recording
from gpu_sides import SIDES
from llama_sides import LLAMA_SIDES

from gpt2course import data
from gpt2course.course import recordings
from gpt2lib.config import Config
from gpt2lib.cuda.device import Card, card
from gpt2lib.data import DataLoader

RECORD = recordings.FOLDER / "gpu_step.json"
WARM_UP_STEPS = 5
READY = "ready\n"
LOSS_TOLERANCE = 0.05  # llm.c's, for bf16
FP8_TOLERANCE = 0.2  # only against gross faults: gpu_fp8_loss.py judges the loss
PEERS = ("compile", "compile-graphs", "compile-tuned")

Results = dict[str, dict[str, Any]]


class Case(NamedTuple):
    model: str
    B: int
    T: int
    sides: Sequence[str]


RECORDED_CASES = [
    Case("d12", 32, 1024, list(SIDES)),
    Case("d12", 4, 1024, ["vendor", "compile", "compile-graphs"]),
]


def sides_of(config: Config) -> dict[str, Any]:
    return LLAMA_SIDES if config.architecture == "llama" else SIDES


def measure(side: str, case: Case, steps: int) -> dict[str, Any]:
    loader = DataLoader(str(data.shards()[0]), case.B, case.T, shuffle=True)
    config = Config.from_descriptor(case.model)
    step, bytes_taken = sides_of(config)[side](config)
    times, losses, peak = [], [], 0
    for number in range(WARM_UP_STEPS + steps):
        if number == WARM_UP_STEPS:
            print(READY, end="", flush=True)
            sys.stdin.readline()  # until it is this side's turn
        start = time.perf_counter()
        losses.append(step(*loader.next_batch()))
        times.append(1000 * (time.perf_counter() - start))
        peak = max(peak, bytes_taken())
    warm = times[WARM_UP_STEPS:]
    return {
        "ms": round(statistics.median(warm), 2),
        "min_ms": round(min(warm), 2),
        "max_ms": round(max(warm), 2),
        "tokens_per_s": round(case.B * case.T / statistics.median(warm) * 1000),
        "peak_gib": round(peak / 2**30, 2),
        "losses": [round(loss, 4) for loss in losses],
    }


def measure_in_turns(sides: Sequence[str], case: Case, steps: int) -> Results:
    """The sides compile and warm up together. Each is then timed while the others wait."""
    flags = {"--model": case.model, "-b": case.B, "-t": case.T, "--steps": steps}
    command = [sys.executable, __file__, *(str(word) for pair in flags.items() for word in pair)]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    children = {side: subprocess.Popen([*command, "--side", side], **pipes) for side in sides}
    ready = {side: READY in (child.stdout or [""]) for side, child in children.items()}
    results = {}
    for side, child in children.items():
        printed = child.communicate("\n" if ready[side] else None)[0]
        if child.returncode:
            print(f"{side:<18} FAILED, status {child.returncode}", flush=True)
            continue
        result = results[side] = json.loads(printed.splitlines()[-1])
        line = "{ms:8.2f} ms ({min_ms:.2f} to {max_ms:.2f}) {tokens_per_s:9,} tokens/s"
        line += " {peak_gib:6.2f} GiB"
        first, *_, last = result["losses"]
        print(f"{side:<18}{line.format(**result)}  loss {first:.3f} to {last:.3f}", flush=True)
    return results


def compare(case: Case, steps: int, at_once: int) -> Results | None:
    """None unless every side ran and their losses agree."""
    print(f"{case.model}, B={case.B}, T={case.T}; median of {steps} steps", flush=True)
    results: Results = {}
    for first in range(0, len(case.sides), at_once):
        results |= measure_in_turns(case.sides[first : first + at_once], case, steps)
    if len(results) < len(case.sides):
        return None
    if peers := [result["ms"] for side, result in results.items() if side in PEERS]:
        for side, result in results.items():
            print(f"{side:<18}{min(peers) / result['ms']:8.3f}x torch.compile at its best")
    losses = {side: result["losses"] for side, result in results.items()}
    in_bf16 = [curve for side, curve in losses.items() if not re.search("fp8|float8", side)]
    gap = np.ptp(in_bf16, axis=0).max() if in_bf16 else 0.0
    with_fp8 = np.ptp(list(losses.values()), axis=0).max()
    print(f"the losses in bf16 differ by at most {gap:.4f}; the limit is {LOSS_TOLERANCE}")
    print(f"with any in fp8, by at most {with_fp8:.4f}; the limit is {FP8_TOLERANCE}")
    if gap <= LOSS_TOLERANCE and with_fp8 <= FP8_TOLERANCE:
        return results
    print(*(f"{side}: {result['losses']}" for side, result in results.items()), sep="\n")
    return None


def record(found: Card, steps: int, at_once: int) -> bool:
    measured = ["gpu_step.measure", "gpu_step.RECORDED_CASES"]
    stamp = recording.stamp(f"gpu_step.py --steps {steps} --record", measured, found)
    cases = []
    for case in RECORDED_CASES:
        if (results := compare(case, steps, at_once)) is None:
            return False
        cases.append({"model": case.model, "B": case.B, "T": case.T, "results": results})
    recording.write(RECORD, stamp, {**cases[0], "others": cases[1:]})
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-b", type=int, default=32, help="sequences in a batch")
    parser.add_argument("-t", type=int, default=1024, help="tokens in a sequence")
    parser.add_argument("--model", default="d12", help="such as d24, or llama:d12 (with Muon)")
    parser.add_argument("--steps", type=int, default=20, help="timed steps for each side")
    parser.add_argument("--only", nargs="+", choices=SIDES, metavar="SIDE")
    parser.add_argument("--at-once", type=int, help="sides in memory; default: one for each 26 GiB")
    parser.add_argument("--record", action="store_true", help=f"write {RECORD.name}")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    try:
        config = Config.from_descriptor(args.model)
    except ValueError as error:
        parser.error(str(error))
    P, sides = config.P, list(sides_of(config))
    if set(args.only or ()) - set(sides):
        parser.error(f"{args.model} has the sides {', '.join(sides)}")
    if min(args.b, args.t, args.steps) < 1 or args.t > P:
        parser.error(f"-b, -t and --steps must be at least 1, and -t at most {P}")
    case = Case(args.model, args.b, args.t, args.only or sides)
    if args.side:
        print(json.dumps(measure(args.side, case, args.steps)))
        return 0

    found = card()
    if found is None or not found.has_bf16:
        parser.error("this needs a GPU with bf16; `gpt2course doctor` says what is here")
    print(found.name)
    at_once = max(1, args.at_once or found.memory // (26 << 30))
    if args.record:
        return 0 if record(found, args.steps, at_once) else 1
    return 0 if compare(case, args.steps, at_once) else 1


if __name__ == "__main__":
    sys.exit(main())
