"""The one assembler. The reference, a student's library and a trial differ only in their cells."""

import builtins
from collections.abc import Mapping

from gpt2course import layout
from gpt2course.answers.imports import import_block
from gpt2course.answers.rename import rename
from gpt2course.course import cuda_cells
from gpt2course.course.catalog import Catalog, Exercise, Lesson, Module
from gpt2course.course.statements import Statement, parse

BORROWED_LIST = "borrowed.txt"
_BUILT = "Built from the notebook "
_BORROWED = "Borrowed from the reference, until your own passes its check."
_IMPORT_WITHHELD = "from gpt2lib.withheld import withheld"

# Paths within gpt2lib/, and what each file holds.
Files = dict[str, bytes]


def module_path(name: str) -> str:
    return name.removeprefix("gpt2lib.").replace(".", "/") + ".py"


def library_path(exercise: Exercise) -> str:
    """The file within gpt2lib/ that holds this exercise."""
    return f"{cuda_cells.FOLDER}/{exercise.file}" if exercise.file else module_path(exercise.module)


def _origin(lesson: Lesson) -> str:
    return f"{_BUILT}{lesson.id}. Change it there, not here."


def _text(cell: str | Exercise) -> str:
    return cell if isinstance(cell, str) else cell.solution


def stand_in(exercise: Exercise) -> str:
    """Python for an exercise with no answer: the reference, or else what reports the lack."""
    if not exercise.withheld:
        return exercise.solution
    return f'{_IMPORT_WITHHELD}\n@withheld("{exercise.id}")\n{exercise.solution}'


def _reference_statements(module: Module) -> list[Statement]:
    return [statement for cell in module.cells for statement in parse(_text(cell))]


def _visible_imports(lesson: Lesson, module: Module) -> list[Statement]:
    """What the notebook's cells can see and this module would have to import."""
    siblings = [
        parse(f"from {other.name} import {name}")[0]
        for other in lesson.modules.values()
        if other is not module
        for statement in _reference_statements(other)
        for name in sorted(statement.binds)
    ]
    return lesson.imports + siblings


def _bindings(statements: list[Statement]) -> dict[str, list[str]]:
    """For each global, the statements that make it what it is."""
    made: dict[str, list[str]] = {}
    for statement in statements:
        for name in statement.binds | (statement.changes & made.keys()):
            plain_import = statement.text.startswith(f"import {name}.")
            key = parse(f"import {name}")[0].key if plain_import else statement.key
            made[name] = [key] if statement.is_import else [*made.get(name, []), key]
    return made


def _fit(answer: list[Statement], own: str, taken: Mapping[str, list[str]]) -> list[Statement]:
    """The answer, with those of its helpers renamed whose names mean something else here."""
    while True:
        # Renaming one helper alters those that use it, and they may clash in their turn.
        clashes = [
            name
            for name, keys in _bindings(answer).items()
            if name != own and taken.get(name, keys) != keys
        ]
        if not clashes:
            return answer
        answer = [rename(s, min(clashes), f"{min(clashes)}_for_{own}") for s in answer]


def _module_source(
    lesson: Lesson, module: Module, answers: Mapping[str, str], mark_borrowed: bool
) -> str:
    visible = _visible_imports(lesson, module)
    taken: dict[str, list[str]] = {name: [] for name in dir(builtins)}
    taken |= _bindings(visible + _reference_statements(module) + parse(_IMPORT_WITHHELD))
    imports: list[Statement] = []
    blocks: list[str] = []
    for cell in module.cells:
        if isinstance(cell, str):
            blocks.append(cell)
        elif cell.id in answers or cell.withheld:
            answer = _fit(parse(answers.get(cell.id) or stand_in(cell)), cell.name, taken)
            taken |= _bindings(answer)
            imports += [statement for statement in answer if statement.is_import]
            blocks += [statement.text for statement in answer if not statement.is_import]
        else:
            blocks.append((f"# {_BORROWED}\n" if mark_borrowed else "") + cell.solution)

    body = "\n\n\n".join(blocks)
    statements = parse(body)
    used = {name for s in statements for name in s.uses}
    used -= {name for s in statements for name in s.binds}
    imports += [statement for statement in visible if statement.binds & used]
    head = f'# {_origin(lesson)}\n"""{module.docstring}"""'
    head += f"\n\n{import_block(imports)}" if imports else ""
    return head + ("\n\n\n" if statements[0].is_definition else "\n\n") + body + "\n"


def _cuda_source(
    lesson: Lesson, cell: str | Exercise, answers: Mapping[str, str], mark_borrowed: bool
) -> str:
    head, text = f"// {_origin(lesson)}", _text(cell)
    if isinstance(cell, Exercise) and cell.id in answers:
        text = answers[cell.id]
    elif isinstance(cell, Exercise) and cell.withheld:
        head += f" Withheld: {cell.id}"  # gpt2lib.cuda.sources looks for this
    elif isinstance(cell, Exercise) and mark_borrowed:
        head += f" {_BORROWED}"
    return cuda_cells.with_first_line(text, head)


def built_modules(
    catalog: Catalog, answers: Mapping[str, str], mark_borrowed: bool = False
) -> Files:
    """The files that come from notebooks. The reference fills in where there is no answer."""
    kernels = {
        f"{cuda_cells.FOLDER}/{file}": _cuda_source(lesson, cell, answers, mark_borrowed).encode()
        for lesson in catalog.lessons.values()
        for file, cell in zip(lesson.exported_files, lesson.cuda_exports, strict=True)
    }
    return kernels | {
        module_path(module.name): _module_source(lesson, module, answers, mark_borrowed).encode()
        for lesson in catalog.lessons.values()
        for module in lesson.modules.values()
    }


def _authored_files() -> Files:
    files = {
        path.relative_to(layout.REFERENCE).as_posix(): path.read_bytes()
        for path in sorted(layout.REFERENCE.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    marks = (f"# {_BUILT}".encode(), f"// {_BUILT}".encode())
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
