"""Docutils nodes for the HTML that docutils has none for."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx


class element(nodes.General, nodes.Element):
    """`element("", *children, tag="details")`, and perhaps `html={attribute: value}`."""


def folded(title: str, content: list[nodes.Node], *classes: str) -> element:
    summary = element("", nodes.Text(title), tag="summary")
    return element("", summary, *content, tag="details", classes=list(classes))


def is_cell(node: nodes.Node) -> bool:
    """A code cell, as myst-nb makes it: its source, and then its outputs if it has any."""
    return isinstance(node, nodes.container) and node.get("nb_element") == "cell_code"


def _open(writer: Any, node: element) -> None:
    writer.body.append(writer.starttag(node, node["tag"], "", **node.get("html", {})))


def _close(writer: Any, node: element) -> None:
    writer.body.append(f"</{node['tag']}>")


def connect(app: Sphinx) -> None:
    app.add_node(element, html=(_open, _close), override=True)
