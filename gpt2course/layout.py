"""Where the course's own files are, in a checkout and in an installed wheel."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# The folder that holds the packages: a checkout's root, or site-packages.
ROOT = PACKAGE.parent
LESSONS = PACKAGE / "lessons"
IN_CHECKOUT = not (PACKAGE / "_notebooks").is_dir()

# Found by path, because in a notebook `import gpt2lib` gives the student's copy.
REFERENCE = ROOT / "gpt2lib"
C_HEADERS = ROOT / "ptxsim" / "compiler" / "include" / "common"

_NOTEBOOKS = ROOT if IN_CHECKOUT else PACKAGE / "_notebooks"
SOURCE = _NOTEBOOKS / "source"
ASSIGNMENTS = _NOTEBOOKS / "assignments"
SLIDES = _NOTEBOOKS / "book" / "slides"


def python_path(*first: Path) -> str:
    """PYTHONPATH for a child: these folders, the course, and whatever this process was given."""
    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return os.pathsep.join([*map(str, (*first, ROOT)), *map(os.path.abspath, filter(None, given))])


@contextlib.contextmanager
def reference_first() -> Iterator[None]:
    """For the course's own imports of gpt2lib, where Python has been started in a workspace.

    The copy there may be an earlier release's, or damaged, and it is the course that mends it.
    """
    sys.path.insert(0, str(ROOT))
    try:
        yield
    finally:
        sys.path.remove(str(ROOT))
