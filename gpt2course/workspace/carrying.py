"""A zip of passed answers, which takes a library to another machine or to Colab's next runtime."""

import io
import zipfile
import zlib
from pathlib import Path

from gpt2course.answers.moved import migrate
from gpt2course.course import catalog, cuda_cells
from gpt2course.course.statements import parse
from gpt2course.errors import CourseError
from gpt2lib.files import write_file
from gpt2lib.files import write_file
from gpt2course.workspace.commands import fill_stubs
from gpt2course.workspace.store import Workspace, read_answer, zipped


def _read(path: Path) -> dict[str, bytes]:
    if not path.parent.is_dir():  # making it would hide that a Drive is not mounted
        raise CourseError(f"{path.parent}: no such folder. If it is on a Drive, mount that first")
    if path.is_dir():
        raise CourseError(f"{path} is a folder: name a file, such as {path / 'answers.zip'}")
    if not path.exists():
        return {}
    content = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(content) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    except Exception as error:  # what a damaged zip raises depends on which byte it is
        raise CourseError(
            f"{path} is damaged, or is not a zip of answers ({error}): name another file"
        ) from None


def _answers(workspace: Workspace, path: Path, files: dict[str, bytes]) -> dict[str, str]:
    answers = {}
    for id, exercise in catalog.load().exercises.items():
        if (name := workspace.answer_path(id).name) not in files:
            continue
        try:
            answers[id] = migrate(read_answer(exercise, files[name]))
        except ValueError as error:
            raise CourseError(
                f"{path}: {name} is damaged ({error}), so none was loaded. Take it out of the zip"
            ) from None
    if files and not answers:
        raise CourseError(f"{path} holds other files than answers: name another file")
    return answers


def save(workspace: Workspace, path: Path, ids: list[str]) -> None:
    """Put these answers in the zip. The rest of it stays, since another runtime may share it."""
    mine = [workspace.answer_path(id) for id in ids]
    write_file(path, zipped(_read(path) | {file.name: file.read_bytes() for file in mine}))


def exchange(workspace: Workspace, path: Path) -> list[str]:
    """Give the workspace and the zip each other's answers. Where they differ, the zip's is used."""
    carried, mine = _answers(workspace, path, _read(path)), workspace.answers()
    lines = workspace.set_aside_damaged()
    if differing := [id for id in carried if mine.get(id, carried[id]) != carried[id]]:
        backup = workspace.back_up(
            {workspace.answer_path(id).name: mine[id].encode() for id in differing}
        )
        lines.append(f"The zip has another {', '.join(differing)}; this one is now in {backup}.")
    fill_stubs(workspace, {id: source for id, source in carried.items() if id not in mine})
    for id, source in carried.items():
        if source != mine.get(id):
            workspace.keep(id, source)
    save(workspace, path, [id for id in mine if id not in carried])
    return [*lines, f"Answers loaded from {path}: {len(carried)}. Each PASS is saved there."]
