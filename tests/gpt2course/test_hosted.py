"""A notebook opened alone: its first cell, what it installs, and the answers that it carries."""

import shutil
import zipfile
from types import SimpleNamespace

import pytest

from gpt2course import hosted, layout
from gpt2course.authoring.instructor import lesson_notebook
from gpt2course.course import catalog
from gpt2course.course.notebook_files import code_cells, notebook_bytes
from gpt2course.course.repository import configured, installer
from gpt2course.course.student import student_notebook
from gpt2course.errors import CourseError
from gpt2course.grading.finding import find_notebook
from gpt2course.workspace import carrying
from gpt2course.workspace.merge import merge
from gpt2course.workspace.store import Workspace

PAGE = "book/A1/01_embeddings.md"
SOFTMAX, KERNEL = "A1.softmax", "A3.block_sum"


def with_address(root, url):
    (root / "_config.yml").write_text(f"repository: {{url: '{url}', branch: main}}")
    return configured(root)


@pytest.mark.parametrize("end", ["", "/", ".git"])
def test_colab_opens_the_students_notebook_from_github(tmp_path, end):
    address = with_address(tmp_path, f"https://github.com/OWNER/NAME{end}").colab("A1/02_mlp")
    assert address.endswith("/github/OWNER/NAME/blob/main/assignments/A1/02_mlp.ipynb")
    assert with_address(tmp_path, "https://example.org/OWNER/NAME").colab("A1/02_mlp") is None


@pytest.mark.parametrize("url", ["git@example.org:a/b", "example.org/a", "https://example.org/a b"])
def test_an_address_that_a_student_could_not_install_from_is_refused(tmp_path, url):
    with pytest.raises(CourseError, match="_config.yml: `repository` needs a `url`"):
        with_address(tmp_path, url)


def test_with_no_address_the_first_cell_says_what_to_do(tmp_path, monkeypatch):
    cell = installer(with_address(tmp_path, ""))
    exec(cell, {})
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ModuleNotFoundError, match="no address to fetch it from"):
        exec(cell, {})


def test_update_replaces_an_untouched_first_cell_and_the_grader_reads_an_edited_one(tmp_path):
    page = tmp_path / PAGE
    page.parent.mkdir(parents=True)
    shutil.copy(layout.ROOT / PAGE, page)
    before = student_notebook(lesson_notebook(page))
    with_address(tmp_path, "https://example.org/course")
    after = student_notebook(lesson_notebook(page))
    assert "git+https://example.org/course@main" in code_cells(after)[0]
    assert code_cells(merge(before, after).notebook) == code_cells(after)

    first = next(cell for cell in after["cells"] if "; setup(" in cell["source"])
    first["source"] = first["source"].replace('embeddings")', 'embeddings", carry="a.zip")')
    (tmp_path / "Untitled.ipynb").write_bytes(notebook_bytes(after | {"cells": [first]}))
    assert find_notebook(catalog.load().lesson("A1/01_embeddings"), tmp_path)


def test_the_hosts_torch_cupy_and_imported_packages_are_kept():
    needs = ["torch>=2.6", "numpy>=2", "numba>=0.61", "regex", "scipy", "nbgrader"]
    host = {"torch": "2.5", "cupy-cuda12x": "13.3", "numpy": "1.26", "numba": "0.60", "scipy": "1"}
    wanted, pins, unsuitable = hosted.plan(
        [*needs, "cupy-cuda13x; extra == 'gpu'"], host, {"numpy"}
    )
    assert wanted == ["numba>=0.61", "regex"]
    assert pins == ["cupy-cuda12x==13.3", "numpy==1.26", "torch==2.5"]
    assert [line.split()[0] for line in unsuitable] == ["torch", "numpy"]


@pytest.mark.parametrize(
    ("host", "wanted"),
    [
        ({}, "cuda-toolkit[crt,nvrtc]>=12.8"),
        (
            {"cupy-cuda12x": "14"},
            "nvrtc-cu12==12.* runtime-cu12==12.* cccl-cu12==12.* nvcc-cu12==12.*",
        ),
        (
            {"nvidia-cuda-nvrtc-cu12": "12.6.77", "nvidia-cuda-runtime-cu12": "12.6.77"},
            "cccl-cu12==12.6.* nvcc-cu12==12.6.*",
        ),
        (
            {
                "cupy-cuda13x": "14",
                "nvidia-cuda-nvrtc-cu12": "12.9",
                "nvidia-cuda-nvrtc": "13.0.88",
            },
            "runtime==13.0.* cccl==13.0.* crt==13.0.*",
        ),
    ],
)
def test_a_host_gets_no_nvrtc_or_header_of_another_cuda_than_its_own(host, wanted):
    found = hosted.plan(["cuda-toolkit[nvrtc,crt]>=12.8"], host, set())[0]
    assert " ".join(found).replace("nvidia-cuda-", "") == wanted


def test_a_failed_install_is_undone_so_that_the_cell_can_be_run_again(monkeypatch):
    calls, modules = [], {"gpt2course": None, "gpt2course.hosted": None, "numpy": None}
    failure = SimpleNamespace(returncode=1, stderr="no connection")
    monkeypatch.setattr(hosted, "_pip", lambda *arguments: calls.append(arguments[0]) or failure)
    monkeypatch.setattr(hosted, "_installed", dict)
    monkeypatch.setattr(hosted, "_imported", set)
    monkeypatch.setattr(hosted, "sys", SimpleNamespace(modules=modules))
    with pytest.raises(CourseError, match="no connection"):
        hosted.finish_installing()
    assert calls == ["install", "uninstall"] and list(modules) == ["numpy"]


def runtime(folder, answers):
    workspace = Workspace(folder)
    for id, source in answers.items():
        workspace.answer_path(id).parent.mkdir(parents=True, exist_ok=True)
        workspace.answer_path(id).write_text(source, encoding="utf-8")
    return workspace


def test_runtimes_that_share_a_zip_lose_nothing(tmp_path):
    zipped = tmp_path / "answers.zip"
    answers = {id: catalog.load().exercise(id).solution for id in (SOFTMAX, KERNEL)}
    carrying.exchange(runtime(tmp_path / "one", {SOFTMAX: answers[SOFTMAX]}), zipped)
    carrying.save(runtime(tmp_path / "two", {KERNEL: answers[KERNEL]}), zipped, [KERNEL])
    third = runtime(tmp_path / "three", {SOFTMAX: "def softmax(x): ..."})
    assert f"another {SOFTMAX}" in carrying.exchange(third, zipped)[0]
    assert third.answers() == answers
    with zipfile.ZipFile(next(third.root.glob("backups/*.zip"))) as backup:
        assert backup.read(f"{SOFTMAX}.py") == b"def softmax(x): ..."


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("drive/answers.zip", "mount that first"),
        ("work", "is a folder"),
        ("text.zip", "not a zip of answers"),
        ("photos.zip", "other files than answers"),
        ("cut.zip", "A1.softmax.py is damaged"),
    ],
)
def test_a_bad_place_for_answers_is_named_and_nothing_changes(tmp_path, name, said):
    workspace = runtime(tmp_path / "work", {SOFTMAX: "def softmax(x): ..."})
    (tmp_path / "text.zip").write_text("notes")
    for file, member in {"photos.zip": "cat.jpg", "cut.zip": f"{SOFTMAX}.py"}.items():
        with zipfile.ZipFile(tmp_path / file, "w") as archive:
            archive.writestr(member, "def softmax(")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(CourseError, match=said):
        carrying.exchange(workspace, tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
