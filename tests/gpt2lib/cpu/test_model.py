"""The whole model, with both sets of operations, against PyTorch in float64."""

import tracemalloc

import numpy as np
import pytest

from gpt2course.lessons.common.oracle import Oracle
from gpt2lib import plain
from gpt2lib.config import Config
from gpt2lib.cpu import GPT2
from gpt2lib.cpu.generation import cache_shape, cached_step
from gpt2lib.data.sampling import Sampler
from gpt2lib.gpt2 import (
    activation_shapes,
    allocate,
    gpt2_backward,
    gpt2_forward,
    parameter_shapes,
    scratch_shapes,
    total_size,
)

CONFIG = Config(P=11, V=37, L=3, NH=3, C=21, Vp=41)


@pytest.fixture(params=["plain", "fast"])
def model(request):
    N = total_size(parameter_shapes(CONFIG))
    flat = 0.3 * np.random.default_rng(0).standard_normal(N, np.float32)
    return GPT2(CONFIG, flat, ops=request.param)


@pytest.fixture
def oracle(model):
    return Oracle(model.params, CONFIG.NH, CONFIG.V)


def batch(B, T):
    return np.random.default_rng(1).integers(CONFIG.V, size=(2, B, T))


def relative_error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def test_logits_loss_and_gradients_are_pytorchs_as_the_batch_changes_shape(model, oracle):
    for B, T in [(3, 7), (1, 1), (5, 11), (2, 1), (1, 2)]:
        tokens, targets = batch(B, T)
        assert relative_error(model.logits(tokens), oracle.logits(tokens)) < 1e-5
        assert model.forward(tokens, targets) == pytest.approx(oracle.loss(tokens, targets), 1e-5)
        model.zero_grad()
        model.backward()
        for name, expected in oracle.gradients(tokens, targets).items():
            assert relative_error(model.grads[name], expected) < 1e-4, (name, B, T)


def test_the_plain_passes_are_exact_in_float64_whatever_the_buffers_held(oracle):
    tokens, targets = batch(3, 7)
    params, grads = oracle.arrays(), allocate(parameter_shapes(CONFIG), np.float64)
    acts = allocate(activation_shapes(CONFIG, 3, 7), np.float64)
    dacts = allocate(scratch_shapes(CONFIG, 3, 7), np.float64)
    for tensor in [*acts.values(), *dacts.values()]:
        tensor.fill(np.nan)
    gpt2_forward(acts, params, tokens, plain)
    plain.crossentropy_forward(acts["losses"], acts["probs"], acts["logits"], targets, CONFIG.V)
    plain.crossentropy_backward(dacts["logits"], acts["probs"], targets, 1 / 21)
    gpt2_backward(grads, dacts, acts, params, tokens, plain)
    for name, expected in oracle.gradients(tokens, targets).items():
        assert relative_error(grads[name], expected) < 1e-12, name


def test_training_follows_pytorchs_losses(model, oracle, monkeypatch):
    monkeypatch.setattr("gpt2lib.cpu.model.UPDATE_CHUNK", 1000)
    tokens, targets = batch(3, 7)
    losses = []
    for _ in range(8):
        model.zero_grad()
        losses.append(model.forward(tokens, targets))
        model.backward()
        model.update(1e-2, weight_decay=0.1)
    expected = oracle.training_losses(tokens, targets, 8, lr=1e-2, weight_decay=0.1)
    assert losses == pytest.approx(expected, abs=1e-4)


def test_two_half_batches_accumulate_to_the_whole(model, oracle):
    tokens, targets = batch(4, 5)
    for half in (slice(0, 2), slice(2, 4)):
        model.forward(tokens[half], targets[half])
        model.backward(scale=0.5)
    for name, expected in oracle.gradients(tokens, targets).items():
        assert relative_error(model.grads[name], expected) < 1e-4, name


def test_a_step_repeats_bit_for_bit(model):
    results = set()
    for _ in range(3):
        model.zero_grad()
        model.forward(*batch(5, 11))
        model.backward()
        results.add(model.flat_grads.tobytes())
    assert len(results) == 1


