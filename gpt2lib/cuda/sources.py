"""Finding a kernel's source, and the files that it includes."""

import importlib.util
import os
import re
from pathlib import Path

from gpt2lib.withheld import Needs

KERNELS = Path(__file__).resolve().parent / "kernels"
# Names a folder that is searched before the library. A notebook's %%cuda cells are kept there.
DRAFTS = "GPT2LIB_KERNEL_DRAFTS"

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"(\w+\.cuh?)".*$', re.MULTILINE)
_WITHHELD = re.compile(r"// .* Withheld: (\S+)")


def read(file: str) -> str:
    drafts = os.environ.get(DRAFTS)
    for folder in [Path(drafts), KERNELS] if drafts else [KERNELS]:
        if (folder / file).is_file():
            return (folder / file).read_text(encoding="utf-8")
    raise FileNotFoundError(
        f"there is no {file} in {KERNELS}. If it is a notebook's cell, run that cell first"
    )


def file_of(kernel: str) -> str:
    """NAME.cu for the kernel NAME or NAME<4>, unless only another of a notebook's cells has it."""
    name = kernel.partition("<")[0].rpartition("::")[2].strip()
    drafts = os.environ.get(DRAFTS)
    cells = sorted(path.name for path in Path(drafts).glob("*.cu")) if drafts else []
    heading = re.compile(rf"^[^/\n]*__global__[^;{{]*?\b{re.escape(name)}\s*\(", re.MULTILINE)
    holders = [] if f"{name}.cu" in cells else [c for c in cells if heading.search(read(c))]
    if len(holders) > 1:
        raise ValueError(f"{' and '.join(holders)} each have a kernel called {name}: rename one")
    return holders[0] if holders else f"{name}.cu"


def needed(file: str) -> list[str]:
    """The files that this one includes, however indirectly, each after its own; then itself."""
    order: list[str] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for included in _INCLUDE.findall(read(name)):
                visit(included)
            order.append(name)

    visit(file)
    return order


def require_written(file: str) -> None:
    """Raise Needs if this file, or one that it includes, only holds a withheld exercise's place."""
    for name in needed(file):
        if mark := _WITHHELD.match(read(name)):
            raise Needs(mark[1])


def body(file: str) -> str:
    """The file with its `#include "..."` lines left blank, so that the rest keep their numbers."""
    return _INCLUDE.sub("", re.sub(r"\A%%.*", "", read(file)))


def joined(files: list[str]) -> str:
    """One text, in which a compiler still reports each file's own name and lines."""
    return "".join(f'#line 1 "{file}"\n{body(file)}\n' for file in files)


def nvrtc_options() -> tuple[str, ...]:
    """NVRTC has no C headers, and so no INFINITY. ptxsim supplies them, for a GPU too.

    A student's library holds a copy, so that it trains where the course is not installed.
    """
    headers = KERNELS.parent / "include"
    if not headers.is_dir() and (ptxsim := importlib.util.find_spec("ptxsim")) and ptxsim.origin:
        headers = Path(ptxsim.origin).parent / "compiler" / "include" / "common"
    return ("-std=c++17", "-lineinfo", f"-I{headers}", "--pre-include=ptxsim_prelude.h")
