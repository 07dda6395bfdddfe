import ast

import pytest

from gpt2course.authoring.mutation import survivors
from gpt2course.authoring.mutation.mutants import all_mutants, chosen_mutants
from gpt2course.course import catalog
from gpt2course.course.catalog import Exercise


def exercise_with(*lines, cuda=False):
    mark = "//" if cuda else "#"
    head = "%%cuda f.cu\nvoid f(float* x, int n = 1 + 2) {" if cuda else "def f(x, n=1 + 2):"
    prompt = [f"{mark} BEGIN SOLUTION", f"{mark} TODO: add 1 + 1", f"{mark} HINT: 2 * 3"]
    body = [*prompt, *lines, f"{mark} END SOLUTION"]
    return Exercise("A9.f", "gpt2lib.f", "\n    ".join([head, *body]) + ("\n}" if cuda else ""))


def changed(*lines, cuda=False):
    return {mutant.becomes for mutant in all_mutants(exercise_with(*lines, cuda=cuda))}


@pytest.mark.parametrize(
    ("line", "mutants"),
    [
        ("return (x) * n  # √2 + 1", {"return (x) / n"}),
        ("return 'é' + x", {"return 'é' - x"}),
        ("return x < n", {"return x <= n", "return x >= n"}),
        ("return x is not None and n", {"return x is None and n", "return x is not None or n"}),
        ("return -x[0]", {"return x[0]", "return -x[1]"}),
        ("return 0x10, 0.5", {"return 0x11, 0.5", "return 0xf, 0.5", "return 0x10, 1.0"}),
        ("return x.max(axis=n)", {"return x.min(axis=n)", "return x.max()"}),
        ("return np.sqrt(x)", {"return (x)"}),
        ("x += n", {"x -= n", "x = n", "pass"}),
        ("x = n", {"pass"}),
        ("y = n", set()),
    ],
)
def test_python_is_changed_only_in_the_solution_and_in_one_place(line, mutants):
    assert changed(line) == mutants


@pytest.mark.parametrize(
    ("line", "mutants"),
    [
        ("float* y = x + n;  // 1 + 1", {"float* y = x - n;"}),
        ("int4 y = *reinterpret_cast<const int4*>(x);", set()),
        ("if (n >= N) return;", {"if (n > N) return;", "if (n < N) return;", ";"}),
        ("return -0.5f;", {"return 0.5f;", "return -1.0f;"}),
        ("*x = fmaxf(a, b);", {"*x = fminf(a, b);", ";"}),
        ("__syncthreads();", {";"}),
        ("#pragma unroll 8", set()),
    ],
)
def test_cuda_is_changed_only_in_the_solution_and_in_one_place(line, mutants):
    assert changed(line, cuda=True) == mutants


def test_a_statement_stays_if_it_is_the_first_to_bind_a_name():
    lines = ["if x:", "    y = x", "else:", "    y = n", "y = f(y)", "z = y", "z = g(z)"]
    assert [mutant.line for mutant in all_mutants(exercise_with(*lines))] == ["z = g(z)"]


def test_keys_tell_equal_lines_apart_and_outlast_an_edit_elsewhere():
    before = {m.key for m in all_mutants(exercise_with("g(x)", "g(x)"))}
    after = {m.key for m in all_mutants(exercise_with("h(n)", "g(x)  # twice", "g(x)"))}
    assert len(before) == 2
    assert after - before == {("A9.f", "h(n)", "pass")}


def test_the_seed_chooses_and_a_new_line_changes_the_choice_by_at_most_one():
    lines = [f"g{i}(x)" for i in range(40)]

    def chosen(lines, seed):
        return {mutant.key for mutant in chosen_mutants(exercise_with(*lines), 15, seed)}

    assert len(chosen(lines, 0)) == 15
    assert chosen(lines, 0) != chosen(lines, 1)
    assert len(chosen(["h(x)", *lines], 0) - chosen(lines, 0)) <= 1


def test_every_exercise_has_mutants_and_every_listed_survivor_is_one():
    keys = set()
    for exercise in catalog.load().exercises.values():
        mutants = all_mutants(exercise)
        assert mutants, exercise.id
        assert exercise.solution not in {mutant.source for mutant in mutants}
        if not exercise.file:
            assert all(ast.parse(mutant.source) for mutant in mutants)
        keys |= {mutant.key for mutant in mutants}
    assert not survivors.reasons().keys() - keys, f"stale entries in {survivors.FILE}"
