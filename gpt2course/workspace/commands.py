"""`gpt2course start`, `update` and `reset`. Each returns the lines to print."""

from pathlib import Path

from gpt2course.course import catalog
from gpt2course import layout
from gpt2course.answers.extract import attempts
from gpt2course.course.catalog import Lesson
from gpt2course.errors import CourseError
from gpt2lib.files import write_file
from gpt2course.course.notebook_files import fingerprint, notebook_bytes, read_notebook
from gpt2lib.files import write_file
from gpt2course.workspace.merge import answer_cell, exercise_of, merge, released_cells
from gpt2course.workspace.store import STATE_FOLDER, Workspace

_RELOAD = "If a changed notebook is open in JupyterLab, choose File > Reload Notebook from Disk."


def default_root() -> Path | None:
    """The workspace that we are in; else ./workspace; else the checkout's workspace/."""
    here = Path.cwd()
    enclosing = (folder for folder in (here, *here.parents[:1]) if (folder / STATE_FOLDER).is_dir())
    named = [here / "workspace", *([layout.ROOT / "workspace"] if layout.IN_CHECKOUT else [])]
    fetched = (
        [here] if any((here / chapter).is_dir() for chapter in catalog.load().chapters) else []
    )
    return next(enclosing, None) or next((f for f in (*fetched, *named) if f.is_dir()), None)


def existing_root(given: Path | None) -> Path:
    root = given or default_root()
    if root is None:
        raise CourseError("there is no workspace here: `gpt2course start DIR` makes one")
    if not root.is_dir():
        raise CourseError(f"{root}: no such folder. `gpt2course start {root}` makes a workspace")
    return root


def _released(lesson: Lesson) -> Path:
    return layout.ASSIGNMENTS / f"{lesson.id}.ipynb"


def _mine(workspace: Workspace, lesson: Lesson) -> Path:
    """Where the student's copy is, or will be."""
    alone = workspace.root / f"{lesson.name}.ipynb"
    usual = workspace.root / f"{lesson.id}.ipynb"
    return alone if alone.exists() and not usual.exists() else usual


def _add_missing(workspace: Workspace) -> list[Lesson]:
    missing = [x for x in catalog.load().lessons.values() if not _mine(workspace, x).exists()]
    for lesson in missing:
        write_file(_mine(workspace, lesson), _released(lesson).read_bytes())
    return missing


def _outdated(workspace: Workspace) -> list[Lesson]:
    """Raises CourseError, before anything is changed, if a notebook cannot be read."""
    return [
        lesson
        for lesson in catalog.load().lessons.values()
        if (path := _mine(workspace, lesson)).exists()
        and released_cells(read_notebook(path)) != released_cells(read_notebook(_released(lesson)))
    ]


def start(root: Path) -> list[str]:
    """Make a workspace, or complete one. No notebook that is there is touched."""
    if root.exists() and not root.is_dir():
        raise CourseError(f"{root} is a file; a workspace is a folder")
    workspace = Workspace(root)
    added = _add_missing(workspace)
    lines = workspace.assemble()
    lines.append(f"Workspace: {workspace.root} ({len(added)} notebooks added)")
    try:
        if _outdated(workspace):
            lines.append("Some notebooks have corrections: `gpt2course update` brings them in.")
    except CourseError as error:
        lines.append(str(error))
    return lines


def update(root: Path) -> list[str]:
    """Bring in corrected and new notebooks, keeping the student's answers and cells."""
    workspace = Workspace(root)
    outdated = _outdated(workspace)
    lines = []
    if outdated:
        before = {f"{x.id}.ipynb": _mine(workspace, x).read_bytes() for x in outdated}
        lines.append(f"The notebooks as they were are in {workspace.back_up(before)}.")
    for lesson in outdated:
        path = _mine(workspace, lesson)
        merged = merge(read_notebook(path), read_notebook(_released(lesson)))
        write_file(path, notebook_bytes(merged.notebook))
        lines.append(f"Updated {lesson.id}.")
        lines += [
            f"  Your {id} is kept, but its stub has changed. If its check now fails, "
            f"`gpt2course reset {id}` shows the new one."
            for id in merged.changed_stubs
        ]
    lines += [f"Added {lesson.id}." for lesson in _add_missing(workspace)]
    lines += workspace.assemble()
    return [*lines, _RELOAD] if outdated else lines or ["Everything is up to date."]


def reset(root: Path, exercise_id: str) -> list[str]:
    """Put one exercise's stub back, after backing up the notebook."""
    workspace = Workspace(root)
    exercise = catalog.load().exercise(exercise_id)
    lesson = catalog.load().lesson_of(exercise_id)
    path = _mine(workspace, lesson)
    if not path.exists():
        raise CourseError(f"{path} does not exist; `gpt2course update` restores it")
    notebook, release = read_notebook(path), read_notebook(_released(lesson))
    stub = next(cell for cell in release["cells"] if exercise_of(cell) == exercise_id)
    cells = notebook["cells"]
    mine = answer_cell(cells, stub)
    if mine is not None and fingerprint(mine["source"]) == fingerprint(stub["source"]):
        return [f"{exercise_id} is already the stub."]

    backup = workspace.back_up({f"{lesson.id}.ipynb": path.read_bytes()})
    if mine is not None:
        cells[next(i for i, cell in enumerate(cells) if cell is mine)] = stub
    else:
        checks = (i for i, cell in enumerate(cells) if f'check("{exercise_id}")' in cell["source"])
        cells.insert(next(checks, len(cells)), stub)
    write_file(path, notebook_bytes(notebook))

    lines = [f"{exercise_id} is a stub again. The notebook as it was is in {backup}."]
    others = (cell["source"] for cell in cells if cell is not stub)
    if any(attempts(source, exercise.name, exercise.file) for source in others):
        lines.append(f"A cell that you added also defines {exercise.name}; it was left alone.")
    if exercise_id in workspace.answers():
        lines.append("Your gpt2lib keeps the version that passed, until a new one passes.")
    return [*lines, _RELOAD]
