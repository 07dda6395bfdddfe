"""Reading a notebook file as people save them, and writing one the same way every time."""

import hashlib
import json
import re
from typing import Any, Protocol

from gpt2course.course.catalog import METADATA, cell_text
from gpt2course.errors import CourseError

Notebook = dict[str, Any]
Cell = dict[str, Any]

_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)


class Readable(Protocol):
    """A path, or a file inside a zip."""

    def read_bytes(self) -> bytes: ...


def conflict_in(text: str) -> str | None:
    """If git has left both sides of a merge in this text, the words that say so."""
    found = _CONFLICT.search(text)
    line = text.count("\n", 0, found.start()) + 1 if found else None
    return f"git has left a merge conflict in it, at line {line}" if found else None


def _mend_metadata(owner: Notebook | Cell) -> None:
    metadata = owner["metadata"] = owner.get("metadata") or {}
    for key in ("nbgrader", METADATA):
        if not isinstance(metadata.get(key, {}), dict):
            del metadata[key]


def read_notebook(path: Readable) -> Notebook:
    """The notebook, with each cell's source as one string that has Unix line ends."""
    content = path.read_bytes()
    try:
        if not content.strip():
            raise ValueError("the file is empty")
        if conflict := conflict_in(content.decode(errors="replace")):
            raise ValueError(f"{conflict}; `git checkout --ours` or `--theirs` keeps one side")
        if content.lstrip().startswith((b"<", b"%PDF")):
            raise ValueError("it is a web page or a PDF")
        notebook = json.loads(content)  # takes a BOM, and UTF-16 too
        if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
            raise ValueError("it has no list of cells")
        _mend_metadata(notebook)
        for cell in notebook["cells"]:
            text = cell_text(cell) if cell.get("source") else ""
            # Half a surrogate pair is valid JSON, but cannot be written as UTF-8.
            cell["source"] = text.encode(errors="replace").decode().replace("\r\n", "\n")
            _mend_metadata(cell)
            cell.setdefault("cell_type", "raw")
    except json.JSONDecodeError as error:
        reason = f"it is cut short, or is not JSON: line {error.lineno}"
        raise CourseError(f"{path}: not a readable notebook ({reason})") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CourseError(f"{path}: not a readable notebook ({error})") from None
    return notebook


def notebook_bytes(notebook: Notebook) -> bytes:
    """Laid out as Jupyter saves it: a line of source on each line of the file, for grep."""
    cells = [{**c, "source": cell_text(c).splitlines(keepends=True)} for c in notebook["cells"]]
    text = json.dumps({**notebook, "cells": cells}, indent=1, sort_keys=True, ensure_ascii=False)
    return f"{text}\n".encode()


def code_cells(notebook: Notebook) -> list[str]:
    return [cell_text(cell) for cell in notebook["cells"] if cell["cell_type"] == "code"]


def fingerprint(source: str) -> str:
    """Recognises a cell's text. A notebook lists those of its cells as they were released."""
    return hashlib.sha256(source.strip().encode()).hexdigest()[:12]
