"""Checks for A3/09_whole_step."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial
from gpt2course.course.recordings import Results, Run, recorded
from gpt2course.lessons.a3_whole_step import probes
from gpt2course.lessons.a3_whole_step.calls import BACKWARD, FORWARD, Step, shown, slip_in
from gpt2course.lessons.common import kernel_checks as kernels
from gpt2course.lessons.common import oracle
from gpt2course.lessons.common import small_gpt2 as small
from gpt2course.lessons.common.small_gpt2 import PASS_TOLERANCE, Arrays, Sizes

# Each of these already holds a finished pass or update.
SHORT_CUTS = (
    *("gpt2lib.cuda.GPT2", "gpt2lib.cuda.model"),
    *(
        "gpt2lib.cpu.GPT2",
        "gpt2lib.cpu.model",
    ),
    *("gpt2lib.gpt2.gpt2_forward", "gpt2lib.gpt2.gpt2_backward"),
    *("gpt2lib.test", "gpt2lib.train", "gpt2lib.training"),
)
MATRICES = ("wte", "wpe", "qkvw", "attprojw", "fcw", "fcprojw")
GPT2_124M = {"P": 1024, "V": 50257, "L": 12, "NH": 12, "C": 768, "Vp": 50304}
# Of a large product's rate. In fp32 the simple attention kernels hold the step back.
LEAST_SHARE = {"vendor": 0.3, "own": 0.12, "fp32": 0.04}

_ERRORS = {
    "This `ops` has no separate residual. Going forward, the addition is fused with the next "
    "layer norm.": "no attribute 'residual_forward'",
    "There is no residual to undo: the one gradient of the stream already is the gradient of "
    "the branch's output.": "no attribute 'residual_backward'",
    "Attention keeps no weights here, only `lse`.": "KeyError: 'att'",
    "There is no such name. Buffers are named as the figures' boxes are, and a product's "
    "parameters after its call, as in `fcw` and `fcb`.": "KeyError",
    "An operation was given too few arguments. Count them against the table: "
    "`attention_backward` has five, and the fused layer norm eight.": "missing a required argument",
    "The operations return nothing: each fills its first arguments.": "NoneType",
}
_TROUBLES = {
    "shapes": "an operation was given arrays whose shapes do not fit",
    "overlap": "an operation writes an array that it also reads, which on a GPU is a race",
}


def _random_block(trial: Trial) -> tuple[Sizes, Arrays, dict[str, torch.Tensor]]:
    """A model's sizes, and its first block's parameters and activations."""
    sizes = small.random_sizes(trial)
    params = small.random_parameters(trial, sizes)
    B, T = trial.sizes(1, low=2, high=3)[0], trial.sizes(1, low=7, high=11)[0]
    tokens = trial.tokens(B, T, below=sizes["V"])
    acts = small.activations(small.in_float64(params), tokens, sizes["NH"])
    p = {name: params[name][0] for name, theirs in oracle.NAMES.items() if "{}" in theirs}
    p |= {"next_lnw": params["ln1w"][1], "next_lnb": params["ln1b"][1]}

    def norm(name: str, source: str, layer: int) -> dict[str, torch.Tensor]:
        return {name + end: acts[source + end][layer] for end in ("", "_mean", "_rstd")}

    q, k, _ = acts["qkv"][0].unflatten(-1, (3, sizes["NH"], -1)).permute(2, 0, 3, 1, 4)
    future = torch.ones(T, T, dtype=torch.bool).triu(1)
    lse = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(future, -torch.inf).logsumexp(-1)
    a = {"x": acts["stream"][0]} | norm("ln1", "ln1", 0)
    a |= {"qkv": acts["qkv"][0], "atty": acts["atty"][0], "lse": lse, "middle": acts["stream"][1]}
    a |= norm("ln2", "ln2", 0) | {"fch": acts["fch"][0], "fch_gelu": acts["fch_gelu"][0]}
    return sizes, p, a | {"out": acts["stream"][2]} | norm("next_ln", "ln1", 1)


def _judge_block(
    trial: Trial,
    reply: dict[str, Any],
    steps: Sequence[Step],
    inputs: Mapping[str, Arrays],
    outputs: Sequence[tuple[str, str, Any, dict[str, Any]]],
) -> None:
    """Each output is its dictionary, its name, its right value, and its known wrong ones."""
    calls = reply["calls"]
    slip = slip_in(calls, steps)
    for call in calls:
        if call[2]:
            trial.fail(_TROUBLES[call[2]], shown(call), slip)
    for owner, name, expected, mistakes in outputs:
        got = reply[owner][name]
        if slip and not np.isfinite(got).all():
            message = f'{owner}["{name}"] holds NaN: it, or what it is made from, is unwritten'
            trial.fail(message, mistake=slip)
        known = {slip: got} if slip else mistakes
        trial.close(f'{owner}["{name}"]', got, expected, known, PASS_TOLERANCE)
    for owner, tensors in inputs.items():
        for name, before in tensors.items():
            if not np.allclose(reply[owner][name], before, PASS_TOLERANCE, PASS_TOLERANCE):
                mistake = slip or "Other calls still need it. It is no place for an output."
                trial.fail(f'it changed its input {owner}["{name}"]', mistake=mistake)
    small.require_operations(trial, [op for op, _, _ in calls], [op for op, _ in steps])


def _as_float32(tensors: Mapping[str, torch.Tensor]) -> Arrays:
    return {name: tensor.float().numpy() for name, tensor in tensors.items()}


@check("A3.block_forward", points=3, difficulty=2, minutes=15, banned=SHORT_CUTS)
def block_forward(trial: Trial) -> None:
    """Every activation of a block, and the layer norm after it."""
    sizes, p, a = _random_block(trial)
    filled = _as_float32({name: a.pop(name) for name in ("x", "ln1", "ln1_mean", "ln1_rstd")})
    with trial.errors_mean(_ERRORS):
        reply = trial.probe(probes.forward, sizes=sizes, filled=filled, p=p)
    outputs: list[Any] = [("a", name, expected, {}) for name, expected in a.items()]
    _judge_block(trial, reply, FORWARD, {"a": filled, "p": p}, outputs)


@check("A3.block_backward", points=3, difficulty=3, minutes=25, banned=SHORT_CUTS)
def block_backward(trial: Trial) -> None:
    """A block's gradients, and then a whole training step on ptxsim."""
    sizes, p, a = _random_block(trial)
    dout = trial.normal(*a["x"].shape)
    w = {k: x.requires_grad_() for k, x in small.in_float64(p).items() if "next" not in k}
    x = a["x"].clone().requires_grad_()
    oracle.block(x, w, sizes["NH"]).backward(torch.tensor(dout).double())
    g, filled = {name: trial.normal(*p[name].shape) for name in w}, _as_float32(a)
    with trial.errors_mean(_ERRORS):
        reply = trial.probe(probes.backward, sizes=sizes, filled=filled, p=p, g=g, dout=dout)

    outputs: list[Any] = []
    for name in reversed(w):
        gradient = np.asarray(w[name].grad)
        mistakes = {
            "What `g` held was lost. The caller clears it, and may be adding up batches.": gradient,
            'Nothing arrived. On entry `d["stream"]` holds the gradient from above, so it must '
            "not be cleared.": g[name],
        }
        outputs.append(("g", name, g[name] + gradient, mistakes))
    twice = "The gradient along the stream was added again. It is there from the start."
    outputs.append(("d", "stream", x.grad, {twice: np.asarray(x.grad) + dout}))
    _judge_block(trial, reply, BACKWARD, {"a": filled, "p": p}, outputs)
    _whole_step(trial)


