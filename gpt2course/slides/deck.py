"""A deck's file, as slides. docs/slides.md describes the format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gpt2course import layout
from gpt2course.course import catalog
from gpt2course.course.catalog import Exercise
from gpt2course.errors import CourseError

TAGS = ("hide-input", "predict", "varies")

_PIECE = re.compile(
    r"^(?P<ticks>```+)(?P<info>.*)\n(?P<body>(?:.*\n)*?)(?P=ticks) *$"
    r"|^:::\{notes\} *\n(?P<notes>(?:(?!##? ).*\n)*?)::: *$"
    r"|^(?P<pause>\+\+\+) *$"
    r"|^(?P<level>##?) (?P<title>.+)$"
    r"|^(?P<stray>(?:```|:::).*)$"
    r"|^.+$",
    re.MULTILINE,
)
_TAGS = re.compile(r":tags: *\[(.*)\] *\n")


@dataclass
class Part:
    """Becomes one cell of the notebook. `step` counts the keys that are pressed to reveal it."""

    kind: Literal["prose", "set-up", "code", "stub", "check"]
    text: str
    step: int
    tags: tuple[str, ...] = ()
    exercise: Exercise | None = None

    @property
    def classes(self) -> list[str]:
        """What the style sheets know it by."""
        return [f"deck-{name}" for name in ("part", self.kind, *self.tags)]


@dataclass
class Slide:
    number: int
    title: str
    parts: list[Part] = field(default_factory=list)
    notes: str = ""

    def __str__(self) -> str:
        return f'slide {self.number}, "{self.title}"'


@dataclass
class Deck:
    id: str  # "A1/03_attention"
    text: str
    slides: list[Slide]

    @property
    def title(self) -> str:
        return self.slides[0].title

    def of_kind(self, *kinds: str) -> list[tuple[Slide, Part]]:
        return [(s, part) for s in self.slides for part in s.parts if part.kind in kinds]

    @property
    def exercises(self) -> list[Exercise]:
        return [part.exercise for _, part in self.of_kind("stub") if part.exercise]


def _code(body: str, step: int) -> Part:
    options = _TAGS.match(body)
    tags = tuple(re.findall(r"[^,\s]+", options[1])) if options else ()
    if unknown := set(tags) - set(TAGS):
        raise CourseError(f"there is no tag {min(unknown)!r}; the tags are {', '.join(TAGS)}")
    return Part("code", body[options.end() if options else 0 :].strip(), step, tags)


def _directive(info: str, body: str, step: int, id: str) -> Iterator[Part]:
    name, _, argument = info.strip().partition(" ")
    if name == "{code-cell}":
        yield _code(body, step)
    elif name == "{exercise}":
        exercise = catalog.load().exercise(argument.strip())
        if body.strip():
            raise CourseError("an {exercise} has only its id: its text comes from the page")
        if exercise not in catalog.load().lesson(id).exercises:
            raise CourseError(f"{exercise.id} is not an exercise of {id}")
        yield Part("stub", exercise.stub, step, exercise=exercise)
        yield Part("check", f'check("{exercise.id}")', step, exercise=exercise)
    else:
        raise CourseError(f"a deck has no {name}, only {{code-cell}} and {{exercise}}")


def _slides(text: str, id: str) -> list[Slide]:
    slides: list[Slide] = []
    step = end = 0
    for piece in _PIECE.finditer(text):
        try:
            if piece["level"] != "#" if not slides else piece["level"] == "#":
                raise CourseError("a deck starts with `# Title`, and later slides with `## `")
            if piece["stray"]:
                raise CourseError(f"{piece['stray']!r} is not closed, or is no part of the format")
            if piece["title"]:
                slides.append(Slide(len(slides) + 1, piece["title"].strip()))
                step = 0
            parts = slides[-1].parts
            if piece["notes"] is not None:
                slides[-1].notes = f"{slides[-1].notes}\n\n{piece['notes']}".strip()
            elif piece["pause"]:
                step = parts[-1].step + 1
            elif (piece["info"] or "").startswith("{"):
                parts += _directive(piece["info"], piece["body"], step, id)
                step += "predict" in parts[-1].tags
            elif parts and parts[-1].kind == "prose" and parts[-1].step == step:
                parts[-1].text += ("\n" if piece.start() == end + 1 else "\n\n") + piece[0]
            else:
                parts.append(Part("prose", piece[0], step))
        except CourseError as error:
            line = text.count("\n", 0, piece.start()) + 1
            raise CourseError(f"line {line}: {error}") from None
        end = piece.end()
    return slides


def parse(id: str, text: str) -> Deck:
    catalog.load().lesson(id)
    slides = _slides(text, id)
    if not slides:
        raise CourseError("the deck is empty")
    for slide in slides:
        if "predict" in slide.parts[-1].tags:
            raise CourseError(f"{slide}: a `predict` cell needs its answer in prose below it")
    first = slides[0].parts
    if set_up := next((part for part in first if part.kind == "code"), None):
        set_up.kind = "set-up"
    else:
        first.insert(1, Part("set-up", "", 0))
    return Deck(id, text, slides)


def path_of(id: str) -> Path:
    return layout.SLIDES / f"{id}.md"


def load(id: str) -> Deck:
    try:
        return parse(id, path_of(id).read_text(encoding="utf-8-sig"))
    except CourseError as error:
        raise CourseError(f"{path_of(id)}: {error}") from None


def ids() -> list[str]:
    """Every deck, with the primers first."""
    found = [f"{path.parent.name}/{path.stem}" for path in layout.SLIDES.glob("*/*.md")]
    return sorted(found, key=lambda id: (not id.startswith("primers/"), id))


def matching(typed: str) -> list[str]:
    """The decks whose ids start so. A path to the page, its notebook or its deck will do too."""
    start = re.sub(r"^.*/(?=[^/]+/[^/]+$)|\.(md|ipynb)$", "", typed).lower()
    if found := [id for id in ids() if id.lower().startswith(start)]:
        return found
    raise CourseError(f"there is no deck {typed!r}: `gpt2course slides` lists them")
