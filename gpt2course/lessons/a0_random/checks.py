"""Checks for A0/01_random."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Mistakes, Trial
from gpt2course.lessons.a0_random import streams
from gpt2course.lessons.a0_random.jit import call_jitted, require_jit
from gpt2course.lessons.a0_random.streams import MASK32, WORDS

GENERATORS = ("numpy.random", "random", "_random", "scipy")


def _state(trial: Trial, position: int) -> np.ndarray:
    return np.append(trial.rng.integers(0, 2**32, WORDS, dtype=np.int64), position)


def _slips(wrong: Callable[[str], Any], sentences: Mapping[str, str]) -> dict[str, Any]:
    return {sentence: partial(wrong, slip) for slip, sentence in sentences.items()}


def _returned(trial: Trial, value: Any) -> Any:
    if value is None:
        trial.fail("it returned nothing", mistake="The `return` is missing.")
    return value


def _used_draws(
    trial: Trial, before: np.ndarray, after: np.ndarray, count: int, mistakes: Mapping[int, str]
) -> None:
    """The state must have moved on by `count` draws. `mistakes` explains other counts."""
    if np.array_equal(after, streams.draw(before, count)[1]):
        return
    for used, sentence in {0: "It draws from a copy of the state.", **mistakes}.items():
        if np.array_equal(after, streams.draw(before, used)[1]):
            message = f"the result is right, but it used {used} draws, not {count}"
            trial.fail(message, mistake=f"{sentence} Every later number would be out of step.")
    trial.fail(f"the result is right, but the state is not the one that {count} draws leave")


@check("A0.seed_state", points=3, difficulty=1, minutes=8, stretch=True, banned=GENERATORS)
def seed_state(trial: Trial) -> None:
    """The Mersenne Twister's state, from a seed"""
    for seed in (int(trial.rng.integers(2**31, 2**32)), 0, MASK32, streams.seed_that_carries()):
        _seed_case(trial, seed)


def _seed_case(trial: Trial, seed: int) -> None:
    size = "The state has 625 entries: 624 words, then the position."
    mask = "Each word must be cut to 32 bits, after j is added and before the next is made."
    with trial.errors_mean({size: "IndexError", mask: "OverflowError"}):
        got = _returned(trial, call_jitted(trial, "seed_state", seed=seed).returned)
    if not isinstance(got, np.ndarray) or got.dtype != np.int64:
        kind = f"an array of {got.dtype}" if isinstance(got, np.ndarray) else type(got).__name__
        advice = "The other functions count on a numpy array with `dtype=np.int64`."
        trial.fail(f"it returned {kind}", mistake=advice)
    if got.shape != (WORDS + 1,):
        trial.fail(f"the state has the shape {got.shape}", mistake=size)
    if got.min() < 0 or got.max() > MASK32:
        trial.fail(f"with seed {seed}, some words do not fit in 32 bits", mistake=mask)
    if got[0] != seed:
        trial.fail(f"word 0 is {got[0]}, not {seed}", mistake="Word 0 is the seed, as it is.")
    slips = {
        "no j": "The index j was not added.",
        "j - 1": "The number added is one too small: word j adds j.",
        "brackets": "`*` and `+` bind more tightly than `^`. Bracket the xor.",
        "product first": "The xor comes before the multiplication. Bracket it.",
        "or": "This is or, `|`. The formula's ⊕ is xor, `^`.",
        "% mask": "`% MASK32` divides by 2**32 − 1. A mask goes with `&`, and `%` with 2**32.",
        "2 ^ 32": "`^` is xor. A power is written `**`.",
        "short": "The loop stops early: word 623 was not filled.",
    }
    mistakes = _slips(partial(streams.seed_words, seed), slips)
    trial.equal("state", got[:WORDS], streams.seeded(seed)[:WORDS], mistakes)
    unset = "The position must start at 624, so that the first draw twists."
    trial.equal("the position", got[WORDS], WORDS, {unset: 0})


@check("A0.twist", points=5, difficulty=2, minutes=12, stretch=True, banned=GENERATORS)
def twist(trial: Trial) -> None:
    """The twist: 624 new words from the old"""
    for _ in range(8):  # some slips show only in one bit of the last word
        _twist_case(trial, _state(trial, WORDS))
    require_jit(trial, "twist", caller="randint32")


