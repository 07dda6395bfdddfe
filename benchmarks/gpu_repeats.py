"""Launch each kernel of the lab "Never the same twice" many times on this machine's GPU.

With --record, the lab shows these totals to readers who have no GPU.
"""

import argparse

import numpy as np
import recording

from gpt2course.lessons.labs_never_the_same import repeats, sources
from gpt2lib.cuda.device import card

MEASURED = repeats.run_here


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    found = card()
    if found is None:
        parser.error("this needs a GPU; `gpt2course doctor` says why none was found")

    measured = [sources.PAGE, "gpu_repeats.MEASURED"]
    stamp = recording.stamp("gpu_repeats.py --record", measured, found)
    x = repeats.losses().astype(np.float64)
    print(f"{found.name}; the sum is {x.sum():.3f}, or {x.round().sum():.0f} in whole numbers")
    kernels = {}
    with sources.launchable():
        for kernel in repeats.KERNELS:
            run = repeats.run_here(kernel)
            kernels[kernel] = repeats.as_json(run)
            for label, totals in (("losses", run.totals), ("whole", run.whole_totals)):
                spread = f"{totals.min():.3f} to {totals.max():.3f}"
                print(f"{kernel:<15}{label:<7}{len(set(totals)):4} different totals, {spread}")
    if args.record:
        recording.write(repeats.FILE, stamp, {"kernels": kernels})


if __name__ == "__main__":
    main()
