"""A deck as one HTML file, which asks for nothing but MathJax."""

import html
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from gpt2course.course import cuda_cells
from gpt2course.slides.deck import Deck, Part
from gpt2course.slides.running import Result

_ASSETS = Path(__file__).with_name("assets")
_MATHJAX = {"options": {"enableMenu": False, "ignoreHtmlClass": "deck-output|deck-notes"}}


def assets(*names: str) -> str:
    return "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in names)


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


def notes_script(deck: Deck) -> str:
    """Defines NOTES, for deck.js."""
    notes = [
        {
            "title": _MARKDOWN.renderInline(s.title.replace("$", "")),
            "text": _MARKDOWN.render(s.notes),
        }
        for s in deck.slides
    ]
    return f"const NOTES = {as_script(notes)};"


def as_script(value: Any) -> str:
    return json.dumps(value).replace("<", "\\u003c")


def _output(output: Mapping[str, Any]) -> str:
    data = output.get("data", {})
    text = re.sub(r"\x1b\[[\d;]*m", "", output.get("text", data.get("text/plain", "")))
    return str(data.get("text/html", f"<pre>{html.escape(text.rstrip())}</pre>"))


def _part(part: Part, results: Iterator[Result]) -> str:
    if part.kind == "prose":
        inside = _MARKDOWN.render(part.text)
    else:
        code = _highlighted(part.text, "cuda" if cuda_cells.is_cuda(part.text) else "python")
        is_shown = part.kind != "set-up" and "hide-input" not in part.tags
        outputs = [] if part.exercise else next(results).outputs
        inside = f'<pre class="deck-input">{code.rstrip()}</pre>' if is_shown else ""
        inside += f'<div class="deck-output">{"".join(map(_output, outputs))}</div>'
    return f'<div class="{" ".join(part.classes)}" data-step="{part.step}">{inside}</div>'


def page(deck: Deck, results: Sequence[Result], mathjax: str, back: str) -> str:
    """`mathjax` is the address of MathJax's script, and `back` that of the deck's page."""
    remaining = iter(results)
    slides = "\n".join(
        f"<section>{''.join(_part(part, remaining) for part in slide.parts)}</section>"
        for slide in deck.slides
    )
    colours = "\n".join(HtmlFormatter().get_token_style_defs(":is(.deck-input, pre > code)"))
    return f"""<!doctype html>
<html lang="en-GB">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(deck.title)}: slides</title>
<link rel="icon" href="data:,">
<style>{assets("deck.css", "export.css")}\n{colours}</style>
<script>window.MathJax = {json.dumps(_MATHJAX)};</script>
<script defer src="{html.escape(mathjax)}"></script>
<main id="deck" class="deck-stage">{slides}</main>
<aside class="deck-notes" hidden></aside>
<nav class="deck-corner">
<a href="{html.escape(back)}">The page</a>
<button id="notes" title="N shows them here, and W in a window of their own">Notes (N)</button>
<button id="back" aria-label="Back">←</button><output></output>
<button id="forward" aria-label="Forward">→</button>
</nav>
<script>"use strict";\n{notes_script(deck)}\n{assets("deck.js", "export.js")}</script>
</html>
"""
