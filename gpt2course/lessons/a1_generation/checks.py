"""Checks for A1/05_generation."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Called, Trial, Written
from gpt2course.lessons.a1_generation import probes
from gpt2course.lessons.common import small_gpt2
from gpt2course.lessons.common.oracle import Oracle, Weights
from gpt2course.lessons.common.small_gpt2 import (
    PASS_TOLERANCE,
    WHOLE_MODELS,
    block_of,
    linear,
    norm,
)


@check("A1.cached_attention", points=6, difficulty=2, minutes=25, banned=WHOLE_MODELS)
def cached_attention(trial: Trial) -> None:
    """One new token's attention, over a cache that it extends"""
    NH, HS, position = trial.sizes(3, low=4, high=9)
    P, C = 13, NH * HS
    for slot in (position, 0, P - 1):
        cache, qkv = trial.normal(2, NH, P, HS), trial.normal(1, 1, 3 * C)
        got = _attend(trial, trial.output(1, 1, C), cache, qkv, slot)
        _compare_attention(trial, got, cache, qkv, slot)

    # From here `out` starts as zeros, so that a NaN in it is one that the answer computed.
    cache, qkv = trial.normal(2, NH, P, HS), trial.normal(1, 1, 3 * C)
    zeros = trial.updated(np.zeros((1, 1, C), np.float32))
    if not np.isfinite(_attend(trial, zeros, cache, 1000 * qkv, position)["out"]).all():
        trial.fail("large scores give NaN", mistake="exp overflowed. Your `softmax` avoids that.")
    cache[:, :, position:] = np.nan
    got = _attend(trial, zeros, cache, qkv, position)
    if np.isnan(got["out"]).any():
        trial.fail(
            "NaN in the cache's unused slots reached out",
            mistake="A weight of 0 does not hide a slot: 0 × NaN is NaN. Slice them away.",
        )
    _compare_attention(trial, got, cache, qkv, position)


def _attend(
    trial: Trial, out: Written, cache: np.ndarray, qkv: np.ndarray, position: int
) -> Called:
    errors = {
        "A product's shapes do not fit. With `@`, each head's query must be a matrix of one row, "
        "(NH, 1, HS).": "matmul",
        "Two shapes do not fit. The cache's axes are key or value, head, position, channel; and "
        "`out` has the heads side by side.": "broadcast",
        "An index is on the wrong axis. The cache's axes are key or value, head, position, "
        "channel.": "out of bounds",
    }
    with trial.errors_mean(errors):
        return trial.call(out=out, cache=trial.updated(cache), qkv=qkv, position=position)


def _mix(q: torch.Tensor, cache: torch.Tensor, scale: float | None = None) -> torch.Tensor:
    """(C,) from queries (NH, HS), and keys and values (2, NH, T, HS)."""
    return F.scaled_dot_product_attention(q[:, None], cache[0], cache[1], scale=scale).flatten()


def _compare_attention(
    trial: Trial, got: Called, cache: np.ndarray, qkv: np.ndarray, position: int
) -> None:
    _, NH, _, HS = cache.shape
    parts, before = torch.tensor(qkv).double().reshape(3, NH, HS), torch.tensor(cache).double()
    mistakes = {
        "The new key and value were not stored. Later tokens will need them.": before[
            :, :, position
        ],
        "Keys belong in `cache[0]` and values in `cache[1]`.": parts[1:].flip(0),
        "`qkv` holds all the queries, then all the keys, then all the values: it is not grouped "
        "by head.": parts.reshape(NH, 3, HS).transpose(0, 1)[1:],
    }
    _require_other_slots(trial, got["cache"], cache, position)
    trial.close(f"cache[:, :, {position}]", got["cache"][:, :, position], parts[1:], mistakes)

    q, after = parts[0], before.clone()
    after[:, :, position] = parts[1:]
    seen = after[:, :, : position + 1]
    wrong = {
        "The scores were not divided by √HS.": _mix(q, seen, 1.0),
        "The scores were divided by √C. A head has only HS channels.": _mix(
            q, seen, (NH * HS) ** -0.5
        ),
        "The token did not attend to itself: a slice stops before its end.": _mix(
            q, after[:, :, : max(position, 1)]
        ),
        "It attended to the whole cache, unused slots included.": _mix(q, after),
        "It read the cache before storing the new key and value.": _mix(
            q, before[:, :, : position + 1]
        ),
    }
    wrong = {sentence: out[None, None] for sentence, out in wrong.items()}
    trial.close("out", got["out"], _mix(q, seen)[None, None], wrong)


def _require_other_slots(trial: Trial, got: np.ndarray, cache: np.ndarray, position: int) -> None:
    after, before = (np.delete(array, position, axis=-2) for array in (got, cache))
    if not np.array_equal(after, before, equal_nan=True):
        trial.fail(
            f"it changed a slot of the cache other than slot {position}",
            mistake="Only slot `position` is written. Slices of the cache are views, so an "
            "in-place operation on one changes the cache too.",
        )


