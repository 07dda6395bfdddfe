import pytest

from gpt2course.checking.judge import find_check
from gpt2course.course import catalog

SEEDED = [
    pytest.param(id, marks=[pytest.mark.slow] if id >= "A3" else [])
    for id in catalog.load().rows
    if find_check(id).seeded
]


@pytest.mark.parametrize("id", SEEDED)
def test_the_solution_passes_on_inputs_from_other_seeds(verdict_on, id):
    for seed in (1, 2, 3):
        verdict = verdict_on(id, seed=seed)
        assert verdict.status == "PASS", f"seed {seed}: {verdict.explanation}"


@pytest.mark.slow
@pytest.mark.parametrize("id", [e.id for e in catalog.load().exercises.values() if e.file])
def test_a_cuda_solution_passes_with_the_compiler_of_a_mac(verdict_on, id, monkeypatch):
    monkeypatch.setenv("PTXSIM_COMPILER", "clang")
    verdict = verdict_on(id)
    assert verdict.status == "PASS", verdict.explanation
