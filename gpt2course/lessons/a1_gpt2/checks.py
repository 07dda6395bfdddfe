"""Checks for A1/04_gpt2."""

import functools
import math
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course import data
from gpt2course.checking import compare
from gpt2course.checking.definition import check
from gpt2course.checking.trial import FLOAT32_TOLERANCE, Called, Trial, Written
from gpt2course.data.real import find_shards
from gpt2course.lessons.a1_gpt2 import probes
from gpt2course.lessons.a1_gpt2.forward_steps import compare_in_order
from gpt2course.lessons.common import small_gpt2
from gpt2course.lessons.common.oracle import Oracle
from gpt2course.lessons.common.small_gpt2 import WHOLE_MODELS

# exp(±800) is beyond even float64. Neighbouring float32 values near 800 are 6e-5 apart, and an
# answer that forms the log of the whole sum is entitled to round there.
FAR, FAR_TOLERANCE = 800, 1e-4
LOGIT_TOLERANCE, LOSS_TOLERANCE = 1e-2, 1e-3  # absolute; the first is llm.c's

# These import the parameters' module, so an answer in it cannot import them.
_BUILT_ON_THE_LAYOUT = (
    *WHOLE_MODELS,
    *("gpt2lib.huggingface", "gpt2lib.modelfile"),
)


@check(
    "A1.crossentropy_forward",
    points=6,
    difficulty=2,
    minutes=20,
    banned=(*WHOLE_MODELS, "scipy.special", "sklearn"),
)
def crossentropy_forward(trial: Trial) -> None:
    """Probabilities and losses, finite for any logits"""
    B, T, padding = trial.sizes(3, high=7)
    V = trial.sizes(1, low=11, high=19)[0]
    targets = trial.tokens(B, T, below=V)
    _loss_case(trial, trial.normal(B, T, V + padding, std=2), targets, V)
    _loss_case(trial, trial.normal(1, T, V, std=2), targets[:1], V)

    rows = FAR * (-1) ** np.arange(B * T).reshape(B, T, 1)
    for shift, mistake in (
        (FAR, "exp overflowed. Subtract the largest logit first."),
        (-FAR, "The largest logit was taken from the padding, so every real exp is 0."),
        (rows, "One maximum served several rows. Each position needs its own."),
    ):
        logits = np.zeros((B, T, V + padding), np.float32)
        logits[..., :V] = trial.normal(B, T, V, std=2) + shift
        got = _call_loss(trial, logits, targets, V)
        if not (np.isfinite(got["probs"]).all() and np.isfinite(got["losses"]).all()):
            trial.fail(f"logits of size {FAR} give NaN or infinity", mistake=mistake)
        _compare_loss(trial, got, logits, targets, V, FAR_TOLERANCE)

    logits = trial.normal(B, T, V + padding, std=2)
    logits[0, 0, targets[0, 0]] -= FAR
    got = _call_loss(trial, logits, targets, V)
    if not FAR - 30 < got["losses"][0, 0] < np.inf:
        trial.fail(
            f"a target {FAR} below the other logits has the loss {got['losses'][0, 0]:.4g}",
            mistake="Its probability rounds to 0, and no log or added ε brings it back. Compute "
            "the loss from the logits.",
        )
    _compare_loss(trial, got, logits, targets, V, FLOAT32_TOLERANCE)


def _loss_case(trial: Trial, logits: np.ndarray, targets: np.ndarray, V: int) -> None:
    got = _call_loss(trial, logits, targets, V)
    if np.isnan(got["probs"][..., V:]).any() and np.isfinite(got["probs"][..., :V]).all():
        trial.fail("probs holds NaN", mistake="The padding's columns must be set to 0.")
    _compare_loss(trial, got, logits, targets, V, FLOAT32_TOLERANCE)


def _call_loss(trial: Trial, logits: np.ndarray, targets: np.ndarray, V: int) -> Called:
    # Where a wrong answer may compute nothing but NaN, that must not look like leaving it there.
    start = np.nan if np.abs(logits).max() < FAR / 2 else 1
    losses, probs = (
        Written(np.full(shape, start, np.float32), poisoned=start != 1)
        for shape in (targets.shape, logits.shape)
    )
    shapes = (
        "Two shapes do not fit. Only V of the Vp columns are real; a maximum or a sum needs its "
        "last axis back; and picking one logit per position takes an index array for every axis."
    )
    with trial.errors_mean({shapes: "broadcast"}):
        return trial.call(losses=losses, probs=probs, logits=logits, targets=targets, V=V)


