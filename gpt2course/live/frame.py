"""How a live figure reaches the page: one HTML document, in a frame that can only run scripts."""

import html
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpt2course.course import figure_style as style

SCRIPTS = Path(__file__).with_name("scripts")
_COLOURS = ("BLUE", "ORANGE", "GREEN", "RED", "PURPLE", "SKY", "GREY")
_NO_NETWORK = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'"
# A sandboxed frame cannot resize itself, so its height is a step function of the room that it has:
# 470px, or 720px where it is under 600px wide and kit.js stacks the drawing's parts.
_HEIGHT = "height:470px;height:clamp(470px,(600px - 100cqw) * 1000,720px)"


def _read(name: str) -> str:
    return (SCRIPTS / name).read_text(encoding="utf-8")


@dataclass(frozen=True, repr=False)
class LiveFigure:
    """`script` names a file of scripts/, which sees `data` as DATA. `alt` says what it shows."""

    script: str
    title: str
    invitation: str
    alt: str
    data: Any = None

    def document(self) -> str:
        title, invitation, alt = map(html.escape, (self.title, self.invitation, self.alt))
        palette = "".join(f"--{name.lower()}:{getattr(style, name)};" for name in _COLOURS)
        # A token may spell "</script>".
        data = json.dumps(self.data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
        return (
            '<!doctype html><html lang="en-GB"><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{_NO_NETWORK}">'
            f"<title>{title}</title><style>:root{{{palette}}}\n{_read('kit.css')}</style>"
            f"<header><strong>{title}.</strong> {invitation}</header>"
            f'<noscript>{alt} It needs JavaScript.</noscript><div id="controls"></div>'
            f'<main><svg role="group" aria-label="{alt}"></svg></main>'
            '<p id="sentence" aria-live="polite"></p>'
            f'<script>"use strict";\nconst DATA = {data};\n'
            f"{_read('kit.js')}\n{_read(self.script + '.js')}</script></html>"
        )

    def _repr_html_(self) -> str:
        return (
            '<div class="course-live" style="container-type:inline-size;width:100%;'
            f'max-width:1100px"><iframe sandbox="allow-scripts" title="{html.escape(self.title)}" '
            f'style="display:block;width:100%;{_HEIGHT};border:0;border-radius:6px" '
            f'srcdoc="{html.escape(self.document())}">{html.escape(repr(self))}</iframe></div>'
        )

    def __repr__(self) -> str:
        return f"Interactive figure: {self.title}. {self.alt}"
