"""A deck as one HTML file, which asks for nothing but MathJax."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from gpt2course.course import cuda_cells
from gpt2course.slides.deck import Deck, Part
from gpt2course.slides.running import Result
from gpt2course.templates import render

_ASSETS = Path(__file__).with_name("assets")


def assets(*names: str) -> Markup:
    return Markup("\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in names))


def _highlighted(code: str, language: str, _: str = "") -> str:
    try:
        return str(highlight(code, get_lexer_by_name(language), HtmlFormatter(nowrap=True)))
    except ClassNotFound:
        return html.escape(code)


def _formula(tex: str, options: Mapping[str, Any]) -> str:
    return (r"\[{}\]" if options["display_mode"] else r"\({}\)").format(html.escape(tex))


_MARKDOWN = (
    MarkdownIt("commonmark", {"highlight": _highlighted})
    .enable("table")
    .use(dollarmath_plugin, renderer=_formula, double_inline=True)
)


def notes(deck: Deck) -> list[dict[str, str]]:
    """NOTES, for deck.js."""
    return [
        {
            "title": _MARKDOWN.renderInline(s.title.replace("$", "")),
            "text": _MARKDOWN.render(s.notes),
        }
        for s in deck.slides
    ]


def _output(output: Mapping[str, Any]) -> dict[str, str]:
    data = output.get("data", {})
    text = re.sub(r"\x1b\[[\d;]*m", "", output.get("text", data.get("text/plain", "")))
    return {"html": Markup(data.get("text/html", "")), "text": text.rstrip()}


def _contents(part: Part, results: Iterator[Result]) -> dict[str, Any]:
    if part.kind == "prose":
        return {"prose": Markup(_MARKDOWN.render(part.text))}
    code = _highlighted(part.text, "cuda" if cuda_cells.is_cuda(part.text) else "python")
    is_shown = part.kind != "set-up" and "hide-input" not in part.tags
    outputs = [] if part.exercise else next(results).outputs
    return {"code": is_shown and Markup(code.rstrip()), "outputs": list(map(_output, outputs))}


def page(deck: Deck, results: Sequence[Result], mathjax: str, back: str) -> str:
    """`mathjax` is the address of MathJax's script, and `back` that of the deck's page."""
    remaining = iter(results)
    colours = HtmlFormatter().get_token_style_defs(":is(.deck-input, pre > code)")
    made = render(
        __file__,
        title=deck.title,
        slides=[[(p, _contents(p, remaining)) for p in slide.parts] for slide in deck.slides],
        colours=Markup("\n".join(colours)),
        notes=notes(deck),
        assets=assets,
        mathjax=mathjax,
        back=back,
    )
    return str(made)
