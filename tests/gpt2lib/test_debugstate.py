from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpt2lib.config import Config
from gpt2lib.debugstate import DebugState, load_debug_state, save_debug_state
from gpt2lib.files import pack_header
from gpt2lib.gpt2 import parameter_shapes, total_size

CONFIG = Config(P=6, V=7, L=1, NH=1, C=3, Vp=8)
int32s = st.integers(-(2**31), 2**31 - 1)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("states") / "state.bin"


def random_state(B, T):
    rng = np.random.default_rng([B, T])
    logits = rng.standard_normal((B, T, CONFIG.V), np.float32)
    grads = rng.standard_normal(total_size(parameter_shapes(CONFIG)), np.float32)
    return DebugState(*rng.integers(CONFIG.V, size=(2, B, T)), logits, 1.25, grads)


@given(st.integers(1, 5), st.integers(1, CONFIG.P))
def test_a_saved_state_comes_back(path, B, T):
    state = random_state(B, T)
    save_debug_state(path, state)
    np.testing.assert_equal(astuple(load_debug_state(path, CONFIG)), astuple(state))


@given(st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_called_truncated(path, fraction):
    save_debug_state(path, random_state(5, 6))
    whole = path.read_bytes()
    path.write_bytes(whole[: int(fraction * len(whole))])
    with pytest.raises(ValueError, match="state.bin: truncated"):
        load_debug_state(path, CONFIG)


@given(int32s, int32s)
def test_a_header_that_claims_any_other_batch_is_refused(path, B, T):
    save_debug_state(path, random_state(1, 1))
    path.write_bytes(pack_header(20240327, 2, B, T) + path.read_bytes()[1024:-4])
    with pytest.raises(ValueError, match=f"state.bin: .*the header claims .*B={B}, T={T}"):
        load_debug_state(path, CONFIG)


def test_the_state_of_another_model_is_refused(path):
    save_debug_state(path, random_state(2, 3))
    with pytest.raises(ValueError, match="state.bin: .*read for a model of 7 tokens"):
        load_debug_state(path, replace(CONFIG, L=2))


def test_a_token_outside_the_vocabulary_is_named(path):
    state = random_state(2, 3)
    state.targets[1, 2] = 7
    save_debug_state(path, state)
    with pytest.raises(ValueError, match=r"state.bin: targets\[1, 2\] is 7, outside"):
        load_debug_state(path, CONFIG)


def test_a_model_file_is_not_taken_for_a_state(path):
    path.write_bytes(pack_header(20240326, 3))
    with pytest.raises(ValueError, match="state.bin: not a debug state.*model file"):
        load_debug_state(path, CONFIG)
