import pytest

from gpt2course.checking import sandbox
from gpt2course.course import catalog
from gpt2course.errors import CourseError
from gpt2course.grading.grader import Grader


@pytest.mark.slow
def test_ranks_that_cannot_start_are_the_machines_fault_and_not_a_fail(monkeypatch):
    if reason := sandbox.missing():
        pytest.skip(reason)
    usual = sandbox.environment()
    no_mpi = {"MPI4PY_LIBMPI": "/missing.so", "MPI4PY_MPIABI": "missing"}
    monkeypatch.setattr(sandbox, "environment", lambda: usual | no_mpi)
    course = catalog.load()
    with Grader(sandboxed=True) as grader, pytest.raises(CourseError, match="solution's ranks"):
        grader.grade_row(course.row("A4.accumulate"), [course.exercise("A4.accumulate").solution])
