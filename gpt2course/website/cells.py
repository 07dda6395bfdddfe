"""A notebook as a chapter of a book: numbered, its figures captioned, and its plumbing folded."""

import ast
import contextlib
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.osutil import relative_uri

from gpt2course.course import catalog
from gpt2course.website.elements import element, folded, is_cell

# How a Picture and a LiveFigure begin when they are shown as text.
_PICTURE, _LIVE = "Figure: ", "Interactive figure: "


def figures_of(cell: nodes.Element) -> list[tuple[Any, nodes.raw, str]]:
    """For each figure among the cell's outputs: its node, its HTML and its text."""
    found = []
    for output in cell.findall(nodes.container):
        if output.get("nb_element") == "mime_bundle":
            forms: dict[str, Any] = {form["mime_type"]: form[0] for form in output.children}  # type: ignore[index]
            text = forms["text/plain"].astext() if "text/plain" in forms else ""
            if "text/html" in forms and text.startswith((_PICTURE, _LIVE)):
                found.append((output, forms["text/html"], text))
    return found


def _statements(cell: Any) -> list[ast.stmt]:
    with contextlib.suppress(SyntaxError):  # a magic
        return ast.parse(cell[0].astext()).body
    return []


def _sets_up(cell: Any) -> bool:
    def is_plumbing(statement: ast.stmt) -> bool:
        text = ast.unparse(statement)
        return isinstance(statement, ast.Import | ast.ImportFrom) or text.startswith("setup(")

    return bool(statements := _statements(cell)) and all(map(is_plumbing, statements))


def fold_plumbing(app: Sphinx, doctree: nodes.document) -> None:
    count = 0
    cell: Any
    for cell in list(doctree.findall(is_cell)):
        parent, figures = cell.parent, figures_of(cell)
        place = parent.index(cell)
        if _sets_up(cell):
            parent.remove(cell)
            if "set-up" not in parent[place - 1].get("classes", []):
                parent.insert(place, folded("Set-up and imports", [], "plumbing", "set-up"))
                place += 1
            parent[place - 1].append(cell)
        elif figures and [type(statement) for statement in _statements(cell)] == [ast.Expr]:
            cell.append(folded("The call that draws this", [cell.pop(0)], "plumbing"))
        for output, html, text in figures:
            html["classes"] = []  # or the theme would lay it on a light mat
            figure = element("", html, tag="figure", classes=["course-output"])
            if text.startswith(_PICTURE):
                count += 1
                number = nodes.strong(text=f"Figure {count}. ")
                # A screen reader has just read the same words, as the picture's description.
                words = nodes.Text(text.removeprefix(_PICTURE))
                figure += element("", number, words, tag="figcaption", html={"aria-hidden": "true"})
            output.parent.replace(output, figure)


def _chapter_of(page: str) -> list[catalog.Lesson]:
    lesson = catalog.load().lessons.get(page.removeprefix("book/"))
    return catalog.load().chapter(lesson.chapter) if lesson else []


def number_title(app: Sphinx, doctree: nodes.document) -> None:
    """ "A1.3 · Attention", or "Lab 2 · The NaN": in the page, the sidebar and the search."""
    chapter, title = _chapter_of(app.env.docname), next(doctree.findall(nodes.title), None)
    number = app.env.docname.rpartition("/")[2].partition("_")[0].lstrip("0")
    if len(chapter) > 1 and number and title is not None:
        name = chapter[0].chapter
        label = f"{name.removesuffix('s').capitalize()} " if chapter[0].is_extra else f"{name}."
        title.insert(0, nodes.inline(text=f"{label}{number} · ", classes=["page-number"]))


def name_chapter(app: Sphinx, doctree: nodes.document, page: str) -> None:
    chapter, title = _chapter_of(page), next(doctree.findall(nodes.title), None)
    if chapter and title is not None and page != (overview := f"book/{chapter[0].id}"):
        address = relative_uri(*map(app.builder.get_target_uri, (page, overview)))
        link = nodes.reference(text=chapter[0].title, refuri=address, internal=True)
        title.parent.insert(0, nodes.paragraph("", "", link, classes=["page-chapter"]))


def connect(app: Sphinx) -> None:
    app.connect("doctree-read", number_title, priority=400)  # before Sphinx collects the titles
    app.connect("doctree-read", fold_plumbing, priority=600)  # after the exercises' cells are gone
    app.connect("doctree-resolved", name_chapter, priority=700)
