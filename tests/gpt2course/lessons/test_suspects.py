"""The labs' suspects have the bugs that the pages find, and no others."""

import numpy as np
import pytest

from gpt2course.course import catalog
from gpt2course.lessons.common import lab_bench as bench
from gpt2course.lessons.labs_the_nan import suspect as the_nan
from gpt2course.lessons.labs_will_not_learn import suspect as will_not_learn
from gpt2lib.config import Config

CONFIG = Config(P=6, V=11, L=2, NH=2, C=8, Vp=11)
BATCH = next(bench.text_batches(np.random.default_rng(0).integers(11, size=99), B=3, T=5))


def solution(name):
    namespace = {"np": np}
    source = catalog.load().exercise(f"labs.{name}").solution
    exec(f"from __future__ import annotations\n{source}", namespace)
    return namespace[name]


def gradient(model):
    model.flat_params *= 8  # so that attention is far from even
    model.forward(*BATCH)
    model.backward()
    return model.flat_grads


@pytest.mark.parametrize(
    "make",
    [
        lambda: will_not_learn.model_with(CONFIG, solution("call_attention")),
        lambda: the_nan.suspect(CONFIG, solution("safe_sigmoid_slope")),
    ],
)
def test_a_mended_model_has_the_librarys_gradients(make):
    expected = gradient(bench.tiny_model(CONFIG))
    with np.errstate(over="ignore"):
        assert np.linalg.norm(gradient(make()) - expected) < 1e-4 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("make", "reached"),
    [
        (bench.tiny_model, np.s_[1, 2:]),
        (will_not_learn.suspect, np.s_[:, 2]),
        (will_not_learn.second_attempt, np.s_[1, :]),
    ],
)
def test_a_changed_token_reaches_just_the_places_that_the_lab_says(make, reached):
    expected = np.zeros((3, 5), bool)
    expected[reached] = True
    moved = solution("influence")(make(CONFIG).logits, BATCH[0], 1, 2)
    assert np.array_equal(moved > 1e-6, expected)


def test_the_suspects_gradient_is_that_of_its_own_forward_pass():
    model = will_not_learn.suspect(CONFIG)
    length = np.linalg.norm(gradient(model))
    nudge, losses = 1e-3 * model.flat_grads / length, []
    for times in (1, -2):
        model.flat_params += times * nudge
        losses.append(model.forward(*BATCH))
    assert (losses[0] - losses[1]) / 2e-3 == pytest.approx(length, rel=1e-2)


def test_the_nan_is_made_by_one_call_and_seen_a_step_later():
    model, blame, steps = the_nan.suspect(CONFIG), solution("blame"), []
    ops = model.ops
    model.params["fcb"][0, 0] = -11
    for _ in range(2):
        with np.errstate(all="ignore"), the_nan.recording(model) as calls:
            loss = bench.step(model, BATCH, lr=0.01)
        steps.append((np.isnan(loss), [c.name for c in calls if blame(c.read, c.wrote) == "made"]))
    assert steps == [(False, ["gelu_backward"]), (True, [])]
    assert model.ops is ops


def test_a_misspelt_operation_is_refused():
    with pytest.raises(ValueError, match="no operation called gelu"):
        bench.tiny_model(CONFIG, gelu=print)
