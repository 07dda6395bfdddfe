"""Damage, full disks and moved folders: one plain message each, and nothing lost."""

import contextlib
import errno
import os
import zipfile

import pytest

from gpt2course import cli
from gpt2course.answers.errors import Unreadable
from gpt2course.answers.extract import extract
from gpt2course.course import catalog
from gpt2course.errors import CourseError
from gpt2course.workspace import carrying
from gpt2course.workspace.commands import default_root, start, update
from gpt2course.workspace.store import Workspace, workspace_around, zipped

COURSE = catalog.load()
SOFTMAX, KERNEL = COURSE.exercise("A1.softmax"), COURSE.exercise("A3.block_sum")


def conflict(text):
    return f"<<<<<<< HEAD\n{text}\n=======\n{text}\n>>>>>>> origin/main\n"


DAMAGE = {
    "empty": lambda exercise: "",
    "zeros": lambda exercise: "\0" * 99,
    "a comment": lambda exercise: "# x",
    "the stub": lambda exercise: exercise.stub,
    "a conflict": lambda exercise: conflict(exercise.solution),
}


@pytest.mark.parametrize("exercise", [SOFTMAX, KERNEL], ids=lambda e: e.id)
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_answer_has_not_passed(tmp_path, exercise, damage):
    workspace = Workspace(tmp_path)
    workspace.answer_path(exercise.id).parent.mkdir(parents=True)
    workspace.answer_path(exercise.id).write_text(DAMAGE[damage](exercise))
    assert workspace.answers() == {}


def test_an_answer_cut_at_a_line_is_set_aside_and_can_be_passed_again(tmp_path):
    workspace, cut = Workspace(tmp_path), SOFTMAX.solution.rpartition("\n")[0]
    compile(cut, "still valid", "exec")
    workspace.keep(SOFTMAX.id, SOFTMAX.solution)
    workspace.answer_path(SOFTMAX.id).write_text(SOFTMAX.solution, "utf-8-sig", newline="\r\n")
    assert SOFTMAX.id in workspace.answers()

    workspace.answer_path(SOFTMAX.id).write_text(cut)
    (said,) = workspace.assemble()
    assert "damaged" in said and SOFTMAX.id in (workspace.library / "borrowed.txt").read_text()
    (backup,) = tmp_path.glob("backups/*")
    assert zipfile.ZipFile(backup).read("A1.softmax.py").decode() == cut
    assert workspace.install(SOFTMAX.id, SOFTMAX.solution) == []
    assert SOFTMAX.id in workspace.answers()


def test_conflict_markers_are_named_in_a_notebook_or_cell_and_mended_in_the_library(workspace):
    notebook, module = workspace / "A1/02_mlp.ipynb", workspace / "gpt2lib/files.py"
    notebook.write_text(conflict(notebook.read_text()))
    module.write_text(conflict("x = 1"))
    with pytest.raises(CourseError, match="02_mlp.ipynb.*merge conflict in it, at line 1"):
        update(workspace)
    assert "merge conflict" in "".join(start(workspace, updating=True))
    assert "<<<<<<<" not in module.read_text()
    with pytest.raises(Unreadable, match="merge conflict"):
        extract(SOFTMAX, COURSE.lesson_of(SOFTMAX.id), [conflict(SOFTMAX.solution)])


def test_a_zip_with_any_byte_wrong_gives_its_answer_or_a_message(tmp_path):
    answer, path = b"def softmax(x): return x", tmp_path / "answers.zip"
    whole = zipped({"A1.softmax.py": answer})
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + b"\xff" + whole[place + 1 :])
        with contextlib.suppress(CourseError):
            assert list(carrying._read(path).values()) in ([answer], [])


@pytest.mark.parametrize(("code", "said"), [(errno.ENOSPC, "is full"), (errno.EROFS, "read-only")])
def test_a_disk_that_refuses_is_named_and_nothing_changes(
    workspace, write_answer, monkeypatch, capsys, code, said
):
    def refuse(descriptor):
        raise OSError(code, os.strerror(code))

    path = write_answer(workspace, SOFTMAX.id)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", refuse)
    assert cli.main(["reset", SOFTMAX.id, "--workspace", str(workspace)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line and str(workspace) in line
    assert path.read_bytes() == before and not list(workspace.glob("backups/*"))


def test_the_workspace_is_found_from_any_depth_but_not_above_a_shared_folder(tmp_path, monkeypatch):
    deep = tmp_path / "runs" / "first" / "A1"
    deep.mkdir(parents=True)
    (tmp_path / ".gpt2course").mkdir()
    monkeypatch.chdir(deep)
    assert default_root() == workspace_around(deep) == tmp_path
    tmp_path.chmod(0o1777)
    assert workspace_around(deep) == deep.parent
