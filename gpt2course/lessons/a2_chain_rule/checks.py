"""Checks for A2/01_chain_rule."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Failed, Trial
from gpt2course.lessons.a2_chain_rule import probes
from gpt2course.lessons.common.backward_passes import (
    accumulated,
    autograd,
    fast_enough,
    overwritten,
)

WIDE = 2048  # a vocabulary whose square dwarfs what a right answer allocates

PARAMETER = "A parameter's gradient adds up over all its uses."
WHOLE_ARRAYS = "Work on whole arrays: a Python loop over the elements is far slower than numpy."


@check("A2.residual_backward", points=4, difficulty=1, minutes=5, timed=True)
def residual_backward(trial: Trial) -> None:
    """The residual sum: one gradient accumulated, one overwritten"""
    shape = trial.sizes(3)
    a, b, dout, da, db = (trial.normal(*shape) for _ in range(5))
    of_a, of_b = autograd(torch.add, dout, a, b)
    halved = {"The gradient is not shared out: each input has slope 1, and gets it all.": dout / 2}
    for rubbish in (db, np.full_like(db, np.nan)):
        got = trial.call(da=trial.updated(da), db=trial.updated(rubbish), dout=dout)
        accumulated(trial, "da", got["da"], da, of_a, "The stream has another reader.", halved)
        mistakes = {"This is all of `da`, with the stream's other gradient in it.": da + dout}
        overwritten(trial, "db", got["db"], rubbish, of_b, {**halved, **mistakes})

    def at_scale(T: int) -> dict[str, Any]:
        big = trial.normal(4, T, 768)
        return {"da": trial.updated(big), "db": trial.output(4, T, 768), "dout": big}

    fast_enough(trial, (32, 512), at_scale, WHOLE_ARRAYS)


@check("A2.gelu_backward", points=6, difficulty=2, minutes=10, timed=True)
def gelu_backward(trial: Trial) -> None:
    """GELU's slope, times the upstream gradient"""
    B, T, N = trial.sizes(3, low=3)
    _gelu_case(trial, trial.normal(B, T, N, std=1.5), trial.normal(B, T, N))
    # The real model's inputs reach the tens, where a formula made of exponentials overflows.
    _gelu_case(trial, trial.normal(T, N, B + 9, std=15), np.full((T, N, B + 9), np.nan, np.float32))

    def at_scale(T: int) -> dict[str, Any]:
        big = trial.normal(1, T, 3072)
        return {"dx": trial.output(1, T, 3072), "dout": big, "x": big}

    fast_enough(trial, (32, 512), at_scale, WHOLE_ARRAYS)


def _gelu_case(trial: Trial, x: np.ndarray, rubbish: np.ndarray) -> None:
    dout = trial.normal(*x.shape)
    with trial.errors_mean({"`math.tanh` takes one number; `np.tanh` takes an array.": "scalars"}):
        got = trial.call(dx=trial.updated(rubbish), dout=dout, x=x)
    (dx,) = autograd(lambda x: F.gelu(x, approximate="tanh"), dout, x)
    x = x.astype(np.float64)
    s, k = np.sqrt(2 / np.pi), 0.044715
    tanh, inner = np.tanh(s * (x + k * x**3)), s * (1 + 3 * k * x**2)
    first, second = 0.5 * (1 + tanh), 0.5 * x * (1 - tanh**2)
    slopes = {
        "The product rule's second term is missing: tanh u depends on x too.": first,
        "The product rule's first term is missing.": second * inner,
        "The slope of u is missing from the second term.": first + second,
        "The slope of x³ is 3x²: the 3 is missing.": first + second * s * (1 + k * x**2),
        "The slope of x³ is 3x², not 3x³.": first + second * s * (1 + 3 * k * x**3),
        "tanh² u is the square of tanh u, not the tanh of u².": (
            first + 0.5 * x * (1 - np.tanh((s * (x + k * x**3)) ** 2)) * inner
        ),
        "The slope of u has lost its factor √(2/π).": first + second * inner / s,
        "The slope of tanh u is 1 − tanh² u: the square is missing.": (
            first + 0.5 * x * (1 - tanh) * inner
        ),
        "This uses GELU's value where its slope is needed.": x * first,
    }
    mistakes = {
        **{sentence: dout * slope for sentence, slope in slopes.items()},
        "This is the slope alone: it was never multiplied by `dout`.": first + second * inner,
        "`dout` multiplies only one of the two terms.": dout * first + second * inner,
        "`dout` multiplies only the second term.": first + dout * second * inner,
        "This is the exact GELU, with erf. GPT-2 uses the tanh form.": autograd(F.gelu, dout, x)[0],
    }
    overwritten(trial, "dx", got["dx"], rubbish, dx, mistakes)


