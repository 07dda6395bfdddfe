"""Results on disk, by a digest of the mutant and of all the code that might judge it."""

import hashlib
import json
from functools import cache
from pathlib import Path

from gpt2course.authoring.mutation import survivors
from gpt2course.authoring.mutation.bench import Result, checks_here
from gpt2course.authoring.mutation.mutants import Mutant
from gpt2course.course import uses
from gpt2lib.files import cache_folder, write_file


@cache
def _code() -> str:
    return uses.digest_of_all(but=survivors.FILE)


def _file(mutant: Mutant) -> Path:
    checks = [check.row.id for check in checks_here(mutant.exercise)]
    digest = hashlib.sha256(repr((mutant.source, checks, _code())).encode()).hexdigest()
    return cache_folder() / "mutants" / f"{digest}.json"


def recall(mutant: Mutant) -> Result | None:
    try:
        return Result(**json.loads(_file(mutant).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def remember(mutant: Mutant, result: Result) -> None:
    write_file(_file(mutant), json.dumps(result._asdict()).encode())
