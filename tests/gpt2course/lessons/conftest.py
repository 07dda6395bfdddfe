import pytest

from gpt2course.answers.extract import extract
from gpt2course.checking.judge import Judge, find_check
from gpt2course.checking.runners import in_process
from gpt2course.course import catalog
from gpt2course.course.variants import edited


@pytest.fixture(scope="session")
def verdict_on(tmp_path_factory):
    """Checks the reference solution after replacing old by new in it: (id, old, new, old, ...)."""
    judge = Judge(tmp_path_factory.mktemp("trial"))

    def verdict(id, *edits, seed=0):
        course = catalog.load()
        exercise = course.exercise(course.row(id).exercise)
        answer = extract(exercise, course.lesson_of(id), [edited(id, edits)])
        return judge(find_check(id), answer, lambda parent, _: in_process(parent), seed=seed)

    return verdict
