"""Checks for A0/04_sampling."""

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial

GENERATORS = ("numpy.random", "random", "scipy")
MULTIPLIER = 0x2545F4914F6CDD1D
LARGEST_COIN = 1 - 2**-24


@check("A0.xorshift_star", points=5, difficulty=1, minutes=10, stretch=True, banned=GENERATORS)
def xorshift_star(trial: Trial) -> None:
    """One step of the xorshift* generator"""
    drawn = trial.rng.integers(2**63, 2**64, 6, dtype=np.uint64).tolist()
    for state in (*drawn, 1, 1337, 2**64 - 1):
        _xorshift_case(trial, state)


def _xorshift_case(trial: Trial, state: int) -> None:
    got = trial.call(state=state).returned
    if not isinstance(got, tuple | list) or len(got) != 2:
        trial.fail(f"it returned {got!r}", mistake="Return two things: the state, and the draw.")
    if not all(isinstance(number, int) for number in got):
        trial.fail(f"it returned {got!r}", mistake="Both must be integers: a float loses bits.")
    first = state ^ (state >> 12)
    unmasked = first ^ (first << 25)
    second = unmasked % 2**64
    new, overgrown = second ^ (second >> 27), unmasked ^ (unmasked >> 27)
    product = new * MULTIPLIER % 2**64
    at_once = (state ^ (state >> 12) ^ (state << 25) ^ (state >> 27)) % 2**64
    remainder = "`% MASK64` divides by 2**64 − 1. A mask goes with `&`, and `%` with 2**64."
    wrapped = first ^ ((first << 25) % (2**64 - 1))
    mistakes = {
        remainder: wrapped ^ (wrapped >> 27),
        "The left shift was not masked, so the state has outgrown 64 bits.": overgrown,
        "The mask came too late: the last shift brought the excess back in.": overgrown % 2**64,
        "The product became the state. It is used for the draw alone.": product,
        "The results are swapped: the state comes first.": product >> 32,
        "Every shift uses the old state. Each must use the step before's result.": at_once,
        "The third shift is missing.": second,
        "This is the old state. Return the new one.": state,
    }
    trial.equal("the new state", got[0], new, mistakes)
    mistakes = {
        remainder: new * MULTIPLIER % (2**64 - 1) >> 32,
        "The product was not cut to 64 bits before the shift.": new * MULTIPLIER >> 32,
        "These are the product's low 32 bits. Keep the top 32, and bracket the masking: `>>` "
        "binds more tightly than `&`.": product % 2**32,
        "This is the whole product. Keep its top 32 bits.": product,
        "The multiplication is missing.": new >> 32,
        "This multiplies the old state. Use the new one.": state * MULTIPLIER % 2**64 >> 32,
    }
    trial.equal("the draw", got[1], product >> 32, mistakes)


@check("A0.sample_logits", points=6, difficulty=2, minutes=15, banned=GENERATORS)
def sample_logits(trial: Trial) -> None:
    """One token from logits and a coin, at any scale"""
    logits = trial.rng.uniform(-1.5, 1.5, int(trial.rng.integers(6, 12)))
    weights = np.exp(logits - logits.max())
    ends = np.cumsum(weights) / weights.sum()
    starts = np.append(0, ends[:-1])
    # Close to both ends of every stretch, but far beyond the reach of rounding.
    coins = np.stack([starts + 1e-4, ends - 1e-4], axis=1).ravel()
    expected = np.repeat(np.arange(len(logits)), 2)

    def first_above(running: np.ndarray) -> np.ndarray:
        return np.argmax(running > coins[:, None], axis=1)

    order = np.argsort(-logits)
    mistakes = {
        "This is always the likeliest token. The coin must choose.": np.full_like(
            expected, order[0]
        ),
        "The total was left out: the weights do not add up to 1.": first_above(np.cumsum(weights)),
        "The coin is compared with each probability, not their running sum.": first_above(
            ends - starts
        ),
        "The logits were added up without the exponential.": first_above(
            np.cumsum(logits - logits.max()) / (logits - logits.max()).sum()
        ),
        "The tokens were sorted. Keep them in the order of their ids.": order[
            first_above(np.cumsum(weights[order]) / weights.sum())
        ],
        "Each index is one too small: a running sum includes its own token.": expected - 1,
        "Each index is one too large: indices count from 0.": expected + 1,
    }
    trial.equal("picks", _picks(trial, logits, coins), expected, mistakes)

    cure = "Subtract the largest logit first."
    for offset, fate in ((-1000, "underflows to 0"), (1000, "overflows")):
        why = f"Near {offset}, every exponential {fate}. {cure}"
        _hard_case(trial, f"logits near {offset}", logits + offset, coins, expected, why)
    why = f"Only the maximum is safe to subtract: the mean or the minimum can overflow. {cure}"
    _hard_case(trial, "one logit far below", np.append(logits, -1e5), coins, expected, why)

    gaps = np.full(2 * len(logits) + 1, -np.inf)
    gaps[1::2] = logits
    why = "A logit of -inf has the weight 0, and keeps its index."
    _hard_case(trial, "forbidden tokens", gaps, coins, 2 * expected + 1, why)
    why = "The running sum must be strictly greater than the coin, or a forbidden token can win."
    _hard_case(trial, "a coin of 0", gaps, [0.0], [1], why)
    why = "Rounding left the last running sum short of the coin. Stay in float64."
    _hard_case(trial, "the largest coin", gaps, [LARGEST_COIN], [len(gaps) - 2], why)
    _hard_case(trial, "a single token", logits[:1], [0.5], [0], "The only index is 0.")


