"""A Sphinx extension: an exercise is one box, with its stub, its hints and its folded solution."""

import re
from itertools import takewhile
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util.docutils import SphinxDirective
from sphinx.util.osutil import relative_uri

from gpt2course import layout
from gpt2course.course import catalog, cuda_cells, stubs
from gpt2course.course.markdown import banner, inline_html
from gpt2course.templates import render
from gpt2course.website import elements
from gpt2course.website.elements import element, folded, is_cell
from gpt2course.website.exercises import bundle

_GUIDE = "book/guides/student.html"
_NEEDS = {
    "cuda": "a CUDA compiler",
    "numba": "numba's compiler",
    "subprocess": "several processes",
    "multiprocessing": "several processes",
    "threading": "threads",
    "ptxsim": "the CUDA simulator",
}


def _raw(macro: str, **values: Any) -> nodes.raw:
    return nodes.raw("", render(__file__, macro, **values), format="html")


def _code(text: str, *classes: str) -> nodes.literal_block:
    language = "cuda" if cuda_cells.is_cuda(text) else "python"
    return nodes.literal_block(text, text, language=language, classes=list(classes))


def _box(app: Sphinx, id: str, source: str, hints: list[Any]) -> element:
    page, lesson = app.env.docname, catalog.load().lesson_of(id)
    box = element(tag="section", html={"data-exercise": id}, ids=[id], classes=["exercise"])
    line = nodes.raw("", inline_html(banner(catalog.load().row(id))), format="html")
    box += nodes.paragraph("", "", line, classes=["exercise-banner"])
    box += _code(stubs.stub(source, lesson.chapter), "exercise-stub")
    if lack := app.config.course_lacking.get(id):
        box += _raw(
            "elsewhere",
            needs=_NEEDS.get(lack, f"the package {lack}"),
            lesson=lesson.id,
            notebook=relative_uri(page, f"notebooks/{lesson.id}.ipynb"),
            guide=relative_uri(page, _GUIDE),
        )
    else:
        box += _raw("controls")
    for hint in hints:
        box += folded(hint[0].astext(), hint.children[1:], "hint")
    if stubs.is_withheld(source):
        box += nodes.paragraph(text="The solution is withheld.", classes=["withheld"])
    else:
        box += folded("Solution", [_code(stubs.solution(source))], "solution")
    return box


def _is_hint(node: nodes.Node) -> bool:
    return isinstance(node, nodes.admonition) and "dropdown" in node["classes"]


def make_boxes(app: Sphinx, doctree: nodes.document) -> None:
    course, chapter = catalog.load(), Path(app.env.docname).parent.name
    if chapter not in course.folders:
        return
    cell: Any
    for cell in list(doctree.findall(is_cell)):
        source = cell[0].astext().strip()
        name = re.search(r"^(?:def|%%cuda) +(\w+)", source, re.MULTILINE)
        if name and stubs.BEGIN in source:
            hints = list(takewhile(_is_hint, cell.parent.children[cell.parent.index(cell) + 1 :]))
            for hint in hints:
                cell.parent.remove(hint)
            cell.parent.replace(cell, _box(app, f"{chapter}.{name[1]}", source, hints))
        elif called := re.fullmatch(r'check\("(.+)"\)', source):
            # The page was run with the solutions, so its PASS is not the reader's.
            shows_more = sum(len(outputs) for outputs in cell.children[1:]) > 1
            if called[1] in course.exercises and not shows_more:
                cell.parent.remove(cell)
            else:
                title = f"The check {called[1]}, run on the course's solution"
                fold = folded(title, [], "plumbing")
                cell.parent.replace(cell, fold)
                fold += cell


class Progress(SphinxDirective):
    """```{progress}: the reader's passes and their download. It also marks them on the map."""

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        exercises = {id: [e.id for e in x.exercises] for id, x in catalog.load().lessons.items()}
        guide = relative_uri(self.env.docname, _GUIDE) + "#on-the-site"
        return [_raw("progress", exercises=exercises, guide=guide)]


def survey(app: Sphinx, config: Config) -> None:
    config.course_lacking = bundle.lacking()


def write_bundle(app: Sphinx) -> None:
    bundle.write(Path(app.outdir, "_static", "exercises"), Path(app.config.course_package))


def add_script(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    if re.search(r'data-progress=|class="exercise-controls"', context.get("body", "")):
        app.add_js_file("exercises/page.js", loading_method="defer")


def every_page_with_the_script(app: Sphinx, env: Any) -> list[str]:
    """Written again each time, as each names the script by a checksum of its content."""
    return [page for id in catalog.load().lessons if (page := f"book/{id}") in env.found_docs]


def setup(app: Sphinx) -> dict[str, Any]:
    elements.connect(app)
    # `gpt2course publish` names the class's own edition, which holds no withheld solution.
    app.add_config_value("course_package", str(layout.ROOT), "html")
    app.add_config_value("course_lacking", {}, "env")
    app.add_directive("progress", Progress)
    app.add_css_file("exercises.css")
    app.connect("config-inited", survey)
    app.connect("builder-inited", write_bundle)
    app.connect("doctree-read", make_boxes)
    app.connect("env-get-updated", every_page_with_the_script)
    app.connect("html-page-context", add_script)
    return {"parallel_read_safe": True}
