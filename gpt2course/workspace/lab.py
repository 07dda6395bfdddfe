"""`gpt2course lab`: JupyterLab on a workspace."""

import hashlib
import os
import sys
from pathlib import Path
from typing import NoReturn

import platformdirs

from gpt2course.course import catalog
from gpt2course import layout
from gpt2course.workspace.commands import default_root, start


def open_lab(given: Path | None, jupyter_options: list[str]) -> NoReturn:
    root = (given or default_root() or Path("workspace")).resolve()
    print("\n".join(start(root, updating=True)), flush=True)
    options = [
        f"--ServerApp.root_dir={root}",
        "--ContentsManager.checkpoints_class=gpt2course.workspace.checkpoints.Checkpoints",
    ]
    if not (root / ".gpt2course" / "answers").exists():  # later, Lab restores what was open
        options.append(f"--LabApp.default_url=/lab/tree/{next(iter(catalog.load().lessons))}.ipynb")
    become_jupyterlab(root, [*options, *jupyter_options])


def become_jupyterlab(root: Path, options: list[str]) -> NoReturn:
    options = [f"--LabApp.extra_labextensions_path={Path(__file__).with_name('labextensions')}", *options]
    if os.geteuid() == 0:  # as in a container
        options = ["--allow-root", *options]
    # So that a terminal in JupyterLab finds this environment's python and gpt2course.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.chdir(root)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "jupyterlab", *options])
