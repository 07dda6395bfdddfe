"""Docutils nodes for the HTML that docutils has none for."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx


class element(nodes.General, nodes.Element):
    """`element("", *children, tag="details")`, and perhaps `html={attribute: value}`."""


def _open(writer: Any, node: element) -> None:
    writer.body.append(writer.starttag(node, node["tag"], "", **node.get("html", {})))


def _close(writer: Any, node: element) -> None:
    writer.body.append(f"</{node['tag']}>")


def connect(app: Sphinx) -> None:
    app.add_node(element, html=(_open, _close), override=True)
