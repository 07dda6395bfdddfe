import pytest

from gpt2course.answers.errors import Unanswered, Unreadable
from gpt2course.answers.extract import as_history, extract
from gpt2course.answers.rules import first_banned
from gpt2course.course import catalog
from gpt2course.course.statements import parse

ID = "A1.layernorm_forward"
EXERCISE, LESSON = catalog.load().exercise(ID), catalog.load().lesson_of(ID)


def returning(expression):
    return f"def layernorm_forward():\n    return {expression}"


def value_of(*history):
    namespace = {}
    exec(extract(EXERCISE, LESSON, history).source, namespace)
    return namespace["layernorm_forward"]()


def value_when_saved(*cells):
    return value_of(*as_history(cells, EXERCISE, LESSON))


def test_the_latest_definition_wins():
    assert value_of(returning("1"), returning("2"), "print('unrelated')") == 2


def test_helpers_constants_and_imports_come_along_and_nothing_else():
    cells = [
        "import math, os\nK = 4\nunused = 1 / 0",
        "def root(x):\n    return math.sqrt(x * K)\nprint(root(1) / 0)",
        returning("root(9)"),
    ]
    assert value_of(*cells) == 6
    assert "import os" not in extract(EXERCISE, LESSON, cells).source


def test_a_helper_mended_after_the_function_was_run_is_the_one_used():
    assert value_of("def helper(): return 1", returning("helper()"), "def helper(): return 2") == 2


def test_a_constant_keeps_the_steps_that_built_it():
    table = "n = 3\nTABLE = []\nfor i in range(n):\n    TABLE.append(i * i)\nn += 1"
    assert value_of(table, returning("TABLE, n")) == ([0, 1, 4], 4)


def test_a_wrapped_function_stays_wrapped():
    wrapped = returning("1") + "\nlayernorm_forward = twice(layernorm_forward)"
    assert value_of("def twice(f):\n    return lambda: 2 * f()", wrapped) == 2


def test_two_submodules_of_a_package_are_both_imported():
    source = extract(
        EXERCISE, LESSON, ["import xml.dom", "import xml.sax", returning("xml")]
    ).source
    assert "import xml.dom" in source and "import xml.sax" in source


def test_the_pages_own_cells_do_not_displace_a_constant_in_the_answers_cell():
    demo = "x = np.array([2.0, 4.0, 4.0, 10.0])"
    assert parse(demo)[0].key in LESSON.given_keys
    assert value_of("x = 7\n" + returning("x"), demo) == 7


def test_each_answer_in_a_saved_notebook_keeps_its_own_helper():
    other = "def helper(): return 'encoder'\ndef encoder_forward(): return helper()"
    mine = "def helper(): return 'mine'\n" + returning("helper()")
    assert value_when_saved(mine, other) == value_when_saved(other, mine) == "mine"


def test_in_a_saved_notebook_cells_below_the_check_count_only_as_a_last_resort():
    check = f'check("{ID}")'
    assert value_when_saved("K = 1", returning("K"), check, "K = 2") == 1
    assert value_when_saved(returning("K"), check, "K = 2") == 2


def test_given_library_code_is_left_to_the_library_unless_the_student_changed_it():
    assert "EPS =" not in extract(EXERCISE, LESSON, ["EPS = 1e-5", returning("EPS")]).source
    assert value_of("EPS = 1e-5", "EPS = 0.5", returning("EPS")) == 0.5


def test_magics_and_broken_cells_elsewhere_do_no_harm():
    assert value_of("%timeit 1", "!ls", "def (", "%%time\n" + returning("3"), "return") == 3


def test_a_syntax_error_in_the_latest_attempt_is_reported_with_its_line():
    with pytest.raises(Unreadable, match="not valid Python.*line 2"):
        value_of(returning("1"), returning("1 +"))
    assert value_of(returning("1 +"), returning("1")) == 1


@pytest.mark.parametrize("history", [[], [EXERCISE.stub], [returning("1"), EXERCISE.stub]])
def test_a_stub_or_no_definition_is_unanswered(history):
    with pytest.raises(Unanswered):
        value_of(*history)


def test_a_name_from_a_star_import_is_refused_with_advice():
    with pytest.raises(Unreadable, match="sqrt.*import each name"):
        value_of("from math import *", returning("sqrt(4)"))


def test_a_notebook_variable_that_the_function_reads_is_noticed():
    assert extract(EXERCISE, LESSON, ["B, T = 2, 3", returning("T")]).strays == ["T"]


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("import torch.nn.functional as F", "torch.nn.functional"),
        ("def f():\n    from torch import var", "torch.var"),
        ("import numpy as np\ndef f(): return np.random.rand()", "numpy.random"),
        ("from numpy import random as r", "numpy.random"),
        ("from gpt2lib import plain\nplain.softmax(1)", "gpt2lib.plain.softmax"),
        ("import numpy as np\ndef f(torch): return np.random_thing + torch.x", None),
    ],
)
def test_banned_names_are_found_under_any_alias(source, named):
    assert first_banned(parse(source), "softmax", ["numpy.random"]) == named
