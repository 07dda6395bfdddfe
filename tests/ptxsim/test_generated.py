"""Whatever a compiler does with a right kernel is no finding, and its twin's bug is still found."""

import numpy as np
import pytest

import ptxsim

from .generator import STAGES, THREADS, generate, inputs


def run(source, n, compiler):
    out = np.zeros(THREADS, np.float32)
    args = (out, inputs(), np.zeros(4096, np.uint8), n)
    return ptxsim.Kernel(source, "k", compiler=compiler)((1,), (THREADS,), args), out


@pytest.mark.sample(12)
@pytest.mark.parametrize("compiler", ["nvrtc", "clang"])
@pytest.mark.parametrize("seed", range(10 * len(STAGES)))
def test_a_right_kernel_has_no_finding_and_its_twin_has_one(seed, compiler):
    pair = generate(seed)
    report, out = run(pair.right, pair.n, compiler)
    assert report.findings == [], pair.right
    assert out.tolist() == pair.expected.tolist()
    report, _ = run(pair.twin, pair.n, compiler)
    assert pair.kind in {finding.kind for finding in report.findings}, pair.twin
