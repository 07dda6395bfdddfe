"""An exercise cell as the author writes it, and the two forms that are made from it.

def relu(x: np.ndarray) -> np.ndarray:
    # BEGIN SOLUTION
    # TODO: zero the negative entries
    # HINT: np.maximum broadcasts
    return np.maximum(x, 0)
    # END SOLUTION

A `%%cuda` cell has the same lines after `//`, and may have several such regions.
"""

import re

from gpt2course.course.cuda_cells import is_cuda
from gpt2course.errors import CourseError

BEGIN = "BEGIN SOLUTION"
CUDA_PLACEHOLDER = 'assert(!"not written yet");'


def _comment(cell: str) -> str:
    return "//" if is_cuda(cell) else "#"


def _placeholder(cell: str) -> str:
    return CUDA_PLACEHOLDER if is_cuda(cell) else "raise NotImplementedError"


def _region_pattern(cell: str) -> re.Pattern[str]:
    """What matches each solution of this cell. Raises CourseError if one is not well formed."""
    mark = _comment(cell)
    pattern = re.compile(
        rf"^(?P<indent> +){mark} BEGIN SOLUTION\n"
        rf" +{mark} TODO: (?P<todo>.+)\n"
        rf" +{mark} HINT: (?P<hint>.+)\n"
        r"(?P<body>(?:.*\n)+?)"
        rf" +{mark} END SOLUTION$",
        re.MULTILINE,
    )
    count = len(pattern.findall(cell))
    allowed = count == 1 or (count > 1 and is_cuda(cell))
    if not allowed or {cell.count(BEGIN), cell.count("END SOLUTION")} != {count}:
        raise CourseError(
            f"an exercise needs these lines, {'in each region' if is_cuda(cell) else 'once'}: "
            f"'{mark} BEGIN SOLUTION', '{mark} TODO: ...', '{mark} HINT: ...', the solution, "
            f"'{mark} END SOLUTION'. This one has not:\n{cell}"
        )
    return pattern


def stub(cell: str, chapter: str) -> str:
    """What the student is given."""

    def prompt(region: re.Match[str]) -> str:
        lines = [
            f"{_comment(cell)} TODO ({chapter}) - {region['todo']}",
            f"{_comment(cell)} HINT: {region['hint']}",
            _placeholder(cell),
        ]
        return "\n".join(region["indent"] + line for line in lines)

    return _region_pattern(cell).sub(prompt, cell)


def solution(cell: str) -> str:
    """What goes into the reference library."""
    return _region_pattern(cell).sub(lambda region: region["body"].rstrip("\n"), cell)


def regions(cell: str) -> list[tuple[int, int]]:
    """Where in the cell each solution starts and stops."""
    return [region.span("body") for region in _region_pattern(cell).finditer(cell)]


def bodies(cell: str) -> list[str]:
    """The lines that the student is to write, for each region."""
    return [region["body"] for region in _region_pattern(cell).finditer(cell)]


def withhold(cell: str) -> str:
    """The cell as authored, but with the stub's placeholder for each solution."""

    def emptied(region: re.Match[str]) -> str:
        before, after = cell[region.start() : region.start("body")], region[0].rpartition("\n")[2]
        return f"{before}{region['indent']}{_placeholder(cell)}\n{after}"

    return _region_pattern(cell).sub(emptied, cell)


def is_withheld(cell: str) -> bool:
    return withhold(cell) == cell


def without_prompt(answer: str) -> str:
    """A student's answer, less the TODO and HINT lines if they were left in.

    In CUDA they become blank, so that a line of the library's file is that line of the cell.
    """
    mark = _comment(answer)
    prompt = re.compile(rf"^[ \t]*{mark} TODO \(\w+\) - .*\n(?:[ \t]*{mark} HINT: .*\n)?", re.M)
    return prompt.sub(lambda found: "\n" * found[0].count("\n") if is_cuda(answer) else "", answer)
