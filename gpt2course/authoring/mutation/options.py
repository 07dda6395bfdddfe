"""The options of `gpt2course mutate`. They stand apart, so that help loads nothing slow."""

import argparse
from collections.abc import Callable


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"{text} is less than {least}")
        return int(text)

    return number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def number(flag: str, least: int, default: int | None, help: str) -> None:
        parser.add_argument(flag, type=_at_least(least), default=default, metavar="N", help=help)

    parser.add_argument(
        "names", nargs="*", metavar="CHAPTER|ID", help="such as A0 or A1.softmax; default: all"
    )
    number("--seed", 0, 0, "chooses the mutants, or the solutions' ten seeds; default: 0")
    number("--per-exercise", 1, 15, "the most mutants of one exercise; default: 15")
    number("--sample", 1, None, "grade only so many of the chosen mutants, or of the checks")
    number("--jobs", 1, 1, "exercises graded at once; default: 1")
    parser.add_argument("--fresh", action="store_true", help="use no result of an earlier run")
    parser.add_argument(
        "--solutions", action="store_true", help="instead, grade the solutions on ten seeds"
    )


def run(args: argparse.Namespace) -> int:
    from gpt2course.authoring.mutation.command import mutate, try_solutions

    if args.solutions:
        return try_solutions(args.names, args.seed, args.sample, args.jobs)
    return mutate(args.names, args.seed, args.per_exercise, args.sample, args.jobs, args.fresh)