def _twist_case(trial: Trial, state: np.ndarray) -> None:
    with trial.errors_mean({"An index ran off the end. Wrap it modulo 624.": "IndexError"}):
        got = call_jitted(trial, "twist", state=trial.updated(state))["state"]
    expected = streams.draw(state, 1)[1][:WORDS]
    slips = {
        "copy": "This reads only old words. Work in place: a wrapped index finds a new word.",
        "625": "The ring has 624 words. Modulo 625, the position is mixed in as if it were one.",
        "masks": "The masks are swapped: the top bit comes from word j, the rest from j + 1.",
        "short": "The loop stops early: word 623 was not renewed.",
        "seven digits": "The mask for the low 31 bits is a digit short: a 7, then seven Fs.",
        "shifted": "Oddness was tested after the shift. Test the joined word before it.",
        "own": "Oddness was tested on word j. Test the joined word.",
        "always": "The constant was xored every time. It goes in only if the joined word is odd.",
        "never": "The constant was never xored in.",
    }
    mistakes = _slips(partial(streams.twisted_words, state), slips)
    mistakes["The words are unchanged. Assign to the elements of `state` itself."] = state[:WORDS]
    if np.array_equal(got[: WORDS - 1], expected[:-1]) and got[WORDS - 1] != state[WORDS - 1]:
        mistakes["Only the last word is wrong. Its neighbour is the new word 0."] = got[:WORDS]
    trial.equal("state", got[:WORDS], expected, mistakes)
    trial.equal("the position", got[WORDS], 0, {"The position was not set back to 0.": WORDS})


@check("A0.randint32", points=4, difficulty=1, minutes=8, stretch=True, banned=GENERATORS)
def randint32(trial: Trial) -> None:
    """One tempered word, twisting when due"""
    # Many words, since a wrong bit in a mask shows in only half of them.
    for position in (*trial.sizes(16, 1, WORDS - 3), 0, WORDS - 1, WORDS):
        _randint_case(trial, _state(trial, position))
    require_jit(trial, "randint32", caller="randfloat32")


def _randint_case(trial: Trial, state: np.ndarray) -> None:
    position = int(state[WORDS])
    outside = "It reads beyond the words. Twist at position 624, and read the position afterwards."
    constant = "`POSITION` is a fixed index. The position itself is in `state`, at that index."
    with trial.errors_mean({outside: "IndexError", constant: "variable 'POSITION'"}):
        got = call_jitted(trial, "randint32", state=trial.updated(state))
    value = _returned(trial, got.returned)
    if not isinstance(value, int):
        trial.fail(f"it returned {value!r}, which is not an integer")
    if not 0 <= value <= MASK32:
        trial.fail(f"{value} does not fit in 32 bits", mistake="Each left shift needs its mask.")
    (expected,), after = streams.draw(state, 1)
    word = after[after[WORDS] - 1]
    slips = {
        "original": "Every step shifts the original word. Each must use the step before's result.",
        "mask all": "The mask applies to the shifted copy alone, before the xor.",
        **{f"step {n}": f"Step {n} of the tempering is missing." for n in (1, 2, 3, 4)},
        **{f"turned {n}": f"Step {n} of the tempering shifts the wrong way." for n in (1, 2, 3, 4)},
    }
    mistakes = _slips(partial(streams.tempered, word), slips)
    mistakes["The word was not tempered."] = word
    if position == WORDS:
        stale = "At position 624 it must twist first, and then read word 0 at the new position."
        mistakes[stale] = value
    else:
        early = streams.draw(np.append(state[:WORDS], WORDS), 1)[0][0]
        mistakes |= {
            "It twisted too soon. Twist only when the position is 624.": early,
            "This is the next word. Read before moving the position on.": streams.tempered(
                state[position + 1]
            ),
            "This tempers the position, not the word that it points at.": streams.tempered(
                position
            ),
        }
    trial.equal(f"the draw at position {position}", value, int(expected), mistakes)
    moved: Mistakes = {
        "The position in the array was not moved on.": position,
        "It twisted after the last word. Leave the position at 624, for the next draw.": 0,
    }
    trial.equal("the position afterwards", got["state"][WORDS], after[WORDS], moved)
    stored = np.where(after == word, expected, after)
    kept = "The tempered word was stored. The state keeps the word as it was."
    trial.equal("state", got["state"], after, {kept: stored})


