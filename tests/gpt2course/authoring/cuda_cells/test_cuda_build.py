import shutil

import pytest
from docutils import nodes
from docutils.utils import new_document

from gpt2course import layout
from gpt2course.answers.assemble import assemble
from gpt2course.authoring.build import build
from gpt2course.course import catalog
from gpt2course.errors import CourseError
from gpt2course.website import extension as site
from gpt2course.website.exercises.boxes import make_boxes

PAGE = "book/A9/01_toy.md"
MARK = "// Built from the notebook A9/01_toy. Change it there, not here."


def test_exported_cells_become_files_line_for_line(toy, kernel):
    folder = toy / "gpt2lib/cuda/kernels"
    names = {path.name for path in folder.iterdir()}
    assert names == {"toy_index.cuh", "toy_twice.cuh", "toy_double.cu"}
    lines = (folder / "toy_double.cu").read_text().splitlines()
    assert lines == [MARK, *kernel.solution.splitlines()[1:]]
    borrowed = assemble(catalog.load(), {})["cuda/kernels/toy_double.cu"].decode().splitlines()
    assert borrowed[0].startswith(f"{MARK} Borrowed") and borrowed[1:] == lines[1:]


def test_each_region_becomes_a_prompt(toy, kernel):
    prompt = (
        "    // TODO (A9) - double one entry\n    // HINT: call twice\n"
        '    assert(!"not written yet");\n'
    )
    assert prompt in kernel.stub and kernel.stub.count("TODO (A9)") == 2
    released = (toy / "assignments/A9/01_toy.ipynb").read_text()
    assert released.count("TODO (A9)") == 4
    assert "SOLUTION" not in released and "twice(x[i])" not in released


def test_ruff_passes_over_cuda_cells(toy, run):
    shutil.copy(layout.ROOT / "pyproject.toml", toy)
    folders = ["--no-cache", "source", "assignments"]
    assert "All checks passed" in run("ruff", "check", *folders, cwd=toy).stdout
    assert "1 file already formatted" in run("ruff", "format", "--check", *folders, cwd=toy).stdout


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("%%cuda toy_demo.cu", "%%cuda toy_demo", "should be '%%cuda NAME.cu'"),
        ("%%cuda toy_demo.cu", "%%cuda toy_index.cuh", "only one cell may have that name"),
        ("    // HINT: call twice\n", "", "in each region"),
        ("    if (i >= n) return;\n    // END SOLUTION", "    ;", "in each region"),
        (':tags: ["export:cuda.kernels"]\n\n%%cuda toy_twice', "%%cuda toy_twice", "needs the tag"),
        ("export:cuda.kernels", "export:cuda.toy", "exported by export:cuda.kernels"),
        ("export:cuda.toy", "export:cuda.kernels", "is for %%cuda cells"),
        ("def quadruple", "def toy_twice", "two exercises are called A9.toy_twice"),
    ],
)
def test_an_authors_slip_is_reported(toy, tmp_path, old, new, complaint):
    (tmp_path / PAGE).parent.mkdir(parents=True)
    (tmp_path / PAGE).write_text((toy / PAGE).read_text().replace(old, new))
    with pytest.raises(CourseError, match=complaint):
        build(tmp_path)


def test_two_pages_cannot_export_one_file(toy, tmp_path):
    shutil.copytree(toy / "book", tmp_path / "book")
    shutil.copy(toy / PAGE, tmp_path / "book/A9/02_toy.md")
    with pytest.raises(CourseError, match="exported by both A9/01_toy and A9/02_toy"):
        build(tmp_path)


def test_the_site_folds_and_highlights_cuda(kernel):
    class App:
        class env:
            docname = "book/A9/01_toy"

        class config:
            course_lacking = {kernel.id: "cuda"}

    page, demo = new_document("page"), "%%cuda toy_demo.cu\n// nothing"
    for text in (demo, kernel.cell):
        source = nodes.container("", nodes.literal_block(text, text))
        page += nodes.container("", source, nb_element="cell_code")
    site.highlight_cuda(App, page)
    make_boxes(App, page)
    blocks = [(b["language"], b.astext()) for b in page.findall(nodes.literal_block)]
    assert blocks == [("cuda", demo), ("cuda", kernel.stub), ("cuda", kernel.solution)]
