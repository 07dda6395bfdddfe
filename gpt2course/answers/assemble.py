"""The one assembler. The reference, a student's library and a trial differ only in their cells."""

from collections.abc import Collection, Mapping

from gpt2course import layout
from gpt2course.answers import modules
from gpt2course.answers.modules import BORROWED, BUILT
from gpt2course.course import cuda_cells
from gpt2course.course.catalog import Catalog, Exercise, Lesson

BORROWED_LIST = "borrowed.txt"

# Paths within gpt2lib/, and what each file holds.
Files = dict[str, bytes]


def module_path(name: str) -> str:
    return name.removeprefix("gpt2lib.").replace(".", "/") + ".py"


def library_path(exercise: Exercise) -> str:
    """The file within gpt2lib/ that holds this exercise."""
    return f"{cuda_cells.FOLDER}/{exercise.file}" if exercise.file else module_path(exercise.module)


def _cuda_source(
    lesson: Lesson, cell: str | Exercise, answers: Mapping[str, str], mark_borrowed: bool
) -> str:
    head, text = f"// {modules.origin(lesson)}", modules.reference_text(cell)
    if isinstance(cell, Exercise) and cell.id in answers:
        text = answers[cell.id]
    elif isinstance(cell, Exercise) and cell.withheld:
        head += f" Withheld: {cell.id}"  # gpt2lib.cuda.sources looks for this
    elif isinstance(cell, Exercise) and mark_borrowed:
        head += f" {BORROWED}"
    return cuda_cells.with_first_line(text, head)


def built_modules(
    catalog: Catalog,
    answers: Mapping[str, str],
    mark_borrowed: bool = False,
    only: Collection[str] | None = None,
) -> Files:
    """The files that come from notebooks, or `only` some. The reference fills in for answers."""
    kernels = {
        path: _cuda_source(lesson, cell, answers, mark_borrowed).encode()
        for lesson in catalog.lessons.values()
        for file, cell in zip(lesson.exported_files, lesson.cuda_exports, strict=True)
        for path in [f"{cuda_cells.FOLDER}/{file}"]
        if only is None or path in only
    }
    return kernels | {
        module_path(name): modules.module_source(parts, answers, mark_borrowed).encode()
        for name, parts in modules.parts_by_module(catalog).items()
        if only is None or module_path(name) in only
    }


def _authored_files() -> Files:
    files = {
        path.relative_to(layout.REFERENCE).as_posix(): path.read_bytes()
        for path in sorted(layout.REFERENCE.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    marks = (f"# {BUILT}".encode(), f"// {BUILT}".encode())
    return {name: data for name, data in files.items() if not data.startswith(marks)}


def _c_headers() -> Files:
    """ptxsim's stand-ins for <math.h> and the like, which kernels need on a GPU as well."""
    return {f"cuda/include/{path.name}": path.read_bytes() for path in layout.C_HEADERS.iterdir()}


def cuda_headers(catalog: Catalog) -> set[str]:
    """The names of the library's .cuh files."""
    built = {file for lesson in catalog.lessons.values() for file in lesson.exported_files}
    on_disk = {path.name for path in (layout.REFERENCE / cuda_cells.FOLDER).glob("*")}
    return {name for name in built | on_disk if name.endswith(".cuh")}


def assemble(catalog: Catalog, answers: Mapping[str, str]) -> Files:
    """A whole gpt2lib with these answers (source code, by exercise id), saying what it borrows."""
    catalog = catalog.graded
    files = _authored_files() | _c_headers() | built_modules(catalog, answers, mark_borrowed=True)
    borrowed = [id for id in catalog.exercises if id not in answers and id not in catalog.withheld]
    if borrowed:
        files[BORROWED_LIST] = "".join(f"{id}\n" for id in borrowed).encode()
    return files
