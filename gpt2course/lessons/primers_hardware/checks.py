"""Checks for primers/03_hardware."""

import math
from itertools import cycle, permutations

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial

LIMITS = ("compute", "memory", "overhead")


@check("primers.product_intensity", points=4, difficulty=1, minutes=5)
def product_intensity(trial: Trial) -> None:
    """FLOPs for each byte, in a matrix product"""
    M, K, N = trial.sizes(3, low=50, high=4000)
    for rows, itemsize in ((M, 4), (1, 2), (M + 1, 1)):
        _intensity_case(trial, rows, K, N, itemsize)


def _intensity_case(trial: Trial, M: int, K: int, N: int, itemsize: int) -> None:
    got = trial.call(M=M, K=K, N=N, itemsize=itemsize).returned
    expected = 2 / itemsize / (1 / M + 1 / K + 1 / N)
    mistakes = {
        "Each term of a sum is two FLOPs: a multiplication and an addition.": expected / 2,
        "This is FLOPs for each number. A number is `itemsize` bytes.": expected * itemsize,
        "This is multiplied by `itemsize`, not divided by it. Look at the brackets.": (
            expected * itemsize**2
        ),
        "The result moves too: it has to be written.": 2 / itemsize / (1 / M + 1 / N),
        "This is upside down: bytes for each FLOP.": 1 / expected,
        "This was rounded down to a whole number.": math.floor(expected),
        "Count K additions for each result, as the page does.": expected * (1 - 0.5 / K),
    }
    trial.close("the intensity", got, expected, mistakes)


@check("primers.bottleneck", points=6, difficulty=1, minutes=10)
def bottleneck(trial: Trial) -> None:
    """Whether compute, memory or overhead limits a job"""
    # Every order of the three. In the first, "overhead" is neither the longest nor the shortest,
    # which tells choosing by name from choosing the shortest.
    for (limit, shortest, middle), scale in zip(permutations(LIMITS), cycle((1e-3, 10.0))):
        shares = {shortest: (0.2, 0.45), middle: (0.55, 0.8), limit: (1, 1.2)}
        seconds = {name: scale * trial.rng.uniform(*share) for name, share in shares.items()}
        _bottleneck_case(trial, seconds, limit)


def _bottleneck_case(trial: Trial, seconds: dict[str, float], limit: str) -> None:
    """The job is made from the three times that it should take."""
    rate, bandwidth = trial.rng.uniform(1e13, 1e15), trial.rng.uniform(1e11, 3e12)
    (count,) = trial.sizes(1, low=20, high=200)
    got = trial.call(
        flops=seconds["compute"] * rate,
        moved=seconds["memory"] * bandwidth,
        launches=count,
        rate=rate,
        bandwidth=bandwidth,
        per_launch=seconds["overhead"] / count,
    ).returned
    if not (isinstance(got, tuple | list) and len(got) == 2 and isinstance(got[0], str)):
        trial.fail(
            "it should return a pair", f"got {got!r}", "The name comes first, then the time."
        )
    mistakes = {
        "The three overlap, so the job need not take their sum.": sum(seconds.values()),
        "This is the shortest of the three. The job waits for the longest.": min(seconds.values()),
        "This is the launches' time, which is not the longest. Are names compared, not times?": (
            seconds["overhead"]
        ),
        "Here the launches take longest. Each one of them costs `per_launch`.": (
            max(seconds["compute"], seconds["memory"]) if limit == "overhead" else math.nan
        ),
    }
    trial.close("the time", got[1], seconds[limit], mistakes)
    trial.equal("the name", got[0], limit)
