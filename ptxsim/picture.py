"""One request as a picture: a warp's threads above, and the memory that each touched below."""

from typing import NamedTuple

from ptxsim.counters import BANKS, SECTOR, Pattern

_LEFT, _WIDTH, _BOX = 62, 672, 21
_THREADS_Y, _MEMORY_Y = 24, 80
_BLUE, _ORANGE = "#56b4e9", "#e69f00"


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str = "none"


class Text(NamedTuple):
    x: float
    y: float
    text: object
    anchor: str = "middle"
    size: int = 10


class Picture(NamedTuple):
    title: str
    width: int
    height: int
    boxes: list[Box]
    texts: list[Text]
    lines: list[tuple[float, float, float, float]]


def _sectors(pattern: Pattern) -> tuple[list[Box | Text], list[float], str, int]:
    """The sectors that were touched, side by side, with the bytes that were asked for filled."""
    sectors = sorted({offset // SECTOR for offset in pattern.offsets})
    pitch = _WIDTH / max(len(sectors), 4)
    scale = (pitch - 3) / SECTOR
    left = {sector: _LEFT + i * pitch for i, sector in enumerate(sectors)}
    starts = [left[offset // SECTOR] + offset % SECTOR * scale for offset in pattern.offsets]
    parts: list[Box | Text] = [
        Box(x, _MEMORY_Y, pattern.width * scale, 16, _BLUE) for x in set(starts)
    ]
    parts += [Box(x, _MEMORY_Y, pitch - 3, 16) for x in left.values()]
    labelled = sectors[:: -(-len(sectors) // 8)]
    parts += [Text(left[s], _MEMORY_Y + 28, s * SECTOR, "start") for s in labelled]
    parts += [
        Text(0, _MEMORY_Y + 12, "sectors", "start"),
        Text(0, _MEMORY_Y + 28, "byte", "start"),
    ]
    used = len(set(pattern.offsets)) * pattern.width
    caption = f"{used} bytes used of the {len(sectors) * SECTOR} moved"
    return parts, [x + pattern.width * scale / 2 for x in starts], caption, _MEMORY_Y + 40


def _banks(pattern: Pattern) -> tuple[list[Box | Text], list[float], str, int]:
    """The 32 banks, each with a pile of the different words that it has to serve."""
    words = {(offset + byte) // 4 for offset in pattern.offsets for byte in range(pattern.width)}
    piles = [sum(word % BANKS == bank for word in words) for bank in range(BANKS)]
    fair = -(-len(words) // BANKS)
    parts: list[Box | Text] = [Text(0, _MEMORY_Y + 12, "banks", "start")]
    for bank, pile in enumerate(piles):
        x = _LEFT + bank * _BOX
        parts += [Box(x, _MEMORY_Y, _BOX, 16), Text(x + _BOX / 2, _MEMORY_Y + 12, bank)]
        colour = _ORANGE if pile > fair else _BLUE
        parts += [Box(x + 2, _MEMORY_Y + 18 + 4 * i, _BOX - 4, 4, colour) for i in range(pile)]
    ends = [_LEFT + (offset // 4 % BANKS + 0.5) * _BOX for offset in pattern.offsets]
    caption = f"the busiest bank serves {max(piles)} word{'s' * (max(piles) > 1)}"
    if fair > 1:  # a wide access, at which even the best layout has piles
        caption += f", and an even share is {fair}"
    return parts, ends, caption, _MEMORY_Y + 30 + 4 * max(piles)


def draw(pattern: Pattern) -> Picture:
    parts, ends, caption, height = (_sectors if pattern.space == "global" else _banks)(pattern)
    title = f"Line {pattern.line}, {pattern.space} {pattern.action}, {pattern.buffer}: {caption}"
    parts += [Text(0, 14, title, "start", 13), Text(0, _THREADS_Y + 12, "threads", "start")]
    lines: list[tuple[float, float, float, float]] = []
    for thread, end in zip(pattern.threads, ends, strict=True):
        x = _LEFT + thread % 32 * _BOX
        parts += [
            Box(x, _THREADS_Y, _BOX, 16),
            Text(x + _BOX / 2, _THREADS_Y + 12, thread, size=9),
        ]
        lines.append((x + _BOX / 2, _THREADS_Y + 16, end, _MEMORY_Y))
    boxes = [part for part in parts if isinstance(part, Box)]
    texts = [part for part in parts if isinstance(part, Text)]
    return Picture(title, _LEFT + _WIDTH + 2, height, boxes, texts, lines)
