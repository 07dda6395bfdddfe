"""The seams, tried with an architecture that shares no tensor's name and no norm with GPT-2."""

import dataclasses
from functools import partial

import numpy as np
import pytest

from gpt2course.lessons.common.probes.threads import run_threads
from gpt2lib.architecture import ARCHITECTURES, Architecture, initial_parameters, pad_vocabulary
from gpt2lib.config import Config
from gpt2lib.cpu.model import GPT2, CpuEngine
from gpt2lib.distributed.parallel import pieces_of, reduce_block
from gpt2lib.modelfile import load_model, save_model

CONFIG = Config(P=12, V=45, L=3, NH=2, C=8, Vp=48)
IDS = np.random.default_rng(0).integers(CONFIG.V, size=(2, 2, 2, 5))  # rank, tokens or targets


def rms_norm(x):
    scale = (np.mean(x * x, axis=-1, keepdims=True) + 1e-5) ** -0.5
    return x * scale, scale


def forward(acts, params, tokens, ops):
    x = acts["x"]
    x[0] = params["table"][tokens]
    for layer, (gain, mix) in enumerate(zip(params["gain"], params["mix"], strict=True)):
        x[layer + 1] = x[layer] + (rms_norm(x[layer])[0] * gain) @ mix.T
    ops.matmul_forward(acts["logits"], x[-1], params["table"], None)


def backward(grads, dacts, acts, params, tokens, ops, announces=True):
    x, dx, dnorm = acts["x"], dacts["x"], dacts["norm"]
    ops.matmul_backward(dx, grads["table"], None, dacts["logits"], x[-1], params["table"])
    for layer in reversed(range(len(x) - 1)):
        (unit, scale), gain = rms_norm(x[layer]), params["gain"][layer]
        ops.matmul_backward(dnorm, grads["mix"][layer], None, dx, unit * gain, params["mix"][layer])
        grads["gain"][layer] += (dnorm * unit).sum(axis=(0, 1))
        dunit = dnorm * gain
        dx += scale * (dunit - unit * np.mean(dunit * unit, axis=-1, keepdims=True))
        if announces:
            ops.block_done(layer)
    np.add.at(grads["table"], tokens, dx)


def initialise(params, config, rng):
    for name, tensor in params.items():
        tensor[...] = rng.normal(tensor.size, mean=name == "gain", std=0.1).reshape(tensor.shape)


OTHER = Architecture(
    parameter_shapes=lambda c: {"gain": (c.L, c.C), "table": (c.Vp, c.C), "mix": (c.L, c.C, c.C)},
    outside_the_blocks=["table"],
    decayed=["table", "mix"],
    initialise=initialise,
    activation_shapes=lambda c, B, T: (
        {"x": (c.L + 1, B, T, c.C), "losses": (B, T)}
        | dict.fromkeys(["logits", "probs"], (B, T, c.Vp))
    ),
    forward=forward,
    scratch_shapes=lambda c, B, T: {"x": (B, T, c.C), "norm": (B, T, c.C), "logits": (B, T, c.Vp)},
    backward=backward,
    recomputed=[(), (), ()],
    recompute=None,
)
SILENT = dataclasses.replace(OTHER, backward=partial(backward, announces=False))
EACH = pytest.mark.parametrize(
    "architecture", [ARCHITECTURES["gpt2"], OTHER, SILENT], ids=["gpt2", "other", "silent"]
)


@pytest.fixture
def use(monkeypatch):
    return partial(monkeypatch.setitem, ARCHITECTURES, "gpt2")


