"""Check that several ranks train as one does, and time all-reduce against message size.

    python benchmarks/ranks.py [--device cpu|cuda] [--ranks 1 2 3 4] [--modern] [--record]

Each number of ranks is one job, which trains a small seeded model on the same total batch. In fp32,
with ZeRO off and on, its losses and gradient norms must be one rank's. In bf16 (fp32 on the CPU)
all ranks must end with the same weights, and a resumed run must save the same bytes as an unbroken
one. Ranks that outnumber the GPUs share them; their speeds then say nothing about a real link.
"""

import argparse
import hashlib
import math
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import recording
from gpu_proof.inputs import batches, seeded_weights

from gpt2course.lessons.a4_collectives.probes.timing import time_all_reduce
from gpt2lib.architecture import initial_parameters
from gpt2lib.arrays import to_host
from gpt2lib.config import Config, LlamaConfig
from gpt2lib.cuda.device import card
from gpt2lib.data.loader import write_shard
from gpt2lib.distributed.backends import NcclCommunicator
from gpt2lib.distributed.collectives import bus_bandwidth
from gpt2lib.distributed.process_group import Communicator, ProcessGroup
from gpt2lib.distributed.spawn import RanksFailed, run_ranks
from gpt2lib.modelfile import save_model
from gpt2lib.training.checkpoint import RunFolder, save_checkpoint
from gpt2lib.training.loop import take_step
from gpt2lib.training.prepare import prepare
from gpt2lib.training.settings import parse_flags

RECORD = Path(__file__).resolve().parents[1] / "gpt2course/lessons/a4_collectives/ranks.json"
CONFIG = Config(P=128, V=250, L=2, NH=2, C=128, Vp=256)  # three ranks get unequal shards
B, T, STEPS = 1, 64, 6
TOLERANCE = 1e-5
MEASURED = time_all_reduce, NcclCommunicator  # only the times are recorded

Result = dict[str, Any]


def write_inputs(folder: Path, passes: int, ops: str | None, modern: bool) -> list[str]:
    """Make the model and the data, and return the flags that every run has."""
    model, shard = folder / "model.bin", folder / "train.bin"
    llama = LlamaConfig.like(CONFIG, F=352, NKV=1, qk_norm=True, tied=False)  # an F that fp8 takes
    config = llama if modern else CONFIG
    save_model(model, config, initial_parameters(config) if modern else seeded_weights(config))
    write_shard(shard, batches(CONFIG, B, T, passes * STEPS).ravel())
    sizes = f"-b {B} -t {T} -x {STEPS} -l 1e-3 -u 2 -q 0.1 -c 0.1 -v 0 -s 0"
    sizes += " --optimiser muon" * modern
    return ["-e", str(model), "-i", str(shard), *sizes.split(), *(["--ops", ops] if ops else [])]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def train(
    meeting: ProcessGroup,
    communicator: Communicator,
    flags: list[str],
    output: Path | None = None,
    until: int = STEPS,
) -> Result:
    """With an `output`, resume from its checkpoint if it has one, and save one at the end."""
    folder = RunFolder(output) if output else None
    settings = parse_flags([*flags, *(["-o", str(output), "-y", "1"] if output else [])])
    run = prepare(settings, meeting, communicator, folder)
    outcomes = [run.metered(take_step)[0] for _ in range(run.step, until)]
    if folder:
        save_checkpoint(run, folder)
        folder.release()
    return {
        "engine": run.engine.description,
        "losses": [outcome.loss for outcome in outcomes],
        "norms": [outcome.norm for outcome in outcomes],
        "optimiser_bytes": meeting.share(run.optimiser.nbytes),
        "weights": meeting.share(digest(to_host(run.engine.weights).tobytes())),
    }


