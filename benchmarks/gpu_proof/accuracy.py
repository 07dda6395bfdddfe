"""Logits, gradients and training against PyTorch in float64."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from gpt2course.lessons.common.oracle import Weights
from gpt2lib.config import Config
from gpt2lib.cuda import GPT2, to_host
from gpt2lib.gpt2 import named_views, parameter_shapes
from gpu_proof.inputs import batches
from gpu_proof.reference import Reference, errors
from gpu_proof.setting import ADAMW, FP32_TOLERANCE, TINY, Row, Setting, within

BF16_FACTOR = 2
STEPS = 10
AWKWARD = [  # B, T and the model
    (1, 1, Config(P=130, V=101, L=2, NH=2, C=128, Vp=101)),
    (3, 37, Config(P=130, V=101, L=2, NH=2, C=128, Vp=101)),
    (2, 130, Config(P=130, V=1001, L=2, NH=3, C=192, Vp=1024)),
    (3, 37, Config(P=37, V=101, L=2, NH=3, C=72, Vp=101)),
    (1, 130, Config(P=256, V=101, L=1, NH=2, C=256, Vp=128)),
    (5, 13, Config(P=16, V=7, L=3, NH=2, C=40, Vp=7)),
]


def _tensors(model: GPT2, arrays: dict[str, Any], prefix: str = "") -> Weights:
    arrays = {**arrays, "wte": arrays["wte"][: model.config.V]}
    return {prefix + name: torch.from_numpy(to_host(array)) for name, array in arrays.items()}


def _one_pass(model: GPT2, batch: np.ndarray, fused: bool) -> Weights:
    logits = torch.from_numpy(to_host(model.logits(batch[0])))
    model.zero_grad()
    if fused:
        model.forward_backward(batch[0], batch[1])
    else:
        model.forward(batch[0], batch[1])
        model.backward()
    return {"logits": logits, **_tensors(model, model.grads, "d")}


def _judge(
    setting: Setting, config: Config, answer: Callable[[Reference], list[Weights]]
) -> Callable[[str, list[Weights]], Row]:
    """A function that grades results against what `answer` gets from PyTorch."""
    truths = answer(Reference(config, "float64"))
    if setting.precision == "fp32":
        return lambda check, results: within(check, errors(results, truths), FP32_TOLERANCE)
    cast, autocast = (errors(answer(Reference(config, m)), truths) for m in ("cast", "autocast"))

    def judge(check: str, results: list[Weights]) -> Row:
        ours = errors(results, truths)
        ratios = {name: ours[name] / cast[name] for name in ours}
        worst = max(ratios, key=ratios.__getitem__)
        wrong = [name for name in ours if not ratios[name] <= BF16_FACTOR]
        detail = (
            f"{ratios[worst]:.2f}x PyTorch ({worst} {ours[worst]:.1e}, "
            f"cast {cast[worst]:.1e}, autocast {autocast[worst]:.1e})"
        )
        if wrong:
            detail += f"; over: {' '.join(wrong)}"
        return Row(check, not wrong, detail, {"ours": ours, "cast": cast, "autocast": autocast})

    return judge


def _sizes(setting: Setting) -> tuple[Config, int, int]:
    return (TINY, 2, 5) if setting.tiny else (Config.from_descriptor("d12"), 4, 256)


def first_step(setting: Setting) -> Iterator[Row]:
    config, B, T = _sizes(setting)
    (batch,) = batches(config, B, T, 1)
    judge = _judge(setting, config, lambda reference: [reference.one_pass(batch)])
    model = setting.model(config)
    yield judge("forward, backward", [_one_pass(model, batch, fused=False)])
    yield judge("forward_backward", [_one_pass(model, batch, fused=True)])


def training(setting: Setting) -> Iterator[Row]:
    config, B, T = _sizes(setting)
    steps = batches(config, B, T, STEPS)
    judge = _judge(setting, config, lambda reference: [reference.train(steps)])
    model = setting.model(config)
    losses, by_token = [], []
    for step, (tokens, targets) in enumerate(steps):
        model.zero_grad()
        losses.append(model.forward_backward(tokens, targets))
        by_token.append(to_host(model.acts["losses"]).ravel())
        if step > 0:
            model.update(**ADAMW)
            continue
        expected = float(np.sqrt(np.square(to_host(model.flat_grads), dtype=np.float64).sum()))
        norm = model.update(**ADAMW)
        close = abs(norm - expected) <= FP32_TOLERANCE * expected
        clipped = expected > ADAMW["clip"]  # or these steps would not try the clipping
        yield Row("gradient norm", close and clipped, f"{norm:.6f}, in float64 {expected:.6f}")
    masters = named_views(model.flat_params, parameter_shapes(model.config))
    row = judge("ten losses", [{"losses": torch.tensor(losses, dtype=torch.float64)}])
    row.detail += f"; {losses[0]:.3f} to {losses[-1]:.3f}"
    yield row
    # The ratio of two errors is noisy over ten numbers, and steady over every token's.
    yield judge("every token's loss", [{"by token": torch.from_numpy(np.stack(by_token))}])
    yield judge("weights afterwards", [_tensors(model, masters)])


def awkward_size(setting: Setting, B: int, T: int, config: Config) -> Iterator[Row]:
    # Several batches, because the rounding errors of a few tokens are too few to compare.
    several = batches(config, B, T, 4)
    several[1:] = np.random.default_rng(2).integers(config.V, size=several[1:].shape)
    judge = _judge(setting, config, lambda reference: [reference.one_pass(b) for b in several])
    model = setting.model(config)
    results = [_one_pass(model, batch, fused=i % 2 == 0) for i, batch in enumerate(several)]
    yield judge(f"B{B} T{T} V{config.V} C{config.C}/{config.NH}", results)


AWKWARD_SIZES = [partial(awkward_size, B=B, T=T, config=config) for B, T, config in AWKWARD]
