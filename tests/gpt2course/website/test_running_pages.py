"""`make book`'s way of running pages, on a book of tiny ones."""

import os
import subprocess
import sys

import nbformat
import pytest
import yaml

from gpt2course import layout
from gpt2course.authoring.withholding.outputs import executed
from gpt2course.course import uses

HEAD = (layout.ROOT / "book/A1/01_embeddings.md").read_text().partition("modules:")[0] + "---\n"
# Each of the pair waits for the other, so one after the other they would time out.
MEET = """import pathlib, time
pathlib.Path("{0}.started").touch()
while not pathlib.Path("{1}.started").exists(): time.sleep(0.05)
with open("runs", "a") as runs: runs.write("{0}")"""


def write_page(root, name, code):
    (root / f"{name}.md").write_text(
        f"{HEAD}\n# {name}\n\n```{{code-cell}} ipython3\n{code}\n```\n"
    )


def build(root):
    main = "from jupyter_book.cli.main import main; main()"
    command = [sys.executable, "-c", main, "build", root, "-W", "--keep-going"]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.slow
def test_pages_run_in_pairs_or_alone_and_a_failure_fails_the_build(tmp_path, capsys):
    config = yaml.safe_load((layout.ROOT / "_config.yml").read_bytes())
    config["execute"]["timeout"] = 300
    del config["html"]["favicon"]
    config["sphinx"]["config"] |= {"course_run_alone": ["timed"], "html_static_path": []}
    (tmp_path / "_config.yml").write_text(yaml.safe_dump(config))
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: timed\nchapters: [file: a, file: b]")
    write_page(tmp_path, "a", MEET.format("a", "b"))
    write_page(tmp_path, "b", MEET.format("b", "a"))
    write_page(tmp_path, "timed", "assert len(open('runs').read()) == 2\n1 / 0")
    status, said = build(tmp_path)
    assert status and "ZeroDivisionError" in said and "do not run: timed" in said

    write_page(tmp_path, "timed", "import gpt2course.errors\nprint(6 * 7)")
    status, said = build(tmp_path)
    assert status == 0, said
    assert len((tmp_path / "runs").read_text()) == 2
    assert executed(tmp_path, tmp_path / "timed.md", 60)[0]["outputs"][0]["text"] == "42\n"
    assert "Running" not in capsys.readouterr().out  # so `publish` took the build's outputs
    assert ">42\n" in (tmp_path / "_build" / "html" / "timed.html").read_text()

    saved = tmp_path / "_build" / "pages" / "timed.ipynb"
    notebook = nbformat.read(saved, 4)
    notebook.metadata.uses["gpt2course/errors.py"] += " before a change"
    nbformat.write(notebook, saved)
    executed(tmp_path, tmp_path / "timed.md", 60)
    assert "Running" in capsys.readouterr().out


def test_a_run_depends_on_what_it_and_its_children_use_and_on_nothing_else(tmp_path, monkeypatch):
    child = "import gpt2course.lessons.a1_mlp.mistakes"
    code = f"""
import subprocess, sys
from gpt2course.notebook import setup
setup("A1/02_mlp")
import gpt2lib.config
open({str(layout.C_HEADERS / "math.h")!r})
subprocess.run([sys.executable, "-c", {child!r}], check=True)
"""
    environment = os.environ | uses.environment(tmp_path / "log")
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    used = uses.logged(tmp_path / "log")
    mistakes = "gpt2course/lessons/a1_mlp/mistakes.py"
    assert {mistakes, "gpt2lib/config.py", "ptxsim/compiler/nvrtc.py"} <= used.keys()
    unused = ("gpt2lib/train", "gpt2lib/cuda/kernels", "gpt2course/lessons/a2", "gpt2course/web")
    assert [name for name in used if name.startswith(unused)] == []
    assert uses.unchanged(used) and not uses.unchanged(used | {mistakes: "as it was"})
    monkeypatch.setenv("PTXSIM_COMPILER", "another")
    assert not uses.unchanged(used)
