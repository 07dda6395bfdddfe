"""The book's Sphinx extension: an exercise shows as its stub, with the solution folded away."""

import re
from itertools import takewhile
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from gpt2course.course import catalog, cuda_cells, stubs
from gpt2course.course.markdown import banner, inline_html, scoring_table
from gpt2course.website import elements, front, notebook_links, running
from gpt2course.website.elements import element


class ScoringTable(SphinxDirective):
    """```{scoring-table} A1: the same rows as `./grade` prints."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        table = scoring_table(catalog.load().chapter(self.arguments[0]))
        # Linked without a suffix, since `gpt2course publish` gives Sphinx the pages as .ipynb.
        return self.parse_text_to_nodes(table.replace(".md)", ")"))


def _code(text: str) -> nodes.literal_block:
    return nodes.literal_block(
        text, text, language="cuda" if cuda_cells.is_cuda(text) else "python"
    )


def highlight_cuda(app: Sphinx, doctree: nodes.document) -> None:
    for block in doctree.findall(nodes.literal_block):
        if cuda_cells.is_cuda(block.astext()):
            block["language"] = "cuda"


def fold_solutions(app: Sphinx, doctree: nodes.document) -> None:
    chapter = Path(app.env.docname).parent.name
    if chapter not in catalog.load().folders:
        return
    for block in list(doctree.findall(nodes.literal_block)):
        source = block.astext().strip()
        name = re.search(r"^(?:def|%%cuda) +(\w+)", source, re.MULTILINE)
        if not (name and stubs.BEGIN in source):
            continue
        row = catalog.load().row(f"{chapter}.{name[1]}")
        cell = block.parent.parent
        block.replace_self(_code(stubs.stub(source, chapter)))
        line = nodes.raw("", inline_html(banner(row)), format="html")
        cell.insert(0, nodes.paragraph("", "", line, ids=[row.id], classes=["exercise-banner"]))
        cell["classes"].append("exercise")
        summary = element("", nodes.Text("Solution"), tag="summary")
        folded: nodes.Element = element(
            "", summary, _code(stubs.solution(source)), tag="details", classes=["solution"]
        )
        if stubs.is_withheld(source):
            folded = nodes.paragraph(text="The solution is withheld.", classes=["withheld"])
        siblings = cell.parent.children[cell.parent.index(cell) + 1 :]
        hints = list(takewhile(lambda node: isinstance(node, nodes.admonition), siblings))
        cell.parent.insert(cell.parent.index(cell) + 1 + len(hints), folded)


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Jupyter Book adds Thebe's script twice, which is an error in the browser. It is not used."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}".lower()
    ]


def setup(app: Sphinx) -> dict[str, Any]:
    for part in (elements, running, front, notebook_links):
        part.connect(app)
    app.add_directive("scoring-table", ScoringTable)
    app.connect("doctree-read", highlight_cuda)
    app.connect("doctree-read", fold_solutions)
    app.connect("html-page-context", drop_thebe, priority=900)
    return {"parallel_read_safe": True}
