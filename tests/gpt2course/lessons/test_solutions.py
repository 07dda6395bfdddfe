import pytest

from gpt2course.course import catalog

pytestmark = pytest.mark.slow


@pytest.mark.sample(6)
@pytest.mark.parametrize("id", catalog.load().exercises)
def test_the_solution_passes_on_inputs_from_other_seeds(verdict_on, id):
    for seed in (1, 2, 3):
        verdict = verdict_on(id, seed=seed)
        assert verdict.status == "PASS", f"seed {seed}: {verdict.explanation}"


@pytest.mark.sample(2)
@pytest.mark.parametrize("id", [e.id for e in catalog.load().exercises.values() if e.file])
def test_a_cuda_solution_passes_with_the_compiler_of_a_mac(verdict_on, id, monkeypatch):
    monkeypatch.setenv("PTXSIM_COMPILER", "clang")
    verdict = verdict_on(id)
    assert verdict.status == "PASS", verdict.explanation