@check("A2.matmul_backward", points=8, difficulty=2, minutes=15, timed=True)
def matmul_backward(trial: Trial) -> None:
    """A linear layer's input, weight and optional bias"""
    B, T, C, OC = trial.sizes(4)
    _matmul_case(trial, trial.normal(B, T, C), OC, bias=True)
    _matmul_case(trial, trial.normal(T, B, C), C, bias=True)  # square, so a transpose is silent
    _matmul_case(trial, np.full((1, T, OC), np.nan, np.float32), C, bias=False)

    def at_scale(T: int) -> dict[str, Any]:
        return {
            "dx": trial.output(4, T, 768),
            "dweight": trial.updated(weight),
            "dbias": trial.updated(trial.normal(2304)),
            "dout": trial.normal(4, T, 2304),
            "x": trial.normal(4, T, 768),
            "weight": weight,
        }

    weight = trial.normal(2304, 768)
    lengths = (1, 8, 128) if trial.has_blas else (1,)
    fast_enough(trial, lengths, at_scale, "Let `@` do the sums, over all the tokens at once.")


def _matmul_case(trial: Trial, rubbish: np.ndarray, OC: int, bias: bool) -> None:
    B, T, C = rubbish.shape
    x, weight, dout = trial.normal(B, T, C), trial.normal(OC, C), trial.normal(B, T, OC)
    dweight, dbias = trial.normal(OC, C), trial.normal(OC)
    errors = {
        "Test for a bias with `is not None`: an array is neither true nor false.": "truth value",
        "A product's inner sizes differ. `weight` is (OC, C), and `.T` on a (B, T, C) array "
        "reverses all three axes: stack the tokens as rows first.": "mismatch in its core",
        "A result has the wrong shape for its gradient. `dweight` is (OC, C) and `dbias` is (OC,), "
        "each summed over both B and T; `dx` is (B, T, C).": "broadcast",
    }
    if not bias:
        errors["`dbias` is None when the layer has no bias."] = "NoneType"
    with trial.errors_mean(errors):
        got = trial.call(
            dx=trial.updated(rubbish),
            dweight=trial.updated(dweight),
            dbias=trial.updated(dbias) if bias else None,
            dout=dout,
            x=x,
            weight=weight,
        )
    of_x, of_weight, of_bias = autograd(F.linear, dout, x, weight, trial.normal(OC))
    mean = "This is the mean over the tokens. It should be their sum: the loss does the averaging."
    wrong_dx = {}
    wrong_dweight = {
        mean: of_weight / (B * T),
        "This is divided by B. Sum over the sequences.": of_weight / B,
        "Only the first sequence was counted.": dout[0].T @ x[0],
        "Only the last sequence was counted.": dout[-1].T @ x[-1],
    }
    if OC == C:
        wrong_dx["The forward pass transposes `weight`; the way back does not."] = dout @ weight.T
        wrong_dweight["This is transposed: its rows should be the outputs."] = of_weight.T
    overwritten(trial, "dx", got["dx"], rubbish, of_x, wrong_dx)
    accumulated(trial, "dweight", got["dweight"], dweight, of_weight, PARAMETER, wrong_dweight)
    if bias:
        wrong_dbias = {
            mean: of_bias / (B * T),
            "This is one sum of everything. Each output channel has its own.": of_bias.sum(),
        }
        accumulated(trial, "dbias", got["dbias"], dbias, of_bias, PARAMETER, wrong_dbias)


