"""What a notebook's cells call: `setup` at the top, and `check` after each exercise."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from gpt2course import layout

with layout.reference_first():
    from gpt2course.answers.assemble import library_path
    from gpt2course.answers.disk import forget_imported_library
    from gpt2course.answers.errors import Unanswered, Unreadable
    from gpt2course.answers.extract import Answer, extract
    from gpt2course.answers.modules import stand_in
    from gpt2course.checking.diagnosis import diagnose, wants_diagnosis
    from gpt2course.checking.judge import Judge, find_check, unavailable
    from gpt2course.checking.runners import Runner, in_process, in_worker
    from gpt2course.checking.verdict import Verdict
    from gpt2course.course import catalog, stubs
    from gpt2course.course.catalog import WHOLE_NOTEBOOK, Exercise, Lesson
    from gpt2course.course.recordings import recorded_status
    from gpt2course.errors import CourseError, in_plain_words
    from gpt2course.workspace import carrying, progress, stale
    from gpt2course.workspace.commands import current_folder
    from gpt2course.workspace.cuda_magic import LiveCells
    from gpt2course.workspace.shown import Shown, notebook_file
    from gpt2course.workspace.store import Workspace, is_course_folder, workspace_around
    from gpt2course.workspace.tracebacks import explain_numba, own_frames, point_at_cells

__all__ = ["check", "setup"]


class CheckFailed(AssertionError):
    """Stops "Run All" at a check that did not pass. The verdict above it says why."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@dataclass
class _Kernel:
    """What this kernel remembers between cells."""

    scratch: tempfile.TemporaryDirectory[str] = field(default_factory=tempfile.TemporaryDirectory)
    workspace: Workspace | None = None
    carry: Path | None = None
    shown: Shown = field(default_factory=Shown)


_kernel = _Kernel()
_live_cells = LiveCells(Path(_kernel.scratch.name))


if _shell := get_ipython():
    _shell.events.register("pre_run_cell", _kernel.shown.note_run)
    _shell.events.register("post_run_cell", stale.explain_failed_import)
    _shell.events.register("post_run_cell", explain_numba)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CourseError(in_plain_words(error)) from None


def _open_workspace() -> Workspace:
    if _kernel.workspace is None:  # the first one stays, even after a `%cd`
        here = current_folder()
        # The book's pages and the instructor's notebooks run in a workspace that is thrown away.
        temporary = is_course_folder(here)
        root = Path(_kernel.scratch.name) / "workspace" if temporary else workspace_around(here)
        root.mkdir(exist_ok=True)
        _kernel.workspace = Workspace(root, temporary)
    _kernel.workspace.require_in_place()
    return _kernel.workspace


def _earlier(lesson: Lesson, among: set[str]) -> list[str]:
    """Those of these exercises that come before the lesson: by name if few, else by chapter."""
    names = []
    for chapter in catalog.load().chapters:
        lessons = catalog.load().chapter(chapter)
        left = [e.id for x in lessons if x.id < lesson.id for e in x.exercises if e.id in among]
        if left and len(left) == sum(len(x.exercises) for x in lessons):
            names.append(f"all of {chapter}")
        else:
            names += left if len(left) <= 2 else [f"{len(left)} exercises of {chapter}"]
    return names


@_plain_errors()
def register_cuda_magic(shell: object) -> None:
    _live_cells.register(shell)


