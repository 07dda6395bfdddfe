"""A deck in JupyterLab: a trusted notebook in a scratch folder, for jupyterlab-slideshow."""

import importlib.util
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import nbformat
from nbformat import v4
from nbformat.sign import NotebookNotary

from gpt2course.course import catalog
from gpt2course.course.markdown import cuda_as_cpp
from gpt2course.errors import CourseError
from gpt2course.slides import running
from gpt2course.slides.deck import Deck
from gpt2course.slides.export import assets, notes
from gpt2course.slides.kernel import set_up_cell
from gpt2course.slides.running import Result
from gpt2course.templates import render
from gpt2course.workspace.lab import become_jupyterlab
from gpt2lib.files import write_file

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {
        "fetchNews": "false",
        "checkForUpdates": False,
    },
    # Every cell is drawn at once, since the last one holds the script that starts the deck.
    "@jupyterlab/notebook-extension/tracker": {
        "windowingMode": "none",
        "autoRenderMarkdownCells": True,
    },
}


def _controls(deck: Deck) -> Any:
    """A cell that is no slide. Its output styles the deck, starts it and listens for keys."""
    forms = {
        e.id: {"stub": e.stub, "solution": e.solution} for e in deck.exercises if not e.withheld
    }
    markup = str(render(__file__, notes=notes(deck), exercises=forms, assets=assets))
    metadata = {"slideshow": {"slide_type": "skip"}, "editable": False, "deletable": False}
    cell = v4.new_code_cell("# This cell's output holds the deck's keys.", metadata=metadata)
    cell.outputs = [v4.new_output("display_data", {"text/html": markup})]
    return cell


def notebook(deck: Deck, results: Sequence[Result], solutions: bool) -> Any:
    cells, remaining = [], iter(results)
    for slide in deck.slides:
        step = None
        for part in slide.parts:
            if part.kind == "prose":
                cell = v4.new_markdown_cell(cuda_as_cpp(part.text))
            elif part.exercise:
                solved = solutions and part.kind == "stub"
                cell = v4.new_code_cell(part.exercise.solution if solved else part.text)
            else:
                cell = v4.new_code_cell(set_up_cell(deck) if part.kind == "set-up" else part.text)
                cell.outputs = nbformat.from_dict(next(remaining).outputs)
            if part.step != step:  # a cell with no type goes with the one before
                cell.metadata["slideshow"] = {"slide_type": "fragment" if part.step else "slide"}
            step = part.step
            cell.metadata[catalog.METADATA] = {
                "slide": slide.number - 1,
                "step": step,
                "classes": part.classes,
                "exercise": part.exercise and part.exercise.id,
            }
            cells.append(cell)
    return v4.new_notebook(cells=[*cells, _controls(deck)], metadata={"kernelspec": _KERNEL})


def _filled_in(deck: Deck, solutions: bool) -> list[Result]:
    if solutions and (withheld := [e.id for e in deck.exercises if e.withheld]):
        raise CourseError(f"this package withholds the solution of {', '.join(withheld)}")
    (results,) = running.run([deck])
    if catalog.load().withheld:
        for failure in running.failures(deck, results):
            print(f"No output, as this package withholds solutions: {failure}", file=sys.stderr)
    else:
        running.require_success(deck, results)
    if not solutions:
        running.blank_solutions(results)
    return results


def present(deck: Deck, solutions: bool, jupyter_options: list[str]) -> NoReturn:
    if importlib.util.find_spec("jupyterlab_slideshow") is None:
        raise CourseError("presenting needs one more package: `pip install jupyterlab-slideshow`")
    made = notebook(deck, _filled_in(deck, solutions), solutions)
    scratch = Path(tempfile.mkdtemp(prefix="gpt2course-slides-")).resolve()
    path = scratch / "workspace" / f"{Path(deck.id).name}.ipynb"
    write_file(path, nbformat.writes(made).encode())

    # Trust, settings and the window's layout are this copy's own, so the user's stay as they are.
    trust = {"db_file": str(scratch / "trust.db"), "secret_file": str(scratch / "trust.key")}
    notary = NotebookNotary(**trust)
    notary.sign(nbformat.read(path, 4))
    notary.store.close()
    for name, values in _SETTINGS.items():
        write_file(
            scratch / "settings" / f"{name}.jupyterlab-settings", json.dumps(values).encode()
        )
    options = [
        *(f"--NotebookNotary.{name}={value}" for name, value in trust.items()),
        f"--ServerApp.root_dir={path.parent}",
        f"--LabApp.default_url=/lab/tree/{path.name}",
        f"--LabApp.user_settings_dir={scratch / 'settings'}",
        f"--LabApp.workspaces_dir={scratch / 'layouts'}",
        "--LabApp.extension_manager=readonly",  # the usual one asks PyPI what there is
        "--LabApp.expose_app_in_browser=True",
    ]
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # so that a cell gives what was filled in
    print(
        f"A scratch copy of {deck.id}: {path}\n"
        "Arrows step. Shift+Enter runs a cell. W opens the notes. S swaps a stub and its solution.",
        flush=True,
    )
    become_jupyterlab(path.parent, [*options, *jupyter_options])