@check("A2.crossentropy_backward", points=7, difficulty=2, minutes=10, timed=True)
def crossentropy_backward(trial: Trial) -> None:
    """Softmax and cross-entropy together: prediction minus truth"""
    B, T, V = trial.sizes(3, low=3)
    _crossentropy_case(trial, trial.normal(B, T, V + 10), V + 7, spread=1.5)
    # Logits this far apart round some targets' probabilities to 0.
    _crossentropy_case(trial, np.full((1, T + 9, V), np.nan, np.float32), V, spread=200)

    def at_scale(T: int, Vp: int = 50304) -> dict[str, Any]:
        return {
            "dlogits": trial.updated(np.zeros((1, T, Vp), np.float32)),
            "probs": np.full((1, T, Vp), 1 / Vp, np.float32),
            "targets": trial.tokens(1, T, below=Vp),
            "scale": 1 / T,
        }

    probs = np.full((1, 2, WIDE), 1 / WIDE, np.float32)
    targets = trial.tokens(1, 2, below=WIDE)
    _no_identity_matrix(trial, "crossentropy_backward", [0 * probs, probs, targets, 0.5])
    fast_enough(trial, (4, 64), at_scale, WHOLE_ARRAYS)


def _crossentropy_case(trial: Trial, rubbish: np.ndarray, V: int, spread: float) -> None:
    B, T, Vp = rubbish.shape
    logits, targets = trial.normal(B, T, Vp, std=spread), trial.tokens(B, T, below=V)
    targets[0, 0] = logits[0, 0, :V].argmin()
    scale = float(trial.rng.uniform(0.2, 0.8))
    probs = F.pad(torch.tensor(logits[..., :V]).double().softmax(-1), (0, Vp - V)).float().numpy()
    indexing = "To pick one element for each token, give all three axes an index of shape (B, T)."
    inputs = {"probs": probs, "targets": targets, "scale": scale}
    try:
        with trial.errors_mean({indexing: "IndexError"}):
            got = trial.call(dlogits=trial.updated(rubbish), **inputs)
    except Failed as failed:
        if failed.message != "it changed its input probs":
            raise
        # The usual advice, to work on a new array, would leave `dlogits` unwritten.
        alias = (
            "Giving `probs` a second name, as `dlogits = probs` does, copies nothing. Copy its "
            "values into the caller's `dlogits`, and change them there."
        )
        trial.fail(failed.message, mistake=alias)

    def loss(logits: torch.Tensor) -> torch.Tensor:
        ids = torch.tensor(targets).long().ravel()
        return F.cross_entropy(logits[..., :V].reshape(-1, V), ids, reduction="sum")

    (dlogits,) = autograd(loss, scale, logits)
    truth = targets[..., None] == np.arange(Vp)
    mistakes = {
        "`scale` was not applied.": dlogits / scale,
        "This divides by `scale`, which is a fraction already: multiply.": dlogits / scale**2,
        "This uses 1 / (B·T) in place of `scale`, which may differ.": dlogits / scale / (B * T),
        "This divides by B·T as well. `scale` already does the averaging.": dlogits / (B * T),
        "The sign is wrong: it is the prediction minus what happened.": -dlogits,
        "`scale` must multiply the 1 at the target too.": scale * probs - truth,
        "`scale` must multiply the probabilities too.": probs - scale * truth,
        "Nothing was subtracted at the targets.": scale * probs,
        "The targets were set to −1. Subtract 1 from their probabilities.": (
            scale * np.where(truth, -1, probs)
        ),
        "Each 1 was subtracted at every position. It belongs to one token only.": (
            scale * (probs - truth.sum(axis=(0, 1)))
        ),
        "Only the targets got a gradient. Every logit affects the loss.": dlogits * truth,
        f"Every token lost 1 at every token's target. {indexing}": (
            scale * (probs - truth.any(axis=(0, 1)))
        ),
    }
    overwritten(trial, "dlogits", got["dlogits"], rubbish, dlogits, mistakes)


