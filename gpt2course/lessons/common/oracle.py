"""GPT-2 in PyTorch, with autograd for its gradients: what every answer is compared with.

It uses none of gpt2lib's model code, because in a notebook that code is the student's.
"""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional as F

from gpt2lib.files import atomic_write, pack_header

Weights = dict[str, torch.Tensor]

# llm.c's tensors in its order, and what Hugging Face calls them; {} stands for the layer.
NAMES = {
    "wte": "wte.weight",
    "wpe": "wpe.weight",
    "ln1w": "h.{}.ln_1.weight",
    "ln1b": "h.{}.ln_1.bias",
    "qkvw": "h.{}.attn.c_attn.weight",
    "qkvb": "h.{}.attn.c_attn.bias",
    "attprojw": "h.{}.attn.c_proj.weight",
    "attprojb": "h.{}.attn.c_proj.bias",
    "ln2w": "h.{}.ln_2.weight",
    "ln2b": "h.{}.ln_2.bias",
    "fcw": "h.{}.mlp.c_fc.weight",
    "fcb": "h.{}.mlp.c_fc.bias",
    "fcprojw": "h.{}.mlp.c_proj.weight",
    "fcprojb": "h.{}.mlp.c_proj.bias",
    "lnfw": "ln_f.weight",
    "lnfb": "ln_f.bias",
}


class Oracle:
    """The 16 tensors, with the two sizes that their shapes do not give. Takes and returns numpy."""

    def __init__(
        self, arrays: Mapping[str, np.ndarray], NH: int, V: int, dtype: torch.dtype = torch.float64
    ) -> None:
        """Copy `arrays`, which are in llm.c's layout: rows of wte from V on are padding."""
        self.weights = {name: torch.tensor(arrays[name], dtype=dtype) for name in NAMES}
        self.NH, self.V = NH, V

    @classmethod
    def from_huggingface(cls, folder: Path, dtype: torch.dtype = torch.float32) -> "Oracle":
        """From a folder with config.json and model.safetensors; wte is padded as llm.c pads it."""
        settings = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        stored = load_file(folder / "model.safetensors")
        stored = {name.removeprefix("transformer."): tensor for name, tensor in stored.items()}
        weights = {}
        for ours, theirs in NAMES.items():
            if "{}" in theirs:
                layers = range(settings["n_layer"])
                weights[ours] = torch.stack([stored[theirs.format(i)].t() for i in layers])
            else:
                weights[ours] = stored[theirs]
        V = len(weights["wte"])
        weights["wte"] = F.pad(weights["wte"], (0, 0, 0, -V % 128))
        arrays = {name: _to_numpy(tensor) for name, tensor in weights.items()}
        return cls(arrays, settings["n_head"], V, dtype)

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of the 16 tensors."""
        return {name: _to_numpy(tensor).copy() for name, tensor in self.weights.items()}

    def logits(self, tokens: np.ndarray) -> np.ndarray:
        """(B, T, V) logits for (B, T) tokens."""
        return _to_numpy(forward(self.weights, _ids(tokens), self.NH, self.V))

    def loss(self, tokens: np.ndarray, targets: np.ndarray) -> float:
        """The mean cross-entropy."""
        return self._loss(self.weights, tokens, targets).item()

    def gradients(self, tokens: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
        """The mean loss's gradient for each of the 16 tensors, in order, padding included."""
        weights = {name: tensor.detach().requires_grad_() for name, tensor in self.weights.items()}
        grads = torch.autograd.grad(self._loss(weights, tokens, targets), list(weights.values()))
        return {name: _to_numpy(grad) for name, grad in zip(weights, grads, strict=True)}

    def training_losses(
        self,
        tokens: np.ndarray,
        targets: np.ndarray,
        steps: int = 10,
        lr: float = 1e-4,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> list[float]:
        """The loss before each AdamW step on one batch, training a copy of the weights.

        The defaults are those of llm.c's CPU test. Gains and biases do not decay.
        """
        weights = {name: tensor.clone().requires_grad_() for name, tensor in self.weights.items()}
        groups = [
            {
                "params": [tensor],
                "weight_decay": 0.0
                if name.startswith("ln") or name.endswith("b")
                else weight_decay,
            }
            for name, tensor in weights.items()
        ]
        optimizer = torch.optim.AdamW(groups, lr, (beta1, beta2), eps, fused=True)
        losses = []
        for _ in range(steps):
            optimizer.zero_grad()
            loss = self._loss(weights, tokens, targets)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return losses

    def _loss(self, weights: Weights, tokens: np.ndarray, targets: np.ndarray) -> torch.Tensor:
        # The softmax is always float64. In float32 its long sum loses small terms, and GPT-2's
        # gradients magnify that loss until it takes up much of a check's tolerance.
        logits = forward(weights, _ids(tokens), self.NH, self.V).double()
        return F.cross_entropy(logits.flatten(0, 1), _ids(targets).flatten())


def forward(weights: Weights, tokens: torch.Tensor, NH: int, V: int) -> torch.Tensor:
    """(B, T, V) logits for (B, T) tokens, differentiably."""
    x = F.embedding(tokens, weights["wte"]) + weights["wpe"][: tokens.shape[1]]
    per_layer = {name: weights[name].unbind() for name, theirs in NAMES.items() if "{}" in theirs}
    for layer in range(len(weights["ln1w"])):
        x = block(x, {name: slices[layer] for name, slices in per_layer.items()}, NH)
    x = F.layer_norm(x, x.shape[-1:], weights["lnfw"], weights["lnfb"])
    return F.linear(x, weights["wte"][:V])


def block(x: torch.Tensor, w: Weights, NH: int) -> torch.Tensor:
    """One transformer block on the (B, T, C) residual stream, given that block's weights."""
    B, T, C = x.shape
    qkv = F.linear(F.layer_norm(x, (C,), w["ln1w"], w["ln1b"]), w["qkvw"], w["qkvb"])
    q, k, v = (part.view(B, T, NH, -1).transpose(1, 2) for part in qkv.split(C, dim=-1))
    heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)  # (B, NH, T, HS)
    x = x + F.linear(heads.transpose(1, 2).reshape(B, T, C), w["attprojw"], w["attprojb"])
    hidden = F.linear(F.layer_norm(x, (C,), w["ln2w"], w["ln2b"]), w["fcw"], w["fcb"])
    return x + F.linear(F.gelu(hidden, approximate="tanh"), w["fcprojw"], w["fcprojb"])


def export_debug_state(gpt2_folder: Path, tokens: np.ndarray, path: Path) -> None:
    """Write llm.c's debug state for the batch (B=4, T=64) that these 257 tokens make."""
    B, T = 4, 64
    if tokens.shape != (B * T + 1,):
        raise ValueError(f"{path}: a debug state needs {B * T + 1} tokens, not {tokens.shape}")
    inputs, targets = tokens[:-1].reshape(B, T), tokens[1:].reshape(B, T)
    oracle = Oracle.from_huggingface(gpt2_folder)
    results = [oracle.logits(inputs), np.array(oracle.loss(inputs, targets))]
    results += oracle.gradients(inputs, targets).values()
    with atomic_write(path) as file:
        file.write(pack_header(20240327, 2, B, T))
        file.write(np.array([inputs, targets], "<i4").data)
        for values in results:
            file.write(np.ascontiguousarray(values, "<f4").data)


def _ids(tokens: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.array(tokens, np.int64))


def _to_numpy(tensor: torch.Tensor) -> np.ndarray:
    # numpy has no bfloat16; float32 holds it exactly.
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()
