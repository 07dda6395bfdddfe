"""`python -m gpt2course.slides.worker FOLDER…`: runs the cells in each folder's cells.json.

It imports what all decks need, and then forks for each, which saves a kernel's start every time.
"""

import contextlib
import importlib
import io
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from gpt2course import pool
from gpt2course.course import catalog, uses
from gpt2course.slides import labels

CELLS, RESULTS, USES = "cells.json", "results.json", "uses"
# Neither gpt2lib, which comes from the deck's workspace, nor what would make a scratch folder.
_WARM = (
    "gpt2course.checking.judge",
    "gpt2course.lessons.common.diagram",
    "gpt2course.live",
    "matplotlib.backends.backend_agg",
)
_AT_ONCE = 2
_PATIENCE_SECONDS = 600
_SHOWN = ("text/html", "text/plain")

_outputs: list[dict[str, Any]] = []
_illegible: list[str] = []


def _show(data: dict[str, Any]) -> None:
    shown = {kind: data[kind] for kind in _SHOWN if kind in data}
    _outputs.append({"output_type": "display_data", "data": shown, "metadata": {}})


class _Stream(io.StringIO):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self._kind = kind

    def write(self, text: str) -> int:
        if _outputs and _outputs[-1].get("name") == self._kind:
            _outputs[-1]["text"] += text
        elif text:
            _outputs.append({"output_type": "stream", "name": self._kind, "text": text})
        return len(text)


class _Result(DisplayHook):
    def write_output_prompt(self) -> None:
        """A slide has no `Out[1]:`."""

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        _show(format_dict)


class _Display(DisplayPublisher):
    def publish(self, data: Any, *args: Any, **kwargs: Any) -> None:
        _show(data)


class _Shell(InteractiveShell):
    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        """The error is reported apart from the outputs."""

    showsyntaxerror = showtraceback


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def _run(shell: InteractiveShell, text: str) -> dict[str, Any]:
    _outputs.clear()
    _illegible.clear()
    start = _cpu_seconds()
    with (
        contextlib.redirect_stdout(_Stream("stdout")),
        contextlib.redirect_stderr(_Stream("stderr")),
    ):
        result = shell.run_cell(text, store_history=True)
    error = result.error_before_exec or result.error_in_exec
    return {
        "outputs": list(_outputs),
        "seconds": _cpu_seconds() - start,
        "error": f"{type(error).__name__}: {error}" if error else "",
        "illegible": list(_illegible),
    }


def _run_deck(_: None, folder: Path) -> None:
    """The first cell is the set-up. Each later one starts with just the names that it left."""
    signal.alarm(_PATIENCE_SECONDS)
    os.environ[uses.LOG_SETTING] = str(shutil.copy(os.environ[uses.LOG_SETTING], folder / USES))
    for name in ("workspace", "temporary", "ipython"):
        (folder / name).mkdir()
    os.chdir(folder / "workspace")
    tempfile.tempdir = os.environ["TMPDIR"] = str(folder / "temporary")
    shell = _Shell.instance(
        config=Config({"HistoryManager": {"enabled": False}}),
        ipython_dir=str(folder / "ipython"),
        displayhook_class=_Result,
        display_pub_class=_Display,
    )
    set_up, *cells = json.loads((folder / CELLS).read_bytes())
    results = [_run(shell, set_up)]
    names, prepared = shell.user_ns, dict(shell.user_ns)
    for text in cells:
        results.append(_run(shell, text))
        rebound = [n for n, value in prepared.items() if names.get(n) is not value and n[0] != "_"]
        results[-1]["rebound"] = rebound
        names.clear()
        names.update(prepared)
    (folder / RESULTS).write_text(json.dumps(results), encoding="utf-8")


def main(folders: list[Path]) -> None:
    for module in _WARM:
        importlib.import_module(module)
    catalog.load()
    labels.watch(_illegible)
    decks = pool.each(
        _run_deck, contextlib.nullcontext, folders, _AT_ONCE, spoils=lambda _: True, start="fork"
    )
    list(decks)  # each leaves its results in its folder


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