def test_after_the_first_a_fast_step_allocates_nothing_the_size_of_an_activation():
    model = GPT2(Config(P=16, V=CONFIG.V, L=2, NH=8, C=256, Vp=64))
    tokens, targets = batch(16, 16)

    def step():
        model.zero_grad()
        model.forward(tokens, targets)
        model.backward()
        model.update(1e-3)

    step()
    tracemalloc.start()
    try:
        step()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < model.acts["branch"].nbytes


@pytest.mark.parametrize(
    ("tokens", "targets", "message"),
    [
        ([[1, 37]], [[1, 2]], r"tokens\[0, 1\] is 37, outside the model's vocabulary"),
        ([[1, 2]], [[-1, 2]], r"targets\[0, 0\] is -1, outside"),
        ([[1] * 12], [[1] * 12], "T=12 is beyond the model's limit of 11"),
        ([1, 2], [1, 2], r"shape \(B, T\)"),
        ([[]], [[]], "at least 1"),
        ([[1.0]], [[1]], "integer"),
        ([[1, 2]], [[1]], "but targets"),
    ],
)
def test_a_bad_batch_is_refused_with_its_cause(model, tokens, targets, message):
    with pytest.raises(ValueError, match=message):
        model.forward(tokens, targets)


def test_backward_refuses_activations_that_are_missing_or_stale(model):
    tokens, targets = batch(2, 3)
    with pytest.raises(RuntimeError, match="needs forward"):
        model.backward()
    model.forward(tokens, targets)
    model.logits(targets)
    with pytest.raises(RuntimeError, match="needs forward"):
        model.backward()


def test_cached_steps_give_the_logits_of_the_full_pass(model, oracle):
    tokens, _ = batch(1, CONFIG.P)
    cache, logits = np.full(cache_shape(CONFIG), np.nan, np.float32), np.empty(41, np.float32)
    for position, expected in enumerate(oracle.logits(tokens)[0]):
        cached_step(logits, cache, model.params, tokens[0, position], position, model.ops)
        assert relative_error(logits[: CONFIG.V], expected) < 1e-5


@pytest.mark.parametrize("length", [1, 4, 11, 30])
def test_generation_keeps_the_newer_half_of_a_full_context(model, oracle, length):
    prompt = batch(1, length)[0, 0].tolist()
    context, expected, sampler = prompt[-11:], [], Sampler(5, temperature=0.3)
    for _ in range(25):
        context = context[-6:] if len(context) > 11 else context
        context.append(sampler.sample(oracle.logits(np.array([context]))[0, -1]))
        expected.append(context[-1])
    assert list(model.generate(prompt, 25, Sampler(5, temperature=0.3))) == expected


def test_generation_never_yields_a_padding_id_however_likely(model):
    model.params["lnfb"][...] = 1
    model.params["wte"][CONFIG.V :] = 100
    assert max(model.generate([1], 20, Sampler())) < CONFIG.V


@pytest.mark.parametrize(("prompt", "message"), [([], "empty"), ([3, 37], "outside")])
def test_a_bad_prompt_is_refused(model, prompt, message):
    with pytest.raises(ValueError, match=message):
        list(model.generate(prompt, 1, Sampler()))


def test_a_new_model_has_unit_gains_zero_biases_and_zero_padding():
    params = GPT2(CONFIG, ops="plain").params
    assert all((params[name] == 1).all() for name in ("ln1w", "ln2w", "lnfw"))
    assert not any(params[name].any() for name in params if name.endswith("b"))
    assert not params["wte"][CONFIG.V :].any()
    assert params["fcw"].std() == pytest.approx(0.02, rel=0.05)
    assert params["fcprojw"].std() == pytest.approx(0.02 / 6**0.5, rel=0.05)


@pytest.mark.slow
def test_the_initial_weights_of_d12_are_llmcs(goldens):
    params = GPT2(Config.from_descriptor("d12"), ops="plain").params
    for label, expected in goldens["init_d12"]["first4"].items():
        name, _, layer = label.rstrip("]").partition("[")
        tensor = params[name][int(layer)] if layer else params[name]
        assert tensor.ravel()[:4] == pytest.approx(expected, abs=0.02 * 2e-6), label
