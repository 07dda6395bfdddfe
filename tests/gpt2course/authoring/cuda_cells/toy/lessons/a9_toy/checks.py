"""The checks of the toy page."""

from gpt2course.checking import probes
from gpt2course.checking.definition import check
from gpt2course.checking.no_warnings import no_warnings


def multiplies(trial, name, factor):
    x = trial.normal(5)
    _, (got,) = trial.probe(probes.call, module="gpt2lib.cuda.toy", name=name, arguments=[x])
    trial.close("x", got, factor * x)


@check("A9.toy_twice", points=2, seeded=False)
def toy_twice(trial):
    """Doubles a number."""
    multiplies(trial, "toy_double", 2)


@check("A9.toy_double", points=4, banned=["atomicAdd"], seeded=False)
def toy_double(trial):
    """Doubles an array."""
    multiplies(trial, "toy_double", 2)


@check("A9.quadruple", points=8, seeded=False)
def quadruple(trial):
    """Launches twice."""
    multiplies(trial, "quadruple", 4)


toy_no_warnings = no_warnings("A9.toy_no_warnings", points=1)
