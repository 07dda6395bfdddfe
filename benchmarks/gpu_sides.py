"""The rivals of gpu_step.py: one training step each, in bf16 with fp32 master weights."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
from gpu_proof.inputs import DECAYED, seeded_weights

from gpt2lib.config import Config
from gpt2lib.gpt2 import (
    OUTSIDE_THE_BLOCKS,
    Tensors,
    block_parameters,
    named_views,
    parameter_shapes,
)

# The rate is low since there is no warm-up, and a spike in the loss would part the sides.
LR, BETAS, DECAY, CLIP = 2e-5, (0.9, 0.95), 0.1, 1.0
MATRICES = ("qkvw", "attprojw", "fcw", "fcprojw")

Step = Callable[[np.ndarray, np.ndarray], float]
Side = tuple[Step, Callable[[], int]]  # the step, and the bytes that it has taken


def _gpt2lib_side(config: Config, **options: Any) -> Side:
    import cupy

    from gpt2lib.cuda import GPT2

    model = GPT2(config, seeded_weights(config), simulate=False, **options)

    def step(tokens: np.ndarray, targets: np.ndarray) -> float:
        model.zero_grad()
        loss = model.forward_backward(tokens, targets)
        model.update(LR, *BETAS, weight_decay=DECAY, clip=CLIP)
        cupy.cuda.runtime.deviceSynchronize()
        return loss

    return step, cupy.get_default_memory_pool().total_bytes


def _pytorch_side(config: Config, mode: str | None, float8: Collection[str] = ()) -> Side:
    """Autocast, cuDNN attention, fused AdamW, and a softmax over the padded vocabulary.

    float8: the linear layers, by their weights' names, that get torchao's tensorwise float8
    """
    import torch
    from torch.nn import functional as F
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def leaves(arrays: Tensors) -> dict[str, Any]:
        return {name: torch.nn.Parameter(torch.tensor(a).cuda()) for name, a in arrays.items()}

    def linear(weights: dict[str, Any], name: str) -> Any:
        outputs, inputs = weights[name].shape
        layer: Any = torch.nn.Linear(inputs, outputs, bias=False, device="meta")
        layer.weight, layer.bias = weights[name], weights.get(name.removesuffix("w") + "b")
        if name in float8:
            from torchao.float8 import convert_to_float8_training

            return convert_to_float8_training(layer)
        return layer

    torch.set_float32_matmul_precision("high")
    params = named_views(seeded_weights(config), parameter_shapes(config))
    outer = leaves({name: params[name] for name in OUTSIDE_THE_BLOCKS})
    blocks = [leaves(block_parameters(params, layer)) for layer in range(config.L)]
    layers = [[linear(weights, name) for name in MATRICES] for weights in blocks]
    head = linear(outer, "wte")
    named = [pair for group in (outer, *blocks) for pair in group.items()]
    everything = [tensor for _, tensor in named]
    groups = [
        {"params": [w for name, w in named if name in DECAYED], "weight_decay": DECAY},
        {"params": [w for name, w in named if name not in DECAYED], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, LR, BETAS, fused=True)

    def mean_loss(tokens: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        (B, T), C = tokens.shape, config.C
        x = F.embedding(tokens, outer["wte"]) + outer["wpe"][:T]
        for w, (qkv, attproj, fc, fcproj) in zip(blocks, layers, strict=True):
            thirds = qkv(F.layer_norm(x, (C,), w["ln1w"], w["ln1b"])).split(C, dim=-1)
            q, k, v = (third.view(B, T, config.NH, -1).transpose(1, 2) for third in thirds)
            heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + attproj(heads.transpose(1, 2).reshape(B, T, C))
            hidden = fc(F.layer_norm(x, (C,), w["ln2w"], w["ln2b"]))
            x = x + fcproj(F.gelu(hidden, approximate="tanh"))
        logits = head(F.layer_norm(x, (C,), outer["lnfw"], outer["lnfb"]))
        return F.cross_entropy(logits.flatten(0, 1), targets.flatten())

    forward = mean_loss
    if mode:
        # Searching Triton's products takes many minutes, and cuBLAS wins or all but ties.
        options = torch._inductor.list_mode_options(mode) | {"max_autotune_gemm_backends": "ATEN"}
        forward = torch.compile(mean_loss, fullgraph=True, options=options)

    def step(*batch: np.ndarray) -> float:
        tokens, targets = (torch.from_numpy(ids).cuda().long() for ids in batch)
        optimizer.zero_grad()
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION), torch.autocast("cuda", torch.bfloat16):
            loss = forward(tokens, targets)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(everything, CLIP)
        optimizer.step()
        return loss.item()  # the copy waits for the update, which is ahead of it in the stream

    return step, torch.cuda.max_memory_allocated


SIDES: dict[str, Callable[[Config], Side]] = {
    "compile": partial(_pytorch_side, mode="default"),
    "compile-graphs": partial(_pytorch_side, mode="reduce-overhead"),
    "compile-tuned": partial(_pytorch_side, mode="max-autotune"),
    "float8": partial(_pytorch_side, mode="default", float8=MATRICES),
    "float8-head": partial(_pytorch_side, mode="default", float8=(*MATRICES, "wte")),
    # A3's kernels, which any card with bf16 runs.
    "vendor": partial(_gpt2lib_side, ops="vendor", hopper=False),
    "vendor-r1": partial(_gpt2lib_side, ops="vendor", hopper=False, recompute=1),
    "vendor-r2": partial(_gpt2lib_side, ops="vendor", hopper=False, recompute=2),
    "own": partial(_gpt2lib_side, ops="own", hopper=False),
    "eager": partial(_pytorch_side, mode=None),
    # A7's.
    "hopper-own": partial(_gpt2lib_side, ops="own", hopper=True),
    "hopper-vendor": partial(_gpt2lib_side, ops="vendor", hopper=True),
    "hopper-own-fp8": partial(_gpt2lib_side, ops="own", precision="fp8"),
    "hopper-vendor-fp8": partial(_gpt2lib_side, ops="vendor", precision="fp8"),
}