def _flat(tensors: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.concatenate([tensor.ravel() for tensor in tensors.values()])


def _decays(shapes: Mapping[str, tuple[int, ...]]) -> np.ndarray:
    return _flat({name: np.full(shape, name in MATRICES) for name, shape in shapes.items()})


def _adamw(
    before: Arrays, step: int, settings: Mapping[str, float], decays: Any, scale: float
) -> Arrays:
    """The moments after a step, and the masters' change, which a large master would hide."""
    p, m, v, g = (before[name].astype(np.float64) for name in ("masters", "m", "v", "grads"))
    lr, beta1, beta2, eps, decay = settings.values()
    m, v = beta1 * m + (1 - beta1) * scale * g, beta2 * v + (1 - beta2) * (scale * g) ** 2
    direction = m / (1 - beta1**step) / (np.sqrt(v / (1 - beta2**step)) + eps)
    return {"m": m, "v": v, "change": -lr * (direction + decay * decays * p)}


def _whole_step(trial: Trial) -> None:
    sizes = {"P": 6, "V": 13, "L": 2, "NH": 2, "C": 8, "Vp": 16}
    params = small.random_parameters(trial, sizes)
    tokens, targets = trial.tokens(2, 3, 5, below=sizes["V"])
    # A large ε, or a gradient that is 0 but for rounding would take a whole step either way.
    settings = {"lr": 0.1, "beta1": 0.9, "beta2": 0.95, "eps": 1e-2, "weight_decay": 0.1}
    flat, batch = _flat(params), {"tokens": tokens, "targets": targets}
    race = "In a whole step on ptxsim, a kernel was given arrays that overlap or are too small."
    with trial.errors_mean({race: "KernelBug"}):
        got = trial.probe(probes.training_step, sizes=sizes, flat=flat, settings=settings, **batch)

    model = oracle.Oracle(params, sizes["NH"], sizes["V"])
    grads = model.gradients(**batch)
    trial.close("a whole step's loss", got["loss"], model.loss(**batch), None, PASS_TOLERANCE)
    for name in reversed(grads):
        label = f"in a whole step on ptxsim, the gradient of {name}"
        trial.close(label, got["grads"][name], grads[name], None, PASS_TOLERANCE)
    before = {"masters": flat, "m": 0 * flat, "v": 0 * flat, "grads": _flat(grads)}
    change = _adamw(before, 1, settings, _decays(small.shapes_of(sizes)), 1.0)["change"]
    trial.close("a whole step's update", got["flat"] - flat, change, None, PASS_TOLERANCE)


_SETTINGS = {"lr": 0.25, "beta1": 0.75, "beta2": 0.875, "eps": 1e-6, "weight_decay": 0.5}


def _one_update(trial: Trial, clip_over_norm: float | None, bf16: bool) -> None:
    shapes = small.shapes_of({"P": 3, "L": 2, "C": 4, "Vp": trial.sizes(1, low=5)[0]})
    decays, step = _decays(shapes), trial.sizes(1, low=2, high=5)[0]
    before = {name: trial.normal(len(decays)) for name in ("masters", "m", "grads")}
    before["v"] = 0.5 + trial.normal(len(decays)) ** 2
    norm = float(np.linalg.norm(before["grads"].astype(np.float64)))
    clip = None if clip_over_norm is None else clip_over_norm * norm
    how = {"shapes": shapes, "step": step, "settings": _SETTINGS, "clip": clip, "bf16": bf16}
    returned, after = trial.probe(probes.update, arrays=before, **how)

    def result(scale: float, decays: Any = decays, step: int = step) -> Arrays:
        return _adamw(before, step, _SETTINGS, decays, scale)

    ratio = clip_over_norm or 1.0
    scale = min(ratio, 1.0)
    if not np.array_equal(after["grads"], before["grads"]):
        mistake = "Clipping needs no pass over the gradient: `adamw` scales it as it reads it."
        trial.fail("it changed state.grads", mistake=mistake)
    if (untouched := after["m"] == before["m"]).mean() > 0.02:
        trial.fail(
            f"{untouched.sum()} of the {len(decays)} parameters were not updated",
            mistake="Every tensor takes a step, whether or not it decays. Each starts where the "
            "one before it stopped, and `stop` is a place in the flat array, not a length.",
        )
    wrong_scales = {
        "The gradient was longer than `clip`, but was not scaled down.": 1.0,
        "A gradient that is shorter than `clip` was stretched. Leave it as it is.": ratio,
        "The scale is upside down: it must make a long gradient shorter.": 1 / ratio,
        "The gradient was scaled to length 1, not to the length `clip`.": 1 / norm,
    }
    for name in ("m", "v"):
        mistakes = {sentence: result(wrong)[name] for sentence, wrong in wrong_scales.items()}
        trial.close(f"state.{name}", after[name], result(scale)[name], mistakes)
    by_axes = _flat({name: np.full(shape, len(shape) > 1) for name, shape in shapes.items()})
    wrong_steps = {
        "Every tensor decayed. Biases and layer norms must not.": result(scale, True),
        "The decay stopped after the first tensor without any. `_replace` makes a new tuple: do "
        "not store it over `settings`.": result(scale, np.logical_and.accumulate(decays)),
        "Nothing decayed.": result(scale, False),
        "The wrong tensors decayed: those in DECAYED should.": result(scale, ~decays),
        "A block's biases and gains decayed. They have two axes too, the first for the layer, "
        "so go by the name.": result(scale, by_axes),
        "`step` already counts from 1. Pass it on as it is.": result(scale, step=step + 1),
    }
    mistakes = {sentence: wrong["change"] for sentence, wrong in wrong_steps.items()}
    change = after["masters"] - before["masters"]
    trial.close("the change in state.masters", change, result(scale)["change"], mistakes)
    # Stochastic rounding may take the further of the two neighbours.
    trial.close("state.weights", after["weights"], after["masters"], None, 2.0**-7)
    clipped = "That is the norm after clipping. The caller wants to see how long it really was."
    trial.close("the norm that it returns", returned, norm, {clipped: scale * norm})


def _refused_update(trial: Trial, bad: float) -> None:
    shapes = small.shapes_of({"P": 3, "L": 1, "C": 4, "Vp": 7})
    N = len(_decays(shapes))
    before = {name: trial.normal(N) ** 2 for name in ("masters", "m", "v", "grads")}
    before["grads"][trial.rng.integers(N)] = bad
    how = {"shapes": shapes, "step": 1, "settings": _SETTINGS, "clip": 1.0, "bf16": False}
    returned, after = trial.probe(probes.update, arrays=before, **how)
    if not all(np.array_equal(after[name], before[name]) for name in ("masters", "m", "v")):
        trial.fail(
            f"one gradient was {bad}, and it took the step",
            mistake="Look at the norm before you launch anything. Infinity and NaN are both not "
            "finite, and any comparison with NaN by `<`, `>` or `==` is false.",
        )
    if not isinstance(returned, float) or math.isfinite(returned):
        mistake = "Return the norm in this case too: it tells the caller that no step was taken."
        trial.fail(f"one gradient was {bad}, and it returned {returned!r}", mistake=mistake)


def _update_on_zeros(trial: Trial) -> None:
    shapes = small.shapes_of({"P": 3, "L": 1, "C": 4, "Vp": 7})
    decays = _decays(shapes)
    before = {name: trial.normal(len(decays)) ** 2 + 0.5 for name in ("masters", "m", "v")}
    before["grads"] = np.zeros_like(before["m"])
    how = {"shapes": shapes, "step": 1, "settings": _SETTINGS, "clip": 1.0, "bf16": False}
    _, after = trial.probe(probes.update, arrays=before, **how)
    skipped = "A norm of 0 is finite, so the step is taken: momentum and decay still act."
    trial.close(
        "with a gradient of zeros, the change in state.masters",
        after["masters"] - before["masters"],
        _adamw(before, 1, _SETTINGS, decays, 1.0)["change"],
        {skipped: 0 * before["masters"]},
    )


@check("A3.gpt2_update", points=2, difficulty=2, minutes=15, banned=SHORT_CUTS)
def gpt2_update(trial: Trial) -> None:
    """Clipping, decay for the matrices alone, and no step on a broken gradient."""
    errors = {
        "`clip` may be None, which cannot be compared with a number.": "NoneType",
        "A named tuple cannot be changed. `_replace` gives a changed copy.": "can't set attribute",
        "A launch was given an empty range, or one past the end. `stop` is a place in the flat "
        "array, not a length.": "BadLaunch",
        "The norm may be 0. Compare it with `clip` before you divide by it.": "ZeroDivisionError",
    }
    with trial.errors_mean(errors):
        _one_update(trial, trial.rng.uniform(0.3, 0.6), bf16=True)
        _one_update(trial, trial.rng.uniform(1.5, 3.0), bf16=False)
        _one_update(trial, None, bf16=False)
        for bad in (math.nan, math.inf):
            _refused_update(trial, bad)
        _update_on_zeros(trial)


def _flops(sizes: Sizes, T: int) -> tuple[int, int]:
    """Of a token's training: in the products with parameters, and in attention."""
    N = sum(math.prod(shape) for shape in small.shapes_of(sizes).values())
    return 6 * N, 6 * sizes["L"] * sizes["C"] * T


@check("A3.mfu", points=1, minutes=5, banned=SHORT_CUTS)
def mfu(trial: Trial) -> None:
    """The model's FLOPs each second, as a share of the card's peak."""
    for sizes in (small.random_sizes(trial) | {"P": 64}, GPT2_124M):
        T = int(trial.rng.integers(sizes["P"] // 4, sizes["P"]))
        weights, attention = _flops(sizes, T)
        speed = trial.rng.uniform(1e4, 1e5)
        peak = (weights + attention) * speed * trial.rng.uniform(2, 5)
        got = trial.probe(probes.utilisation, sizes=sizes, T=T, tokens_per_second=speed, peak=peak)
        right, unpadded = weights + attention, _flops(sizes | {"Vp": sizes["V"]}, T)
        wrong = {
            "Attention is left out. It has no parameters, but it has FLOPs.": weights,
            "Attention is counted without its mask: a token sees T / 2 on average.": right
            + attention,
            "Attention is counted for one block only.": weights + attention / sizes["L"],
            "This takes the longest sequence, `config.P`, for T.": sum(_flops(sizes, sizes["P"])),
            "This is the forward pass alone. The backward pass costs twice as much.": right / 3,
            "A parameter costs 2 FLOPs going forward, and 4 more going back.": weights / 3
            + attention,
            "N counts every parameter, the padding's too.": sum(unpadded),
            "This is a percentage. Return a share, from 0 to 1.": 100 * right,
            "The speed is in tokens, not sequences, so it needs no factor T.": T * right,
        }
        mistakes = {sentence: flops * speed / peak for sentence, flops in wrong.items()}
        trial.close("the MFU", got, right * speed / peak, mistakes)


def require_rate(trial: Trial, run: Run) -> None:
    """Fail if the default step, which is the first, is far slower than a large product."""
    step = run.measurements[0]
    B, T, bf16 = step.facts["B"], step.facts["T"], step.facts["precision"] == "bf16"
    rate = sum(_flops(GPT2_124M, T)) * B * T / step.seconds
    reached = rate / (run.bf16_rate if bf16 else run.fp32_rate)
    needed = LEAST_SHARE[step.label if bf16 else "fp32"]
    if reached < needed:
        kernels.too_slow_on_gpu(
            trial,
            f"correct, but the step does {rate / 1e12:,.1f} TFLOP/s, {reached:.0%} of what a large "
            f"product does on this card; it needs {needed:.0%}",
            "Find the bar that has grown beside the recorded ones. If the bars add up to "
            "far less than the step, look for a copy to the host, or work outside `ops`.",
        )


def _a_ceiling() -> str | None:
    """In bf16, the large product is cuBLASLt's."""
    from gpt2lib.cuda.device import card

    found = card()
    return kernels.cublaslt() if found and found.has_bf16 else kernels.a_gpu()


@check(
    "A3.measured_mfu",
    points=3,
    exercise="A3.block_backward",
    banned=SHORT_CUTS,
    seeded=False,
    needs=_a_ceiling,
    seconds=420,  # a T4 takes several steps of many seconds each
)
def measured_mfu(trial: Trial) -> None:
    """On a GPU: the 124M's step reaches a fair share of a large product's rate."""
    from gpt2course.lessons.a3_whole_step.figures import time_by_kernel

    block_backward.run(trial)
    run = kernels.measured(trial, "profile")
    trial.pictures.append(time_by_kernel(Results(recorded("profile"), run)))
    require_rate(trial, run)
