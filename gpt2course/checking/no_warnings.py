"""The scored row that asks a notebook's CUDA answers to compile without a warning."""

from collections.abc import Callable, Mapping

from gpt2course.checking.definition import Check
from gpt2course.checking.probes import compile_warnings
from gpt2course.checking.trial import Trial
from gpt2course.checking.verdict import Verdict
from gpt2course.course.catalog import WHOLE_NOTEBOOK, Exercise, Row


def _compiles_cleanly(trial: Trial) -> None:
    file = trial.exercise.file
    found = {
        (line or 0, message)
        for bf16 in (0, 1)
        for line, message in trial.probe(compile_warnings, file=file, bf16=bf16)
    }
    if found:
        lines = [f"{file}, line {line}: {message}" for line, message in sorted(found)]
        trial.fail(f"{file} has warnings", "\n".join(lines))


def no_warnings(id: str, *, points: int) -> Check:
    """A check of all those CUDA answers of its notebook that pass their own checks."""
    summary = "The CUDA answers that pass compile without a warning, for fp32 and for bf16"
    row = Row(id, WHOLE_NOTEBOOK, points, difficulty=1, minutes=0, summary=summary)
    return Check(row, _compiles_cleanly, banned=(), seconds=120, seeded=False)


def warnings_verdict(
    row: Row, passing: Mapping[Exercise, str], judge_one: Callable[[Exercise, str], Verdict]
) -> Verdict:
    """Join what `judge_one` says of each passing answer's source."""
    if not passing:
        return Verdict(row, "TODO", "no CUDA answer of this notebook passes its own check yet")
    verdicts = {exercise.file: judge_one(exercise, source) for exercise, source in passing.items()}
    failed = {file: verdict for file, verdict in verdicts.items() if verdict.status != "PASS"}
    if not failed:
        return Verdict(row, "PASS", f"No warnings in {', '.join(map(str, verdicts))}.")
    lines = [
        v.detail if v.detail.startswith(f"{file}, line") else f"{file}: {v.message}"
        for file, v in failed.items()
    ]
    message = "the compiler has warnings. Mend each cell, run it, and run its own check again"
    return Verdict(row, "FAIL", message, detail="\n".join(lines))
