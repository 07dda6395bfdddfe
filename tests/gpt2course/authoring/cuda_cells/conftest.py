"""A course of one made-up page with CUDA cells, which stands in for the real one."""

import shutil
from pathlib import Path

import pytest

from gpt2course import layout, lessons
from gpt2course.authoring.build import build
from gpt2course.course import catalog

TOY = Path(__file__).with_name("toy")


@pytest.fixture(scope="module", autouse=True)
def toy(tmp_path_factory):
    """The built course's folder."""
    root = tmp_path_factory.mktemp("toy")
    shutil.copytree(TOY / "book", root / "book")
    shutil.copytree(layout.REFERENCE, root / "reference", ignore=shutil.ignore_patterns("__pyc*"))
    (root / "reference/cuda/__init__.py").write_text("")  # this course builds no model to import
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lessons, "__path__", [*lessons.__path__, str(TOY / "lessons")])
        patch.setattr(layout, "REFERENCE", root / "reference")
        patch.setattr(layout, "SOURCE", root / "source")
        patch.setattr(layout, "ASSIGNMENTS", root / "assignments")
        build(root)
        catalog.load.cache_clear()
        yield root
    catalog.load.cache_clear()


@pytest.fixture
def preamble(toy):
    """Python that does the same in another process."""
    return (
        "import pathlib\n"
        "from gpt2course import layout, lessons\n"
        f"lessons.__path__.append({str(TOY / 'lessons')!r})\n"
        f"layout.REFERENCE = pathlib.Path({str(toy / 'reference')!r})\n"
        f"layout.SOURCE = pathlib.Path({str(toy / 'source')!r})\n"
        f"layout.ASSIGNMENTS = pathlib.Path({str(toy / 'assignments')!r})\n"
    )


@pytest.fixture
def kernel(toy):
    return catalog.load().exercise("A9.toy_double")


@pytest.fixture
def header(toy):
    return catalog.load().exercise("A9.toy_twice")
