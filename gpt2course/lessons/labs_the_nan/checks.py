"""Checks for labs/02_the_nan."""

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.probes import call
from gpt2course.checking.trial import Trial
from gpt2course.lessons.labs_the_nan import probes

Arrays = dict[str, np.ndarray]
NAN, INF = float("nan"), float("inf")

# A value planted in what is read, one in what is written, the verdict, and why one might miss it.
_CALLS = [
    (0, 0, "clean", "Every number here is finite."),
    (0, NAN, "made", "One NaN in any written array counts, and `==` never finds one."),
    (NAN, NAN, "passed", "One NaN in any array that it read clears it of making the trouble."),
    (0, INF, "made", "An infinity is not finite either."),
    (0, -INF, "made", "An infinity of either sign is not finite."),
    (-INF, NAN, "passed", "An infinity among the inputs means that the trouble began earlier."),
    (NAN, 0, "clean", "A call that writes only finite numbers is clean, whatever it read."),
]


@check("labs.blame", points=3, difficulty=1, minutes=10)
def blame(trial: Trial) -> None:
    """Whether a call made a NaN, passed one on, or was clean"""

    def arrays(names: str, planted: float, where: int) -> Arrays:
        made = {name: trial.normal(*trial.sizes(2)) for name in names}
        target = made[names[where]]
        target.flat[trial.rng.integers(target.size)] = planted
        return made

    def judge(read: Arrays, wrote: Arrays, verdict: str, why: str) -> None:
        # Not trial.call, to which a dictionary that holds a NaN never comes back unchanged.
        got, _ = trial.probe(
            call, module=trial.exercise.module, name="blame", arguments=[read, wrote]
        )
        if not isinstance(got, str) or got != verdict:
            trial.fail(f"it says {got!r} of a call that is {verdict!r}", mistake=why)

    for in_read, in_wrote, verdict, why in _CALLS:
        for where in range(3):
            read = arrays("abc", in_read, where) | {"ids": trial.tokens(4, below=9)}
            judge(read, arrays("xyz", in_wrote, where), verdict, why)
    huge = {"x": np.full(4, 3e38, np.float32)}
    judge(huge, huge, "clean", "These numbers are huge, but finite. Only their sum overflows.")


@check("labs.failure_edge", points=3, difficulty=2, minutes=10, seconds=10)
def failure_edge(trial: Trial) -> None:
    """The two neighbouring floats between which a function starts to fail"""
    endless = {
        "The search does not end. Halve the interval each time, and stop when the float32 "
        "midpoint is one of the ends.": "EndlessSearch"
    }
    for good, bad in ((0.0, 64.0), (1.0, -30.0), (2e-9, 1e-9), (-5e6, -1e6)):
        last = np.float32(good + (bad - good) * trial.rng.uniform(0.2, 0.8))
        ends = [float(last), float(np.nextafter(last, np.float32(bad)))]
        with trial.errors_mean(endless):
            got = trial.probe(probes.failure_edge, good=good, bad=bad, last_good=ends[0])
        if got == ends:
            continue
        if got == ends[::-1]:
            why = "The ends are the wrong way round. The one that works comes first."
        elif got == [float(np.float32(good)), float(np.float32(bad))]:
            why = "The ends never moved. `good` may be the larger of the two, and both may be tiny."
        elif any(end != float(np.float32(end)) for end in got):
            why = "These are not float32s. Python's own floats have 29 more bits."
        elif len(got) == 2 and min(got) <= ends[0] <= max(got):
            why = "The edge is between these, but so are other floats. Use no tolerance."
        else:
            why = "The edge is not between these. A midpoint that works replaces the good end."
        trial.fail(f"from {good:g} to {bad:g}, it finds {got}, not {ends}", mistake=why)


@check("labs.safe_sigmoid_slope", points=4, difficulty=2, minutes=10, banned=["numpy.nan_to_num"])
def safe_sigmoid_slope(trial: Trial) -> None:
    """The sigmoid's slope, finite everywhere and accurate in both tails"""

    def slopes(z: np.ndarray) -> np.ndarray:
        got = trial.call(z=z).returned
        if not isinstance(got, np.ndarray) or got.shape != z.shape:
            trial.fail(f"it should return an array of z's shape, {z.shape}")
        return got

    def true(z: np.ndarray) -> np.ndarray:
        return np.asarray(0.25 / np.cosh(z.astype(np.float64) / 2) ** 2)

    z = trial.normal(*trial.sizes(3), std=2)
    mistakes = {"This is the sigmoid, not its slope.": (1 + np.tanh(z / 2)) / 2}
    trial.close("the slope", slopes(z), true(z), mistakes)

    far = np.array([89, 110, 720, 1e4, 3e38], np.float32)
    z = np.concatenate([-far, far])
    got = slopes(z)
    if (wrong := ~(abs(got) < 1e-37)).any():
        trial.fail(
            f"at z = {z[wrong][0]:g} it gives {got[wrong][0]:g}, where the slope is all but 0",
            mistake="An exponential still overflows, or z was clipped. Keep every exponent at "
            "or below 0, for both signs of z.",
        )

    z = (np.linspace(-79, 79, 80) + trial.rng.uniform(-1, 1, 80)).astype(np.float32)
    got = slopes(z)
    if (wrong := ~(abs(got / true(z) - 1) <= 1e-5)).any():
        trial.fail(
            f"at z = {z[wrong][0]:g} it gives {got[wrong][0]:g}, not {true(z)[wrong][0]:g}",
            mistake="A tail has lost its digits: to a square that overflows, or to subtracting "
            "from 1 a number that is nearly 1.",
        )
