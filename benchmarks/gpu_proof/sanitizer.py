"""compute-sanitizer's verdicts. As a program, it is the training that the tool watches."""

import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from gpt2lib.config import Config
from gpt2lib.cuda.generation import CudaReader
from gpu_proof.inputs import batches
from gpu_proof.setting import ADAMW, Row, Setting, environment

FINISHED = "every step ran"


def train(setting: Setting) -> None:
    import cupy

    cupy.cuda.set_allocator(None)  # a pool would hide the ends of buffers from memcheck
    # racecheck is slow on the tiled product, so fp32 gets less to do.
    C, V = (128, 1001) if setting.precision == "bf16" else (48, 101)
    cases = [
        (2, 130 if setting.precision == "bf16" else 70, 0, Config(130, V, L=1, NH=2, C=C, Vp=V)),
        (3, 13, 2, Config(P=16, V=101, L=2, NH=2, C=40, Vp=101)),
    ]
    if setting.precision == "bf16":  # whole tiles, for A7's attention
        cases += [(1, 192, 0, Config(P=192, V=101, L=1, NH=2, C=128, Vp=101))]
    if setting.precision == "fp8":  # its sizes are multiples of 16
        cases = [(2, 72, 2, Config(P=72, V=101, L=1, NH=2, C=80, Vp=101))]
    for B, T, recompute, config in cases:
        model = setting.model(config, recompute=recompute)
        first, second = batches(config, B, T, 2)
        model.zero_grad()
        model.forward(first[0], first[1])
        model.backward(0.5)
        model.forward_backward(second[0], second[1], 0.5)
        model.update(**ADAMW)
        if model.fp8:  # only a second step has scales, and so fused casts
            model.forward_backward(second[0], second[1])
        if config.C // config.NH % 8 == 0:
            CudaReader(model.config, model.weights).one_token()
    cupy.cuda.runtime.deviceSynchronize()
    print(FINISHED)


def sanitize(setting: Setting, tool: str) -> Iterator[Row]:
    # The libraries probe the driver with calls that may fail; CuPy raises when one of ours does.
    command = ["compute-sanitizer", "--tool", tool, "--report-api-errors", "no"]
    command += ["--print-limit", "5", "--show-backtrace", "device", "--error-exitcode", "1"]
    if tool == "racecheck" and setting.ops == "vendor":
        # racecheck reports hazards inside cuDNN's own kernels, which are not ours to mend.
        command += ["--kernel-name-exclude", "kns=cudnn"]
    command += setting.command("sanitizer")
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    log = done.stdout + done.stderr
    summary = re.search(r"SUMMARY: (\d+) .*", log)
    clean = summary is not None and summary[1] == "0" and done.returncode == 0 and FINISHED in log
    if not clean:
        print(log, file=sys.stderr)
    detail = summary[0] if summary else "no verdict"
    yield Row(tool, clean, detail if FINISHED in log else f"the steps did not finish; {detail}")


memcheck = partial(sanitize, tool="memcheck")
racecheck = partial(sanitize, tool="racecheck")

if __name__ == "__main__":
    train(Setting.from_command())