def _picks(
    trial: Trial,
    logits: np.ndarray,
    coins: np.ndarray | list[float],
    if_none: str = (
        "No running sum exceeded the coin. Each must include all the probabilities before it, so "
        "that the last is 1. Or the `return` is missing."
    ),
) -> np.ndarray:
    picks = [trial.call(logits=logits, coin=float(coin)).returned for coin in coins]
    for coin, pick in zip(coins, picks, strict=True):
        if not isinstance(pick, int):
            why = if_none if pick is None else "Return one index, as an integer."
            trial.fail(f"for the coin {coin:.8g} it returned {pick!r}", mistake=why)
    return np.array(picks)


def _hard_case(
    trial: Trial,
    what: str,
    logits: np.ndarray,
    coins: np.ndarray | list[float],
    expected: np.ndarray | list[int],
    why: str,
) -> None:
    """Ordinary logits have passed, so whatever goes wrong is down to what is special here."""
    with trial.errors_mean({why: "Error"}):
        got = _picks(trial, logits, coins, if_none=why)
    trial.equal(f"picks ({what})", got, np.array(expected), {why: got})


@check("A0.adjust_logits", points=5, difficulty=2, minutes=15)
def adjust_logits(trial: Trial) -> None:
    """Temperature and top-k"""
    V, k = int(trial.rng.integers(9, 16)), int(trial.rng.integers(2, 5))
    logits = trial.rng.normal(-3, 2, V)
    cold, hot = trial.rng.uniform(0.3, 0.8), trial.rng.uniform(1.3, 2.5)
    for temperature, top_k in ((cold, k), (hot, 1), (1.0, k), (hot, None), (cold, V), (hot, V + 3)):
        _adjust_case(trial, logits, temperature, top_k)
    _adjust_case(trial, np.where(np.arange(V) % 3, logits, -np.inf), cold, V - 1)
    # Long enough for a sort that is not stable to show it.
    for top_k in trial.sizes(3, 20, 60):
        _adjust_case(trial, trial.rng.integers(0, 3, 300).astype(float), hot, top_k, ties=True)


def _adjust_case(
    trial: Trial, logits: np.ndarray, temperature: float, top_k: int | None, ties: bool = False
) -> None:
    V = len(logits)
    k = V if top_k is None else top_k
    errors = {"With `top_k` None, every token is kept.": "NoneType"} if top_k is None else {}
    if k >= V:
        errors["`top_k` may be V or more. Then every token is kept."] = "out of bounds"
    with trial.errors_mean(errors):
        got = trial.call(logits=logits, temperature=temperature, top_k=top_k).returned
    if not isinstance(got, np.ndarray):
        trial.fail(f"it returned {type(got).__name__}", mistake="Return the new logits, an array.")
    if got.shape != (V,):
        why = "Every logit keeps its place, because its index is its token's id."
        trial.fail(f"the result has the shape {got.shape}, not ({V},)", mistake=why)

    ranking = sorted(range(V), key=lambda i: (-logits[i], i))
    ranking = [i for i in ranking if logits[i] > -np.inf]
    kept, got_kept = sorted(ranking[:k]), np.flatnonzero(got != -np.inf).tolist()
    losers = np.delete(got, kept)
    if len(losers) and np.isfinite(losers).all() and np.ptp(losers) == 0 and not ties:
        why = "Only a logit of -inf has the weight 0. Any finite one, 0 included, can be picked."
        trial.fail(f"the tokens outside the top {k} were set to {losers[0]:g}", mistake=why)
    mistakes = {
        "No token was forbidden.": sorted(ranking),
        "These are the smallest logits. `np.argsort` puts the smallest first.": sorted(
            ranking[-k:]
        ),
        "One token too many is kept.": sorted(ranking[: k + 1]),
        "One token too few is kept.": sorted(ranking[: k - 1]),
        "The best tokens were forbidden, and the rest kept.": sorted(ranking[k:]),
        "The logits were moved or cut by index. Rank them, but leave each in its place.": list(
            range(k)
        ),
    }
    if top_k is None:
        mistakes = {"With `top_k` None, forbid nothing. A slice from None takes everything.": []}
    if ties:
        why = (
            "Every logit that ties for the last place was kept. Keep exactly `top_k`."
            if len(got_kept) > k
            else "Of equal logits, keep the lower index. Use a stable sort, and do not reverse it."
        )
        mistakes = {why: got_kept}
    trial.equal(f"the list of ids kept (top_k = {top_k})", got_kept, kept, mistakes)
    best = logits[kept]
    weights = np.exp(best / temperature)
    scalings = {
        "The logits were multiplied by the temperature. Divide them.": best * temperature,
        "The temperature was not applied.": best,
        "The temperature was applied twice.": best / temperature**2,
        "These are probabilities. Return logits.": weights / weights.sum(),
        "The maximum was subtracted. Leave that to `sample_logits`.": (best - best.max())
        / temperature,
    }
    trial.close("kept", got[kept], best / temperature, scalings)