def setup(notebook: str, carry: str | Path | None = None) -> None:
    """Make `import gpt2lib` give your own library, assembled from the answers that have passed.

    `carry` names a zip that outlives this machine. Its answers are loaded, and yours are added.
    """
    lesson = catalog.load().lesson(notebook)
    workspace = _open_workspace()
    path = Path(carry).expanduser().resolve() if carry else None
    lines = carrying.exchange(workspace, path) if path else []
    _kernel.carry = path or _kernel.carry  # `update` may leave an edited first cell and a new one
    lines += workspace.assemble() + _show_progress(workspace)
    if str(workspace.root) in sys.path:
        sys.path.remove(str(workspace.root))
    sys.path.insert(0, str(workspace.root))
    forget_imported_library()
    if shell := get_ipython():
        register_cuda_magic(shell)
    if workspace.temporary:
        return
    lines.append(f"Your library: {workspace.library}")
    left = catalog.load().exercises.keys() - workspace.answers().keys()
    if lesson.chapter in (catalog.START, "primers"):  # they come before every chapter
        left = set()
    if borrowed := _earlier(lesson, left - catalog.load().withheld):
        lines.append(f"Not passed yet, so the reference stands in for: {', '.join(borrowed)}.")
    if missing := _earlier(lesson, left & catalog.load().withheld):
        lines.append(f"Not passed yet, and withheld, so nothing stands in: {', '.join(missing)}.")
    usual = workspace.notebook_path(lesson)
    file = notebook_file(shell, usual) if shell else usual
    if assignment := workspace.assignment_of(lesson, file):
        lines.append(f"Your class sets this notebook in {assignment.title}.")
    lines += stale.notice(lesson, file, usual, assignment)
    print("\n".join(lines))


def _forget_compiled_callers(namespace: dict[str, Any]) -> None:
    """numba bakes a callee into its caller, which would go on running the old definition."""
    numba = sys.modules.get("numba")
    for name, value in list(namespace.items()):
        if numba and numba.extending.is_jitted(value) and value.py_func.__module__ == "__main__":
            namespace[name] = numba.jit(**value.targetoptions)(value.py_func)


def _stand_in(exercise: Exercise, passed: dict[str, str], namespace: dict[str, Any]) -> str:
    """Let the cells below run although this exercise is still a stub."""
    if not exercise.file:  # a launch finds the library's CUDA file by itself
        code = compile(passed.get(exercise.id, stand_in(exercise)), f"<{exercise.id}>", "exec")
        try:
            exec(code, namespace)
        except NameError:
            return "Run the cells above first."
    elif catalog.load().lesson_of(exercise.id).is_extra:  # whose files are in no library
        _live_cells.run(passed.get(exercise.id, exercise.solution))
    name = exercise.file or exercise.name
    if exercise.withheld and exercise.id not in passed:
        return (
            f"The solution is withheld, so the cells below that use `{name}` must wait for yours."
        )
    who = "your last passing version" if exercise.id in passed else "the reference"
    return f"Until you write `{name}`, {who} stands in for it in the cells below."


def _carry(workspace: Workspace, id: str) -> list[str]:
    if _kernel.carry is None:
        return []
    try:
        carrying.save(workspace, _kernel.carry, [id])
    except (CourseError, OSError) as error:
        return [f"Not saved in {_kernel.carry}: {in_plain_words(error)}. Then check again."]
    return [f"Saved in {_kernel.carry}."]


def _show_progress(workspace: Workspace) -> list[str]:
    has_page = (workspace.root / progress.START_PAGE).exists()
    return progress.write_start_page(workspace) if has_page else []


def _install(workspace: Workspace, id: str, source: str) -> list[str]:
    try:
        workspace.require_in_place()
        return workspace.install(id, source) + _carry(workspace, id) + _show_progress(workspace)
    except OSError as error:
        raise CourseError(
            f"{id} passes, but is not in your gpt2lib yet. {in_plain_words(error)}."
        ) from None