@check("A2.encoder_backward", points=7, difficulty=2, minutes=10, timed=True)
def encoder_backward(trial: Trial) -> None:
    """Both embedding tables, with ids that repeat"""
    B, T, C = trial.sizes(3, low=3)
    tokens = trial.tokens(B, T, below=11)
    tokens[0, -1] = tokens[-1, 0] = tokens[0, 0]  # a repeat within a sequence, and one across two
    _encoder_case(trial, tokens, C, P=T + 11)
    _encoder_case(trial, np.full((1, T), tokens[0, 0]), C, P=T)

    def at_scale(T: int) -> dict[str, Any]:
        return {
            "dwte": trial.updated(np.zeros((WIDE, 768), np.float32)),
            "dwpe": trial.updated(np.zeros((T, 768), np.float32)),
            "dout": trial.normal(4, T, 768),
            "tokens": trial.tokens(4, T, below=WIDE),
        }

    small = [trial.normal(WIDE, 3), trial.normal(2, 3), trial.normal(1, 2, 3), tokens[:1, :2]]
    _no_identity_matrix(trial, "encoder_backward", small)
    fast_enough(trial, (16, 256), at_scale, "Add whole rows, and visit only those that were read.")


def _encoder_case(trial: Trial, tokens: np.ndarray, C: int, P: int) -> None:
    (B, T), V = tokens.shape, 13
    dwte, dwpe, dout = trial.normal(V, C), trial.normal(P, C), trial.normal(B, T, C)
    shapes = (
        "Shapes differ. `dwpe` has P rows, of which the first T were read, and each of those "
        "gets one sum over the B sequences."
    )
    with trial.errors_mean({shapes: "broadcast"}):
        got = trial.call(
            dwte=trial.updated(dwte), dwpe=trial.updated(dwpe), dout=dout, tokens=tokens
        )
    ids = torch.tensor(tokens).long()
    tables = trial.normal(V, C), trial.normal(P, C)
    of_wte, of_wpe = autograd(lambda wte, wpe: F.embedding(ids, wte) + wpe[:T], dout, *tables)
    last_only, last_per_sequence = np.zeros((V, C)), np.zeros((V, C))
    last_only[tokens] += dout
    for b in range(B):
        last_per_sequence[tokens[b]] += dout[b]
    counts = np.maximum(np.bincount(tokens.ravel(), minlength=V), 1)
    mistakes = {
        "A repeated id was counted once: with an array as the index, `+=` keeps only the last "
        "write.": last_only,
        "An id that repeats within a sequence was counted once for it.": last_per_sequence,
        "A repeated id's gradients were averaged. They add up.": of_wte / counts[:, None],
    }
    accumulated(trial, "dwte", got["dwte"], dwte, of_wte, PARAMETER, mistakes)
    unread = ((0, P - T), (0, 0))
    mistakes = {
        "This is the mean over the sequences. It should be their sum.": of_wpe / B,
        "Only the first sequence was counted.": np.pad(dout[0], unread),
        "Only the last sequence was counted, though all read these rows.": np.pad(dout[-1], unread),
        "Positions count from the first row, not back from the last.": np.roll(of_wpe, -T, axis=0),
    }
    accumulated(trial, "dwpe", got["dwpe"], dwpe, of_wpe, PARAMETER, mistakes)


def _no_identity_matrix(trial: Trial, name: str, arguments: list[Any]) -> None:
    """Catch np.eye(Vp) at a size where it is harmless. At GPT-2's it could kill the kernel."""
    if trial.probe(probes.peak_bytes, name=name, arguments=arguments) >= WIDE * WIDE:
        trial.fail(
            "correct, but it needs memory for Vp × Vp numbers, which for GPT-2 is gigabytes",
            mistake="Do not take one-hot rows from an identity matrix. Index with the ids.",
        )
