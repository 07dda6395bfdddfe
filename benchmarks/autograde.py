"""How long `nbgrader autograde` takes on a class, and how its memory moves meanwhile.

    python benchmarks/autograde.py [--students 100] [--interrupt] [--keep DIR]

The submissions are of A1, and no two have an answer with the same text. They are graded in the
sandbox, on public and hidden inputs, on two cores. Afterwards every verdict and exported score is
compared with what the submission deserves. With --interrupt, the run is killed halfway (SIGKILL,
to every process) and started again. The exit status is 1 if any grade is wrong.
"""

import argparse
import contextlib
import csv
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from gpt2course.checking import sandbox
from gpt2course.checking.judge import find_check, unavailable
from gpt2course.course import catalog
from gpt2course.course.catalog import METADATA
from gpt2course.course.notebook_files import read_notebook
from gpt2course.errors import CourseError
from gpt2course.grading.demo import make_class, nbgrader, nbgrader_command
from gpt2course.grading.demo_submissions import Kind, Submission, submissions

CHAPTER, CORES, SAMPLE_SECONDS, PERIODS = "A1", 2, 1.0, 10
# Of 20: 16 right, 2 partial, 1 broken, 1 blank. A right answer costs most, as it is run twice.
MIX: list[Kind] = ["right", "partial", "broken", "right", "blank", "partial"]
MIX += ["right"] * 14
LESSONS = catalog.load().chapter(CHAPTER)
ROWS = [row for lesson in LESSONS for row in lesson.rows]


@dataclass(frozen=True)
class Sample:
    seconds: float
    graded: int
    lasting: int  # bytes, in the processes that grade
    whole: int  # and with the sandboxes, which come and go


def _finished(root: Path) -> dict[str, int]:
    """When each finished student's last notebook was written."""
    times = {}
    for path in root.glob(f"autograded/demo-*/{CHAPTER}/{LESSONS[-1].name}.ipynb"):
        with contextlib.suppress(FileNotFoundError):
            times[path.parts[-3]] = path.stat().st_mtime_ns
    return times


def _memory(process: psutil.Process) -> tuple[int, int]:
    """Outside the sandboxes, and in all. A page that processes share is counted once (PSS)."""
    try:
        own, boxed = process.memory_full_info().pss, process.name() == "bwrap"
        below = [_memory(child) for child in process.children()]
    except psutil.Error:
        return 0, 0
    return 0 if boxed else own + sum(m[0] for m in below), own + sum(m[1] for m in below)


def _kill(process: psutil.Process) -> None:
    for victim in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            victim.kill()


def autograde(root: Path, began: float, stop_at: int | None = None) -> list[Sample]:
    samples = []
    with open(root / "autograde.log", "a") as log:
        command = nbgrader_command("autograde", CHAPTER, f"--Autograde.jobs={CORES}")
        run = subprocess.Popen(command, cwd=root, stderr=log)
    tree = psutil.Process(run.pid)
    try:
        while run.poll() is None:
            samples.append(Sample(time.monotonic() - began, len(_finished(root)), *_memory(tree)))
            time.sleep(SAMPLE_SECONDS)
            if stop_at is not None and samples[-1].graded >= stop_at:
                break
    finally:
        if run.poll() is None:
            _kill(tree)
    if run.wait() > 0:
        raise CourseError(f"nbgrader failed:\n{(root / 'autograde.log').read_text()[-2000:]}")
    return samples


def wrong_grades(root: Path, handed_in: Sequence[Submission], skipped: set[str]) -> list[str]:
    nbgrader(root, "export")
    with open(root / "grades.csv", encoding="utf-8-sig", newline="") as file:
        exported = {row["student_id"]: row for row in csv.DictReader(file)}
    wrong = []
    for submission in handed_in:
        got = {
            facts["row"]["id"]: facts.get("status")
            for path in root.glob(f"autograded/{submission.student}/{CHAPTER}/*.ipynb")
            for cell in read_notebook(path)["cells"]
            if "row" in (facts := cell["metadata"].get(METADATA, {}))
        }
        due = {
            row: "SKIP" if row.id in skipped else submission.deserved[row.exercise]
            for row in ROWS
            if row.exercise in submission.deserved
        }
        wrong += [
            f"{submission.student}: {row.id} is {got.get(row.id)}, not {status}"
            for row, status in due.items()
            if got.get(row.id) != status
        ]
        line = exported[submission.student]
        points = sum(row.points for row, status in due.items() if status == "PASS")
        flagged = line["status"].startswith("needs attention")
        if line["score"] != str(float(points)) or flagged != bool(submission.cut_off):
            wrong.append(f"{submission.student}: {line['score']} ({line['status']}), not {points}")
    return wrong


def show_memory(samples: Sequence[Sample]) -> None:
    print("\nMemory in MiB (PSS), sampled each second, for each tenth of the run")
    print("   until  graded   graders, peak   whole tree, mean   whole tree, peak")
    ends = sorted({len(samples) * part // PERIODS for part in range(PERIODS + 1)})
    for period in (samples[start:end] for start, end in itertools.pairwise(ends)):
        lasting, whole = [s.lasting >> 20 for s in period], [s.whole >> 20 for s in period]
        print(
            f"{period[-1].seconds:>6.0f} s{period[-1].graded:>8}{max(lasting):>16}"
            f"{sum(whole) // len(whole):>19}{max(whole):>19}"
        )


def benchmark(root: Path, students: int, interrupt: bool) -> int:
    if reason := sandbox.missing():
        raise CourseError(f"there is no sandbox: {reason}")
    if (root / "autograded").exists():
        raise CourseError(f"{root} has been graded already: name a new folder")
    cores = sorted(os.sched_getaffinity(0))[:CORES]
    os.sched_setaffinity(0, cores)
    kinds = list(itertools.islice(itertools.cycle(MIX), students))
    handed_in = list(submissions(CHAPTER, kinds))
    skipped = {row.id for row in ROWS if unavailable(find_check(row.id))}
    mix = ", ".join(f"{count} {kind}" for kind, count in Counter(kinds).most_common())
    print(f"{students} submissions of {CHAPTER} ({mix}), sandboxed, on {len(cores)} cores")
    print(f"Skipped checks: {', '.join(sorted(skipped)) or 'none'}", flush=True)
    make_class(root, CHAPTER, handed_in)

    began, samples, before = time.monotonic(), [], {}
    if interrupt:
        samples = autograde(root, began, stop_at=students // 2)
        before = _finished(root)
        print(f"Killed after {time.monotonic() - began:.0f} s, with {len(before)} graded")
        if len(before) == students:
            raise CourseError("it finished before it could be killed: use more students")
    samples += autograde(root, began)
    seconds = time.monotonic() - began
    if interrupt:
        kept = len(before.items() & _finished(root).items())
        print(f"Started again: {kept} of those {len(before)} were kept as they were")
    show_memory(samples)
    print(f"\nWall time: {seconds:.0f} s ({seconds / 60:.1f} min, {seconds / students:.1f} s each)")
    wrong = wrong_grades(root, handed_in, skipped)
    print("\n".join(wrong) or f"All {students} grades are what the submissions deserve.")
    return 1 if wrong else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--students", type=int, default=100)
    parser.add_argument("--interrupt", action="store_true", help="kill it halfway, and go on")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the class in a new folder")
    args = parser.parse_args()
    if args.students < 2:
        parser.error("--students is at least 2")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return benchmark(args.keep or Path(scratch), args.students, args.interrupt)
        except CourseError as error:
            print(error, file=sys.stderr)
            return 2


if __name__ == "__main__":
    sys.exit(main())
