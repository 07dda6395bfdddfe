"""The book's Sphinx extension: runs the pages, and adds scoring tables, links and results."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from gpt2course.course import catalog, cuda_cells
from gpt2course.course.markdown import scoring_table
from gpt2course.website import cells, download, elements, front, notebook_links, routes, running


class ScoringTable(SphinxDirective):
    """```{scoring-table} A1: the same rows as `./grade` prints."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        table = scoring_table(catalog.load().chapter(self.arguments[0]))
        # Linked without a suffix, since `gpt2course publish` gives Sphinx the pages as .ipynb.
        return self.parse_text_to_nodes(table.replace(".md)", ")"))


def highlight_cuda(app: Sphinx, doctree: nodes.document) -> None:
    for block in doctree.findall(nodes.literal_block):
        if cuda_cells.is_cuda(block.astext()):
            block["language"] = "cuda"


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Jupyter Book adds Thebe's script twice, which is an error in the browser. It is not used."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}".lower()
    ]


def setup(app: Sphinx) -> dict[str, Any]:
    for part in (elements, running, cells, front, routes, download, notebook_links):
        part.connect(app)
    app.add_directive("scoring-table", ScoringTable)
    app.connect("doctree-read", highlight_cuda)
    app.connect("html-page-context", drop_thebe, priority=900)
    return {"parallel_read_safe": True}
