import dataclasses
import re
from types import SimpleNamespace

import pytest

from gpt2course.authoring.mutation import bench, command, memory, survivors
from gpt2course.authoring.mutation.bench import Bench, Result
from gpt2course.authoring.mutation.mutants import Mutant, all_mutants
from gpt2course.checking.judge import find_check
from gpt2course.cli import main
from gpt2course.course import catalog
from gpt2course.course.variants import edited
from gpt2course.errors import CourseError

SMALL = "A5.clip_scale"  # of its mutants, only `>=` for `>` survives


@pytest.fixture(autouse=True)
def own_results(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "cache_folder", lambda: tmp_path)


@pytest.fixture(scope="module")
def shared_bench():
    with Bench() as opened:
        yield opened


def mutant_of(id, *edits):
    return Mutant(id, "", "", edited(id, edits))


@pytest.mark.slow
def test_a_survivor_fails_the_command_until_it_is_listed(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(survivors, "layout", SimpleNamespace(LESSONS=tmp_path))
    listed = tmp_path / "a_lesson" / survivors.FILE
    listed.parent.mkdir()
    assert main(["mutate", SMALL]) == 1
    said = capsys.readouterr().out
    assert re.search(r"^A5 +4 +0 +3 +0 +1 +75.0%$", said, re.MULTILINE)

    monkeypatch.setattr(Bench, "result", None)  # from here on, results come from the disk
    entry = said[said.index('[["') :]
    listed.write_text(entry)
    assert main(["mutate", SMALL]) == 1
    listed.write_text(entry.replace('reason = ""', 'reason = "Both give 1."'))
    assert main(["mutate", SMALL]) == 0
    assert "Both give 1." in capsys.readouterr().out


def test_a_listed_mutant_that_is_killed_and_a_low_share_are_problems(monkeypatch):
    mutants = [Mutant("A9.f", str(i), "", "") for i in range(100)]
    monkeypatch.setattr(survivors, "reasons", lambda: {m.key: "Harmless." for m in mutants[:11]})
    results = dict.fromkeys(mutants, Result("killed", "A9.f"))
    results |= dict.fromkeys(mutants[:10], Result("survived"))
    [problem] = command.problems(results)
    assert "now fail" in problem and "A9.f: 10 " in problem
    results[mutants[10]] = Result("survived")
    assert command.problems(results) == ["Fewer than 90% of the mutants that compile were killed."]


def test_a_stored_result_depends_on_the_mutant_and_on_the_code(monkeypatch):
    first, second = all_mutants(catalog.load().exercise(SMALL))[:2]
    memory.remember(first, Result("killed", SMALL, "wrong"))
    assert (memory.recall(first), memory.recall(second)) == (("killed", SMALL, "wrong"), None)
    monkeypatch.setattr(memory, "_code", lambda: "changed")
    assert memory.recall(first) is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["A9"], "no chapter called 'A9'"), (["A1.softmx"], "nearest are A1.softmax")],
)
def test_an_unknown_name_is_explained(arguments, words, capsys):
    assert main(["mutate", *arguments]) == 2
    assert words in capsys.readouterr().err


def test_a_count_below_one_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["mutate", "--jobs", "0"])
    assert "0 is less than 1" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id", "edits", "fate"),
    [
        (SMALL, ["limit / norm", "limit / nrom"], "not compiling"),
        (SMALL, ["return ", "while True: pass\n    return "], "timed out"),
        (SMALL, ["return ", "import os; os.abort()\n    return "], "killed"),
        ("A3.residual_forward", ["i >= n", "i >= m"], "not compiling"),
    ],
)
def test_each_way_of_failing_is_counted_as_what_it_is(shared_bench, monkeypatch, id, edits, fate):
    monkeypatch.setattr(bench, "PATIENCE", 2)
    monkeypatch.setattr(bench, "LEAST_SECONDS", 1 if fate == "timed out" else 30)
    assert shared_bench.result(mutant_of(id, *edits)).fate == fate


@pytest.mark.slow
def test_a_check_that_fails_everything_kills_nothing(monkeypatch, capsys):
    broken = dataclasses.replace(find_check(SMALL), run=lambda trial: trial.fail("always"))
    monkeypatch.setattr(bench, "find_check", lambda id: broken)
    with Bench() as fresh, pytest.raises(CourseError, match="the solution itself does not pass"):
        fresh.result(mutant_of(SMALL, "1.0", "2.0"))
    monkeypatch.setattr(command, "find_check", lambda id: broken)
    assert main(["mutate", "--solutions", SMALL]) == 1
    assert "seed 10: always" in capsys.readouterr().out


@pytest.mark.slow
def test_a_seeded_sample_of_mutants_leaves_no_unlisted_survivor(capsys):
    status = main(["mutate", "--sample", "8"])
    said = capsys.readouterr().out
    assert status == 0, said
    graded = [catalog.load().exercise(id) for id in re.findall(r"^(\w+\.\w+): ", said, re.M)]
    assert {bool(exercise.file) for exercise in graded} == {True, False}
    assert re.search(r"^All +8 ", said, re.MULTILINE)


@pytest.mark.slow
def test_solutions_pass_on_ten_seeds_in_parallel_jobs(capsys):
    assert main(["mutate", "--solutions", "--jobs", "2", SMALL, "A0.rank_offset"]) == 0
    assert "20 of 20 runs passed, on seeds 1 to 10." in capsys.readouterr().out
