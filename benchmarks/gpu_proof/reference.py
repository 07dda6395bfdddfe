"""PyTorch's answers: in float64, which counts as the truth, and in its two kinds of bfloat16."""

import numpy as np
import torch
from torch.nn import functional as F

from gpt2course.lessons.common.oracle import Weights, forward
from gpt2lib.config import Config
from gpt2lib.gpt2 import named_views, parameter_shapes
from gpu_proof.inputs import DECAYED, seeded_weights
from gpu_proof.setting import ADAMW

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Reference:
    """`mode` is "float64", "cast" (bf16 weights and activations, fp32 masters) or "autocast"."""

    def __init__(self, config: Config, mode: str) -> None:
        self.config, self.mode = config, mode
        self.dtype = torch.float64 if mode == "float64" else torch.float32
        arrays = named_views(seeded_weights(config), parameter_shapes(config))
        arrays["wte"] = arrays["wte"][: config.V]
        self.masters = {
            name: torch.from_numpy(array).to(DEVICE).to(self.dtype, copy=True).requires_grad_()
            for name, array in arrays.items()
        }

    def _backward(self, batch: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits and each token's loss. The masters get the mean loss's gradient."""
        tokens, targets = torch.from_numpy(batch).to(DEVICE).long()
        weights = self.masters
        for master in weights.values():
            master.grad = None
        if self.mode == "cast":
            weights = {name: master.bfloat16() for name, master in weights.items()}
        with torch.autocast(DEVICE, torch.bfloat16, enabled=self.mode == "autocast"):
            logits = forward(weights, tokens, self.config.NH, self.config.V)
        rows = logits.to(self.dtype).flatten(0, 1)
        losses = F.cross_entropy(rows, targets.flatten(), reduction="none")
        losses.mean().backward()
        return logits.detach(), losses.detach()

    def one_pass(self, batch: np.ndarray) -> Weights:
        """The logits and the 16 gradients."""
        results = {"logits": self._backward(batch)[0]}
        for name, master in self.masters.items():
            assert master.grad is not None
            results[f"d{name}"] = master.grad
        return results

    def train(self, batches: np.ndarray) -> Weights:
        """The mean loss and each token's loss before each step, and the weights after the last."""
        groups = [
            {
                "params": [w for name, w in self.masters.items() if (name in DECAYED) == decays],
                "weight_decay": ADAMW["weight_decay"] * decays,
            }
            for decays in (True, False)
        ]
        betas = ADAMW["beta1"], ADAMW["beta2"]
        optimizer = torch.optim.AdamW(groups, ADAMW["lr"], betas, ADAMW["eps"], foreach=False)
        losses = []
        for batch in batches:
            losses.append(self._backward(batch)[1])
            torch.nn.utils.clip_grad_norm_(self.masters.values(), ADAMW["clip"])
            optimizer.step()
        weights = {name: master.detach() for name, master in self.masters.items()}
        by_token = torch.stack(losses).double()
        return {"losses": by_token.mean(dim=1), "by token": by_token, **weights}


def errors(results: list[Weights], truths: list[Weights]) -> dict[str, float]:
    """Each tensor's relative error over all the batches together; infinite for a NaN."""
    found = {}
    for name in results[0]:
        error = size = 0.0
        for result, truth in zip(results, truths, strict=True):
            if result[name].shape != truth[name].shape:
                raise ValueError(f"{name} has shape {result[name].shape}, not {truth[name].shape}")
            error += (result[name].to(DEVICE).double() - truth[name]).square().sum().item()
            size += truth[name].square().sum().item()
        found[name] = (error / size) ** 0.5 if np.isfinite(error) else np.inf
    return found
