import csv
import dataclasses
import os
import shutil

import pytest

from gpt2course import layout
from gpt2course.checking import drafts, runners
from gpt2course.checking.runners import in_worker
from gpt2course.course import catalog
from gpt2course.grading import grader
from gpt2lib.cuda import sources

UNUSED_IN_FP32 = "int i = toy_index();\n#if !BF16\n    int spare;\n#endif"


def grade(root):
    with grader.Grader() as grading:
        verdicts = grading.grade_lesson(catalog.load().lesson("A9/01_toy"), root)
        return {verdict.row.id.removeprefix("A9."): verdict for verdict in verdicts}


def test_the_course_and_the_library_name_the_same_variable():
    assert drafts.DRAFTS == sources.DRAFTS


def test_blank_kernels_earn_nothing(workspace):
    assert {verdict.status for verdict in grade(workspace).values()} == {"TODO"}


def test_warnings_count_only_in_answers_that_pass(
    workspace, write_answer, kernel, header, monkeypatch, tmp_path
):
    write_answer(workspace, header.id, header.solution.replace("return 2", "int idle; return 3"))
    noisy = kernel.solution.replace("int i = toy_index();", UNUSED_IN_FP32)
    path = write_answer(workspace, kernel.id, noisy)
    path.rename(path.with_name("renamed.ipynb"))
    (tmp_path / "toy_double.cu").write_text("a draft that the grader must not read")
    monkeypatch.setenv(drafts.DRAFTS, str(tmp_path))
    workers = []
    monkeypatch.setattr(runners, "in_worker", lambda *a: workers.append(a) or in_worker(*a))

    verdicts = grade(workspace)
    assert [v.status for v in verdicts.values()] == ["FAIL", "PASS", "TODO", "FAIL"]
    (warning,) = verdicts["toy_no_warnings"].detail.splitlines()
    assert warning.startswith("toy_double.cu, line 8: ") and "spare" in warning
    assert len(workers) == 1 and os.environ[drafts.DRAFTS] == str(tmp_path)


@pytest.mark.slow
def test_the_shared_worker_runs_each_answer_afresh_and_is_replaced_when_stopped(
    toy, kernel, monkeypatch
):
    row, wrong = catalog.load().row(kernel.id), kernel.solution.replace("toy_index()", "0")
    with grader.Grader() as grading:
        assert grading.grade_row(row, [wrong]).status == "FAIL"
        assert grading.grade_row(row, [kernel.solution]).status == "PASS"
        with monkeypatch.context() as patch:
            hurried = dataclasses.replace(grader.find_check(row.id), seconds=0.01)
            patch.setattr(grader, "find_check", lambda id: hurried)
            assert "stopped" in grading.grade_row(row, [kernel.solution + "\n// 2"]).message
        assert grading.grade_row(row, [kernel.solution + "\n// 3"]).status == "PASS"


@pytest.mark.slow
def test_nbgrader_releases_the_stubs_and_gives_the_solutions_every_point(
    toy, tmp_path, preamble, run, write_answer
):
    root = tmp_path / "class"
    shutil.copytree(toy, root)
    config = (layout.ROOT / "nbgrader_config.py").read_text()
    (root / "nbgrader_config.py").write_text(preamble + config)
    env = os.environ | {"JUPYTER_DATA_DIR": str(tmp_path / "jupyter")}

    run("nbgrader", "generate_assignment", "A9", cwd=root, env=env)
    released = "assignments/A9/01_toy.ipynb"
    assert (root / released).read_bytes() == (toy / released).read_bytes()
    shutil.copytree(root / "assignments", root / "submitted/ada")
    for id in catalog.load().exercises:
        write_answer(root / "submitted/ada", id)
    run("nbgrader", "autograde", "A9", cwd=root, env=env)
    run("nbgrader", "export", cwd=root, env=env)
    (row,) = csv.DictReader((root / "grades.csv").read_text().splitlines())
    assert (row["score"], row["max_score"]) == ("15.0", "15.0")
