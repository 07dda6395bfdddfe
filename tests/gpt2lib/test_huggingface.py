"""Folders that `transformers` itself wrote, read by gpt2lib and by the oracle."""

import copy
import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from transformers import GPT2Config, GPT2LMHeadModel

from gpt2course.lessons.common.oracle import Oracle
from gpt2lib.config import Config
from gpt2lib.cpu import GPT2
from gpt2lib.modelfile import load_model

TOKENS, TARGETS = np.random.default_rng(0).integers(37, size=(2, 3, 7))


@pytest.fixture(scope="module")
def theirs():
    torch.manual_seed(0)
    sizes = {"vocab_size": 37, "n_positions": 9, "n_embd": 12, "n_layer": 2, "n_head": 3}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return model


@pytest.fixture(scope="module")
def original(theirs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    theirs.save_pretrained(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def test_the_oracle_agrees_with_transformers(theirs, original):
    model = copy.deepcopy(theirs).double()
    logits = model(torch.tensor(TOKENS)).logits
    loss = torch.nn.functional.cross_entropy(logits.transpose(1, 2), torch.tensor(TARGETS))
    loss.backward()
    oracle = Oracle.from_huggingface(original, torch.float64)
    grads = oracle.gradients(TOKENS, TARGETS)
    np.testing.assert_allclose(oracle.logits(TOKENS), logits.detach(), atol=1e-10)
    assert oracle.loss(TOKENS, TARGETS) == pytest.approx(loss.item(), abs=1e-10)
    np.testing.assert_allclose(grads["wte"][:37], model.transformer.wte.weight.grad, atol=1e-10)
    projection = model.transformer.h[1].attn.c_proj.weight
    np.testing.assert_allclose(grads["attprojw"][1], projection.grad.T, atol=1e-10)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_folder_or_its_file_gives_the_logits_of_transformers(theirs, tmp_path, dtype):
    rounded = copy.deepcopy(theirs).to(dtype)
    rounded.save_pretrained(tmp_path)
    expected = rounded.float()(torch.tensor(TOKENS)).logits.detach()
    for path in (tmp_path, tmp_path / "model.safetensors"):
        model = GPT2.load(path, ops="plain")
        assert model.config == Config(P=9, V=37, L=2, NH=3, C=12, Vp=128)
        np.testing.assert_allclose(model.logits(TOKENS), expected, atol=1e-5)


@given(st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused(original, fraction):
    whole = (original / "model.safetensors").read_bytes()
    (original / "cut.safetensors").write_bytes(whole[: int(fraction * len(whole))])
    with pytest.raises(ValueError, match="cut.safetensors: truncated or damaged"):
        load_model(original / "cut.safetensors")


@given(st.data())
def test_a_damaged_header_is_named_unless_the_damage_is_harmless(original, data):
    raw = bytearray((original / "model.safetensors").read_bytes())
    where = data.draw(st.integers(0, 7 + int.from_bytes(raw[:8], "little")))
    raw[where] = data.draw(st.integers(0, 255))
    (original / "damaged.safetensors").write_bytes(raw)
    try:
        _, flat = load_model(original / "damaged.safetensors")
    except ValueError as error:
        assert "damaged.safetensors: " in str(error)
    else:
        assert np.array_equal(flat, load_model(original)[1])


@pytest.mark.parametrize(
    ("name", "replacement", "message"),
    [
        ("wte.weight", None, "no matrix wte.weight"),
        ("h.1.mlp.c_fc.bias", None, "no tensor h.1.mlp.c_fc.bias"),
        ("h.0.mlp.c_fc.weight", np.zeros((48, 12)), r"shape \(48, 12\), not \(12, 48\)"),
    ],
)
def test_a_missing_or_misshapen_tensor_is_named(folder, name, replacement, message):
    tensors = load_file(folder / "model.safetensors") | {f"transformer.{name}": replacement}
    kept = {key: tensor for key, tensor in tensors.items() if tensor is not None}
    save_file(kept, folder / "edited.safetensors")
    with pytest.raises(ValueError, match=f"edited.safetensors: .*{message}"):
        load_model(folder / "edited.safetensors")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "config.json: damaged"),
        ("[]", "config.json: damaged"),
        ("{}", "needs a config.json with n_head"),
        (json.dumps({"n_head": 5}), "evenly"),
        (json.dumps({"n_head": 3, "n_layer": 4}), "holds 2 layers"),
        (json.dumps({"n_head": 3, "activation_function": "relu"}), "activation_function is 'relu'"),
    ],
)
def test_settings_that_would_give_wrong_numbers_are_refused(folder, text, message):
    (folder / "config.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        load_model(folder)
