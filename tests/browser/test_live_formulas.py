"""Where a live figure calculates in JavaScript, it gets what the library gets."""

from itertools import product
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

from gpt2course import live
from gpt2course.course.recordings import recorded
from gpt2lib.config import Config
from gpt2lib.data.sampling import adjust_logits
from gpt2lib.gpt2 import parameter_shapes, total_size
from gpt2lib.training.run import Optimiser
from gpt2lib.training.stability import SCHEDULES, learning_rate
from ptxsim.counters import Counts

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def calculate(browser):
    """Calls a JavaScript function on each of the cases, among a figure's own functions."""
    page = browser.new_page()

    def calculate(figure, function, cases):
        page.set_content(figure._repr_html_())
        (frame,) = page.main_frame.child_frames
        return frame.evaluate(
            f"cases => cases.map(c => ({function})(...c))", list(map(list, cases))
        )

    return calculate


FORMATS = {
    "fp32": np.float32,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8 e5m2": ml_dtypes.float8_e5m2,
    "fp8 e4m3": ml_dtypes.float8_e4m3fn,
}


def test_floats_round_as_numpys_do_at_ties_and_at_both_ends_of_their_range(calculate):
    cases, expected = [], []
    for name, dtype in FORMATS.items():
        info = ml_dtypes.finfo(dtype)
        gap, top, least = float(info.eps), float(info.max), float(info.smallest_subnormal)
        quarters = np.arange(9) / 4
        values = [0.1, np.pi, np.inf, *(1 + gap * quarters), *(least * quarters)]
        values += [*(top + gap * 2.0 ** np.floor(np.log2(top)) * quarters)]
        cases += [(float(value), name) for value in values]
        with np.errstate(over="ignore"):
            expected += np.array(values).astype(dtype).astype(float).tolist()
    # tf32 has fp16's fraction and fp32's exponent.
    cases.append((np.pi * 2.0**100, "tf32"))
    expected.append(float(np.float16(np.pi)) * 2.0**100)
    rounded = "(x, name) => decode(encode(x, format(name)), format(name))"
    np.testing.assert_array_equal(calculate(live.float_bits(), rounded, cases), expected)


def test_sectors_and_passes_are_the_simulators(calculate):
    cases, lanes, expected = list(product((0, 1, 8), range(34))), np.arange(32), []
    for first, stride in cases:
        counts, addresses = Counts(), 4 * (first + stride * lanes)
        counts.add_global("load", lanes, addresses, 4)
        counts.add_shared(lanes, addresses, 4, False)
        expected.append([counts.sectors, counts.shared_wavefronts])
    costs = "(...read) => [request(...read).sectors.length, request(...read).passes]"
    assert calculate(live.memory_access(), costs, cases) == expected


def test_chances_are_the_samplers_to_a_fifth_of_a_percent_of_each(calculate):
    logits = 3 * np.random.default_rng(0).normal(size=50257) - 100
    cases = list(product((0.1, 0.7, 1, 2), (1, 5, 40, None)))
    figure = live.sampling({"a prompt": logits}, str)
    shown = calculate(figure, "(t, k) => chances(DATA[0], t, k ?? Infinity)", cases)
    for (temperature, k), bars in zip(cases, shown, strict=True):
        weights = np.sort(np.exp(adjust_logits(logits - logits.max(), temperature, k)))[::-1]
        expected = np.array([*weights[:9], weights[9:].sum()]) / weights.sum()
        np.testing.assert_allclose(bars, expected, rtol=2e-3)


def test_attention_weights_are_the_cells_to_the_nearest_percent(calculate):
    att = np.tril(np.random.default_rng(0).random((2, 3, 5, 5)))
    att /= att.sum(axis=-1, keepdims=True)
    shown = calculate(live.attention_heads(att, list("abcde")), "weight", np.ndindex(att.shape))
    np.testing.assert_allclose(shown, att.ravel(), atol=0.005)


def test_zeros_bytes_are_those_that_the_optimiser_allocates(calculate):
    config = Config(P=8, V=16, L=1, NH=2, C=16, Vp=16)
    flat = np.zeros(total_size(parameter_shapes(config)), np.float32)
    cases, expected = list(product(("fp32", "bf16"), (1, 2, 4))), []
    for precision, W in cases:
        engine = SimpleNamespace(config=config, precision=precision, grads=flat)
        state = Optimiser(engine, flat, SimpleNamespace(rank=0, world_size=W), None, True, True)
        weights = flat.astype(FORMATS[precision]).nbytes
        buffer = state._grads.nbytes if state.sharded else 0
        expected.append((weights + flat.nbytes + state.nbytes + buffer) / flat.size)
    assert calculate(live.zero_memory(), "bytesKept", cases) == expected


def test_schedules_are_the_librarys_and_their_losses_those_of_a_noisy_descent(calculate):
    settings = {"total": 90, "warmup": 20, "floor": 0.1, "peak": 0.3}
    curves = "(name, settings) => [ratesOf(name, settings), losses(ratesOf(name, settings))]"
    shown = calculate(live.schedules(), curves, [(name, settings) for name in SCHEDULES])
    rng = np.random.default_rng(0)
    for name, (rates, losses) in zip(SCHEDULES, shown, strict=True):
        w = np.full(20_000, 5.0)
        for step, (rate, loss) in enumerate(zip(rates, losses, strict=True)):
            assert rate == pytest.approx(learning_rate(name, step, 0.3, 20, 90, 0.1), abs=1.6e-4)
            w -= rate * (w + rng.normal(size=w.size))
            assert loss == pytest.approx(np.mean(w**2) / 2, rel=0.05)


def test_the_rooflines_product_is_counted_as_the_recorded_ones_were(calculate):
    measured = [recorded("matmul")["tiled"], recorded("tensor_cores")["cuBLASLt"]]
    counted = calculate(live.roofline(), "product", [(4096, 768, 4), (32768, 768, 2)])
    assert counted == [{"flops": m.flops, "bytes": m.bytes} for m in measured]


def test_the_systolic_array_multiplies_matrices(calculate):
    entries = "(i, j) => [input(i, j), weight(i, j), sumDownTo(i, 3, j)]"
    shown = calculate(live.systolic_array(), entries, np.ndindex(4, 4))
    x, w, out = np.transpose(shown).reshape(3, 4, 4)
    np.testing.assert_array_equal(out, x @ w)


def test_backprop_gives_the_slopes_that_a_nudge_measures(calculate):
    def loss(x, w):
        return (x + w * x - 7) ** 2

    cases = [(2, 4), (-1.5, 0.3), (0, -8)]
    shown = calculate(live.backprop(), "(x, w) => gather(sweep(x, w), 'gradients')", cases)
    for (x, w), gradients in zip(cases, shown, strict=True):
        assert gradients["x"] == pytest.approx(loss(x + 0.5, w) - loss(x - 0.5, w))
        assert gradients["w"] == pytest.approx(loss(x, w + 0.5) - loss(x, w - 0.5))
