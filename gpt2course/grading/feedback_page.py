"""The page that `nbgrader generate_feedback` makes of an autograded notebook.

It is one file with no scripts and no outside requests. It reads nothing from source/, where the
solutions and the model answers are.
"""

import itertools
from typing import Any

from markupsafe import Markup
from nbconvert.exporters import Exporter
from nbgrader.api import Gradebook
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from traitlets import default

from gpt2course.checking.verdict import COLOURS
from gpt2course.course import catalog
from gpt2course.course.catalog import METADATA
from gpt2course.course.cuda_cells import is_cuda
from gpt2course.course.notebook_files import Cell
from gpt2course.grading.marks import Marks, grade_id, marks_of, unmarked
from gpt2course.grading.markup import standalone_html
from gpt2course.templates import render


def _code(source: str) -> Markup:
    lexer = get_lexer_by_name("cuda" if is_cuda(source) else "python")
    return Markup(highlight(source, lexer, HtmlFormatter()))


def _parts(cells: list[Cell], graded: Any, marks: Marks) -> list[dict[str, Any]]:
    """The answers, verdicts and written answers, in the notebook's order."""
    grades = {grade.name: grade for grade in graded.grades}
    comments = {comment.name: comment.manual_comment for comment in graded.comments}
    checks = {check.row.id: check for check in marks.checks}
    parts = []
    for above, cell in itertools.pairwise(cells):
        id, facts = grade_id(cell), cell["metadata"].get(METADATA, {})
        if id not in grades and id not in comments:
            continue
        part: dict[str, Any] = {"comment": Markup(standalone_html(comments.get(id) or ""))}
        if "row" in facts:
            shown = [output.get("data", {}).get("text/html", "") for output in cell["outputs"]]
            part |= {"kind": "check", "check": checks[facts["row"]["id"]]}
            part |= {"verdict": Markup("".join(shown))}
        elif id in grades:
            part |= {
                "kind": "written",
                "question": Markup(standalone_html(above["source"])),
                "answer": Markup(standalone_html(cell["source"], cell.get("attachments"))),
                "points": None if unmarked(grades[id]) else grades[id].score,
                "worth": grades[id].max_score,
            }
        else:
            part |= {"kind": "answer", "id": facts.get("exercise", id)}
            part |= {"code": _code(cell["source"])}
        parts.append(part)
    return parts


class FeedbackPage(Exporter):
    """The chapter's totals, and then this notebook's answers with their verdicts and comments."""

    output_mimetype = "text/html"

    @default("file_extension")
    def _extension(self) -> str:
        return ".html"

    def from_notebook_node(self, nb: Any, resources: Any = None, **_: Any) -> tuple[Any, Any]:
        resources = self._init_resources(resources)
        names = resources["nbgrader"]
        chapter, notebook, student = names["assignment"], names["notebook"], names["student"]
        lesson = catalog.load().lesson(f"{chapter}/{notebook}")
        course = self.parent.coursedir  # type: ignore[union-attr]
        with Gradebook(course.db_url, course.course_id) as gradebook:
            marks = marks_of(gradebook, course, chapter, student)
            graded = gradebook.find_submission_notebook(notebook, chapter, student)
            parts = _parts(nb["cells"], graded, marks)
        page = render(
            __file__,
            lesson=lesson,
            student=student,
            marks=marks,
            # Those about the grader itself are for the instructor, and may quote its files.
            problems=[problem for problem in marks.problems if "grader" not in problem],
            # The overview has no checks of its own, so it lists the chapter's.
            checks=[c for c in marks.checks if c.notebook == notebook or not lesson.rows],
            parts=parts,
            colours=COLOURS,
            code_style=Markup(HtmlFormatter().get_style_defs(".highlight")),
        )
        return str(page), resources
