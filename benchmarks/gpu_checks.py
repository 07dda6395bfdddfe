"""Run the checks that need a GPU on the solutions. Leave the card idle: some of them time it.

With --record, the site shows these verdicts, since its pages are built without a GPU.
"""

import argparse
import sys
from unittest import mock

import recording

from gpt2course import layout
from gpt2course.checking.definition import Check
from gpt2course.checking.judge import find_check
from gpt2course.course import catalog, recordings
from gpt2course.course.notebook_files import code_cells, read_notebook
from gpt2course.grading import table
from gpt2course.grading.grader import Grader
from gpt2lib.cuda.device import card


def needing_a_gpu() -> list[Check]:
    checks = [find_check(id) for id in catalog.load().rows]
    with mock.patch(f"{card.__module__}.card", return_value=None):
        return [check for check in checks if "GPU" in (check.needs() or "")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    if (found := card()) is None:
        parser.error("this needs a GPU; `gpt2course doctor` says why none was found")

    checks = needing_a_gpu()
    measured = [f"{check.run.__module__}.{check.run.__name__}" for check in checks]
    stamp = recording.stamp("gpu_checks.py --record", [*measured, "gpu_kernels.MEASURED"], found)
    statuses = {}
    with Grader() as grader:
        for row in (check.row for check in checks):
            notebook = layout.SOURCE / f"{catalog.load().lesson_of(row.id).id}.ipynb"
            verdict = grader.grade_row(row, code_cells(read_notebook(notebook)))
            statuses[row.id] = verdict.status
            print(table.line(verdict), flush=True)
    if set(statuses.values()) != {"PASS"}:
        return 1
    if args.record:
        recording.write(recordings.CHECKS_FILE, stamp, {"checks": statuses})
    return 0


if __name__ == "__main__":
    sys.exit(main())
