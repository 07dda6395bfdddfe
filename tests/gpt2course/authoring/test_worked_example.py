"""docs/authoring.md, followed word for word in a copy of the course."""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from gpt2course import layout

COPIED = ("book", "source", "assignments", "gpt2course", "gpt2lib", "ptxsim", "tests")


def blocks():
    """Each fenced block, with the paragraph that introduces it."""
    tokens = MarkdownIt().parse((layout.ROOT / "docs/authoring.md").read_text(encoding="utf-8"))
    with_text = [token for token in tokens if token.content]
    return [(a.content, b) for a, b in itertools.pairwise(with_text) if b.type == "fence"]


def run(command, root):
    environment = os.environ | {"PYTHONPATH": str(root), "GPT2COURSE_CACHE": str(root / "cache")}
    words = [sys.executable, "-m", *shlex.split(command)]
    done = subprocess.run(words, cwd=root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_worked_example_adds_an_exercise_and_a_chapter(tmp_path):
    for name in COPIED:
        shutil.copytree(layout.ROOT / name, tmp_path / name)
    for file in filter(os.path.isfile, layout.ROOT.iterdir()):
        shutil.copy(file, tmp_path)
    for paragraph, block in blocks():
        if block.info == "console":
            for step in block.content.split("$ ")[1:]:
                command, _, shown = step.strip().partition("\n")
                assert shown and shown in run(command, tmp_path)
        else:
            path = tmp_path / re.search(r"`([^`]+)`:$", paragraph)[1]
            path.parent.mkdir(exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.write("\n" * bool(file.tell()) + block.content)
    released = (tmp_path / "assignments/B1/01_relu.ipynb").read_text(encoding="utf-8")
    assert "TODO (B1)" in released and "np.maximum" not in released
