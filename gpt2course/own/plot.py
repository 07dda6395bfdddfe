"""A training run, drawn from its log."""

from pathlib import Path

from matplotlib.figure import Figure

from gpt2course.course.figure_style import BLUE, ORANGE, RED, canvas, figure
from gpt2lib.training.callbacks import SHARED_GPU, read_log

_PANELS = {
    "loss": "loss (nats per token)",
    "lr": "learning rate",
    "norm": "gradient norm, unclipped",
    "tokens_per_s": "tokens per second",
}


@figure("Four plots against the step: the loss, the learning rate, the norm and the throughput.")
def training_run(folder: Path) -> Figure:
    rows = read_log(folder)
    train, val = ([row for row in rows if row["kind"] == kind] for kind in ("train", "val"))
    if not train:
        raise ValueError(f"{folder}: its log holds no training step yet")
    drawn, axes = canvas(5.6, 2, 2, sharex=True)
    for panel, (column, label) in zip(axes.flat, _PANELS.items(), strict=True):
        for name, chosen, look in (
            (
                "training",
                train,
                {"color": BLUE, "lw": 1.4, "marker": "." if len(train) < 50 else ""},
            ),
            ("validation", val, {"color": ORANGE, "marker": "o", "ms": 5, "ls": "--", "lw": 1}),
            (
                "no update",
                [r for r in train if r.get("skipped")],
                {"color": RED, "marker": "x", "ls": ""},
            ),
        ):
            points = [(row["step"], row[column]) for row in chosen if column in row]
            if points:
                panel.plot(*zip(*points, strict=True), label=name, **look)
        panel.set_ylabel(label)
        if not panel.lines:
            panel.text(0.5, 0.5, "not in this log", ha="center", transform=panel.transAxes)
        elif column != "loss":
            panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
    axes[0, 0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize="small")
    if (folder / SHARED_GPU).exists():
        axes[1, 1].set_title("ranks shared a GPU: not a real speed", fontsize="small")
    for panel in axes[1]:
        panel.set_xlabel("step")
        panel.locator_params(axis="x", integer=True)
    return drawn
