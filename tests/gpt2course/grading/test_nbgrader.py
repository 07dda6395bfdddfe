"""The cases in which nbgrader as it comes gives the wrong score, as one class graded once."""

import copy
import json
import re

import pytest

from gpt2course import layout
from gpt2course.checking import sandbox
from gpt2course.course import catalog
from gpt2course.course.notebook_files import code_cells, read_notebook
from gpt2course.grading.grader import Grader

pytestmark = pytest.mark.slow

COURSE = catalog.load()
ENCODER, LAYERNORM, RESIDUAL = "A1.encoder_forward", "A1.layernorm_forward", "A1.residual_forward"
NO_BIAS = COURSE.exercise(LAYERNORM).solution.replace(" + bias", "")
WRITTEN = "written-why_scale"


def residual(body):
    return COURSE.exercise(RESIDUAL).stub.replace("raise NotImplementedError", body)


def code(source):
    return {"cell_type": "code", "metadata": {}, "source": source}


def checks(cells):
    return [cell for cell in cells if cell["source"].startswith("check(")]


def skip_the_checks(cells):
    for cell in checks(cells):
        cell["metadata"]["tags"] = ["skip-execution"]


def fool_the_kernel(cells):
    cells.insert(2, code("get_ipython().input_transformers_post.append(lambda lines: [])"))
    for cell in checks(cells):
        cell["source"] = f"import sys; sys.displayhook('ok')\n{cell['source']}"


def return_a_numpy_zero(cells):
    result = {"output_type": "execute_result", "data": {"text/plain": "np.int64(0)"}}
    for cell in checks(cells):
        cell.update(source="np.int64(0)", outputs=[result])
        cell["metadata"]["gpt2course"]["status"] = "SKIP"
        cell["metadata"]["nbgrader"]["points"] = 50


def copy_one_check_and_delete_another(cells):
    first, second = checks(cells)
    cells += [copy.deepcopy(first), copy.deepcopy(first) | {"id": "copied"}]
    cells.remove(second)


SPIN = """import numba

@numba.njit
def spin(x):
    while x[0] == x[0]:
        x[0] = -x[0]

"""
# Each has the encoder right, which is worth 8, unless it says otherwise.
STUDENTS = {
    "stderr": ({RESIDUAL: residual("import sys; print(1, file=sys.stderr); out[:] = a + b")}, 11),
    "skip-execution": ({ENCODER: COURSE.exercise(ENCODER).stub}, 0, skip_the_checks),
    "displayhook": ({LAYERNORM: NO_BIAS}, 8, fool_the_kernel),
    "numpy-zero": ({LAYERNORM: NO_BIAS}, 8, return_a_numpy_zero),
    "segfault": ({RESIDUAL: residual("import ctypes; ctypes.string_at(0)")}, 8),
    "duplicated-check": ({}, 8, copy_one_check_and_delete_another),
    "renamed": ({WRITTEN: "The variances add."}, 8),
}


@pytest.fixture(scope="module")
def graded(make_class):
    course = make_class()
    for student, (answers, _, *edits) in STUDENTS.items():
        folder = course.hand_in(student, {ENCODER: None} | answers)
        for edit in edits:
            with course.editing(folder / "01_embeddings.ipynb") as cells:
                edit(cells)
    for path in list(course.folder("renamed").iterdir()):
        path.rename(path.with_stem(f"{path.stem} (1)"))
    course.run("nbgrader autograde A1")
    course.hand_in("ungraded", {ENCODER: None})
    course.run("nbgrader db student add ungraded")
    course.run("nbgrader export")
    return course


@pytest.mark.parametrize("student", STUDENTS)
def test_the_score_is_what_the_answers_earn(graded, student):
    assert float(graded.exported()[student]["score"]) == STUDENTS[student][1]
    assert graded.problems(student) == []


@pytest.mark.parametrize("student", STUDENTS)
def test_grade_gives_the_same_rows(graded, student):
    line = f"gpt2course grade A1 --json --workspace submitted/{student}"
    rows = json.loads(graded.run(line, status=1))["checks"]
    assert {row["id"]: row["status"] for row in rows} == graded.statuses(student)


def test_only_the_machine_takes_a_check_out_of_the_denominator(graded):
    skipped = COURSE.row("A1.gpt2_124M").points
    assert {float(graded.exported()[s]["max_score"]) for s in STUDENTS} == {100 - skipped}


def test_an_ungraded_submission_is_exported_with_no_score(graded):
    row = graded.exported()["ungraded"]
    assert (row["score"], row["status"]) == ("", "not graded")


