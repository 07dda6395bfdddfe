"""`make book`'s way of running pages, on a book of tiny ones."""

import shutil
import subprocess
import sys

import pytest
import yaml

from gpt2course import layout
from gpt2course.authoring.withholding.outputs import executed
from gpt2course.website.running import code_digest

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
    config["execute"]["timeout"] = 60
    config["sphinx"]["config"] |= {"course_run_alone": ["timed"], "html_static_path": []}
    (tmp_path / "_config.yml").write_text(yaml.safe_dump(config))
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: timed\nchapters: [file: a, file: b]")
    write_page(tmp_path, "a", MEET.format("a", "b"))
    write_page(tmp_path, "b", MEET.format("b", "a"))
    write_page(tmp_path, "timed", "assert len(open('runs').read()) == 2\n1 / 0")
    status, said = build(tmp_path)
    assert status and "ZeroDivisionError" in said and "do not run: timed" in said

    write_page(tmp_path, "timed", "print(6 * 7)")
    status, said = build(tmp_path)
    assert status == 0, said
    assert len((tmp_path / "runs").read_text()) == 2
    assert executed(tmp_path, tmp_path / "timed.md", 60)[0]["outputs"][0]["text"] == "42\n"
    assert "Running" not in capsys.readouterr().out  # so `publish` took the build's outputs


def test_a_change_to_any_package_outdates_the_outputs(tmp_path):
    digests = [code_digest(tmp_path)]
    for name in (
        "gpt2lib/cuda/kernels/a.cu",
        "gpt2course/lessons/common/recorded/b.json",
        "ptxsim/c.py",
    ):
        (tmp_path / name).parent.mkdir(parents=True)
        for text in ("one", "two"):
            (tmp_path / name).write_text(text)
            digests.append(code_digest(tmp_path))
    assert len(set(digests)) == 7
    shutil.copytree(tmp_path / "gpt2lib", tmp_path / "ptxsim" / "__pycache__")
    assert code_digest(tmp_path) == digests[-1]
