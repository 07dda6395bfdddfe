# Built from the notebook A3/09_whole_step. Change it there, not here.
"""The forward pass on the device: from tokens to logits."""

from types import ModuleType

from gpt2lib.cpu.parameters import block_parameters
from gpt2lib.cuda.activations import Buffers, Tensors
from gpt2lib.cuda.arrays import Array


def block_forward(a: Tensors, p: Tensors, ops: ModuleType) -> None:
    """Run one block, from a["x"] and its layer norm a["ln1"] to a["out"] and a["next_ln"].

    a:   the block's activations; "x" and the three of "ln1" are filled, and the rest written
    p:   the block's parameters, with "next_lnw" and "next_lnb" for the layer norm after it
    ops: the operations to use
    """
    ops.matmul_forward(a["qkv"], a["ln1"], p["qkvw"], p["qkvb"])  # (B, T, 3C)
    ops.attention_forward(a["atty"], a["lse"], a["qkv"])
    ops.matmul_forward(a["branch"], a["atty"], p["attprojw"], p["attprojb"])
    written = a["middle"], a["ln2"], a["ln2_mean"], a["ln2_rstd"]
    ops.residual_layernorm_forward(*written, a["x"], a["branch"], p["ln2w"], p["ln2b"])

    ops.matmul_forward(a["fch"], a["ln2"], p["fcw"], p["fcb"])  # (B, T, 4C)
    ops.gelu_forward(a["fch_gelu"], a["fch"])
    ops.matmul_forward(a["branch"], a["fch_gelu"], p["fcprojw"], p["fcprojb"])
    written = a["out"], a["next_ln"], a["next_ln_mean"], a["next_ln_rstd"]
    ops.residual_layernorm_forward(*written, a["middle"], a["branch"], p["next_lnw"], p["next_lnb"])


def parameters_by_block(params: Tensors) -> list[Tensors]:
    """Each block's slices of the parameters or their gradients, and the next layer norm's."""
    blocks = [block_parameters(params, layer) for layer in range(len(params["ln1w"]))]
    following = [(p["ln1w"], p["ln1b"]) for p in blocks[1:]] + [(params["lnfw"], params["lnfb"])]
    return [p | {"next_lnw": w, "next_lnb": b} for p, (w, b) in zip(blocks, following, strict=True)]


def gpt2_forward(buffers: Buffers, params: Tensors, tokens: Array, ops: ModuleType) -> None:
    """Fill every activation up to and including the logits."""
    a, blocks = buffers.blocks[0], parameters_by_block(params)
    ops.encoder_forward(a["x"], tokens, params["wte"], params["wpe"])
    written = a["ln1"], a["ln1_mean"], a["ln1_rstd"]
    ops.layernorm_forward(*written, a["x"], blocks[0]["ln1w"], blocks[0]["ln1b"])
    for a, p in zip(buffers.blocks, blocks, strict=True):
        block_forward(a, p, ops)
    ops.matmul_forward(buffers.acts["logits"], buffers.acts["lnf"], params["wte"], None)
