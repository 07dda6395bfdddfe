"""Checks for start/01_tour."""

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial
from gpt2course.lessons.start_tour.replay import PENALTY, PROMPT, Adjust, Replay

_IN_PLACE = "It changes the caller's logits. Work on a copy, or make a new array."


def _result(trial: Trial, logits: np.ndarray, **others: object) -> tuple[np.ndarray, bool]:
    """What the answer returns, and whether it left `logits` as they were."""
    called = trial.call(logits=trial.updated(logits), **others)
    if called.returned is None:
        trial.fail("it returned None", mistake="End with `return`, and the new logits.")
    if not isinstance(called.returned, np.ndarray) or called.returned.shape != logits.shape:
        mistake = "Return an array with a logit for every token, so that each keeps its id."
        trial.fail("the result does not have the shape of `logits`", mistake=mistake)
    return called.returned, np.array_equal(called["logits"], logits)


def _show_writing(trial: Trial, replay: Replay, adjust: Adjust) -> None:
    for label, text in [("Before", replay.write()), ("With your function", replay.write(adjust))]:
        trial.notes.append(f"{label}: “{' '.join((PROMPT + text).split())} …”")


@check("start.forbid", points=1, minutes=2)
def forbid(trial: Trial) -> None:
    """Banned tokens can never be chosen"""
    for count in (3, 0):
        (V,) = trial.sizes(1, low=8, high=12)
        logits = trial.normal(V, mean=-100, std=5)  # where GPT-2's lie
        banned = trial.rng.choice(np.arange(1, V), count, replace=False).tolist()
        is_banned = np.array([id in banned for id in range(V)])
        got, untouched = _result(trial, logits, banned=banned)
        mistakes = {
            "A logit of 0 can still win: all of GPT-2's may be far below it. Use minus "
            "infinity.": np.where(is_banned, 0, logits),
            "Plus infinity makes a banned token certain.": np.where(is_banned, np.inf, logits),
            "This bans all the other tokens.": np.where(is_banned, logits, -np.inf),
            "The logits came back as they were. Return the array that you changed.": logits,
        }
        trial.equal("the result", got, np.where(is_banned, -np.inf, logits), mistakes)
        if not untouched:
            trial.fail("the result is right, but `logits` has changed", mistake=_IN_PLACE)
    replay = Replay()
    with_e = [id for id, text in enumerate(replay.vocabulary) if "e" in text.lower()]
    _show_writing(trial, replay, lambda logits, _: _result(trial, logits, banned=with_e)[0])


@check("start.discourage", points=1, minutes=4)
def discourage(trial: Trial) -> None:
    """Each use of a token lowers its logit"""
    (V,) = trial.sizes(1, low=8, high=12)
    a, b, c = trial.rng.choice(V - 1, 3, replace=False).tolist()
    logits, penalty = trial.normal(V), float(trial.rng.uniform(1.5, 3))
    seen = [a, b, a, c, a, b]
    uses = np.array([seen.count(id) for id in range(V)])
    too_short = "The counts stop at the largest id seen. There must be one for every token."
    with trial.errors_mean({too_short: "could not be broadcast"}):
        got, untouched = _result(trial, logits, seen=seen, penalty=penalty)
    mistakes = {
        "A token that was seen several times is lowered only once. With a list as its index, "
        "numpy changes each entry once, however often it is listed.": logits - penalty * (uses > 0),
        "This raises the logits, which makes repeats likelier.": logits + penalty * uses,
        "Each use lowers a logit by 1, and not by `penalty`.": logits - uses,
        "The logits came back as they were. Return the array that you changed.": logits,
    }
    trial.close("the result", got, logits - penalty * uses, mistakes)
    if not untouched:
        trial.fail("the result is right, but `logits` has changed", mistake=_IN_PLACE)
    _show_writing(trial, Replay(), lambda x, ids: _result(trial, x, seen=ids, penalty=PENALTY)[0])
