import pytest

from gpt2course.checking import sandbox
from gpt2course.course import catalog
from gpt2course.grading.grader import Grader

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def grader():
    with Grader(sandboxed=not sandbox.missing(), hidden_seed=1) as opened:
        yield opened


@pytest.mark.sample(10)
@pytest.mark.parametrize("id", catalog.load().exercises)
def test_the_solution_passes_in_the_sandbox_on_hidden_inputs_too(grader, id):
    course = catalog.load()
    verdict = grader.grade_row(course.row(id), [course.exercise(id).solution])
    assert verdict.status == "PASS", verdict.explanation


@pytest.mark.sample(2)
@pytest.mark.parametrize("id", [e.id for e in catalog.load().exercises.values() if e.file])
def test_a_cuda_solution_passes_with_the_compiler_of_a_mac(verdict_on, id, monkeypatch):
    monkeypatch.setenv("PTXSIM_COMPILER", "clang")
    verdict = verdict_on(id)
    assert verdict.status == "PASS", verdict.explanation
