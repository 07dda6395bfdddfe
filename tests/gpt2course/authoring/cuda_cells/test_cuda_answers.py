import pytest

from gpt2course.answers.cuda import CudaAnswer, broken_rule
from gpt2course.answers.errors import Unanswered, Unreadable
from gpt2course.answers.extract import as_history, extract
from gpt2course.course import catalog
from gpt2course.course.notebook_files import code_cells, notebook_bytes, read_notebook
from gpt2course.workspace.commands import reset, update
from gpt2course.workspace.store import Workspace

LAUNCHER = "def toy_double(x):\n    pass"


def answer_in(exercise, *cells):
    lesson = catalog.load().lesson_of(exercise.id)
    return extract(exercise, lesson, as_history(cells, exercise, lesson))


def test_the_latest_cell_is_the_answer_and_keeps_its_line_numbers(kernel):
    untidy = "\n\n" + kernel.solution.replace("%%cuda ", " %%cuda   ").replace("\n", " \r\n")
    lines = answer_in(kernel, kernel.stub, untidy, LAUNCHER).source.split("\n")
    assert lines[0] == "%%cuda toy_double.cu" and lines[3] == '#include "toy_index.cuh" '


def test_comments_and_spaces_do_not_answer(kernel):
    fiddled = kernel.stub.replace("int i = ", "/* hm */ int i=") + "\n// later"
    with pytest.raises(Unanswered, match="not written yet"):
        answer_in(kernel, kernel.solution, fiddled)
    quoted = f'source = """{kernel.solution}"""'
    with pytest.raises(Unanswered, match="no cell starts with `%%cuda toy_double.cu`"):
        answer_in(kernel, LAUNCHER, quoted)


def test_a_placeholder_left_in_fails_unless_it_is_a_comment(kernel):
    half = kernel.stub.replace('assert(!"not written yet");', "if (i >= n) return;", 1)
    with pytest.raises(Unreadable, match="is still there"):
        answer_in(kernel, half)
    assert "// assert" in answer_in(kernel, half.replace("assert", "// assert")).source


@pytest.mark.parametrize("first", ["", "%%cuda mine.cu\n", "%%cuda\n", "// hi\n%%cuda {}\n"])
def test_a_wrong_first_line_is_named(kernel, header, first):
    for exercise in (kernel, header):
        cell = first.format(exercise.file) + exercise.solution.partition("\n")[2]
        with pytest.raises(Unreadable, match=f"It must be `%%cuda {exercise.file}`"):
            answer_in(exercise, exercise.stub, cell)


@pytest.mark.parametrize(
    ("line", "objection"),
    [
        ("// atomicAdd\n/* atomicAdd\n#include </x> */ int my_atomicAdd;", None),
        ('#include <cuda/std/limits>\n # include "known.cuh"  // why', None),
        ('printf("//"); atomicAdd(x, 1);', "it uses `atomicAdd`"),
        ('#include "mine.cuh"', "helpers in the answer's cell"),
        ('#include "./known.cuh"', "bare name"),
        ("#include </folder/a.h>", "bare name"),
        ("#include <a/../b.h>", "bare name"),
        ("#include NAME", "bare name"),
    ],
)
def test_the_rules(line, objection):
    said = broken_rule(CudaAnswer(f"%%cuda a.cu\n{line}\n"), ["atomicAdd"], {"known.cuh"})
    assert objection in said if objection else said is None


def test_a_python_answer_takes_neither_cuda_cells_nor_the_given_launcher(toy):
    exercise = catalog.load().exercise("A9.quadruple")
    cells = code_cells(read_notebook(toy / "source/A9/01_toy.ipynb"))
    function = exercise.cell.removesuffix("    # END SOLUTION")
    assert answer_in(exercise, *cells).source == f"import numpy as np\n\n\n{function}"


def test_a_passed_answer_is_stored_and_assembled(workspace, kernel):
    mine = answer_in(kernel, kernel.solution.replace("i >= n", "n <= i")).source
    Workspace(workspace).install(kernel.id, mine)
    assert (workspace / ".gpt2course/answers/A9.toy_double.cu").read_text() == mine
    first, _, rest = (workspace / "gpt2lib/cuda/kernels/toy_double.cu").read_text().partition("\n")
    assert "Borrowed" not in first and rest == mine.partition("\n")[2]


def test_update_and_reset_know_the_kernel_from_its_launcher(workspace, write_answer, kernel):
    path = write_answer(workspace, kernel.id)
    notebook = read_notebook(path)
    notebook["metadata"]["gpt2course"]["released"].append("an older cell")
    (mine,) = (cell for cell in notebook["cells"] if cell["source"] == kernel.solution)
    mine.update(id="pasted", metadata={})
    path.write_bytes(notebook_bytes(notebook))
    before = code_cells(notebook)

    assert any(line.startswith("Updated A9/01_toy.") for line in update(workspace))
    assert code_cells(read_notebook(path)) == before
    assert not any("also defines" in line for line in reset(workspace, kernel.id))
    after = [kernel.stub if cell == kernel.solution else cell for cell in before]
    assert code_cells(read_notebook(path)) == after