def _compare_loss(
    trial: Trial, got: Called, logits: np.ndarray, targets: np.ndarray, V: int, tolerance: float
) -> None:
    z, ids = torch.tensor(logits).double(), torch.tensor(targets).long()
    real, padding = z[..., :V], (0, z.shape[-1] - V)
    padded = "The padding took part in the softmax. Only the first V logits are tokens."
    mistakes = {
        padded: z.softmax(-1),
        "The padding was zeroed after it had taken its share.": F.pad(
            z.softmax(-1)[..., :V], padding
        ),
        "The exponentials were not divided by their sum.": F.pad(
            (real - real.amax(-1, keepdim=True)).exp(), padding
        ),
    }
    trial.close("probs", got["probs"], F.pad(real.softmax(-1), padding), mistakes, tolerance)
    losses = F.cross_entropy(real.transpose(1, 2), ids, reduction="none")
    mistakes = {
        "The sign is wrong: the loss is minus the log of the probability.": -losses,
        "This is a logarithm to base 2. The loss uses the natural one.": losses / math.log(2),
        "This is the mean loss. Each position keeps its own.": losses.mean().expand_as(losses),
        "The loss was divided by B·T. The caller takes the mean.": losses / losses.numel(),
        "The largest logit was subtracted in one term of the loss, and not in the other.": (
            losses - real.amax(-1)
        ),
        padded: F.cross_entropy(z.transpose(1, 2), ids, reduction="none"),
    }
    trial.close("losses", got["losses"], losses, mistakes, tolerance)


@check("A1.parameter_shapes", points=3, difficulty=1, minutes=10, banned=_BUILT_ON_THE_LAYOUT)
def parameter_shapes(trial: Trial) -> None:
    """The 16 tensors' shapes, in llm.c's order"""
    for _ in range(2):
        sizes = small_gpt2.random_sizes(trial) | {"P": trial.sizes(1, low=100, high=200)[0]}
        got, expected = trial.probe(probes.shapes, sizes=sizes), small_gpt2.shapes_of(sizes)
        if missing := [name for name in expected if name not in got]:
            trial.fail(f"there is no shape for {', '.join(missing)}")
        if extra := [name for name in got if name not in expected]:
            trial.fail(
                f"GPT-2 has no tensor {extra[0]!r}",
                mistake="There are 16. The classifier has none of its own: it uses `wte`.",
            )
        for name, shape in expected.items():
            _compare_shape(trial, name, got[name], shape, sizes)
        if list(got) != list(expected):
            trial.fail(
                "the shapes are right, but their order is not",
                compare.where_values_differ("names", list(got), list(expected)),
                "The dictionary's order is the file's. Follow the table, each weight before its "
                "bias.",
            )


def _compare_shape(
    trial: Trial, name: str, got: object, shape: tuple[int, ...], sizes: small_gpt2.Sizes
) -> None:
    label = f"for {', '.join(f'{k}={n}' for k, n in sizes.items())}, the shape of {name}"
    if not isinstance(got, tuple):
        trial.fail(f"{label} is not a tuple", mistake="A tuple of one needs a comma: `(C,)`.")
    mistakes: dict[str, tuple[int, ...]] = {}
    if name == "wte":
        mistakes["`wte` includes the padding: it has Vp rows."] = (sizes["V"], sizes["C"])
    elif name in ("lnfw", "lnfb"):
        mistakes["There is one last layer norm, outside the blocks."] = (sizes["L"], *shape)
    elif name != "wpe":
        mistakes["Each block has its own, so the first axis is the layer."] = shape[1:]
        if len(shape) == 3:
            mistakes["A matrix is stored as (outputs, inputs)."] = (shape[0], shape[2], shape[1])
        else:
            inputs = 4 * sizes["C"] if name == "fcprojb" else sizes["C"]
            mistakes["A bias has one number for each output of its layer."] = (shape[0], inputs)
    trial.equal(label, got, shape, mistakes)


@check("A1.named_views", points=3, difficulty=1, minutes=10, banned=_BUILT_ON_THE_LAYOUT)
def named_views(trial: Trial) -> None:
    """One flat buffer, cut into tensors without a copy"""
    a, b, c, d = trial.sizes(4)
    shapes = {"wide": (a, b), "line": (c,), "stack": (d, a, c), "last": (b, d)}
    sizes = [math.prod(shape) for shape in shapes.values()]
    for spare, mistake in (
        (0, "A slice has the wrong length. A tensor takes the product of its shape."),
        (3, "The buffer may be longer than the tensors need. Leave the rest alone."),
    ):
        flat = trial.normal(sum(sizes) + spare)
        with trial.errors_mean({mistake: "ValueError"}):
            got, after_zeroing = trial.probe(probes.views, flat=flat, shapes=shapes)
        if not isinstance(got, dict):
            trial.fail(f"it should return a dictionary, and returned {type(got).__name__}")
        trial.equal("the list of names", list(got), list(shapes))
        for i, (name, shape) in enumerate(shapes.items()):
            piece = flat[sum(sizes[:i]) :][: sizes[i]]
            mistakes = {
                "Every tensor starts at 0. Each should start where the last one ended.": (
                    flat[: sizes[i]].reshape(shape)
                ),
                "It starts at the previous tensor's size, not at the sum of all before it.": (
                    np.resize(flat[sizes[i - 1] :], shape)
                ),
                "The right numbers, but the slice was not given its shape.": piece,
                "The last axis should vary fastest.": piece.reshape(shape, order="F"),
            }
            trial.equal(name, got[name], piece.reshape(shape), mistakes)
            if np.any(after_zeroing[name]):
                trial.fail(
                    f"the buffer was changed, and {name} did not change with it",
                    mistake="It is a copy. Slicing and `reshape` give views; `np.array`, "
                    "`astype` and indexing by an array give copies.",
                )