@EACH
def test_each_block_is_announced_once_and_only_when_it_is_complete(use, architecture):
    use(architecture)
    model, seen = GPT2(CONFIG, ops="plain"), []
    model.forward(*IDS[0])
    model.backward(block_done=lambda layer: seen.append((layer, model.flat_grads.copy())))
    assert [layer for layer, _ in seen] == [2, 1, 0]
    for layer, then in seen:
        for piece in (p for p in pieces_of(CONFIG) if p.layer == layer):
            final = model.flat_grads[piece.start : piece.stop]
            assert final.any() and np.array_equal(then[piece.start : piece.stop], final)
    overlapped = not np.array_equal(seen[0][1], model.flat_grads)
    assert overlapped == (architecture is not SILENT)


@EACH
def test_every_gradient_is_summed_over_the_ranks_whatever_the_norm(use, architecture):
    use(architecture)
    alone, summed = GPT2(CONFIG, ops="plain"), []
    for batch in IDS:
        alone.forward(*batch)
        alone.backward()

    def rank(group):
        engine = CpuEngine(CONFIG, initial_parameters(CONFIG), "plain", recompute=0)
        reduce = partial(reduce_block, engine.grads, pieces_of(CONFIG), communicator=group)
        engine.accumulate(*IDS[group.rank], 1.0, reduce)
        reduce(None)
        group.wait()
        summed.append(engine.grads)

    run_threads(rank, 2)
    np.testing.assert_allclose(summed, [alone.flat_grads] * 2, rtol=1e-4, atol=1e-7)


def test_the_trainer_learns_saves_and_resumes_with_other_tensors(use, toy, tmp_path):
    use(OTHER)
    save_model(tmp_path / "other.bin", CONFIG, initial_parameters(CONFIG))
    flags = "-x 20 -n 10 -l 0.1 -e", tmp_path / "other.bin", "-o", tmp_path / "run"
    toy.train(*flags)
    losses, whole = toy.column(tmp_path / "run", "loss"), toy.outcome(tmp_path / "run")
    assert losses[-1] < losses[0] - 0.5
    for path in (tmp_path / "run").glob("*_00000020*"):
        path.unlink()
    toy.train(*flags, "-y", "1")
    assert toy.outcome(tmp_path / "run") == whole


def test_the_model_and_the_trainer_make_the_same_update(toy, tmp_path):
    toy.train("-x 1 -l 0.1 -c 0.5 -o", tmp_path)
    trained = GPT2(*load_model(tmp_path / "model_00000001.bin"), ops="plain")
    model = GPT2.load(toy.model, ops="plain")
    unread = model.params["wpe"][8:].copy()  # no gradient reaches these, so they only decay
    gains = model.params["ln1w"].copy()
    model.update(0.1, weight_decay=0.5)
    np.testing.assert_allclose(model.params["wpe"][8:], 0.95 * unread, rtol=1e-6)
    assert np.array_equal(model.params["wpe"][8:], trained.params["wpe"][8:])
    assert np.array_equal(model.params["ln1w"], gains)
    np.testing.assert_allclose(abs(trained.params["ln1w"] - gains), 0.1, rtol=1e-2)


@pytest.mark.parametrize("level", [1, 2])
def test_what_is_recomputed_has_the_bits_of_what_is_kept_in_any_order(level):
    kept, lean = (GPT2(CONFIG, ops="plain", recompute=n) for n in (0, level))
    kept.forward(*IDS[0]), lean.forward(*IDS[0])
    for name in ARCHITECTURES["gpt2"].recomputed[level]:
        assert np.array_equal([lean.acts[name][n] for n in (-1, 0)], kept.acts[name][[-1, 0]])
        assert np.array_equal(lean.acts[name][1, ...], kept.acts[name][1])


def test_padding_finds_the_vocabulary_wherever_it_lies(use):
    use(OTHER)
    narrow = GPT2(dataclasses.replace(CONFIG, Vp=45), ops="plain")
    wide = GPT2(*pad_vocabulary(narrow.config, narrow.flat_params), ops="plain")
    assert wide.config == CONFIG and not wide.params["table"][45:].any()
    assert wide.forward(*IDS[0]) == pytest.approx(narrow.forward(*IDS[0]), rel=1e-6)
