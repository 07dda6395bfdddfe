"""The course, installed outside the checkout."""

import os
import site
import subprocess
import sys

import pytest

from gpt2course import layout
from gpt2course.course import catalog
from gpt2course.course.notebook_files import code_cells, notebook_bytes, read_notebook
from gpt2course.course.repository import Repository, installer

pytestmark = pytest.mark.slow

# Each is older than the course asks for. Only the last may be replaced.
HOST = {"torch": "2.5.0", "cupy_cuda12x": "13.3.0", "ipywidgets": "7.7.1", "tqdm": "4.0.0"}
SETUP = 'from gpt2course.notebook import check, setup\nsetup("A1/01_embeddings", carry={!r})'
EXECUTE = """
import importlib, nbclient, nbformat
notebook = nbformat.read("01_embeddings.ipynb", 4)
nbclient.NotebookClient(notebook).execute()
importlib.invalidate_caches()
print(importlib.import_module("gpt2course").__file__)
"""
SIMULATE = r"""
import ptxsim
source = '#include <cmath>\n__global__ void k() { printf("%g\\n", sqrtf(threadIdx.x + 9)); }'
for compiler in (None, "clang"):
    ptxsim.Kernel(source, "k", compiler=compiler)((1,), (1,), ())
"""


def output_of(*command, cwd, status=0):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def wheel(python, folder):
    """By way of the source distribution, so that it too is shown to be whole."""
    output_of(sys.executable, "-m", "build", "--outdir", folder, layout.ROOT, cwd=folder)
    output_of(python, "-m", "pip", "install", "--no-deps", next(folder.glob("*.whl")), cwd=folder)
    return None


def first_cell(python, folder):
    """Nothing is installed: the notebook does it from git, on a host with packages of its own."""
    (packages,) = folder.glob("venv/lib/*/site-packages")
    for name, version in HOST.items():
        record = packages / f"{name}-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}")
        (record / "RECORD").write_text(f"{record.name}/METADATA,,\n{record.name}/RECORD,,")
    commit = output_of("git", "rev-parse", "HEAD", cwd=layout.ROOT).strip()
    return Repository(layout.ROOT.as_uri(), commit)


@pytest.mark.sample(1)
@pytest.mark.parametrize("origin", [wheel, first_cell])
def test_the_notebooks_start_grade_and_ptxsim_work(origin, tmp_path):
    venv, work, carried = tmp_path / "venv", tmp_path / "work", tmp_path / "answers.zip"
    output_of(sys.executable, "-m", "venv", "--without-pip", venv, cwd=tmp_path)
    python, command = venv / "bin" / "python", venv / "bin" / "gpt2course"
    # This environment lends its third-party packages, but not its link to the checkout.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "lent.pth").write_text("\n".join(site.getsitepackages()))
    repository = origin(python, tmp_path)

    lesson = catalog.load().lesson("A1/01_embeddings")
    notebook = read_notebook(layout.ASSIGNMENTS / f"{lesson.id}.ipynb")
    solved = {exercise.id for exercise in lesson.exercises}
    setup = SETUP.format(str(carried))
    edits = {e.stub: e.solution for e in lesson.exercises}
    first, second, *_ = code_cells(notebook)
    edits |= {first: installer(repository), second: f"{second}\n{setup}"}
    for cell in notebook["cells"]:
        cell["source"] = edits.get(cell["source"], cell["source"])
    path = work / f"{lesson.id}.ipynb"
    path.parent.mkdir(parents=True)
    path.write_bytes(notebook_bytes(notebook))

    assert output_of(python, "-c", EXECUTE, cwd=path.parent).startswith(str(packages))
    assert "A1/03_attention" in output_of(command, "slides", cwd=tmp_path)
    if repository:
        found = dict(p.stem.split("-") for p in packages.glob("*.dist-info"))
        compiler = {f"nvidia_cuda_{part}_cu12" for part in ("cccl", "nvcc", "nvrtc", "runtime")}
        assert found.keys() == {*HOST, *compiler, "gpt2course"}  # of the CUDA that its CuPy has
        assert [name for name in HOST if found[name] != HOST[name]] == ["tqdm"]
    assert solved.isdisjoint((work / "gpt2lib" / "borrowed.txt").read_text().split())
    output_of(command, "start", work, cwd=tmp_path)
    table = " ".join(output_of(command, "grade", "A1", cwd=work, status=1).split())
    assert "A1 subtotal 20 / 100" in table
    assert output_of(python, "-c", SIMULATE, cwd=work) == "3\n3\n"

    (next_runtime := tmp_path / "next").mkdir()
    output_of(python, "-c", setup, cwd=next_runtime)
    assert solved.isdisjoint((next_runtime / "gpt2lib" / "borrowed.txt").read_text().split())
