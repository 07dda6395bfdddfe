"""A deck's outputs: from its last run, until its code or a file that it used has changed."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from gpt2course import layout
from gpt2course.authoring.withholding.outputs import Censor
from gpt2course.course import catalog, uses
from gpt2course.course.catalog import Exercise
from gpt2course.course.uses import Uses
from gpt2course.errors import CourseError
from gpt2course.slides import worker
from gpt2course.slides.deck import Deck
from gpt2course.slides.kernel import set_up_cell
from gpt2lib.files import write_file

SAVED = (
    layout.ROOT / "_build" if layout.IN_CHECKOUT else platformdirs.user_cache_path("gpt2course")
) / "slides"


@dataclass
class Result:
    """Of one cell."""

    outputs: list[dict[str, Any]]  # as in a notebook
    seconds: float  # of CPU
    error: str
    rebound: list[str] = field(default_factory=list)  # those of the set-up's names that it rebound
    illegible: list[str] = field(default_factory=list)  # what is wrong with its figures' labels
    uses: Uses = field(default_factory=dict, compare=False)  # of the whole run, with its set-up


def execute(runs: Sequence[Sequence[str]]) -> list[list[Result]]:
    """Run each list of cells, of which the first is a set-up, in a process and workspace apart."""
    if not runs:
        return []
    # One thread, since idle ones spin and would count as the cell's CPU time.
    settings = {"CUDA_VISIBLE_DEVICES": "", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        env = os.environ | settings | uses.environment(Path(scratch, worker.USES))
        folders = [Path(scratch, str(i)).resolve() for i in range(len(runs))]
        for folder, cells in zip(folders, runs, strict=True):
            write_file(folder / worker.CELLS, json.dumps(cells).encode())
        subprocess.run([sys.executable, "-P", "-m", worker.__name__, *folders], env=env)
        return [_results(folder, len(cells)) for folder, cells in zip(folders, runs, strict=True)]


def _results(folder: Path, count: int) -> list[Result]:
    if not (folder / worker.RESULTS).exists():
        return [Result([], 0, "a cell ended the process, or never finished") for _ in range(count)]
    results = [Result(**result) for result in json.loads((folder / worker.RESULTS).read_bytes())]
    results[0].uses = uses.logged(folder / worker.USES)
    return results


def cells_of(deck: Deck) -> list[str]:
    """What is run to fill a deck in: the set-up and the code, but no stub or check."""
    return [set_up_cell(deck), *(part.text for _, part in deck.of_kind("code"))]


def _key(deck: Deck) -> str:
    page = (layout.SOURCE / f"{deck.id}.ipynb").read_bytes()
    return hashlib.sha256(page + repr(cells_of(deck)).encode()).hexdigest()


def _saved(deck: Deck) -> list[Result] | None:
    try:
        saved = json.loads((SAVED / f"{deck.id}.json").read_bytes())
        results = [Result(**result) for result in saved["results"]]
        return results if saved["key"] == _key(deck) and uses.unchanged(results[0].uses) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def failures(deck: Deck, results: Sequence[Result]) -> Iterator[str]:
    for (slide, part), result in zip(deck.of_kind("set-up", "code"), results, strict=True):
        if result.error and part.kind == "set-up":
            yield f"the set-up fails: {result.error}"
            return
        if result.error:
            advice = ". A cell sees only the set-up's names" * result.error.startswith("NameError")
            yield f"{slide}: {result.error}{advice}"


def run(decks: Sequence[Deck]) -> list[list[Result]]:
    """For each deck, the results of its set-up and of its code cells."""
    known = [_saved(deck) for deck in decks]
    due = [deck for deck, results in zip(decks, known, strict=True) if results is None]
    fresh = execute([cells_of(deck) for deck in due])
    for deck, results in zip(due, fresh, strict=True):
        if not any(result.error for result in results):
            saved = {"key": _key(deck), "results": [asdict(result) for result in results]}
            write_file(SAVED / f"{deck.id}.json", json.dumps(saved).encode())
    return [results or fresh.pop(0) for results in known]


def require_success(deck: Deck, results: Sequence[Result]) -> None:
    if found := list(failures(deck, results)):
        raise CourseError("\n  ".join([f"the deck {deck.id} does not run:", *found]))


@cache
def _censor() -> Censor:
    course = catalog.load()
    cells = [cell for lesson in course.lessons.values() for cell in lesson.cuda_exports]
    public = [cell.stub if isinstance(cell, Exercise) else cell for cell in cells]
    return Censor([e for e in course.exercises.values() if not e.withheld], "\n".join(public))


def blank_solutions(results: Sequence[Result]) -> None:
    """A report of ptxsim's lists a kernel's source, which may be a solution."""
    for result in results:
        for output in result.outputs:
            _censor().clear(output)
