"""Figures for A5/03_trainer."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from gpt2course.course.figure_style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    Picture,
    canvas,
    figure,
)
from gpt2course.lessons.common.diagram import arrow, box, label, sheet

_LOSS = "loss (nats per token)"


@figure(
    "The loop calls four callbacks. They rest on the data, model, ranks and safeguards of A0 to A5."
)
def parts() -> Figure:
    drawn, axes = sheet(45)
    box(axes, (50, 5), (26, 6.5), "training_loop", ORANGE, bold=True)
    for x, name in {13: "take_step", 37.7: "validation_loss", 62.3: "sample", 87: "save"}.items():
        todo = "_" in name
        box(axes, (x, 18), (22.5, 6.5), name, ORANGE if todo else GREY, bold=todo)
        arrow(axes, (50 + (x - 50) / 4, 8.4), (x, 14.6))
        arrow(axes, (x, 21.4), (x, 25.8))
    axes.plot([1.7, 98.3], [26, 26], color=INK, linewidth=1.5)
    chapters = {
        "A0": "tokenizer\nloader\nsampler",
        "A1, A2": "forward\nbackward\nAdamW",
        "A3": "the same,\nas CUDA\nkernels",
        "A4": "collectives\naccumulation\nZeRO",
        "A5": "schedules\nclipping\ncheckpoints",
    }
    for i, (chapter, holds) in enumerate(chapters.items()):
        x = 10.7 + 19.65 * i
        box(axes, (x, 35.7), (18, 16), "")
        label(axes, x, 30.5, chapter, fontweight="bold")
        label(axes, x, 37.7, holds)
    return drawn


@figure("A step accumulates, measures the norm, and judges. It counts whether or not it updates.")
def one_step() -> Figure:
    drawn, axes = sheet(33)
    stages = {
        "accumulate": "all the passes;\ngives the loss",
        "norm": "of the summed\ngradient",
        "judge": "the loss and the\nunclipped norm",
    }
    for i, (stage, note) in enumerate(stages.items()):
        x = 10 + 21.5 * i
        box(axes, (x, 15), (16.5, 7), stage)
        label(axes, x, 23, note, fontsize=11)
        if i:
            arrow(axes, (x - 13.2, 15), (x - 8.3, 15))
    box(axes, (78, 5), (20, 7), "clip and update", GREEN)
    box(axes, (78, 28), (20, 7), "leave the weights", RED, fontsize=11)
    box(axes, (90, 16.5), (17, 7), "count the step", fontsize=11)
    arrow(axes, (58, 11.4), (67.8, 5), GREEN)
    arrow(axes, (61.4, 16), (72, 24.3), RED)
    label(axes, 57, 6, "no reason\nto skip", fontsize=11)
    label(axes, 72, 18, "a reason", fontsize=11)
    arrow(axes, (84, 8.6), (88, 12.9))
    arrow(axes, (84, 24.4), (88, 20.1))
    return drawn


@figure("On one batch, the loss falls to nearly zero. The norm lies above the limit for a while.")
def memorising(losses: Sequence[float], norms: Sequence[float], limit: float) -> Figure:
    drawn, (left, right) = canvas(2.9, columns=2)
    left.plot(losses)
    left.set(xlabel="step", ylabel=_LOSS, ylim=(0, None))
    right.plot(norms, color=GREEN)
    right.axhline(limit, color=GREY, linestyle="--", linewidth=1.2, label="clipped above this")
    right.set(xlabel="step", ylabel="gradient norm", ylim=(0, 1.25 * max(norms)))
    right.legend(loc="upper right")
    return drawn


@figure("The training loss jumps about from batch to batch, while the validation loss is smooth.")
def two_losses(training: Sequence[float], validation: dict[int, float]) -> Figure:
    drawn, axes = canvas()
    axes.plot(training, linewidth=1.3, label="training: a new batch each time")
    same = "validation: the same batches each time"
    axes.plot(list(validation), list(validation.values()), "o-", markersize=5, label=same)
    axes.set(xlabel="step", ylabel=_LOSS)
    axes.legend()
    return drawn


@figure(
    "Without asking, one rank saves while the other waits for its gradients. Asking, both save."
)
def stopping() -> Figure:
    drawn, axes = sheet(47)
    step, ask = ("step 7", 24, BLUE), ("ask", 8, GREY)
    stories = {
        "Each rank decides alone": (
            [step, ("step 8: waits for rank 1's gradients, for ever", 61, RED)],
            [step, ("save: waits for rank 0's files, for ever", 61, RED)],
        ),
        "The ranks ask each other": 2 * ([step, ask, ("save", 20, GREEN), ("exit", 10, GREY)],),
    }
    for top, (title, ranks) in zip((3, 26), stories.items(), strict=True):
        label(axes, 2, top, title, ha="left", fontweight="bold")
        for rank, stages in enumerate(ranks):
            x, y = 12.0, top + 5.5 + 6.5 * rank
            label(axes, 2, y, f"rank {rank}", ha="left")
            for text, width, colour in stages:
                box(axes, (x + width / 2, y), (width, 5), text, colour)
                x += width + 1
        arrow(axes, (18, top + 18.5), (18, top + 14.5), RED)
        label(axes, 19.5, top + 17.5, "SIGTERM", ha="left", color=RED, fontsize=11)
    return drawn


@figure(
    "For each run, a grid with a row for each callback, and a mark at each step where it is done."
)
def timetables(runs: dict[str, list[tuple[str, int]]]) -> Figure:
    rows = {"save": GREEN, "validate": ORANGE, "hellaswag": RED, "sample": PURPLE, "step": BLUE}
    drawn, grid = canvas(0.5 + 1.75 * len(runs), rows=len(runs), sharex=True, squeeze=False)
    last = max((step for events in runs.values() for _, step in events), default=0)
    for axes, (title, events) in zip(grid[:, 0], runs.items(), strict=True):
        for row, (callback, colour) in enumerate(rows.items()):
            steps = [step for done, step in events if done == callback]
            marker = ">" if callback == "step" else "s"
            axes.plot(steps, [row] * len(steps), marker, color=colour, markersize=10)
        axes.set_yticks(range(len(rows)), list(rows))
        axes.set(ylim=(len(rows) - 0.4, -0.6), xticks=range(last + 1), axisbelow=True)
        axes.set_title(title, loc="left")
        axes.grid(color="#e4e4e4")
    grid[-1, 0].set_xlabel("run.step, when the callback is called")
    return drawn


def saved_plot(path: Path) -> Picture:
    alt = "The run's loss, learning rate, gradient norm and throughput, each against the step."
    return Picture(path.read_bytes(), alt, 736)


@figure("The model's validation loss falls past the losses of simple ways to guess the next token.")
def against_counting(validation: dict[float, float], baselines: dict[str, float]) -> Figure:
    drawn, axes = canvas(3.4)
    axes.plot(list(validation), list(validation.values()), "o-", color=ORANGE, label="your model")
    for name, loss in baselines.items():
        axes.axhline(loss, color=GREY, linestyle="--", linewidth=1.2)
        axes.text(1.01, loss, name, va="center", transform=axes.get_yaxis_transform())
    axes.set(xlabel="step", ylabel=f"validation {_LOSS}")
    axes.legend(loc=(0.7, 0.75))
    return drawn
