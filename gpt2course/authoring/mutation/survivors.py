"""The mutants that are allowed to pass, each with the reason why it is harmless."""

import tomllib

from gpt2course import layout
from gpt2course.errors import CourseError

FILE = "survivors.toml"  # in a lesson's folder


def reasons() -> dict[tuple[str, str, str], str]:
    """By `Mutant.key`."""
    listed: dict[tuple[str, str, str], str] = {}
    for file in layout.LESSONS.glob(f"*/{FILE}"):
        try:
            listed |= {
                (exercise, entry["line"], entry["becomes"]): entry["reason"].strip()
                for exercise, entries in tomllib.loads(file.read_text(encoding="utf-8")).items()
                for entry in entries
            }
        except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError) as error:
            raise CourseError(
                f'{file}: each entry is [["EXERCISE"]] with a line, a becomes and a reason '
                f"({error})"
            ) from None
    return {key: reason for key, reason in listed.items() if reason}
