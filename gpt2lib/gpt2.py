# Built from the notebooks named below. Change it there, not here.
"""GPT-2: its parameters in one flat buffer, its two passes, and the weights it starts from."""

import math

import numpy as np
from numpy.typing import DTypeLike

from gpt2lib.config import Config
from gpt2lib.data.guards import require_token_ids
from gpt2lib.data.mt19937 import MT19937
from gpt2lib.interfaces import Ops

# From A1/04_gpt2


Shapes = dict[str, tuple[int, ...]]
Tensors = dict[str, np.ndarray]


def total_size(shapes: Shapes) -> int:
    """How many numbers these tensors hold together."""
    return sum(math.prod(shape) for shape in shapes.values())


def parameter_shapes(config: Config) -> Shapes:
    """The name and shape of each of the 16 tensors, in the order in which they are stored.

    Matrices are (outputs, inputs). A tensor of the blocks has the layer as its first axis.
    """
    L, C = config.L, config.C
    return {
        "wte": (config.Vp, C),
        "wpe": (config.P, C),
        "ln1w": (L, C),
        "ln1b": (L, C),
        "qkvw": (L, 3 * C, C),
        "qkvb": (L, 3 * C),
        "attprojw": (L, C, C),
        "attprojb": (L, C),
        "ln2w": (L, C),
        "ln2b": (L, C),
        "fcw": (L, 4 * C, C),
        "fcb": (L, 4 * C),
        "fcprojw": (L, C, 4 * C),
        "fcprojb": (L, C),
        "lnfw": (C,),
        "lnfb": (C,),
    }


def named_views(flat: np.ndarray, shapes: Shapes) -> Tensors:
    """Cut a buffer into tensors of these shapes, one after another from its start.

    flat: (N,), at least long enough for them all. Writing to a view writes to `flat`.
    """
    views = {}
    start = 0
    for name, shape in shapes.items():
        end = start + math.prod(shape)
        views[name] = flat[start:end].reshape(shape)
        start = end
    return views


OUTSIDE_THE_BLOCKS = ("wte", "wpe", "lnfw", "lnfb")


def block_parameters(params: Tensors, layer: int) -> Tensors:
    """One block's slice of the twelve per-block tensors, or of their gradients."""
    return {name: params[name][layer] for name in params if name not in OUTSIDE_THE_BLOCKS}


def activation_shapes(config: Config, B: int, T: int) -> Shapes:
    """The name and shape of every activation, for B sequences of T tokens."""
    L, NH, C, Vp = config.L, config.NH, config.C, config.Vp
    return {
        # The residual stream: the embeddings, then its state after each attention and each MLP.
        "stream": (2 * L + 1, B, T, C),
        # What a branch is about to add to the stream. No gradient needs it, so all share one.
        "branch": (B, T, C),
        "ln1": (L, B, T, C),
        "ln1_mean": (L, B, T),
        "ln1_rstd": (L, B, T),
        "qkv": (L, B, T, 3 * C),
        "att": (L, B, NH, T, T),
        "atty": (L, B, T, C),
        "ln2": (L, B, T, C),
        "ln2_mean": (L, B, T),
        "ln2_rstd": (L, B, T),
        "fch": (L, B, T, 4 * C),
        "fch_gelu": (L, B, T, 4 * C),
        "lnf": (B, T, C),
        "lnf_mean": (B, T),
        "lnf_rstd": (B, T),
        "logits": (B, T, Vp),
        "probs": (B, T, Vp),
        "losses": (B, T),
    }


def allocate(shapes: Shapes, dtype: DTypeLike = np.float32) -> Tensors:
    """Tensors of zeros with these shapes, all in one new buffer."""
    return named_views(np.zeros(total_size(shapes), dtype), shapes)


IN_THE_BLOCKS = (
    *("ln1", "ln1_mean", "ln1_rstd", "qkv", "att", "atty"),
    *("ln2", "ln2_mean", "ln2_rstd", "fch", "fch_gelu"),
)


def block_activations(acts: Tensors, layer: int) -> Tensors:
    """One block's slice of the per-block activations."""
    return {name: acts[name][layer] for name in IN_THE_BLOCKS}


