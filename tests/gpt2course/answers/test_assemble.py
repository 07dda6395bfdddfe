import importlib
import os

import pytest

from gpt2course import layout
from gpt2course.answers.assemble import BORROWED_LIST, assemble
from gpt2course.answers.disk import write_library
from gpt2course.answers.extract import as_history, extract
from gpt2course.checking.runners import in_process
from gpt2course.course import catalog
from gpt2course.course.notebook_files import code_cells, read_notebook

COURSE = catalog.load()


def module_with(answers):
    namespace = {"__name__": "__main__"}
    exec(assemble(COURSE, answers)["plain.py"], namespace)
    return namespace


def test_with_every_cell_solved_it_is_the_reference_library():
    answers = {}
    for lesson in COURSE.lessons.values():
        cells = code_cells(read_notebook(layout.ASSIGNMENTS / f"{lesson.id}.ipynb"))
        solved = {exercise.stub: exercise.solution for exercise in lesson.exercises}
        cells = [solved.get(cell, cell) for cell in cells]
        for exercise in lesson.exercises:
            answers[exercise.id] = extract(
                exercise, lesson, as_history(cells, exercise, lesson)
            ).source
    files = assemble(COURSE, answers)
    reference = {p.relative_to(layout.REFERENCE).as_posix() for p in layout.REFERENCE.rglob("*.py")}
    assert reference <= files.keys() and BORROWED_LIST not in files
    for name, data in files.items():
        header = name.removeprefix("cuda/include/")  # the reference takes these from ptxsim
        path = layout.REFERENCE / name if header == name else layout.C_HEADERS / header
        assert data.decode() == path.read_text(encoding="utf-8"), name


def test_what_is_borrowed_is_marked_and_listed():
    files = assemble(COURSE, {"A1.encoder_forward": "def encoder_forward(): pass"})
    assert b"check.\ndef encoder_forward" not in files["plain.py"]
    assert b"until your own passes its check.\ndef layernorm_forward" in files["plain.py"]
    listed = set(files[BORROWED_LIST].decode().split())
    assert listed == COURSE.graded.exercises.keys() - {"A1.encoder_forward"}


def test_two_answers_keep_their_own_helpers_of_the_same_name():
    def answer(name, k):
        return f"K = {k}\ndef helper(): return K\ndef {name}(): return helper()"

    module = module_with(
        {f"A1.{n}": answer(n, k) for n, k in [("gelu_forward", 1), ("residual_forward", 2)]}
    )
    assert (module["gelu_forward"](), module["residual_forward"]()) == (1, 2)


def test_a_helper_cannot_replace_a_name_that_the_library_uses():
    answer = "import math as np\ndef shadow(np=5): return np\n"
    answer += "max = 7\ndef gelu_forward(): return np.__name__, shadow(np=6), max"
    module = module_with({"A1.gelu_forward": answer})
    assert module["gelu_forward"]() == ("math", 6, 7)
    assert module["np"].__name__ == "numpy" and "max" not in module


@pytest.mark.parametrize("decorator", ["", "@numba.njit(cache=True)\n"])
def test_an_edit_of_the_same_size_and_time_is_not_hidden_by_a_cache(
    tmp_path, decorator, monkeypatch
):
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    for value in (1, 2):
        source = f"import numba\n{decorator}def f():\n    return {value}\n"
        write_library(tmp_path / "gpt2lib", {"__init__.py": b"", "m.py": source.encode()})
        os.utime(tmp_path / "gpt2lib" / "m.py", (1e9, 1e9))
        with in_process(tmp_path):
            assert importlib.import_module("gpt2lib.m").f() == value