@_plain_errors()
def _judge(id: str, shell: Any, meanwhile: Callable[[Verdict], None]) -> Verdict:
    """`meanwhile` shows a failure before its diagnosis, which takes some seconds."""
    workspace, namespace = _open_workspace(), shell.user_ns
    if skipped := unavailable(find_check(id)):
        return skipped
    row, lesson = catalog.load().row(id), catalog.load().lesson_of(id)
    passed = workspace.answers()
    judge = Judge(Path(_kernel.scratch.name, "trial"))
    if row.exercise == WHOLE_NOTEBOOK:
        passing = {e: passed[e.id] for e in lesson.cuda_exercises if e.id in passed}
        return judge.warnings(find_check(id), passing, lambda parent, _: in_process(parent), passed)
    exercise = catalog.load().exercise(row.exercise)
    file = notebook_file(shell, workspace.notebook_path(lesson))
    history, changed = _kernel.shown.history(shell, file, exercise, lesson)
    if changed:
        advice = "Run the cell that has it now, then check again"
        return Verdict(row, "TODO", f"The cell of `{changed}` has changed since it ran. {advice}.")
    try:
        answer = extract(exercise, lesson, history)
    except Unanswered as reason:
        note = _stand_in(exercise, passed, namespace)
        return Verdict(row, "TODO", f"{reason}. Edit its cell, run it, then check.", notes=[note])
    except Unreadable as reason:
        return Verdict(row, "FAIL", str(reason))

    def open_runner(parent: Path, folder: Path) -> AbstractContextManager[Runner]:
        if isinstance(answer, Answer):
            return in_process(parent, lambda: point_at_cells(exercise, answer, namespace))
        return in_process(parent)

    verdict = judge(find_check(id), answer, open_runner, others=passed)
    if wants_diagnosis(verdict):
        meanwhile(replace(verdict, notes=["Looking for the cause. Wait before you run a cell."]))
        verdict.clues = diagnose(
            judge, find_check(id), answer, in_worker, passed, verdict.recognised
        )
    for other in lesson.exercises:
        borrowed = other is not exercise and other.id not in passed and not other.withheld
        if borrowed and other.name in answer.uses:
            verdict.notes.append(
                f"`{other.file or other.name}` has not passed, so the reference stood in for it."
            )
    if id == exercise.id and verdict.status == "PASS":
        source = stubs.without_prompt(answer.source)
        if id in catalog.load().graded.exercises:
            verdict.message = f"Installed in your `gpt2lib/{library_path(exercise)}`."
        verdict.notes += _install(workspace, id, source)
        forget_imported_library()
        if exercise.file:
            _live_cells.refresh()
        if source != answer.source:
            verdict.notes.append("Delete its TODO line, so that a search lists only what is left.")
    elif id == exercise.id and id in passed and id in catalog.load().graded.exercises:
        verdict.notes.append("Your gpt2lib keeps the last version that passed.")
    return verdict


def _as_recorded(skipped: Verdict) -> Verdict:
    """The book's pages are built with no GPU, and show what such a check said on one."""
    status: Any = recorded_status(skipped.row.id)
    message = "This check needs a GPU. The verdict is the solution's, recorded on an H200."
    return Verdict(skipped.row, status, message) if status else skipped


def _with_class_points(verdict: Verdict, shell: Any) -> Verdict:
    workspace, lesson = _open_workspace(), catalog.load().lesson_of(verdict.row.id)
    file = notebook_file(shell, workspace.notebook_path(lesson))
    if verdict.row in lesson.rows and (assignment := workspace.assignment_of(lesson, file)):
        marked = [row for row in assignment.rows(lesson) if row.id == verdict.row.id]
        verdict.row = marked[0] if marked else replace(verdict.row, points=0)
        verdict.notes += [] if marked else [f"It is not marked in {assignment.name}."]
    return verdict


def check(id: str) -> None:
    """Check the latest version of an exercise that you ran. PASS installs it in your gpt2lib."""
    __tracebackhide__ = True
    shell = get_ipython()
    if shell is None or shell.history_manager is None:
        raise CourseError("check() runs in a notebook. From a terminal, use `gpt2course grade`")
    shown: list[Any] = []

    def meanwhile(verdict: Verdict) -> None:
        bundle = _with_class_points(verdict, shell).mime_bundle()
        shown.append(display(bundle, raw=True, display_id=True))

    verdict = _with_class_points(_judge(id, shell, meanwhile), shell)
    if verdict.status == "SKIP" and _open_workspace().temporary:
        verdict = _as_recorded(verdict)
    _forget_compiled_callers(shell.user_ns)
    (shown[0].update if shown else display)(verdict.mime_bundle(), raw=True)
    for picture in verdict.pictures:
        display(picture)
    scratch = Path(_kernel.scratch.name)
    if isinstance(verdict.error, Exception) and (frames := own_frames(verdict.error, scratch)):
        raise verdict.error.with_traceback(frames)  # so that %debug opens the student's frame
    unmarked = verdict.row.points == 0 < catalog.load().row(id).points  # a class may skip it
    if verdict.status == "FAIL" or (verdict.status == "TODO" and not unmarked):
        raise CheckFailed(f"{id}: {verdict.status}")
