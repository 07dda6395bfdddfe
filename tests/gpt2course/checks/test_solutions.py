import pytest

from gpt2course import catalog
from gpt2course.checking.judge import find_check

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
