"""Launching the library's kernels on ptxsim, where a finding is an error."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import io
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpt2lib.cuda import sources

if TYPE_CHECKING:  # training on a GPU needs no ptxsim
    import ptxsim

_watchers: ContextVar[tuple[tuple[str | None, list[ptxsim.Report]], ...]]
_watchers = ContextVar("watchers", default=())


class KernelBug(RuntimeError):
    """ptxsim found a bug, so the numbers cannot be trusted. `.report` shows the source."""

    def __init__(self, report: ptxsim.Report) -> None:
        lines = report.source.split("\n")
        told = [f"{f}\n    {lines[f.line - 1].strip()}" for f in report.findings[:3]]
        super().__init__(f"in {report.name}:\n" + "\n".join(told))
        self.report = report


@contextlib.contextmanager
def watch(focus: str | None = None) -> Iterator[list[ptxsim.Report]]:
    """Collect the report of each simulated launch, with its findings, which then do not raise.

    A report counts the lines of the kernel's own file, or of `focus` if the kernel includes that.
    """
    reports: list[ptxsim.Report] = []
    token = _watchers.set((*_watchers.get(), (focus, reports)))
    try:
        yield reports
    finally:
        _watchers.reset(token)


@functools.cache
def _header_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="gpt2lib-headers-")


def _arranged(file: str, focus: str | None, options: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """A source that starts with `focus`, line for line, and options that supply the rest."""
    files = sources.needed(file)
    start = files.index(focus if focus in files else file)
    before = sources.joined(files[:start]).encode()
    header = Path(_header_folder().name, f"{hashlib.sha256(before).hexdigest()[:16]}.h")
    if not header.exists():
        header.write_bytes(before)
    source = "\n".join(sources.body(name) for name in files[start:])
    return source, (*options, f"--pre-include={header}")


@functools.lru_cache(maxsize=256)
def _kernel(
    source: str, name: str, options: tuple[str, ...], compiler: str | None
) -> ptxsim.Kernel:
    import ptxsim

    with contextlib.redirect_stderr(io.StringIO()):  # the cell has shown its warnings already
        return ptxsim.Kernel(source, name, options, compiler=compiler)


def simulate(
    name: str,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    args: tuple[Any, ...],
    shared_mem: int,
    options: tuple[str, ...],
) -> ptxsim.Report:
    watchers = _watchers.get()
    focus = next((focus for focus, _ in reversed(watchers) if focus), None)
    source, options = _arranged(f"{name}.cu", focus, options)
    kernel = _kernel(source, name, options, os.environ.get("PTXSIM_COMPILER"))
    kernel.max_dynamic_shared_size_bytes = shared_mem or None
    report = kernel(grid, block, args, shared_mem)
    if focus is None:  # show the cell as it was written, with its includes
        report = dataclasses.replace(report, source=sources.read(f"{name}.cu"))
    for _, reports in watchers:
        reports.append(report)
    if report.findings and not watchers:
        raise KernelBug(report)
    return report


def compile_warnings(file: str, **defines: int) -> list[tuple[int, str]]:
    """Compile a .cu or .cuh file: its warnings, each with its line. Raises ptxsim.CompileError."""
    from ptxsim.compiler import compile_to_ptx

    source, options = _arranged(file, None, [f"-D{k}={v}" for k, v in defines.items()])
    entry = Path(file).stem
    if file.endswith(".cuh"):
        entry = "no_kernel"
        source += f'\nextern "C" __global__ void {entry}() {{}}\n'
    lines = source.split("\n")

    def for_includers(line: int, message: str) -> bool:
        """A header's unindented constant is there for other files to use."""
        unused = "never referenced" in message or "unused" in message
        return (
            unused and file.endswith(".cuh") and not lines[line - 1].startswith((" ", "\t", "__"))
        )

    found = [(w.line, w.message) for w in compile_to_ptx(source, entry, options).warnings]
    return [(line, text) for line, text in found if line and not for_includers(line, text)]