def gpt2_forward(acts: Tensors, params: Tensors, tokens: np.ndarray, ops: Ops) -> None:
    """Run GPT-2, filling every activation up to and including acts["logits"].

    acts:   as `activation_shapes` lists them, written
    params: as `parameter_shapes` lists them
    tokens: (B, T), integer ids
    ops:    the operations to use, such as `ops.gelu_forward`
    """
    stream, branch = acts["stream"], acts["branch"]
    ops.encoder_forward(stream[0], tokens, params["wte"], params["wpe"])

    for layer in range(len(params["ln1w"])):
        p, a = block_parameters(params, layer), block_activations(acts, layer)
        x, middle, out = stream[2 * layer : 2 * layer + 3]  # each (B, T, C)

        ops.layernorm_forward(a["ln1"], a["ln1_mean"], a["ln1_rstd"], x, p["ln1w"], p["ln1b"])
        ops.matmul_forward(a["qkv"], a["ln1"], p["qkvw"], p["qkvb"])  # (B, T, 3C)
        ops.attention_forward(a["atty"], a["att"], a["qkv"])  # (B, T, C)
        ops.matmul_forward(branch, a["atty"], p["attprojw"], p["attprojb"])
        ops.residual_forward(middle, x, branch)

        ops.layernorm_forward(a["ln2"], a["ln2_mean"], a["ln2_rstd"], middle, p["ln2w"], p["ln2b"])
        ops.matmul_forward(a["fch"], a["ln2"], p["fcw"], p["fcb"])  # (B, T, 4C)
        ops.gelu_forward(a["fch_gelu"], a["fch"])
        ops.matmul_forward(branch, a["fch_gelu"], p["fcprojw"], p["fcprojb"])  # (B, T, C)
        ops.residual_forward(out, middle, branch)

    lnf, mean, rstd = acts["lnf"], acts["lnf_mean"], acts["lnf_rstd"]
    ops.layernorm_forward(lnf, mean, rstd, stream[-1], params["lnfw"], params["lnfb"])
    # The embedding table is also the classifier.
    ops.matmul_forward(acts["logits"], lnf, params["wte"], None)  # (B, T, Vp)


def require_batch(ids: np.ndarray, config: Config, what: str) -> None:
    """Raise ValueError unless `ids` is a (B, T) batch that this model can read."""
    if ids.ndim != 2 or ids.size == 0:
        raise ValueError(f"{what} must have a shape (B, T), both at least 1, not {ids.shape}")
    if ids.shape[1] > config.P:
        raise ValueError(
            f"T={ids.shape[1]} is beyond the model's limit of {config.P} positions; "
            "use shorter sequences"
        )
    require_token_ids(ids, config.V, what)


# From A2/03_training


def scratch_shapes(config: Config, B: int, T: int) -> Shapes:
    """Room for the activations' gradients. Most are used at once, so the blocks share them."""
    L, C = config.L, config.C
    return {
        "stream": (2 * L + 1, B, T, C),
        "branch": (B, T, C),
        "ln": (B, T, C),  # for ln1, ln2 and lnf
        "qkv": (B, T, 3 * C),
        "atty": (B, T, C),
        "fch": (B, T, 4 * C),
        "fch_gelu": (B, T, 4 * C),
        "logits": (B, T, config.Vp),  # Vp: the V tokens of the vocabulary, then padding
    }


