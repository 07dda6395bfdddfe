"""`gpt2course grade`, which is also `./grade`."""

from collections.abc import Sequence
from pathlib import Path

from gpt2course import layout
from gpt2course.checking.verdict import Verdict
from gpt2course.course import catalog
from gpt2course.grading import table
from gpt2course.grading.grader import Grader
from gpt2course.grading.own_work import OwnWorkGrader
from gpt2course.workspace.commands import default_root, existing_root


def grade(
    chapters: Sequence[str],
    workspace: Path | None,
    solutions: bool,
    as_json: bool,
    sandboxed: bool = False,
) -> int:
    course = catalog.load()
    names = [catalog.folder_name(name) for name in chapters] or course.chapters
    chosen = {name: course.chapter(name) for name in names}
    if solutions:
        course.require_solutions("`grade --solutions`")
        root = layout.SOURCE
    elif workspace is None and default_root() is None and layout.IN_CHECKOUT:
        root = layout.ASSIGNMENTS  # a student may work there directly
    else:
        root = existing_root(workspace)

    def show(text: str) -> None:
        if not as_json:
            print(text, flush=True)

    show(
        "Grading the reference solutions" if solutions else f"Grading the saved notebooks in {root}"
    )
    verdicts: list[Verdict] = []
    with (OwnWorkGrader if course.withheld else Grader)(sandboxed=sandboxed) as grader:
        for chapter, lessons in chosen.items():
            first = len(verdicts)
            show("")
            for lesson in (lesson for lesson in lessons if lesson.rows):
                show(f"{lesson.id}: {lesson.title}")
                for verdict in grader.grade_lesson(lesson, root):
                    verdicts.append(verdict)
                    show(table.line(verdict))
            show(table.total(f"{chapter} subtotal", verdicts[first:]))
    print(table.as_json(verdicts) if as_json else f"\n{table.summary(verdicts)}")
    return 1 if any(verdict.status in ("FAIL", "TODO") for verdict in verdicts) else 0
