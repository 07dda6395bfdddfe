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
from gpt2course.workspace.progress import START_PAGE
from gpt2course.workspace.store import STATE_FOLDER

_FOR_INSTRUCTORS = [
    f"nbgrader.server_extensions.{name}" for name in ("formgrader", "course_list", "validate_assignment")
]


def open_lab(given: Path | None, jupyter_options: list[str]) -> NoReturn:
    root = (given or default_root() or Path("workspace")).resolve()
    print("\n".join(start(root, updating=True)), flush=True)
    extensions = {"gpt2course.workspace.server": True} | dict.fromkeys(_FOR_INSTRUCTORS, False)
    options = [
        f"--ServerApp.root_dir={root}",
        *(f"--ServerApp.jpserver_extensions={name}={on}" for name, on in extensions.items()),
        f"--LabApp.workspaces_dir={root / STATE_FOLDER / 'layouts'}",  # which tabs were open
        f"--LabApp.default_url=/lab/tree/{START_PAGE}",
    ]
    become_jupyterlab(root, [*options, *jupyter_options])


def become_jupyterlab(root: Path, options: list[str]) -> NoReturn:
    options = [f"--LabApp.extra_labextensions_path={Path(__file__).with_name('labextensions')}", *options]
    if os.geteuid() == 0:  # as in a container
        options = ["--allow-root", *options]
    # So that a terminal in JupyterLab finds this environment's python and gpt2course.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.chdir(root)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "jupyterlab", *options])