@check("A0.randfloat32", points=3, difficulty=1, minutes=4, banned=GENERATORS)
def randfloat32(trial: Trial) -> None:
    """A uniform number with 24 random bits"""
    for position in (*trial.sizes(16, 0, WORDS - 1), WORDS):
        state = _state(trial, position)
        with trial.errors_mean({"`^` is an xor. A power is written `**`.": "for ^: 'float'"}):
            got = call_jitted(trial, "randfloat32", state=trial.updated(state))
        word = int(streams.draw(state, 1)[0][0])
        low = word % 2**24
        mistakes = {
            "These are the high 24 bits. PyTorch keeps the low 24.": (word >> 8) / 2**24,
            "This is the whole word over 2**32. Keep only its low 24 bits.": word / 2**32,
            "The word was not masked.": word / 2**24,
            "Dividing by 2**24 − 1 could give exactly 1. Divide by 2**24.": low / (2**24 - 1),
            "24 bits are divided by 2**24, not by 2**32.": low / 2**32,
            "`2 ^ 24` is an xor, and equals 26. A power is written `**`.": low / 26,
            "The mask is too short: 24 bits are six hexadecimal digits.": word % 2**20 / 2**24,
            "This was rounded down to 0. Divide with `/`, not `//`.": 0,
        }
        trial.equal("the number", _returned(trial, got.returned), low / 2**24, mistakes)
        _used_draws(trial, state, got["state"], 1, {2: "`randint32` was called twice."})
    require_jit(trial, "randfloat32", caller="fill_normal")


@check("A0.box_muller", points=4, difficulty=1, minutes=6, banned=GENERATORS)
def box_muller(trial: Trial) -> None:
    """Two normal numbers from two uniform ones"""
    u, v = trial.rng.integers(1, 2**24, (2, 12)) / 2**24
    radius, angle = np.sqrt(-2 * np.log1p(-u)), 2 * np.pi * v
    expected = streams.polar(radius, angle)
    mistakes = {
        "This takes the logarithm of u. Take that of 1 − u.": streams.points(1 - u, v),
        "u and v are swapped: u sets the radius, and v the angle.": streams.points(v, u),
        "The cosine comes first, and then the sine.": expected[:, ::-1],
        "The square root is missing.": streams.polar(radius**2, angle),
        "The factor 2 under the square root is missing.": expected / np.sqrt(2),
        "This is the logarithm to base 10. Use the natural one.": expected / np.sqrt(np.log(10)),
        "This covers half a turn. A whole turn is 2π.": streams.polar(radius, angle / 2),
        "The angle is v itself. Multiply it by a whole turn.": streams.polar(radius, v),
    }
    got = np.array([_pair(trial, *pair) for pair in zip(u, v, strict=True)])
    if np.isnan(got).all():
        sign = "The logarithm is negative, so the square root needs the minus sign."
        trial.fail("every result is NaN", mistake=sign)
    trial.close("pairs", got, expected, mistakes)
    if not np.abs(_pair(trial, 0.0, v[0])).max() <= 1e-5:
        nudged = "Add nothing to 1 − u: above 1 the logarithm is positive, and the root is NaN."
        trial.fail("u = 0 should give the radius 0", mistake=nudged)
    largest = np.array(1 - 2**-24)
    trial.close(
        "the pair for the largest u", _pair(trial, largest, v[1]), streams.points(largest, v[1])
    )
    require_jit(trial, "box_muller", caller="fill_normal")


def _pair(trial: Trial, u: Any, v: Any) -> np.ndarray:
    pair = _returned(trial, call_jitted(trial, "box_muller", u=float(u), v=float(v)).returned)
    if np.shape(pair) != (2,):
        trial.fail(f"it returned {pair!r}", mistake="Return both coordinates, as a tuple.")
    return np.array(pair, dtype=np.float64)


