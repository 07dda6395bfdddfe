"""A small random GPT-2 and its activations, for the checks that run a whole forward pass."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
import torch.nn.functional as F

from gpt2course.checking.trial import FLOAT32_TOLERANCE, Trial
from gpt2course.lessons.common.oracle import NAMES, Weights

Sizes = dict[str, int]
Arrays = dict[str, np.ndarray]

# A pass is some forty operations in a row, and each hands its rounding errors on to the next.
PASS_TOLERANCE = 10 * FLOAT32_TOLERANCE

# Whatever holds a finished forward pass.
WHOLE_MODELS = (
    "gpt2lib.architecture",
    "gpt2lib.cpu.GPT2",
    "gpt2lib.cpu.model",
    "gpt2lib.cpu.generation",
    "gpt2lib.cuda",
    "gpt2lib.generate",
    "gpt2lib.test",
    "gpt2lib.train",
    "gpt2lib.training",
)

COMMON_ERRORS = {
    "The operations return nothing: each fills its first argument.": "NoneType",
    "An operation was given too few arguments. Outputs come first, and `matmul_forward` takes "
    "None where there is no bias.": "required positional argument",
}


def random_sizes(trial: Trial) -> Sizes:
    NH, HS = trial.sizes(2, low=2, high=5)
    L, V = trial.sizes(1, low=3, high=4)[0], trial.sizes(1, low=21, high=23)[0]
    return {"P": 11, "V": V, "L": L, "NH": NH, "C": NH * HS, "Vp": V + 5}


def shapes_of(sizes: Sizes) -> dict[str, tuple[int, ...]]:
    L, C = sizes["L"], sizes["C"]
    shapes: dict[str, tuple[int, ...]] = {"wte": (sizes["Vp"], C), "wpe": (sizes["P"], C)}
    shapes |= {"lnfw": (C,), "lnfb": (C,)}
    shapes |= dict.fromkeys(("ln1w", "ln1b", "ln2w", "ln2b"), (L, C))
    for layer, inputs, outputs in (
        ("qkv", 1, 3),
        ("attproj", 1, 1),
        ("fc", 1, 4),
        ("fcproj", 4, 1),
    ):
        shapes |= {f"{layer}w": (L, outputs * C, inputs * C), f"{layer}b": (L, outputs * C)}
    return {name: shapes[name] for name in NAMES}


def random_parameters(trial: Trial, sizes: Sizes) -> Arrays:
    """Every tensor, biases included, is large enough to show when it is misplaced."""
    params = {}
    for name, shape in shapes_of(sizes).items():
        gain = name in ("ln1w", "ln2w", "lnfw")
        std = shape[-1] ** -0.5 if len(shape) == 3 else 0.3 if gain else 0.6
        params[name] = trial.normal(*shape, mean=float(gain), std=std)
    return params


def in_float64(params: Arrays) -> Weights:
    return {name: torch.tensor(array).double() for name, array in params.items()}


def block_of(weights: Weights, layer: int) -> Weights:
    return {name: weights[name][layer] for name, theirs in NAMES.items() if "{}" in theirs}


def norm(x: torch.Tensor, w: Weights, name: str) -> torch.Tensor:
    return F.layer_norm(x, x.shape[-1:], w[f"{name}w"], w[f"{name}b"])


def linear(x: torch.Tensor, w: Weights, name: str) -> torch.Tensor:
    return F.linear(x, w[f"{name}w"], w[f"{name}b"])


def _norm_with_statistics(x: torch.Tensor, w: Weights, name: str) -> Weights:
    rstd = (x.var(-1, correction=0) + 1e-5).rsqrt()
    return {name: norm(x, w, name), f"{name}_mean": x.mean(-1), f"{name}_rstd": rstd}


def activations(weights: Weights, tokens: np.ndarray, NH: int) -> Weights:
    """Everything that a forward pass keeps, under the names of `activation_shapes`."""
    T = tokens.shape[1]
    future = torch.ones(T, T, dtype=torch.bool).triu(1)
    stream = [F.embedding(torch.tensor(tokens), weights["wte"]) + weights["wpe"][:T]]
    blocks = []
    for layer in range(len(weights["ln1w"])):
        w = block_of(weights, layer)
        a = _norm_with_statistics(stream[-1], w, "ln1")
        a["qkv"] = linear(a["ln1"], w, "qkv")
        q, k, v = a["qkv"].unflatten(-1, (3, NH, -1)).permute(2, 0, 3, 1, 4)
        a["att"] = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(future, -torch.inf).softmax(-1)
        a["atty"] = (a["att"] @ v).transpose(1, 2).flatten(2)
        stream.append(stream[-1] + linear(a["atty"], w, "attproj"))
        a |= _norm_with_statistics(stream[-1], w, "ln2")
        a["fch"] = linear(a["ln2"], w, "fc")
        a["fch_gelu"] = F.gelu(a["fch"], approximate="tanh")
        stream.append(stream[-1] + linear(a["fch_gelu"], w, "fcproj"))
        blocks.append(a)
    acts = {name: torch.stack([a[name] for a in blocks]) for name in blocks[0]}
    acts |= _norm_with_statistics(stream[-1], weights, "lnf")
    return acts | {"stream": torch.stack(stream), "logits": F.linear(acts["lnf"], weights["wte"])}


def require_unchanged(trial: Trial, after: Mapping[str, np.ndarray], before: Arrays) -> None:
    for name in before:
        if not np.array_equal(after[name], before[name]):
            trial.fail(
                f'it changed params["{name}"]',
                mistake="A row or a slice of a weight is a view. Using it as an output, or on the "
                "left of `+=`, alters the model.",
            )


def require_operations(trial: Trial, called: Iterable[str], needed: Iterable[str]) -> None:
    for name in sorted(set(needed) - set(called)):
        trial.fail(
            f"the numbers are right, but `ops.{name}` was never called",
            mistake="Take the operations from the argument `ops`, so that the caller can swap in "
            "faster ones.",
        )
