import os
from contextlib import contextmanager

import pytest

from gpt2course import pool


@contextmanager
def process_id():
    yield os.getpid()


def work(pid, task):
    if task == "die":
        os._exit(1)
    return pid, 12 // task


def each(tasks, **options):
    return dict(pool.each(work, process_id, tasks, 2, start="fork", **options))


def test_a_process_opens_its_tools_once_unless_a_result_spoils_them():
    results = each([1, 2, 3, 4])
    assert [results[index][1] for index in range(4)] == [12, 6, 4, 3]
    assert len({pid for pid, _ in results.values()}) == 2
    assert len({pid for pid, _ in each([1, 2, 3, 4], spoils=bool).values()}) == 4


def test_a_death_costs_one_task():
    results = each(["die", 2, "die", 4])
    assert [isinstance(results[index], pool.Died) for index in range(4)] == [True, False] * 2


def test_an_error_reaches_the_caller_with_where_it_was_raised():
    with pytest.raises(ZeroDivisionError) as raised:
        each([1, 0, 3])
    assert "12 // task" in raised.value.__notes__[0]
