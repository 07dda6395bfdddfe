"""Checks for primers/02_autodiff. Expected values are closed forms, in float64."""

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial
from gpt2course.lessons.primers_autodiff import probes

# A difference of two float64 values, divided by a step of 0.001, keeps about 13 digits.
TOLERANCE = 1e-9


@check("primers.numerical_gradient", points=4, difficulty=1, minutes=10)
def numerical_gradient(trial: Trial) -> None:
    """Central differences, for an array of any shape"""
    rows, columns, length = trial.sizes(3)
    _slopes_case(trial, (length,), h=0.1)
    _slopes_case(trial, (rows, columns), h=0.001)


def _slopes_case(trial: Trial, shape: tuple[int, ...], h: float) -> None:
    x, weights = trial.rng.normal(size=(2, *shape))
    got, after = trial.probe(probes.slopes_of_wave, x=x, weights=weights, h=h)
    restore = "An entry that is moved must be put back, or else moved in a copy."
    if not np.allclose(after, x, rtol=0, atol=1e-12):  # moving it there and back may round it
        trial.fail("it changed its input x", mistake=restore)
    angle = (weights * x).sum()
    expected = np.cos(angle) * np.sin(weights * h) / h
    one_sided = (np.sin(angle + weights * h) - np.sin(angle)) / h
    mistakes = {
        "This is twice the slope. How far apart are the two points?": 2 * expected,
        "This is multiplied by h, not divided by it. Look at the brackets.": expected * h * h,
        "This is a one-sided difference. Step down as well as up.": one_sided,
        "The sign is wrong: the lower point's value is the one to subtract.": -expected,
        "The two points are the same. Are they two names for one array?": np.zeros(shape),
    }
    trial.close("the gradient", got, expected, mistakes, TOLERANCE)


@check("primers.classifier_loss", points=6, difficulty=2, minutes=20)
def classifier_loss(trial: Trial) -> None:
    """The network as a classifier: its cross-entropy, with a gradient"""
    N, D, H, K = trial.sizes(4, low=3)
    params = [trial.rng.normal(size=shape) for shape in ((D, H), (H,), (H, K), (K,))]
    x = trial.rng.normal(size=(N, D))
    _loss_case(trial, params, x, trial.rng.permutation((K - 1 + np.arange(N)) % K))
    _loss_case(trial, params, x[:2], np.array([1, 0]))  # without the last class
    # Scores in the thousands, whose sizes differ from row to row.
    far = np.concatenate([x, -x]) * np.geomspace(1, 1e5, 2 * N)[:, None]
    _loss_case(trial, params, far, trial.tokens(2 * N, below=K))


def _loss_case(trial: Trial, params: list[np.ndarray], x: np.ndarray, labels: np.ndarray) -> None:
    with trial.errors_mean(
        {
            "Both sides of @ must be Nodes, so `network` wants x as one.": "type(s) for @",
            "A Node has none of an array's methods. Its array is `.value`.": "'Node' object has no",
            "A Node lacks that operator: multiply by the reciprocal, or by −1.": "operand type",
            "numpy's functions do not take a Node. Use the page's own.": "ufunc",
            "A Node cannot be indexed. Multiply by rows of zeros and ones.": "not subscriptable",
            "Two shapes disagree. There is a class for each column of the scores.": "broadcast",
        }
    ):
        result = trial.probe(probes.loss_and_gradients, params=params, x=x, labels=labels)
    if result is None:
        trial.fail("it should return a Node", mistake="A plain number has no gradient.")
    loss, gradients = result
    if loss.size != 1:
        mistake = "Take the mean over the examples."
        trial.fail(
            f"the loss has the shape {loss.shape}, and should be one number", mistake=mistake
        )
    if not np.isfinite(loss).all():
        mistake = (
            "A power overflowed, or rounded to zero before its logarithm was taken. Shift each "
            "row by its own largest score, and use the last form of the loss."
        )
        trial.fail("the loss is not finite when the scores are large", mistake=mistake)

    w1, b1, w2, b2 = params
    hidden = (x @ w1 + b1).clip(0)
    z = hidden @ w2 + b2
    surprises = np.logaddexp.reduce(z, axis=1, keepdims=True) - z
    truth = labels[:, None] == np.arange(len(b2))
    expected = surprises[truth].mean()
    first_term = surprises.min(axis=1).mean()  # of the loss, once the scores are shifted
    mistakes = {
        "This is the sum over the examples, not their mean.": expected * len(x),
        "The sign is wrong: a likelier right class means a smaller loss.": -expected,
        "This is divided by the number of classes too.": expected / len(b2),
        "Only one of the two terms uses the shifted scores.": expected - z.max(axis=1).mean(),
        "The first term is counted once for each class. Sum the second over the classes first.": (
            expected + (len(b2) - 1) * first_term
        ),
    }
    trial.close("the loss", loss.item(), expected, mistakes, TOLERANCE)

    dz = (np.exp(-surprises) - truth) / len(x)
    dhidden = dz @ w2.T * (hidden > 0)
    wanted = [x.T @ dhidden, dhidden.sum(axis=0), hidden.T @ dz, dz.sum(axis=0)]
    scale = max(np.abs(gradient).max() for gradient in wanted) + 1  # a sure answer's is near zero
    for name, got, gradient in zip(("w1", "b1", "w2", "b2"), gradients, wanted, strict=True):
        if not np.allclose(got, gradient, rtol=0, atol=TOLERANCE * scale):
            mistake = (
                "A part of the loss was computed from plain arrays, so no gradient reaches it."
            )
            trial.fail(f"the loss is right, but the gradient of {name} is wrong", mistake=mistake)
