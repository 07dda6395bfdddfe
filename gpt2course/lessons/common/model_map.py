"""The map of GPT-2 that tells a notebook's reader where they are."""

from matplotlib.figure import Figure

from gpt2course.course.figure_style import GREY, INK, ORANGE, figure
from gpt2course.lessons.common.diagram import arrow, box, label, sheet

# Centre and width of each part.
_PARTS = [
    ("encoder", 9.5, 11),
    ("layer\nnorm", 23.5, 8),
    ("attention", 35.5, 12),
    ("layer\nnorm", 54, 8),
    ("MLP", 64, 8),
    ("layer\nnorm", 80, 8),
    ("classifier", 92.5, 12),
]
_STREAM, _BRANCH = 9.5, 21.5


@figure(
    "GPT-2 from left to right: the encoder, twelve blocks that each add attention and an MLP to "
    "the residual stream, a last layer norm and the classifier. This page's parts are highlighted."
)
def model_map(*highlighted: str) -> Figure:
    """Highlights any of: encoder, layer norm, attention, MLP, classifier."""
    drawn, axes = sheet(31)
    axes.plot([17, 74, 74, 17, 17], [1.5, 1.5, 29.5, 29.5, 1.5], "--", color=GREY, linewidth=1)
    label(axes, 45.5, 27.6, "one block, repeated L = 12 times", fontsize=11)
    label(axes, 31, 6.8, "residual stream (B, T, C)", fontsize=11)
    for name, x, width in _PARTS:
        chosen = name.replace("\n", " ") in highlighted
        y = _BRANCH if 17 < x < 74 else _STREAM
        box(axes, (x, y), (width, 7), name, ORANGE if chosen else GREY, chosen, fontsize=11)
    for fork, norm_end, part_start, part_end, join in (
        (23.5, 27.5, 29.5, 41.5, 45.5),
        (54, 58, 60, 68, 71),
    ):
        arrow(axes, (fork, _STREAM), (fork, _BRANCH - 3.5))
        arrow(axes, (norm_end, _BRANCH), (part_start, _BRANCH))
        axes.plot([part_end, join], [_BRANCH, _BRANCH], color=INK, linewidth=1.5)
        arrow(axes, (join, _BRANCH + 0.2), (join, _STREAM + 1.7))
        box(axes, (join, _STREAM), (3.4, 3.4), "+", GREY)
    for start, end in ((15, 43.8), (47.2, 69.3), (72.7, 76), (84, 86.5)):
        arrow(axes, (start, _STREAM), (end, _STREAM))
    arrow(axes, (9.5, 19), (9.5, 13))
    label(axes, 9.5, 22.5, "token ids\n(B, T)", fontsize=11)
    arrow(axes, (92.5, 13), (92.5, 19))
    label(axes, 92.5, 22.5, "logits\n(B, T, V)", fontsize=11)
    return drawn
