"""The text of a `%%cuda NAME.cu` cell, which is one whole file of CUDA C++."""

import re

MAGIC = "%%cuda"
# What `export:cuda.kernels` names, and where in gpt2lib/ such cells go.
MODULE = "gpt2lib.cuda.kernels"
FOLDER = "cuda/kernels"

_MAGIC_LINE = re.compile(r"\s*%%cuda\b(.*)")
_FILE = re.compile(r"[A-Za-z_]\w*\.cuh?", re.ASCII)
_LITERAL_OR_COMMENT = re.compile(
    r'\bR"(\w*)\(.*?\)\1"'
    r'|"(?:\\.|[^"\\\n])*"'
    r"|'(?:\\.\w*|[^'\\\n])'"
    r"|(?P<comment>//[^\n]*|/\*.*?\*/)",
    re.DOTALL,
)
_FUNCTION = re.compile(
    r"\b__(?:global|device)__\b(?:__\w+__\s*\([^()]*\)|[^;{}()=])*?\b(?!__\w+__)(\w+)\s*\("
)


def is_cuda(cell: str) -> bool:
    """Whether the cell starts with the magic, be the file's name valid or not."""
    return _MAGIC_LINE.match(cell) is not None


def file_of(cell: str) -> str | None:
    """The "NAME.cu" or "NAME.cuh" on a CUDA cell's first line."""
    line = _MAGIC_LINE.match(cell)
    return line[1].strip() if line and _FILE.fullmatch(line[1].strip()) else None


def of_page(markdown: str) -> dict[str, str]:
    """A page's `%%cuda` cells, by the file that each is."""
    found = re.findall(r"^(%%cuda (\S+)\n.*?)^```$", markdown, re.MULTILINE | re.DOTALL)
    return {file: cell for cell, file in found}


def with_first_line(cell: str, first: str) -> str:
    """The cell with `first` in place of the magic. Every other line keeps its number."""
    text = cell.replace("\r\n", "\n").rstrip()
    magic = _MAGIC_LINE.match(text)
    rest = "\n" * magic[0].count("\n") + text[magic.end() :] if magic else f"\n{text}"
    return f"{first}{rest}\n"


def code_of(cell: str) -> str:
    """What the compiler reads: no magic, no comments, and continued lines joined."""
    text = re.sub(r"\\[ \t]*\n", "", with_first_line(cell, ""))
    return _LITERAL_OR_COMMENT.sub(lambda found: " " if found["comment"] else found[0], text)


def squeezed(cell: str) -> str:
    """Equal for two cells that differ only in comments and white space."""
    return "".join(code_of(cell).split())


def functions(cell: str) -> set[str]:
    """The names of the cell's kernels and device functions."""
    return set(_FUNCTION.findall(code_of(cell)))


def includes(cell: str) -> list[str]:
    """What follows each `#include`, with its quotes or angle brackets."""
    directives = re.findall(r"^\s*(?:#|%:)\s*(?:include|import|embed)(.*)", code_of(cell), re.M)
    return [directive.strip() for directive in directives]
