"""A page's outputs: those of its last run, until its cells or a file that they used has changed."""

import os
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

from gpt2course.course import uses
from gpt2course.errors import CourseError
from gpt2lib.files import write_file


def _code_cells(notebook: Any) -> list[Any]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _code(notebook: Any) -> list[tuple[str, list[str]]]:
    return [(cell.source.strip(), cell.metadata.get("tags", [])) for cell in _code_cells(notebook)]


def saved(root: Path, page: Path) -> Path:
    return root / "_build" / "pages" / page.relative_to(root).with_suffix(".ipynb")


def restore(root: Path, page: Path, notebook: Any) -> bool:
    """Give the notebook the outputs of the page's last run, if they still hold."""
    try:
        earlier = nbformat.read(saved(root, page), 4)
    except (OSError, ValueError):
        return False
    if _code(earlier) != _code(notebook) or not uses.unchanged(earlier.metadata.pop("uses", {})):
        return False
    for cell, ran in zip(_code_cells(notebook), _code_cells(earlier), strict=True):
        cell.outputs, cell.execution_count = ran.outputs, ran.execution_count
    notebook.metadata = earlier.metadata | notebook.metadata
    return True


def run(root: Path, page: Path, notebook: Any, seconds: int, threads: int | None = None) -> None:
    """Run the page's notebook, with so many seconds for each cell, and save its outputs."""
    # Two pools of threads that each spin on every core are slower than one after the other.
    limits = {f"{name}_NUM_THREADS": str(threads) for name in ("OMP", "OPENBLAS") if threads}
    where = {"metadata": {"path": page.parent}}
    client = NotebookClient(notebook, timeout=seconds, record_timing=False, resources=where)
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "uses")
        try:
            client.execute(env=os.environ | limits | uses.environment(log))
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            raise CourseError(f"{page} does not run: {error}") from None
        metadata = notebook.metadata | {"uses": uses.logged(log)}
    ran = nbformat.from_dict(notebook | {"metadata": metadata})
    write_file(saved(root, page), nbformat.writes(ran).encode())
