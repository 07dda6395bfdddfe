"""How a live figure reaches the page: one HTML document, in a frame that can only run scripts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from markupsafe import Markup

from gpt2course.course import figure_style as style
from gpt2course.templates import render

SCRIPTS = Path(__file__).with_name("scripts")
_COLOURS = ("BLUE", "ORANGE", "GREEN", "RED", "PURPLE", "SKY", "GREY")


def _read(name: str) -> Markup:
    return Markup((SCRIPTS / name).read_text(encoding="utf-8"))


@dataclass(frozen=True, repr=False)
class LiveFigure:
    """`script` names a file of scripts/, which sees `data` as DATA. `alt` says what it shows."""

    script: str
    title: str
    invitation: str
    alt: str
    data: Any = None

    def document(self) -> str:
        palette = {name.lower(): getattr(style, name) for name in _COLOURS}
        return str(render(__file__, "document", figure=self, palette=palette, read=_read))

    def _repr_html_(self) -> str:
        return str(render(__file__, "frame", figure=self))

    def __repr__(self) -> str:
        return f"Interactive figure: {self.title}. {self.alt}"
