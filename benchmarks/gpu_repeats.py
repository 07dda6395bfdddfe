"""Launch each kernel of the lab "Never the same twice" many times on this machine's GPU.

With --record, the lab shows these totals to readers who have no GPU.
"""

import argparse
import json

import numpy as np

from gpt2course.lessons.labs_never_the_same import repeats
from gpt2course.lessons.labs_never_the_same import sources as repeats_sources
from gpt2lib.cuda.device import card


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    found = card()
    if found is None:
        parser.error("this needs a GPU; `gpt2course doctor` says why none was found")

    x = repeats.losses().astype(np.float64)
    print(f"{found.name}; the sum is {x.sum():.3f}, or {x.round().sum():.0f} in whole numbers")
    kernels = {}
    with repeats_sources.launchable():
        for kernel in repeats.KERNELS:
            run = repeats.run_here(kernel)
            kernels[kernel] = repeats.as_json(run)
            for label, totals in (("losses", run.totals), ("whole", run.whole_totals)):
                spread = f"{totals.min():.3f} to {totals.max():.3f}"
                print(f"{kernel:<15}{label:<7}{len(set(totals)):4} different totals, {spread}")
    if args.record:
        record = {
            "card": found.name,
            "command": "python benchmarks/gpu_repeats.py --record",
            "sources": repeats_sources.digests(),
            "kernels": kernels,
        }
        repeats.FILE.write_text(json.dumps(record) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