@check("A0.fill_normal", points=5, difficulty=2, minutes=14, stretch=True, banned=GENERATORS)
def fill_normal(trial: Trial) -> None:
    """An array of normals, in PyTorch's blocks of 16"""
    blocks, extra = trial.sizes(2, 2, 14)
    for n in (16 * blocks, 16 * blocks + extra, 16, 17, 31, 16 * 45 + extra):
        _normal_case(trial, _state(trial, int(trial.rng.integers(WORDS + 1))), n)
    require_jit(trial, "fill_normal", caller=None)


def _normal_case(trial: Trial, state: np.ndarray, n: int) -> None:
    outside = f"With n = {n}, a block runs off the end. Take only whole blocks, 8 pairs in each."
    with trial.errors_mean({outside: "IndexError"}):
        got = call_jitted(trial, "fill_normal", state=trial.updated(state), out=trial.output(n))
    stale = "The last 16 were transformed without drawing fresh uniforms for them."
    if (lost := np.flatnonzero(np.isnan(got["out"]))).size:
        why = (
            f"{stale} Or they were never written."
            if n % 16 and lost[0] >= n - 16
            else "Either it was never written, or `box_muller` was given a number that was already "
            "normal. Transform each pair once, and store both results together."
        )
        trial.fail(f"with n = {n}, out[{lost[0]}] is NaN", mistake=why)
    slips = {
        "neighbours": "This pairs neighbours. Element i goes with element i + 8.",
        "swapped": "Element i is u, the radius, and element i + 8 is v. They are swapped.",
        "sine first": "The first result of `box_muller` goes to element i, the second to i + 8.",
        "last block": "The last whole block was left as uniforms: the loop stops one block early.",
        "always": "The last 16 were made again although 16 divides n.",
        "no tail": "The elements after the last whole block are still uniforms.",
        "stale": stale,
        "no waste": "Draw all n uniforms first, even those that the last 16 will overwrite.",
    }
    mistakes = _slips(partial(streams.normals, state, n), slips)
    trial.close("out", got["out"], streams.normals(state, n), mistakes)
    count = n + 16 if n % 16 else n
    _used_draws(trial, state, got["state"], count, {count + 16: "It draws a block too many."})


@check("A0.permute", points=4, difficulty=1, minutes=6, banned=GENERATORS)
def permute(trial: Trial) -> None:
    """The Fisher-Yates shuffle, in llm.c's order"""
    for n in (int(trial.rng.integers(12, 30)), 700, 2, 1, 0):
        _permute_case(trial, _state(trial, int(trial.rng.integers(WORDS + 1))), n)


def _permute_case(trial: Trial, state: np.ndarray, n: int) -> None:
    items = trial.rng.choice(10_000, n, replace=False).astype(np.int32)
    with trial.errors_mean({"The last item's index is n − 1, and j is at most i.": "IndexError"}):
        got = call_jitted(trial, "permute", state=trial.updated(state), items=trial.updated(items))
    early = "The loop stops before i = 1, so the first two items are never swapped."
    slips = {
        "i": "The remainder is taken by i, so no item can stay put. Divide by i + 1.",
        "n": "j is picked among all n items, which is unfair. Pick among the first i + 1.",
        "brackets": "`%` binds more tightly than `+`. Bracket i + 1.",
        "upwards": "This walks up from the front. Walk down from the back.",
        "float": "j comes from a uniform number here. Take the remainder of a whole word.",
        "lost": "The swap overwrites one item before it has been read.",
        "short": early,
    }
    mistakes = _slips(partial(streams.shuffled, state, items), slips)
    if np.array_equal(got["state"], state):
        mistakes["Nothing was drawn or swapped. To count down, `range` needs a step of −1."] = items
    else:
        mistakes["The items are unchanged. Swap the elements of `items` itself."] = items
    expected = np.array(streams.shuffled(state, items), dtype=np.int32)
    trial.equal("items", got["items"], expected, mistakes)
    counts = {n: "It draws for i = 0, where there is no choice.", max(n - 2, 0): early}
    _used_draws(trial, state, got["state"], max(n - 1, 0), counts)