# What `_step` can be told to get wrong, and the sentence that names it.
SLIPS = {
    "no position": "The position's embedding was never added.",
    "position 0": "The token got position 0's embedding. It needs row `position` of `wpe`.",
    "first weights": "Every block used the first block's weights.",
    "no projection": "The heads' output went into the stream without its projection, `attproj`.",
    "no attention": "Attention's result was never added to the stream.",
    "ln1 twice": "The second layer norm used the first one's gain and bias.",
    "no GELU": "GELU was left out, or the MLP's second layer read the values from before it.",
    "replaced": "The MLP's result replaced the stream, and should be added to it.",
    "no last norm": "The classifier read the stream itself, without the last layer norm.",
}


@check("A1.cached_step", points=5, difficulty=2, minutes=25, stretch=True, banned=WHOLE_MODELS)
def cached_step(trial: Trial) -> None:
    """One token through the model, with the full pass's logits"""
    sizes = small_gpt2.random_sizes(trial)
    P, V, NH = sizes["P"], sizes["V"], sizes["NH"]
    params, tokens = small_gpt2.random_parameters(trial, sizes), trial.tokens(1, P, below=V)
    weights = small_gpt2.in_float64(params)
    expected = Oracle(params, NH, sizes["Vp"]).logits(tokens)[0]  # (P, Vp)
    qkv = small_gpt2.activations(weights, tokens, NH)["qkv"][:, 0]  # (L, P, 3C)
    full = qkv.unflatten(-1, (3, NH, -1)).permute(0, 2, 3, 1, 4)[:, 1:]  # (L, 2, NH, P, HS)

    for position in (trial.sizes(1, low=3, high=P - 2)[0], 0, P - 1):
        token, cache = int(tokens[0, position]), full.float().numpy().copy()
        cache[..., position:, :] = np.nan
        logits, after, called = _run_step(trial, cache, params, token, position)
        wrong = {s: partial(_step, weights, full, token, position, k) for k, s in SLIPS.items()}
        trial.close("logits", logits, expected[position], wrong, PASS_TOLERANCE)
        slot = after[..., position, :], full[..., position, :]
        trial.close(f"cache[:, :, :, {position}]", *slot, tolerance=PASS_TOLERANCE)
    needed = ("layernorm_forward", "matmul_forward", "gelu_forward")
    small_gpt2.require_operations(trial, called, needed)


def _run_step(
    trial: Trial, cache: np.ndarray, params: small_gpt2.Arrays, token: int, position: int
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    errors = {
        "`cached_attention` takes one block's slice of the cache.": "too many values to unpack",
        "Two shapes do not fit. Check each array's width, and give it the leading axes B = T = 1 "
        "that the operations expect.": "ValueError",
        "The operations are not imported here. Call them through `ops`.": "_forward' is not",
        "`cached_attention` is not one of `ops`. Call it by its name alone.": (
            "no attribute 'cached_attention'"
        ),
        **small_gpt2.COMMON_ERRORS,
    }
    logits = trial.output(len(params["wte"])).value
    with trial.errors_mean(errors):
        logits, after, params_after, called = trial.probe(
            probes.step, logits=logits, cache=cache, params=params, token=token, position=position
        )
    small_gpt2.require_unchanged(trial, params_after, params)
    _require_other_slots(trial, after, cache, position)
    if np.isnan(after[..., position, :]).all(axis=(1, 2, 3)).any():
        trial.fail(
            f"not every block stored a key and a value in slot {position}",
            mistake="Each block has keys and values of its own: hand `cached_attention` that "
            "block's slice of the cache, and not a copy.",
        )
    if np.isnan(logits).all():
        trial.fail(
            "logits is all NaN: never written, or computed from an array that was never filled",
            mistake="Fill the caller's array: assign to `logits[...]`, or pass a view of it as "
            "the output.",
        )
    return logits, after, called


def _step(weights: Weights, full: torch.Tensor, token: int, position: int, slip: str) -> np.ndarray:
    """The logits of a step that makes one of the SLIPS."""
    x = weights["wte"][token]
    if slip != "no position":
        x = x + weights["wpe"][0 if slip == "position 0" else position]
    for layer, cache in enumerate(full):
        w = block_of(weights, 0 if slip == "first weights" else layer)
        parts = linear(norm(x, w, "ln1"), w, "qkv").reshape(3, cache.shape[1], -1)
        atty = _mix(parts[0], torch.cat([cache[:, :, :position], parts[1:, :, None]], dim=2))
        if slip != "no attention":
            x = x + (atty if slip == "no projection" else linear(atty, w, "attproj"))
        fch = linear(norm(x, w, "ln1" if slip == "ln1 twice" else "ln2"), w, "fc")
        branch = linear(fch if slip == "no GELU" else F.gelu(fch, approximate="tanh"), w, "fcproj")
        x = branch if slip == "replaced" else x + branch
    lnf = x if slip == "no last norm" else norm(x, weights, "lnf")
    return F.linear(lnf, weights["wte"]).numpy()
