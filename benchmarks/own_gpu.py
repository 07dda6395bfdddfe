"""Train a 4-layer, 128-wide model with a context of 1,024, by `gpt2course own`.

python benchmarks/own_gpu.py PREPARED [--record]

PREPARED comes from `gpt2course own prepare`, and is not written to.
"""

import argparse
import json
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import recording

from gpt2course.layout import ROOT
from gpt2course.lessons.labs_your_own_gpt.recording import RECORD
from gpt2course.own import folders, training
from gpt2course.own.curves import read_curve
from gpt2lib.cuda.device import card
from gpt2lib.training.callbacks import read_log

FLAGS = (
    "--layers 4 --width 128 --heads 2 --context 1024 --batch 32 --learning-rate 4e-3 --epochs 10"
)
PROMPTS = ("The kernel", "If the file does not exist,")
MEASURED = training.train, FLAGS
UNRUN = [
    f"not gpt2lib.{name}"
    for name in ("training.hellaswag", "distributed.backends", "distributed.sockets")
]


def own(*words: object) -> str:
    command = [sys.executable, "-m", "gpt2course", "own", *map(str, words)]
    lines = []
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8") as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode:
        sys.exit(process.returncode)
    return "".join(lines)


def measure(prepared: Path, flags: str, scratch: Path) -> dict[str, object]:
    data = folders.load_data(prepared)
    for path in filter(Path.is_file, prepared.iterdir()):
        shutil.copyfile(path, scratch / path.name)
    start = time.perf_counter()
    printed = own("train", scratch, *shlex.split(flags))
    seconds = time.perf_counter() - start
    run = scratch / folders.FIRST_RUN
    rates = [row["tokens_per_s"] for row in read_log(run) if row["kind"] == "train"]
    facts = {line[:10].strip(" :"): line[10:] for line in printed.splitlines()}
    return {
        "device": facts["device"],
        "model": facts["model"],
        "flags": flags,
        "data": asdict(replace(data, source=Path(data.source).name)),
        "plan": asdict(folders.load_plan(run)),
        "seconds": round(seconds, 1),
        "tokens_per_s": statistics.median(rates),
        "curve": asdict(replace(read_curve(run), name="recorded")),
        "samples": {
            prompt: own("generate", run, "--prompt", prompt, "--tokens", 80).rstrip()
            for prompt in PROMPTS
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prepared", type=Path)
    parser.add_argument("--flags", default=FLAGS, help="for `own train`; default: %(default)s")
    parser.add_argument("--record", action="store_true", help="give the result to the book")
    args = parser.parse_args()
    found = card()
    if args.record and (found is None or args.flags != FLAGS):
        parser.error("the book's recording needs a GPU, and the default flags")
    command = "own_gpu.py PREPARED --record"
    stamp = recording.stamp(command, ["own_gpu.MEASURED", *UNRUN], found)
    with tempfile.TemporaryDirectory() as scratch:
        record = measure(args.prepared, args.flags, Path(scratch))
    print(json.dumps(record, indent=1))
    if args.record:
        recording.write(RECORD, stamp, record)


if __name__ == "__main__":
    main()