_FORWARD_BANNED = (*WHOLE_MODELS, "gpt2lib.gpt2.gpt2_backward")


@check("A1.gpt2_forward", points=9, difficulty=3, minutes=35, banned=_FORWARD_BANNED)
def gpt2_forward(trial: Trial) -> None:
    """The whole forward pass, with every activation kept"""
    B, T = trial.sizes(2, low=5, high=9)
    sizes = small_gpt2.random_sizes(trial)
    _forward_case(trial, sizes, B, T)
    _forward_case(trial, small_gpt2.random_sizes(trial) | {"L": 1}, 1, sizes["P"])


def _forward_case(trial: Trial, sizes: small_gpt2.Sizes, B: int, T: int) -> None:
    params = small_gpt2.random_parameters(trial, sizes)
    tokens, weights = trial.tokens(B, T, below=sizes["V"]), small_gpt2.in_float64(params)
    expected = small_gpt2.activations(weights, tokens, sizes["NH"])
    shapes = {name: tuple(tensor.shape) for name, tensor in expected.items()}
    shapes |= {"branch": (B, T, sizes["C"]), "probs": shapes["logits"], "losses": (B, T)}
    acts = {name: trial.output(*shape).value for name, shape in shapes.items()}
    errors = {
        f"This model has L = {sizes['L']}. Read the number of blocks from a tensor's shape.": (
            "out of bounds"
        ),
        "Check that name's spelling, and its dictionary: a block's tensors do not include `wte`, "
        "`wpe`, `stream`, `branch` or anything called `lnf`.": "KeyError",
        "The operations are not imported here. Call them through `ops`.": "_forward' is not",
        **small_gpt2.COMMON_ERRORS,
    }
    with trial.errors_mean(errors):
        got, after, called = trial.probe(probes.forward, acts=acts, params=params, tokens=tokens)
    small_gpt2.require_unchanged(trial, after, params)
    compare_in_order(trial, got, expected, weights)
    needed = ("layernorm_forward", "matmul_forward", "attention_forward", "gelu_forward")
    small_gpt2.require_operations(trial, called, needed)


_NO_WEIGHTS = "GPT-2's weights are not on this machine; `gpt2course data` fetches them"


@check(
    "A1.gpt2_124M",
    points=3,
    exercise="A1.gpt2_forward",
    banned=_FORWARD_BANNED,
    seconds=180,
    seeded=False,
    needs=lambda: None if data.find_gpt2() else _NO_WEIGHTS,
)
def gpt2_124M(trial: Trial) -> None:
    """PyTorch's logits and loss, on the real weights"""
    folder = data.find_gpt2()
    assert folder
    B, T = 4, 64
    if shards := find_shards():
        ids = np.fromfile(shards[1], "<u2", B * T + 1, offset=1024).astype(np.int32)
    else:
        ids = trial.tokens(B * T + 1, below=50257)
    tokens, targets = ids[:-1].reshape(B, T), ids[1:].reshape(B, T)
    logits, loss = trial.probe(probes.pretrained, folder=folder, tokens=tokens, targets=targets)

    expected, expected_loss = _pytorchs(folder, tuple(ids.tolist()), B)
    if np.shape(logits) != expected.shape:
        trial.fail(f"the logits have the shape {np.shape(logits)}, not {expected.shape}")
    gap = np.abs(logits - expected).max()
    if not gap <= LOGIT_TOLERANCE:
        worst = np.unravel_index(np.argmax(np.abs(logits - expected)), expected.shape)
        trial.fail(
            f"a logit is {gap:.2g} from PyTorch's, allowed {LOGIT_TOLERANCE:g}",
            f"logits{list(map(int, worst))}: expected {expected[worst]:.7g}, "
            f"got {logits[worst]:.7g}",
            "Pass A1.gpt2_forward first: it names the step. If that passes, look for a size "
            "that you took for granted, or for arithmetic in less than float32.",
        )
    if not abs(loss - expected_loss) <= LOSS_TOLERANCE:
        trial.fail(f"the logits agree, but the loss is {loss:.5f}, not {expected_loss:.5f}")


@functools.lru_cache(maxsize=1)
def _pytorchs(folder: Path, ids: tuple[int, ...], B: int) -> tuple[np.ndarray, float]:
    """The logits and the loss. They are the same for a whole class, and take seconds."""
    tokens, targets = np.reshape(ids[:-1], (B, -1)), torch.tensor(ids[1:])
    logits = Oracle.from_huggingface(folder).logits(tokens)
    return logits, F.cross_entropy(torch.tensor(logits).double().flatten(0, 1), targets).item()
