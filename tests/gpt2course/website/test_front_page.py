"""The routes, and the course as a download."""

import io
import zipfile

import pytest

from gpt2course import layout
from gpt2course.course import catalog
from gpt2course.errors import CourseError
from gpt2course.website import download, routes


def test_a_route_is_made_of_chapters_and_notebooks_and_may_leave_out_the_stretch():
    lessons = routes.lessons_in("A0/04 A1 A1/02")
    assert [x.id for x in lessons] == [
        "A0/04_sampling",
        *(x.id for x in catalog.load().chapter("A1")),
    ]
    core = [row.id for row in routes.exercises_of(lessons[0], only_core=True)]
    assert core == ["A0.sample_logits", "A0.adjust_logits"]
    everything = routes.lessons_in("all")
    short, whole = (int(routes.hours(everything, core).split()[0]) for core in (True, False))
    assert 0 < short < whole
    with pytest.raises(CourseError, match="A1/77"):
        routes.lessons_in("A1/77")


def test_the_download_has_the_course_and_nothing_of_a_class(tmp_path):
    private = ["gradebook.db", "submitted/ann/A1.ipynb", "assignments/.gpt2course/answers/a.py"]
    private += ["book/.ipynb_checkpoints/index.md", "source/A1/exam.ipynb"]
    for name in [*download.FILES, *private, "book/index.md", "source/A1/01.ipynb"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "built.sha256").write_text("0  source/A1/01.ipynb\n")
    names = zipfile.ZipFile(io.BytesIO(download.archive(tmp_path))).namelist()
    assert {name.partition("/")[2] for name in names} - set(download.FILES) == {
        "book/index.md",
        "source/A1/01.ipynb",
    }


def test_the_download_has_the_scripts_that_its_makefile_runs():
    scripts = {path.name for path in layout.ROOT.glob("*.py")} - {"nbgrader_config.py"}
    assert scripts <= set(download.FILES)
