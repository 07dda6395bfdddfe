"""A broken answer fails its own check with a plain reason, in the sandbox and out of it."""

import contextlib
import sys
import time

import pytest

from gpt2course.answers.assemble import assemble
from gpt2course.checking import alarm, allowance, limits, runners
from gpt2course.checking.allowance import Allowance
from gpt2course.checking.probes import call
from gpt2course.checking.runners import OutOfTime, in_process
from gpt2course.checking.trial_library import TrialLibrary
from gpt2course.course import catalog

COURSE = catalog.load()
IMPORTS = "import ctypes, mmap, os, signal, subprocess, sys, threading, time"
WAIT = "time.sleep(30)"
DEAF = "for s in signal.SIGINT, signal.SIGTERM, signal.SIGALRM: signal.signal(s, signal.SIG_IGN)"
THREADS = "for _ in range(60): threading.Thread(target=time.sleep, args=[30]).start()"
FILES = "for i in range(40): open(f'file{i}', 'wb').write(bytes(1 << 20))"

SLIPS = {
    "loop": ("while True: pass", "endless loop"),
    "deaf loop": (f"{DEAF}\nwhile True: time.sleep(0.01)", "endless loop"),
    "flood": ("while True: print('x' * 9999); print('y', file=sys.stderr)", "endless loop"),
    "segfault": ("ctypes.string_at(0)", "crashed the process (Segmentation fault"),
    "sys.exit": ("sys.exit(0)", "Return instead"),
    "os._exit": ("os._exit(3)", "ended the process (exit status 3)"),
    "exit of a parent": (f"os._exit(3) if os.fork() else {WAIT}", "ended the process"),
    "input": ("input()", "Nobody answers"),
    "allocation": ("np.ones(1 << 40)", "too much memory"),
    "processes": (f"[subprocess.Popen(['sleep', '30']) for _ in range(20)]\n{WAIT}", "processes"),
    "threads": (f"{THREADS}\n{WAIT}", "far too many threads"),
    "one large file": ("open('file', 'wb').write(bytes(1 << 25))", "disk"),
    "many large files": (f"{FILES}\n{WAIT}", "disk"),
}


@pytest.fixture
def slip(request, hurry, monkeypatch):
    code, reason = SLIPS[request.param]
    monkeypatch.setattr(allowance, "LEAST_ASLEEP", 0)
    hurry(0.4 if reason == "endless loop" else 20)
    for name, most in {"PROCESSES": 10, "THREADS": 50, "FOLDER_BYTES": 1 << 24}.items():
        monkeypatch.setattr(limits, name, most)
    return code, reason


@pytest.mark.parametrize("slip", SLIPS, indirect=True)
def test_in_the_answer(grader, graded, slip):
    code, reason = slip
    verdict = graded(grader, code, IMPORTS)
    assert verdict.status == "FAIL" and reason in f"{verdict.message} {verdict.mistake}"


@pytest.mark.sample(3)
@pytest.mark.slow
@pytest.mark.parametrize("slip", SLIPS, indirect=True)
def test_in_a_constant_that_only_one_answer_uses(grader, slip, hurry):
    code, reason = slip
    body = "".join(f"    {line}\n" for line in code.split("\n"))
    broken, sound = COURSE.exercise("A1.split_heads"), COURSE.exercise("A1.merge_heads")
    uses_it = broken.cell.replace("# BEGIN SOLUTION", "TABLE")
    cells = [f"{IMPORTS}\ndef table():\n{body}TABLE = table()", uses_it, sound.solution]
    verdict = grader.grade_row(COURSE.row(broken.id), cells)
    assert verdict.status == "FAIL" and reason in f"{verdict.message} {verdict.mistake}"
    hurry(60)
    assert grader.grade_row(COURSE.row(sound.id), cells).status == "PASS"  # in the same module


@pytest.mark.slow
def test_memory_that_the_kernels_limit_does_not_count(grader, graded, monkeypatch):
    monkeypatch.setattr(limits, "MEMORY_BYTES", 300 << 20)
    code = f"shared = mmap.mmap(-1, 310 << 20); np.frombuffer(shared, 'u1')[::4096] = 1; {WAIT}"
    assert graded(grader, code, IMPORTS).message == "it used far too much memory"


def test_code_too_deep_to_parse_costs_only_its_own_points(open_grader, graded):
    verdict = graded(open_grader, "x = " + "-" * 10_000 + "1")
    assert verdict.status == "FAIL" and "not valid Python" in verdict.message
    cells = ["x = " + "-" * 10_000 + "1", COURSE.exercise("A1.encoder_forward").solution]
    assert open_grader.grade_row(COURSE.row("A1.encoder_forward"), cells).status == "PASS"


@pytest.mark.slow
def test_an_endless_compiled_loop(grader, graded, hurry):
    hurry(3)
    spin = "import numba\n@numba.njit\ndef spin(x):\n    while x[0] == 0: x[1] += 1"
    assert "endless loop" in graded(grader, "spin(np.zeros(2))", spin).message


@pytest.mark.sample(1)
@pytest.mark.slow
def test_an_endless_kernel_costs_only_its_own_points(grader):
    broken, sound = COURSE.lesson_of("A3.residual_forward").cuda_exercises[:2]
    endless = broken.solution.replace("if (i >= n)", "while (n) *(volatile char*)out = 0; if (0)")
    cells = [endless, sound.solution]
    assert grader.grade_row(COURSE.row(broken.id), cells).message == "ptxsim found a bug: hang"
    assert grader.grade_row(COURSE.row(sound.id), cells).status == "PASS"


@pytest.mark.slow
def test_two_students_with_the_same_kernel_share_no_worker_and_no_verdict(open_grader, monkeypatch):
    workers = []

    @contextlib.contextmanager
    def in_worker(*arguments):
        workers.append(arguments)
        yield lambda *_: {"refused": ("CompileError", f"in worker {len(workers)}")}

    monkeypatch.setattr(runners, "in_worker", in_worker)
    exercise = COURSE.exercise("A3.residual_forward")
    details = [
        open_grader.grade_row(COURSE.row(exercise.id), [exercise.solution]).detail for _ in "ab"
    ]
    assert details == ["in worker 1", "in worker 2"]


def test_a_notebooks_check_stops_an_endless_loop_unless_it_is_being_debugged(tmp_path, monkeypatch):
    monkeypatch.setattr(alarm, "SHORTEST_SECONDS", 0)
    monkeypatch.setattr(allowance, "LEAST_ASLEEP", 0)
    loop = "while True:\n    try: sum(range(9999))\n    except Exception: pass"
    with in_process(tmp_path) as run:
        with pytest.raises(OutOfTime):
            run(call, {"module": "builtins", "name": "exec", "arguments": [loop]}, Allowance(0.1))
        monkeypatch.setattr(sys, "gettrace", lambda: print)
        start = time.monotonic()
        run(call, {"module": "time", "name": "sleep", "arguments": [0.3]}, Allowance(0.05))
        assert time.monotonic() - start >= 0.3


def test_a_trial_library_keeps_nothing_of_the_answer_before(tmp_path):
    library = TrialLibrary(tmp_path)
    library.hold({"A1.softmax": "def softmax(): ...", "A3.residual_forward": "%%cuda\n// first"})
    (tmp_path / "config.py").write_text("changed by an answer")
    answers = {"A1.gelu_forward": "def gelu_forward(): ..."}
    library.hold(answers)
    for name, data in assemble(COURSE, answers).items():
        assert (tmp_path / name).read_bytes() == data, name
