"""A line of the doctor's report, and the way it tries things."""

import re
import subprocess
import sys
from dataclasses import dataclass

PROBE_SECONDS = 180


@dataclass(frozen=True)
class Finding:
    subject: str
    state: str
    mend: str = ""  # empty when all is well
    essential: bool = False


def probe(code: str) -> tuple[bool, str]:
    """Whether the code ran, and the last line that it printed or else the error.

    It has a process of its own, so that a broken package cannot take the doctor with it.
    """
    command = [sys.executable, "-c", code]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        return False, f"no answer in {PROBE_SECONDS} seconds"
    if done.returncode == 0:
        return True, done.stdout.strip().rpartition("\n")[2]
    lines = done.stderr.strip().splitlines() or ["it crashed"]
    # CuPy and PyTorch follow an error with lines of general advice.
    errors = [line for line in lines if re.match(r"[\w.]*(Error|Exception): *\S", line)]
    return False, (errors or lines)[-1]
