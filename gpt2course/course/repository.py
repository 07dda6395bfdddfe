"""The course's public address, from `_config.yml`, and the first cell that installs from it."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from gpt2course.errors import CourseError

_URL = re.compile(r"(https?|file)://[\w./~%:+-]+")
_BRANCH = re.compile(r"[\w./-]+")
_GITHUB = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+?)(\.git)?")

# A mere folder of that name, such as a clone, is found too, but has no origin.
_IF_MISSING = """\
# @title On Colab, run this cell to install the course
from importlib.util import find_spec

if not getattr(find_spec("gpt2course"), "origin", None):
"""
_INSTALL = """\
    course_url = "{url}"
    get_ipython().run_line_magic("pip", f"install --quiet --no-deps {{course_url}}")
    from gpt2course.hosted import finish_installing

    finish_installing()
"""
_EXPLAIN = """\
    raise ModuleNotFoundError(
        "The course is not installed here, and this notebook has no address to fetch it from. "
        "Run `%pip install` on the course's wheel or on git+ADDRESS, then run this cell again."
    )
"""


@dataclass(frozen=True)
class Repository:
    url: str
    branch: str

    def colab(self, lesson_id: str) -> str | None:
        """Where Colab opens this student notebook. It reads only from GitHub."""
        if not (github := _GITHUB.fullmatch(self.url)):
            return None
        path = f"{github[1]}/blob/{self.branch}/assignments/{lesson_id}.ipynb"
        return f"https://colab.research.google.com/github/{path}"


def configured(root: Path) -> Repository | None:
    path = root / "_config.yml"
    given = (yaml.safe_load(path.read_bytes()).get("repository") if path.exists() else None) or {}
    if isinstance(given, dict):
        url, branch = str(given.get("url") or "").rstrip("/"), str(given.get("branch") or "main")
        if not url:
            return None
        if _URL.fullmatch(url) and _BRANCH.fullmatch(branch):
            return Repository(url, branch)
    raise CourseError(
        f"{path}: `repository` needs a `url` that anyone can clone, such as "
        f"https://github.com/OWNER/NAME, and a `branch`; it has {given!r}"
    )


def installer(repository: Repository | None) -> str:
    """The cell above a notebook's `setup(...)`. It does nothing where the course is installed."""
    if repository is None:
        return (_IF_MISSING + _EXPLAIN).strip()
    return (_IF_MISSING + _INSTALL.format(url=f"git+{repository.url}@{repository.branch}")).strip()