def gpt2_backward(
    grads: Tensors,
    dacts: Tensors,
    acts: Tensors,
    params: Tensors,
    tokens: np.ndarray,
    ops: Ops,
) -> None:
    """Carry dacts["logits"], which the caller has filled, back to every parameter.

    grads:  shaped as params, accumulates
    dacts:  as `scratch_shapes` lists them; all but "logits" start as rubbish
    acts:   from the forward pass on `tokens`
    tokens: (B, T), integer ids
    ops:    the operations to use, such as `ops.gelu_backward`; end each block with `ops.block_done`
    """
    stream, dstream, dbranch, dln = acts["stream"], dacts["stream"], dacts["branch"], dacts["ln"]
    dqkv, datty, dfch, dgelu = dacts["qkv"], dacts["atty"], dacts["fch"], dacts["fch_gelu"]
    dstream[...] = 0  # it accumulates, but only within this pass

    ops.matmul_backward(dln, grads["wte"], None, dacts["logits"], acts["lnf"], params["wte"])
    saved = acts["lnf_mean"], acts["lnf_rstd"], stream[-1], params["lnfw"]
    ops.layernorm_backward(dstream[-1], grads["lnfw"], grads["lnfb"], dln, *saved)

    for layer in reversed(range(len(params["ln1w"]))):
        p, g = block_parameters(params, layer), block_parameters(grads, layer)
        a = block_activations(acts, layer)
        x, middle, _ = stream[2 * layer : 2 * layer + 3]  # each (B, T, C)
        dx, dmiddle, dout = dstream[2 * layer : 2 * layer + 3]

        ops.residual_backward(dmiddle, dbranch, dout)
        ops.matmul_backward(dgelu, g["fcprojw"], g["fcprojb"], dbranch, a["fch_gelu"], p["fcprojw"])
        ops.gelu_backward(dfch, dgelu, a["fch"])
        ops.matmul_backward(dln, g["fcw"], g["fcb"], dfch, a["ln2"], p["fcw"])
        saved = a["ln2_mean"], a["ln2_rstd"], middle, p["ln2w"]
        ops.layernorm_backward(dmiddle, g["ln2w"], g["ln2b"], dln, *saved)

        ops.residual_backward(dx, dbranch, dmiddle)
        ops.matmul_backward(datty, g["attprojw"], g["attprojb"], dbranch, a["atty"], p["attprojw"])
        ops.attention_backward(dqkv, datty, a["att"], a["qkv"])
        ops.matmul_backward(dln, g["qkvw"], g["qkvb"], dqkv, a["ln1"], p["qkvw"])
        saved = a["ln1_mean"], a["ln1_rstd"], x, p["ln1w"]
        ops.layernorm_backward(dx, g["ln1w"], g["ln1b"], dln, *saved)
        ops.block_done(layer)

    # wte was used twice, so this adds to what the classifier put there.
    ops.encoder_backward(grads["wte"], grads["wpe"], dstream[0], tokens)


RECOMPUTED = ((), ("fch_gelu",), ("fch_gelu", "ln1", "ln2"))  # at levels 0, 1 and 2


def recompute(
    acts: Tensors, params: Tensors, ops: Ops, name: str, layer: int, out: np.ndarray
) -> None:
    """Fill `out` with one block's slice of an activation that was not kept."""
    if name == "fch_gelu":
        ops.gelu_forward(out, acts["fch"][layer])
    else:
        x = acts["stream"][2 * layer + (name == "ln2")]
        statistics = acts[f"{name}_mean"][layer], acts[f"{name}_rstd"][layer]
        gain, bias = params[f"{name}w"][layer], params[f"{name}b"][layer]
        ops.layernorm_forward(out, *statistics, x, gain, bias)


DECAYED = ("wte", "wpe", "qkvw", "attprojw", "fcw", "fcprojw")


INIT_STD = 0.02  # small enough that an untrained model finds all tokens about equally likely


def initialise(params: Tensors, config: Config, rng: MT19937) -> None:
    """Overwrite every parameter with its starting value. They hold rubbish to begin with.

    Each matrix takes one call of `rng.normal`: the V real rows of wte, then wpe, then for each
    layer qkvw, attprojw, fcw and fcprojw. Layer-norm gains are 1. Biases and padding are 0.
    """
    for name, tensor in params.items():
        tensor[...] = 1 if name in ("ln1w", "ln2w", "lnfw") else 0

    # 2L branches add to the residual stream; shrinking each keeps the sum's variance as L grows.
    branch_std = INIT_STD / math.sqrt(2 * config.L)
    matrices = [(params["wte"][: config.V], INIT_STD), (params["wpe"], INIT_STD)]
    for layer in range(config.L):
        matrices += [
            (params["qkvw"][layer], INIT_STD),
            (params["attprojw"][layer], branch_std),
            (params["fcw"][layer], INIT_STD),
            (params["fcprojw"][layer], branch_std),
        ]
    for matrix, std in matrices:
        matrix[...] = rng.normal(matrix.size, std=std).reshape(matrix.shape)