def resume(
    meeting: ProcessGroup, communicator: Communicator, flags: list[str], folder: Path
) -> Result:
    unbroken = train(meeting, communicator, flags, folder / "unbroken")
    train(meeting, communicator, flags, folder / "resumed", until=STEPS // 2)
    resumed = train(meeting, communicator, flags, folder / "resumed")
    files = {
        run: {path.name: digest(path.read_bytes()) for path in folder.glob(f"{run}/*{STEPS:08d}*")}
        for run in ("unbroken", "resumed")
    }
    differing = {name for name, _ in files["unbroken"].items() ^ files["resumed"].items()}
    return unbroken | {
        "steps_after_resuming": len(resumed["losses"]),
        "files": sorted(files["unbroken"]),
        "differing_files": sorted(differing),
    }


def one_rank(
    meeting: ProcessGroup,
    communicator: Communicator,
    where: str,
    flags: list[str],
    passes: int,
    folder: str,
) -> Result:
    gpu = card() if where == "cuda" else None
    W = meeting.world_size
    flags = [*flags, "--device", where]
    exact = [*flags, "--no-shuffle", "--precision", "fp32", "-f", "0", "-d", str(passes * B * T)]
    usual = [*flags, "--precision", "bf16" if gpu and gpu.has_bf16 else "fp32", "-z", "1"]
    fp8 = [*usual, "--precision", "fp8"] if gpu and gpu.is_hopper else []
    return {
        "cards": meeting.share(gpu.name) if gpu else [],
        "shared": getattr(communicator, "sharing", False) if gpu else (os.cpu_count() or 1) < W,
        "whole": train(meeting, communicator, [*exact, "-z", "0"]),
        "zero": train(meeting, communicator, [*exact, "-z", "1"]),
        "resume": resume(meeting, communicator, usual, Path(folder, f"{W}_ranks")),
        "resume_fp8": resume(meeting, communicator, fp8, Path(folder, f"{W}_fp8")) if fp8 else None,
        "all_reduce": time_all_reduce(meeting, communicator, where) if W > 1 else None,
    }


def judge(result: Result, alone: Result) -> list[tuple[bool, str]]:
    """Each claim about one job, and whether it holds. `alone` is one rank's job."""
    claims = []
    for key, name in (("whole", "ZeRO off"), ("zero", "ZeRO on")):
        for what in ("losses", "norms"):
            gap = float(np.abs(np.subtract(result[key][what], alone["whole"][what])).max())
            claims.append((gap <= TOLERANCE, f"{name}: {what} are {gap:.1e} from one rank's"))
    same = all(len(set(result[key]["weights"])) == 1 for key in ("whole", "zero", "resume"))
    claims.append((same, "every rank ends with the same weights, in all three runs"))
    whole, shards = result["whole"]["optimiser_bytes"][0], result["zero"]["optimiser_bytes"]
    listed = " + ".join(f"{nbytes:,}" for nbytes in shards)
    claims.append((sum(shards) == whole, f"optimiser bytes: {whole:,} a rank; ZeRO: {listed}"))
    for run in filter(None, (result["resume"], result["resume_fp8"])):
        resumed = run["steps_after_resuming"] == STEPS - STEPS // 2 and len(run["files"]) > len(
            shards
        )
        differing = ", ".join(run["differing_files"]) or "none"
        text = (
            f"resumed on {run['engine']}: of {len(run['files'])} files, these differ: {differing}"
        )
        claims.append(
            (resumed and not run["differing_files"] and len(set(run["weights"])) == 1, text)
        )
    return claims


def report(W: int, result: Result, alone: Result) -> bool:
    shared = f", which share {'a card' if result['cards'] else 'cores'}" if result["shared"] else ""
    first, *_, last = result["whole"]["losses"]
    print(f"{W} rank(s){shared}; {result['whole']['engine']}; loss {first:.6f} to {last:.6f}")
    claims = judge(result, alone)
    for holds, text in claims:
        print(f"  {'ok' if holds else 'FAILED':<7}{text}", flush=True)
    if timed := result["all_reduce"]:
        for nbytes, seconds in zip(timed["bytes"], timed["seconds"], strict=True):
            bus = bus_bandwidth("all_reduce", nbytes, seconds, W) / 1e9
            print(
                f"  all-reduce {nbytes:>10,} bytes {1e6 * seconds:10.1f} us {bus:8.3f} GB/s (bus)"
            )
    return all(holds for holds, _ in claims)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: cuda if there is a GPU")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2, 3, 4], help="1 always runs")
    parser.add_argument(
        "--ops", choices=("plain", "fast", "own", "vendor"), help="as the trainer's"
    )
    parser.add_argument("--modern", action="store_true", help="a Llama, with Muon")
    parser.add_argument("--timeout", type=float, default=180, help="seconds for each job")
    parser.add_argument("--record", action="store_true", help=f"write {RECORD.name}")
    args = parser.parse_args()
    device = args.device or ("cuda" if card() else "cpu")
    if device == "cuda" and card() is None:
        parser.error("--device cuda needs a GPU; `gpt2course doctor` says what is here")
    if min(args.ranks) < 1 or max(args.ranks) < 2:
        parser.error("--ranks takes numbers from 1 up, and at least one of them above 1")
    gpu = card() if device == "cuda" else None
    if args.record and gpu is None:
        parser.error("the book's recording is of NCCL, and needs a GPU")

    command = " ".join(["ranks.py", *sys.argv[1:]])
    stamp = recording.stamp(command, ["ranks.MEASURED"], gpu)
    passes = math.lcm(*args.ranks)
    results: dict[int, Result] = {}
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        ops = args.ops or {"cpu": "plain"}.get(device)
        flags = write_inputs(Path(folder), passes, ops, args.modern)
        job = {"where": device, "flags": flags, "passes": passes, "folder": folder}
        for W in sorted({1, *args.ranks}):
            try:
                results[W] = run_ranks("ranks.one_rank", W, device, args.timeout, **job)[0]
            except RanksFailed as failure:
                print(f"{W} rank(s) FAILED: {failure}", flush=True)
                if W == 1:
                    return 1
                passed = False
            else:
                passed &= report(W, results[W], results[1])
    print(f"{'all checks passed' if passed else 'FAILED'}; the tolerance is {TOLERANCE:g}")
    if passed and args.record:
        kept = "cards", "shared", "all_reduce"
        jobs = {W: {key: job[key] for key in kept} for W, job in results.items() if W > 1}
        recording.write(RECORD, stamp, {"results": jobs})
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
