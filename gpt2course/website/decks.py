"""A Sphinx extension: exports every deck to slides/, and links each page to its own."""

from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.osutil import relative_uri

from gpt2course.errors import CourseError
from gpt2course.slides import deck as decks
from gpt2course.slides import export, running
from gpt2course.templates import render
from gpt2lib.files import write_file

_PAGES = "book/"


def pages_with_decks(app: Sphinx, env: Any) -> list[str]:
    """These are always written again, since a page that has not changed may have a new deck."""
    return [_PAGES + id for id in decks.ids() if _PAGES + id in env.found_docs]


def link_deck(app: Sphinx, doctree: nodes.document, page: str) -> None:
    id, title = page.removeprefix(_PAGES), next(doctree.findall(nodes.title), None)
    if title is not None and id in decks.ids():
        target = relative_uri(app.builder.get_target_uri(page), f"slides/{id}.html")
        link = nodes.raw("", render(__file__, target=target), format="html")
        title.parent.insert(title.parent.index(title) + 1, link)


def _export(app: Sphinx) -> None:
    found = [decks.load(page.removeprefix(_PAGES)) for page in pages_with_decks(app, app.env)]
    mathjax = f"../../_static/{app.config.mathjax_path}"
    for deck, results in zip(found, running.run(found), strict=True):
        running.require_success(deck, results)
        running.blank_solutions(results)
        text = export.page(deck, results, mathjax, back=f"../../{_PAGES}{deck.id}.html")
        write_file(Path(app.outdir, "slides", f"{deck.id}.html"), text.encode())


def export_decks(app: Sphinx) -> list[Any]:
    try:
        _export(app)
    except CourseError as error:
        logging.getLogger(__name__).warning(str(error))  # which fails `make book`
    return []


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("env-updated", pages_with_decks)
    app.connect("doctree-resolved", link_deck, priority=600)  # before the notebook's links
    app.connect("html-collect-pages", export_decks)
    return {"parallel_read_safe": True}
