# Built from the notebook A3/09_whole_step. Change it there, not here.
"""The backward pass on the device: from the logits' gradient to every parameter's."""

from types import ModuleType

from gpt2lib.cuda.activations import Buffers, Tensors
from gpt2lib.cuda.arrays import Array
from gpt2lib.cuda.forward import parameters_by_block


def block_backward(g: Tensors, d: Tensors, a: Tensors, p: Tensors, ops: ModuleType) -> None:
    """Turn d["stream"] from the gradient of a["out"] into that of a["x"], in place.

    g:    the gradients of the block's twelve parameters; they accumulate
    d:    "stream", and room for the gradients "ln", "atty", "qkv" and "fch", which start as
          rubbish. "ln" and "atty" are one array
    a, p: the block's activations and parameters
    ops:  the operations to use
    """
    ops.matmul_backward(
        d["fch"], g["fcprojw"], g["fcprojb"], d["stream"], a["fch_gelu"], p["fcprojw"]
    )
    ops.gelu_backward(d["fch"], d["fch"], a["fch"])
    ops.matmul_backward(d["ln"], g["fcw"], g["fcb"], d["fch"], a["ln2"], p["fcw"])
    saved = a["ln2_mean"], a["ln2_rstd"], a["middle"], p["ln2w"]
    ops.layernorm_backward(d["stream"], g["ln2w"], g["ln2b"], d["ln"], *saved)

    ops.matmul_backward(
        d["atty"], g["attprojw"], g["attprojb"], d["stream"], a["atty"], p["attprojw"]
    )
    ops.attention_backward(d["qkv"], d["atty"], a["atty"], a["lse"], a["qkv"])
    ops.matmul_backward(d["ln"], g["qkvw"], g["qkvb"], d["qkv"], a["ln1"], p["qkvw"])
    saved = a["ln1_mean"], a["ln1_rstd"], a["x"], p["ln1w"]
    ops.layernorm_backward(d["stream"], g["ln1w"], g["ln1b"], d["ln"], *saved)


def recompute_block(a: Tensors, p: Tensors, level: int, ops: ModuleType) -> None:
    """Make again the activations that later blocks have overwritten."""
    if level >= 1:
        ops.gelu_forward(a["fch_gelu"], a["fch"])
    if level >= 2:
        for ln, x in (("ln1", a["x"]), ("ln2", a["middle"])):
            written = a[ln], a[f"{ln}_mean"], a[f"{ln}_rstd"]
            ops.layernorm_forward(*written, x, p[f"{ln}w"], p[f"{ln}b"])


def gpt2_backward(
    grads: Tensors,
    buffers: Buffers,
    params: Tensors,
    groups: tuple[Array, Array],
    recompute: int,
    ops: ModuleType,
) -> None:
    """Add to `grads`. The logits hold their own gradient; `groups` is from group_by_token."""
    acts, blocks, d = buffers
    ops.matmul_backward(d["ln"], grads["wte"], None, acts["logits"], acts["lnf"], params["wte"])
    d["stream"].fill(0)
    saved = acts["lnf_mean"], acts["lnf_rstd"], blocks[-1]["out"], params["lnfw"]
    ops.layernorm_backward(d["stream"], grads["lnfw"], grads["lnfb"], d["ln"], *saved)
    layers = zip(parameters_by_block(grads), blocks, parameters_by_block(params), strict=True)
    for g, a, p in reversed(list(layers)):
        recompute_block(a, p, recompute, ops)
        block_backward(g, d, a, p, ops)
    ops.encoder_backward(grads["wte"], grads["wpe"], d["stream"], *groups)
