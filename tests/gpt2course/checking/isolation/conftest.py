import dataclasses
import functools

import pytest

from gpt2course.checking import sandbox
from gpt2course.course import catalog
from gpt2course.grading import grader as grader_module
from gpt2course.grading.grader import Grader


@pytest.fixture(scope="session")
def open_grader():
    with Grader() as grader:
        yield grader


@pytest.fixture(scope="session")
def boxed_grader():
    if reason := sandbox.missing():
        pytest.skip(reason)
    with Grader(sandboxed=True) as grader:
        yield grader


@pytest.fixture(params=["open", "boxed"])
def grader(request):
    return request.getfixturevalue(f"{request.param}_grader")


@pytest.fixture(scope="session")
def graded():
    """The verdict on a right answer that first runs some code. `above` goes before its `def`."""

    def verdict(grader, code, above="", id="A1.encoder_forward"):
        course = catalog.load()
        head, _, body = course.exercise(id).cell.partition("    # BEGIN SOLUTION\n")
        first = "".join(f"    {line}\n" for line in code.split("\n"))
        return grader.grade_row(course.row(id), [f"{above}\n{head}{first}{body}"])

    return verdict


@pytest.fixture
def hurry(monkeypatch):
    """Gives every check this many seconds."""
    find_check = grader_module.find_check

    def limit(seconds):
        hurried = functools.partial(dataclasses.replace, seconds=seconds)
        monkeypatch.setattr(grader_module, "find_check", lambda id: hurried(find_check(id)))

    return limit
