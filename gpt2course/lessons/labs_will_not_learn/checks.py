"""Checks for labs/01_will_not_learn."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial
from gpt2course.lessons.labs_will_not_learn import probes


def _surprise(pairs: Iterable[tuple[int, int]]) -> float:
    """The mean of -ln p(second | first)."""
    together = Counter(pairs)
    alone = Counter(first for first, _ in together.elements())
    return sum(n * math.log(alone[a] / n) for (a, _), n in together.items()) / together.total()


@check("labs.bigram_floor", points=2, difficulty=2, minutes=10)
def bigram_floor(trial: Trial) -> None:
    """The lowest loss of a model that knows only the current token"""
    for length, V in ((int(trial.rng.integers(40, 60)), 7), (3000, 40)):
        # Each token depends on the last, the ids from V - 2 never occur, and 0 only at the end.
        text = 1 + np.cumsum(trial.rng.geometric(0.5, length)) % (V - 3)
        text[-1] = 0
        pairs = list(pairwise(text.tolist()))
        floor = _surprise(pairs)
        got = trial.call(text=text, V=V).returned
        if isinstance(got, float) and not math.isfinite(got):
            trial.fail(
                f"it returned {got}",
                mistake="Some pairs and some tokens never occur. Leave them out, and take no "
                "logarithm of 0.",
            )
        mistakes = {
            "This is in bits. The model's loss uses the natural logarithm.": floor / math.log(2),
            "The sign is wrong: a loss is minus the logarithm.": -floor,
            "This is the sum over the pairs. Return their mean.": floor * len(pairs),
            "A text has one pair fewer than it has tokens.": floor * len(pairs) / length,
            "This divides each count by all the pairs. Divide by those that start with the same "
            "token.": _surprise((0, a * V + b) for a, b in pairs),
            "This predicts the token before, not the token after. Which axis is summed?": (
                _surprise((b, a) for a, b in pairs)
            ),
        }
        trial.close("the floor", got, floor, mistakes)


@check("labs.copy_task", points=2, difficulty=1, minutes=5)
def copy_task(trial: Trial) -> None:
    """A batch that shows random symbols twice"""
    for separator in trial.sizes(2, 20, 30):
        B, n = trial.sizes(2)
        symbols = trial.tokens(B, n, below=20)
        whole = np.array([[*row, separator, *row] for row in symbols.tolist()])
        got = trial.call(symbols=symbols, separator=separator).returned
        if not (isinstance(got, tuple | list) and len(got) == 2):
            trial.fail("it should return two arrays: the tokens, then the targets")
        if any(np.asarray(part).dtype.kind not in "iu" for part in got):
            trial.fail(
                "tokens and targets should be integers",
                mistake="np.ones and np.zeros make floats, and so does joining integers to them.",
            )
        inputs, ahead = whole[:, : 2 * n], whole[:, 1:]
        mistakes = {
            "These are the targets. Return the tokens first.": ahead,
            "The last token of a row has no target, so it is not an input.": whole,
        }
        trial.equal("tokens", got[0], inputs, mistakes)
        mistakes = {"The targets equal the inputs. Each should be the next token.": inputs}
        trial.equal("targets", got[1], ahead, mistakes)


@check("labs.influence", points=3, difficulty=2, minutes=10)
def influence(trial: Trial) -> None:
    """Which predictions move when one token changes"""
    B, T, V = trial.sizes(3, 4, 9)
    table, mixing = trial.normal(V, V), trial.normal(B, T, B, T)
    for b, t, token in ((1, 3, int(trial.rng.integers(V - 1))), (2, 0, V - 1)):
        tokens = trial.tokens(B, T, below=V)
        tokens[b, t] = token
        causes = {"After the last id, V - 1, go round to 0. And is the row first?": "IndexError"}
        with trial.errors_mean(causes):
            got, after = trial.probe(
                probes.influence, table=table, mixing=mixing, tokens=tokens.copy(), b=b, t=t
            )
        if not np.array_equal(after, tokens):
            trial.fail("it changed the caller's tokens", mistake="Change a copy of the tokens.")
        change = mixing[:, :, b, t, None] * (table[(token + 1) % V] - table[token])
        mistakes = {
            "Nothing moved. The second call overwrote the first one's logits, or both were given "
            "the same tokens.": np.zeros((B, T)),
            "This is the largest rise. A fall counts too.": change.max(-1),
            "This is the mean change. Return the largest.": abs(change).mean(-1),
            "Reduce over the V logits, to one number for each place.": abs(change),
        }
        trial.close("the map", got, abs(change).max(-1), mistakes)


@check("labs.call_attention", points=3, difficulty=2, minutes=10)
def call_attention(trial: Trial) -> None:
    """The layer called with the axes and the mask that it expects"""
    B, T, C = trial.sizes(3, 3, 9)
    for parts, returned in ((3, 1), (4, 3)):
        qkv, result = trial.normal(B, T, parts * C), trial.normal(T, B, returned * C)
        got, given = trial.probe(probes.call_attention, qkv=qkv, result=result)
        if len(given) != 1:
            trial.fail(f"it should call the layer once, not {len(given)} times")
        x, mask = given[0]
        reshaped = "A reshape keeps the numbers in their order, and so mixes the rows. Move axes."
        mistakes = {
            "The batch is still first, so the layer takes it for the sequence.": qkv,
            reshaped: qkv.reshape(T, B, -1),
        }
        trial.close("the layer's x", x, np.moveaxis(qkv, 1, 0), mistakes)
        if mask is None:
            trial.fail("the layer got no mask", mistake="Each position can still read its target.")
        future = np.triu(np.ones((T, T), bool), 1)
        if mask.dtype != bool:
            trial.fail(f"the mask should hold booleans, not {mask.dtype}")
        mistakes = {
            "This marks what is visible. For this layer, True means forbidden.": ~future,
            "This hides the past and shows the future. The row is the one who looks.": future.T,
            "A position may see itself. Otherwise the first has nothing to attend to.": ~future.T,
            "The mask is as large as the batch. It relates positions.": (
                np.triu(np.ones((B, B), bool), 1)
            ),
        }
        trial.equal("the mask", mask, future, mistakes)
        mistakes = {
            "The result is still sequence first. Move its axes back.": result,
            reshaped: result.reshape(B, T, -1),
        }
        trial.close("the result", got, np.moveaxis(result, 1, 0), mistakes)
