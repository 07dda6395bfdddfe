"""The mutants that are allowed to pass, each with the reason why it is harmless."""

import tomllib
from pathlib import Path

from gpt2course.errors import CourseError

FILE = Path(__file__).with_name("survivors.toml")


def reasons() -> dict[tuple[str, str, str], str]:
    """By `Mutant.key`."""
    try:
        listed = {
            (exercise, entry["line"], entry["becomes"]): entry["reason"].strip()
            for exercise, entries in tomllib.loads(FILE.read_text(encoding="utf-8")).items()
            for entry in entries
        }
    except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError) as error:
        raise CourseError(
            f'{FILE}: each entry is [["EXERCISE"]] with a line, a becomes and a reason ({error})'
        ) from None
    return {key: reason for key, reason in listed.items() if reason}
