"""A class, run with nbgrader's ordinary commands."""

import copy
import csv
import json
import os
import shutil

import pytest

from gpt2course import catalog, layout
from gpt2course.notebook_files import notebook_bytes, read_notebook

COURSE = catalog.load()
ENCODER, LAYERNORM = "A1.encoder_forward", "A1.layernorm_forward"


def copy_course(root):
    for name in ("source", "assignments"):
        shutil.copytree(layout.ROOT / name / "A1", root / name / "A1")
    for name in ("nbgrader_config.py", "built.sha256"):
        shutil.copy(layout.ROOT / name, root)
    return root


@pytest.fixture(scope="module")
def graded_class(tmp_path_factory, run, write_answer):
    root = copy_course(tmp_path_factory.mktemp("class"))
    home = tmp_path_factory.mktemp("student")
    exchange = root / "exchange"
    (home / "nbgrader_config.py").write_text(
        f"c.CourseDirectory.course_id = 'gpt2course'\nc.Exchange.root = {str(exchange)!r}\n"
    )
    # With no weights, so that one check is skipped; and with Jupyter's files kept out of $HOME.
    env = {k: v for k, v in os.environ.items() if k != "GPT2COURSE_DATA"}
    env |= {"GPT2COURSE_CACHE": str(home / "cache"), "JUPYTER_DATA_DIR": str(home / "jupyter")}

    def nbgrader(*arguments, cwd=root):
        run("nbgrader", *arguments, cwd=cwd, env=env)

    nbgrader("generate_assignment", "A1")
    nbgrader("release_assignment", "A1")
    nbgrader("fetch_assignment", "A1", cwd=home)
    write_answer(home, "A1.gpt2_forward")
    write_answer(home, LAYERNORM, COURSE.exercise(LAYERNORM).solution.replace(" + bias", ""))
    path = write_answer(home, ENCODER)
    notebook = read_notebook(path)
    first, second = (cell for cell in notebook["cells"] if cell["source"].startswith("check("))
    notebook["cells"].remove(first)
    notebook["cells"].append(copy.deepcopy(second) | {"id": "copied"})
    second["source"] = "pass"
    path.write_bytes(notebook_bytes(notebook))
    nbgrader("submit", "A1", cwd=home)
    nbgrader("collect", "A1")
    shutil.copytree(root / "assignments" / "A1", root / "submitted" / "blank" / "A1")
    nbgrader("autograde", "A1")
    nbgrader("generate_feedback", "A1")
    nbgrader("export")

    with open(root / "grades.csv", newline="") as file:
        rows = {row["student_id"]: row for row in csv.DictReader(file)}
    table = run("gpt2course", "grade", "A1", "--json", cwd=home, env=env, status=1).stdout
    return root, rows.pop("blank"), *rows.values(), json.loads(table)["checks"]


def test_generate_assignment_makes_the_committed_notebooks(graded_class):
    for committed in (layout.ASSIGNMENTS / "A1").glob("*.ipynb"):
        generated = graded_class[0] / "assignments" / "A1" / committed.name
        assert generated.read_bytes() == committed.read_bytes()


def test_the_export_has_the_points_of_grade_whatever_became_of_the_check_cells(graded_class):
    _, _, student, checks = graded_class
    counted = [check for check in checks if check["status"] != "SKIP"]
    expected = COURSE.row(ENCODER).points + COURSE.row("A1.gpt2_forward").points
    assert float(student["score"]) == sum(check["points"] for check in counted) == expected
    assert float(student["max_score"]) == sum(check["max_points"] for check in counted) < 100
    assert float(student["max_written_score"]) > 0


def test_a_blank_submission_scores_nothing(graded_class):
    _, blank, student, _ = graded_class
    assert (blank["score"], blank["status"]) == ("0.0", "graded")
    assert blank["max_score"] == student["max_score"]  # the machine decides what is skipped


def test_feedback_names_the_mistake_and_shows_no_solution(graded_class):
    root, _, student, _ = graded_class
    folder = root / "feedback" / student["student_id"] / "A1"
    assert "was not added" in (folder / "01_embeddings.html").read_text(encoding="utf-8")
    blank = (root / "feedback" / "blank" / "A1" / "01_embeddings.html").read_text(encoding="utf-8")
    assert "NotImplementedError" in blank and "SOLUTION" not in blank


def test_generate_assignment_does_not_overwrite_work_in_assignments(tmp_path, run, write_answer):
    path = write_answer(copy_course(tmp_path) / "assignments", ENCODER)
    before = path.read_bytes()
    done = run("nbgrader", "generate_assignment", "A1", cwd=tmp_path)
    assert path.read_bytes() == before and "Not overwriting" in done.stderr
