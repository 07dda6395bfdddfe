"""ptxsim does what a real GPU was recorded doing, through both compilers."""

import numpy as np
import pytest

from ptxsim.instructions import SUPPORTED

from .corpus import BUGS, CORRECT, EVERY_CASE, PATTERNS, TWINS, comparison
from .corpus.case import EXACT, Bound, share_of_bound
from .corpus.recording import Recording


def each(cases):
    def marks(case, compiler):
        if compiler == "clang":
            return [pytest.mark.sample(4)]
        return [] if "clang" in case.compilers else [pytest.mark.slow]  # large headers

    pairs = [
        pytest.param(case, compiler, marks=marks(case, compiler), id=f"{case.name}-{compiler}")
        for case in cases
        for compiler in case.compilers
    ]
    return pytest.mark.parametrize(("case", "compiler"), pairs)


@pytest.fixture(scope="module")
def recording():
    return Recording.load()


def test_the_recording_is_of_these_sources_and_inputs(recording):
    advice = "On a machine with a GPU, run `python benchmarks/ptxsim_hardware.py --record`."
    assert recording.digests == {case.name: case.digest() for case in EVERY_CASE}, advice


@each(CORRECT)
def test_a_correct_kernel_gives_the_gpus_results_and_no_finding(case, compiler, recording):
    _, differences = comparison.compare_results(case, compiler, recording)
    assert not differences, "\n".join(differences)


@each([*BUGS, *TWINS])
def test_a_bug_and_its_twin_get_compute_sanitizers_verdict(case, compiler, recording):
    _, differences = comparison.compare_verdicts(case, compiler, recording)
    assert not differences, "\n".join(differences)


@each(PATTERNS)
def test_an_access_pattern_gets_ncus_counts(case, compiler, recording):
    _, differences = comparison.compare_counts(case, compiler, recording)
    assert not differences, "\n".join(differences)


@pytest.mark.slow
def test_the_corpus_executes_every_supported_instruction():
    reports = [comparison.simulated(case.name, "nvrtc")[0] for case in CORRECT]
    executed = {opcode.split(".")[0] for report in reports for opcode in report.opcodes}
    assert set(SUPPORTED) - executed == set()


@pytest.mark.parametrize(
    ("ours", "gpu", "bound", "agree"),
    [
        (np.nan, -np.nan, EXACT, True),
        (0.0, -0.0, EXACT, False),
        (1 + 2**-23, 1, EXACT, False),
        (1 + 2**-22, 1, Bound(ulps=2), True),
        (1 + 3 * 2**-23, 1, Bound(ulps=2), False),
        (1.01, 1, Bound(relative=2**-11), False),
        (np.nan, 1, Bound(absolute=1), False),
        (np.inf, 1, Bound(relative=1), False),
    ],
)
def test_the_comparison_forgives_only_what_its_bound_allows(ours, gpu, bound, agree):
    share = share_of_bound(np.float32([ours]), np.float32([gpu]), bound)
    assert (share[0] <= 1) == agree


def test_each_element_can_have_its_own_bound():
    ours, gpu = np.float32([1 + 3 * 2**-23] * 2), np.float32([1, 1])
    assert share_of_bound(ours, gpu, Bound(ulps=(2, 3))).tolist() == [1.5, 1]
