"""Only an answer's own work and its own sleep count against it."""

import dataclasses
import signal
import sys
import threading
import time

import psutil
import pytest

from gpt2course import layout
from gpt2course.answers.extract import extract
from gpt2course.checking import alarm, allowance, stopwatch
from gpt2course.checking.allowance import Allowance
from gpt2course.checking.judge import Judge, find_check
from gpt2course.checking.probes import call
from gpt2course.checking.runners import OutOfTime, in_process, in_worker
from gpt2course.course import catalog
from gpt2course.course.notebook_files import read_notebook
from gpt2course.errors import CourseError

COURSE = catalog.load()
IN_A_CHILD = f"import subprocess; subprocess.run([{sys.executable!r}, '-S', '-c', {{!r}}])"


@pytest.fixture(autouse=True)
def no_least_time(monkeypatch):
    monkeypatch.setattr(alarm, "SHORTEST_SECONDS", 0)
    monkeypatch.setattr(allowance, "LEAST_ASLEEP", 0)


@pytest.fixture(params=["notebook", "grader"])
def run(request, tmp_path):
    opened = in_process(tmp_path) if request.param == "notebook" else in_worker(tmp_path, tmp_path)
    with opened as runner:

        def execute(code, allowed):
            runner(call, {"module": "builtins", "name": "exec", "arguments": [code]}, allowed)

        yield execute


def test_time_for_which_a_process_is_held_up_does_not_count(run, tmp_path):
    noted = tmp_path / "pid"
    code = f"import os; open({str(noted)!r}, 'w').write(str(os.getpid())); os.kill(os.getpid(), %d)"

    def resume_later():
        while not (noted.exists() and noted.read_text()):
            time.sleep(0.05)
        process = psutil.Process(int(noted.read_text()))
        while process.status() != psutil.STATUS_STOPPED:
            time.sleep(0.05)
        time.sleep(1.5)
        process.resume()

    threading.Thread(target=resume_later, daemon=True).start()
    allowed = Allowance(0.8)
    run(IN_A_CHILD.format(code % signal.SIGSTOP), allowed)
    assert not allowed.is_spent() and allowed.held_up > 1


@pytest.mark.parametrize(
    ("code", "spent_on"),
    [
        ("while True: pass", "computing"),
        (IN_A_CHILD.format("while True: pass"), "computing"),
        ("import threading; threading.Event().wait()", "asleep"),
        (IN_A_CHILD.format("import time; time.sleep(600)"), "asleep"),
    ],
    ids=["a loop", "a child's loop", "a deadlock", "a child's sleep"],
)
def test_an_answer_that_never_ends_is_stopped(run, code, spent_on):
    allowed = Allowance(0.3)
    with pytest.raises(OutOfTime):
        run(code, allowed)
    assert getattr(allowed, spent_on) > 0.3


def test_an_answer_that_suspends_itself_is_stopped_in_the_end(run, monkeypatch):
    monkeypatch.setattr(stopwatch, "STUCK_SECONDS", 0.3)
    with pytest.raises(OutOfTime):
        run(
            IN_A_CHILD.format(f"import os; os.kill(os.getpid(), {signal.SIGSTOP:d})"), Allowance(60)
        )


def verdict_on_matmul(tmp_path, check, first_line="pass"):
    exercise = COURSE.exercise("A1.matmul_forward")
    cell = exercise.cell.replace("# BEGIN SOLUTION", first_line)
    answer = extract(exercise, COURSE.lesson_of(exercise.id), [cell])
    return Judge(tmp_path)(check, answer, lambda parent, _: in_process(parent))


def test_a_speed_limit_counts_work_and_not_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(allowance, "LEAST_ASLEEP", 20)
    check, when_timed = find_check("A1.matmul_forward"), "if x.shape[1:] == (16, 384): "
    pause = when_timed + "import time; time.sleep(1.2)"
    verdict = verdict_on_matmul(tmp_path, check, pause)
    assert verdict.status == "PASS", verdict.explanation
    work = when_timed + "sum(i for i in range(10**12))"
    assert "too slow" in verdict_on_matmul(tmp_path, check, work).message


def test_a_check_cannot_keep_its_speed_limit_from_the_student(tmp_path):
    check = find_check("A1.matmul_forward")
    silent = dataclasses.replace(check, row=dataclasses.replace(check.row, timed=False))
    with pytest.raises(CourseError, match="timed=True"):
        verdict_on_matmul(tmp_path, silent)
    for row in (row for row in COURSE.rows.values() if row.timed):
        notebook = read_notebook(layout.ASSIGNMENTS / f"{COURSE.lesson_of(row.id).id}.ipynb")
        texts = ["".join(cell["source"]) for cell in notebook["cells"]]
        assert any(f"`{row.exercise}`" in text and "speed limit" in text for text in texts), row.id
