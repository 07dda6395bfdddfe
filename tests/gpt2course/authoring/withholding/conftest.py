import pytest

from gpt2course import layout
from gpt2course.course import catalog, stubs
from gpt2course.course.catalog import Catalog, Lesson
from gpt2course.course.notebook_files import read_notebook
from gpt2course.workspace.merge import exercise_of


@pytest.fixture(scope="session")
def emptied_course():
    lessons = []
    for id in catalog.load().lessons:
        notebook = read_notebook(layout.SOURCE / f"{id}.ipynb")
        for cell in filter(exercise_of, notebook["cells"]):
            cell["source"] = stubs.withhold(cell["source"])
        lessons.append(Lesson(id, notebook))
    return Catalog(lessons)


@pytest.fixture
def all_withheld(emptied_course, monkeypatch):
    """This process is as in a package with no solution."""
    monkeypatch.setattr(catalog, "load", lambda: emptied_course)
    return emptied_course
