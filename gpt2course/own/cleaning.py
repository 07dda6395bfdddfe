"""What --clean and --min-line take out of an entry's lines. `removed` counts it, by its name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

# Colour codes, control characters, soft hyphens, zero-width spaces and byte-order marks.
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\ufeff]")
_HEADING = re.compile(r"=.*=|#{1,6} .*")
_RULE = re.compile(r"([=~^*-])\1{2,}")
_CITATION = re.compile(
    r" ?\[ ?(?:\d{1,3}(?: ?[,–-] ?\d{1,3})*|[a-z]|(?:note|nb) \d+|edit"
    r"|[a-z ]{1,30} needed|(?:by whom|who|when|where|which|why)\?) ?\]"
)


def _tidy(line: str, removed: Counter[str]) -> str:
    line = line.removesuffix("\n")
    if not line.isprintable():
        line, count = _INVISIBLE.subn("", line)
        removed["invisible characters"] += count
    spaced = " ".join(line.split())
    removed["spaces and tabs"] += len(line) - len(spaced)
    line, count = _CITATION.subn("", spaced) if "[" in spaced else (spaced, 0)
    removed["citations"] += count
    return unicodedata.normalize("NFC", line.strip())


def clean_lines(lines: Iterable[str], removed: Counter[str]) -> Iterator[str]:
    """Without headings, citations and blank lines, and with single spaces between words."""
    above = ""  # held back, in case the next line underlines it
    for line in (_tidy(line, removed) for line in lines):
        if not line:
            removed["blank lines"] += 1
        elif _RULE.fullmatch(line):
            underlines = len(above) == len(line)
            removed["headings" if underlines else "rules"] += 1
            above = "" if underlines else above
        elif _HEADING.fullmatch(line):
            removed["headings"] += 1
        else:
            if above:
                yield above + "\n"
            above = line
    if above:
        yield above + "\n"


def long_lines(lines: Iterable[str], shortest: int, removed: Counter[str]) -> Iterator[str]:
    for line in lines:
        if len(line.removesuffix("\n")) >= shortest:
            yield line
        else:
            removed["short lines"] += 1
