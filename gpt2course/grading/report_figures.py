"""The plots of a class's results."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gpt2course.course.figure_style import GREEN, GREY, RED, SKY, canvas, figure, tint

_LOOKS = {"PASS": GREEN, "FAIL": RED, "TODO": SKY, "SKIP": tint(GREY, 0.5)}
_SENTENCE: dict[str, Any] = {"va": "bottom", "size": 10.5, "parse_math": False, "in_layout": False}


@figure("A bar for each check, divided by verdict, with the class's mean points beside it.")
def scores_by_exercise(
    title: str, verdicts: Mapping[str, Mapping[str, int]], means: Sequence[str]
) -> Figure:
    drawn, axes = canvas(1.7 + 0.3 * len(verdicts))
    places, left = np.arange(len(verdicts)), np.zeros(len(verdicts))
    for status, colour in _LOOKS.items():
        counts = np.array([seen.get(status, 0) for seen in verdicts.values()])
        axes.barh(places, counts, left=left, color=colour, edgecolor="white", label=status)
        left += counts
    axes.set_yticks(places, [id.partition(".")[2] for id in verdicts])
    axes.set(xlabel="submissions", xlim=(0, left.max()), ylim=(len(verdicts) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(ncols=4, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, columnspacing=1)
    right = axes.secondary_yaxis("right")
    right.set_yticks(places, means)
    right.set_ylabel("mean points")
    drawn.suptitle(f"Scores by exercise: {title}")
    return drawn


@figure("A bar for each of the commonest mistakes, under the sentence that names it.")
def commonest_mistakes(
    title: str, mistakes: Sequence[tuple[tuple[str, str], int]], unnamed: int
) -> Figure:
    drawn, axes = canvas(1.6 + 0.72 * max(1, len(mistakes)))
    for place, ((id, sentence), count) in enumerate(mistakes):
        words = f"{id.partition('.')[2]}: {sentence.replace('`', '')}"
        label = textwrap.fill(words, 92, max_lines=2, placeholder=" …")
        axes.annotate(label, (0, place - 0.14), (4, 0), textcoords="offset points", **_SENTENCE)
        axes.bar_label(axes.barh(place, count, height=0.24, color=RED), padding=4)
    if not mistakes:
        axes.text(0.5, -0.2, "No failure matches a known mistake.", ha="center")
    most = max((count for _, count in mistakes), default=1)
    axes.set(yticks=[], xlim=(0, 1.06 * most), ylim=(max(1, len(mistakes)) - 0.7, -0.8))
    axes.set_xlabel(f"submissions (other failures, with no known cause: {unnamed})")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    drawn.suptitle(f"Commonest mistakes: {title}")
    return drawn