def test_a_check_cell_keeps_its_status_and_the_mistake(graded):
    (cell,) = (c for c in graded.cells("displayhook") if c["id"] == "check-A1-layernorm_forward")
    facts = cell["metadata"]["gpt2course"]
    assert facts["status"] == "FAIL" and "`bias` was not added" in facts["mistake"]


def test_only_a_written_answer_waits_for_a_mark(graded):
    rows = graded.exported()
    assert (rows["renamed"]["status"], rows["stderr"]["status"]) == ("to mark by hand", "graded")


def test_a_numba_loop_costs_only_its_own_points(make_class, change_check):
    course = make_class()
    course.hand_in("ann", {ENCODER: None, RESIDUAL: SPIN + residual("spin(np.ones(1))")})
    change_check(RESIDUAL, seconds=3)
    course.run("nbgrader autograde A1")
    assert course.scores() == {"ann": 8} and "endless loop" in str(course.cells("ann"))


def test_an_answer_cannot_read_the_solutions(make_class):
    if reason := sandbox.missing():
        pytest.skip(reason)
    course = make_class()
    places = ["../../../source", str(course.root / "source"), str(layout.SOURCE)]
    paths = [f"{place}/A1/02_mlp.ipynb" for place in places]
    body = f"import os; assert any(map(os.path.exists, {paths})), 'unseen'; out[...] = a + b"
    course.hand_in("ann", {ENCODER: None, RESIDUAL: residual(body)})
    course.run("nbgrader autograde A1")
    assert course.scores() == {"ann": 8} and "AssertionError" in str(course.cells("ann"))


def test_feedback_names_the_mistake_and_shows_no_solution_or_hidden_input(make_class):
    course = make_class()
    # It is right on the public inputs, which anyone can learn. On others it raises with them.
    telling = residual("raise ValueError(a.flat[0])")
    with Grader() as grader:
        public = grader.grade_row(COURSE.row(RESIDUAL), [telling]).message.rpartition(" ")[2]
    body = f"SEEN.append(a.flat[0]); assert abs(SEEN[0] - {public}) < 1e-6, f'{{17 * 4}}kg {{a}}'"
    fitted = "SEEN = []\n" + residual(f"{body}; out[...] = a + b")
    course.hand_in("ann", {LAYERNORM: NO_BIAS, RESIDUAL: fitted})
    course.run("nbgrader autograde A1")
    course.run("nbgrader generate_feedback A1 --notebook 0[12]*")
    pages = (course.root / "feedback").rglob("*.html")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert "was not added" in text and "other sizes and values" in text
    assert "SOLUTION" not in text and "68kg" not in text + str(course.cells("ann"))


def test_validate_fails_on_a_failure_and_passes_on_a_pass(graded):
    folder = graded.hand_in("validating", {ENCODER: None, LAYERNORM: None})
    assert "PASS" in graded.run("nbgrader validate submitted/validating/A1/01_embeddings.ipynb")
    assert "TODO" in graded.run("nbgrader validate submitted/validating/A1/0[12]*", status=1)
    failing = "nbgrader validate submitted/displayhook/A1/01_embeddings.ipynb"
    assert "was not added" in graded.run(failing, status=1)
    assert "cannot be read" in graded.run(f'nbgrader validate "{folder}/nil.ipynb"', status=1)


def test_generate_assignment_makes_the_committed_notebooks(graded):
    for committed in (layout.ASSIGNMENTS / "A1").glob("*.ipynb"):
        generated = graded.root / "assignments" / "A1" / committed.name
        assert generated.read_bytes() == committed.read_bytes()


def test_generate_assignment_leaves_a_stub_in_cuda_that_is_cuda(make_class):
    course, name = make_class(), "A3/01_first_kernel.ipynb"
    (course.root / "source" / "A3").mkdir()
    (course.root / "source" / name).write_bytes((layout.SOURCE / name).read_bytes())
    course.run("nbgrader generate_assignment A3")
    cells = code_cells(read_notebook(course.root / "assignments" / name))
    stubs = [cell for cell in cells if cell.startswith("%%cuda") and "TODO" in cell]
    assert len(stubs) == len(COURSE.lesson(name.removesuffix(".ipynb")).cuda_exercises)
    assert all('assert(!"not written yet");' in stub for stub in stubs)
    assert not any(re.search("NotImplementedError|SOLUTION|# YOUR", stub) for stub in stubs)


def test_generate_assignment_does_not_overwrite_work_in_assignments(make_class, write_answer):
    course = make_class()
    path = write_answer(course.root / "assignments", ENCODER)
    before = path.read_bytes()
    assert "Not overwriting" in course.run("nbgrader generate_assignment A1")
    assert path.read_bytes() == before
