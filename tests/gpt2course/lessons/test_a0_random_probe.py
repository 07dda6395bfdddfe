import sys
from types import ModuleType

import numpy as np

from gpt2course.lessons.a0_random import probes

LIBRARY = """
from numba import njit

@njit
def helper(word):
    return word ^ 1

@njit
def twist(state):
    state[0] = helper(state[0])

@njit
def randint32(state):
    twist(state)
    return state[0]
"""


def test_an_earlier_answer_with_a_helper_can_compile_during_a_rehearsal(monkeypatch):
    module = ModuleType("gpt2lib.data.mt19937")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(LIBRARY, vars(module))
    assert probes.rehearse("randint32", [np.zeros(625, dtype=np.int64)]) is None
