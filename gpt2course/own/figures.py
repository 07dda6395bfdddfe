"""Runs of `gpt2course own`, by epoch."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from gpt2course.course.figure_style import GREY, PALETTE, canvas, figure
from gpt2course.own.curves import Curve, perplexity


@figure(
    "Left: training and validation perplexity by epoch, below a line for chance. "
    "Right: validation bits per byte by epoch."
)
def perplexity_by_epoch(*curves: Curve) -> Figure:
    drawn, (left, right) = canvas(4.0, 1, 2, width_ratios=(3, 2))
    for curve, colour in zip(curves, PALETTE, strict=False):
        epochs = np.arange(len(curve.val))
        name = (curve.name if len(curve.name) < 26 else "…" + curve.name[-24:]).replace("$", r"\$")
        solid = {"color": colour, "marker": "o", "ms": 5}
        dashed = {"color": colour, "marker": "s", "ms": 5, "mfc": "white", "ls": "--", "lw": 1.3}
        left.plot(epochs, list(map(perplexity, curve.val)), label=f"{name}: validation", **solid)
        training = list(map(perplexity, curve.train))
        left.plot(epochs[1:], training, label=f"{name}: training mean", **dashed)
        right.plot(epochs[1:], list(map(curve.bits_per_byte, curve.val[1:])), **solid)
    for V in {curve.vocab for curve in curves}:
        left.axhline(V, color=GREY, ls=":", lw=1.5)
        where = left.get_yaxis_transform()
        left.text(1, V, f"chance: {V:,}", ha="right", va="bottom", size="small", transform=where)
    left.set(yscale="log", ylabel="perplexity per token")
    left.yaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=StrMethodFormatter("{x:,.0f}"),
        minor_formatter=NullFormatter(),
    )
    right.set_ylabel("validation bits per byte")
    for panel in (left, right):
        panel.set_xlabel("epochs finished")
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    drawn.legend(loc="outside upper center", ncols=2, fontsize="small")
    return drawn
