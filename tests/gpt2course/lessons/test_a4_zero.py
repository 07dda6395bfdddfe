import dataclasses

import pytest

from gpt2course.answers.extract import extract
from gpt2course.checking.judge import Judge
from gpt2course.checking.runners import in_process
from gpt2course.course import catalog
from gpt2course.lessons.a4_zero.checks import in_processes, zero_on_gpu


@pytest.mark.sample(1)
@pytest.mark.slow
@pytest.mark.parametrize(("gathers", "status"), [(True, "PASS"), (False, "FAIL")])
def test_the_gpu_row_judges_the_answer_when_its_ranks_are_on_the_cpu(tmp_path, gathers, status):
    course = catalog.load()
    exercise = course.exercise(zero_on_gpu.row.exercise)
    source = exercise.solution
    if not gathers:
        source = source.replace("for p in pieces]", "for p in pieces[:1]]")
    answer = extract(exercise, course.lesson_of(exercise.id), [source])
    on_cpu = dataclasses.replace(
        zero_on_gpu, needs=lambda: None, run=lambda trial: in_processes(trial, "cpu")
    )
    verdict = Judge(tmp_path)(on_cpu, answer, lambda parent, _: in_process(parent))
    assert verdict.status == status, verdict.explanation
    assert gathers or "engine.weights in process 0 is wrong" in verdict.explanation
