"""The recording of "Never the same twice" is of its kernels, and shows what the page says."""

import numpy as np
import pytest

from gpt2course.errors import CourseError
from gpt2course.lessons.labs_never_the_same import repeats
from gpt2course.lessons.labs_never_the_same import sources as repeats_sources

X = repeats.losses()
WHOLE = X.round().sum(dtype=np.float64)
RACY = {"total_plain", "total_ticket", "total_locked"}


def recorded(kernel):
    return repeats.measure(kernel, recorded=True)


@pytest.mark.parametrize("kernel", repeats.KERNELS)
def test_only_the_races_get_whole_numbers_wrong_and_only_the_mend_never_varies(kernel):
    run = recorded(kernel)
    assert (run.whole_totals != WHOLE).any() == (kernel in RACY)
    assert (len(set(run.totals)) == 1) == (kernel == "total_in_order")


def test_the_order_of_arrival_explains_each_atomic_total_to_the_bit():
    run = recorded("total_atomic")
    assert run.first.total != run.other.total
    for launch in (run.first, run.other):
        assert np.cumsum(launch.shares[np.argsort(launch.seen)])[-1] == launch.total


def test_the_ticket_kernel_reads_zeros_from_a_sector_for_each_block_of_one_sm():
    launch = recorded("total_ticket").first
    missed = np.flatnonzero(launch.seen != launch.shares)
    assert not launch.seen[missed].any()
    assert len(set(missed // 8)) in (3, 4)  # 512 blocks on 132 SMs


@pytest.mark.slow
def test_ptxsim_finds_each_race_and_gets_the_mended_kernels_bits():
    with repeats_sources.launchable():
        reports = [repeats.report(kernel, X[:512]) for kernel in repeats.KERNELS]
        total = repeats.launch_once("total_in_order", X).total
    assert {(r.name, f.kind) for r in reports for f in r.findings} == {(k, "race") for k in RACY}
    assert total == recorded("total_in_order").totals[0]


def test_an_unknown_kernel_or_a_part_of_a_block_is_refused():
    with pytest.raises(CourseError, match="choose from total_plain"):
        repeats.measure("total")
    with pytest.raises(CourseError, match="whole blocks of 256"):
        repeats.launch_once("total_plain", X[:300])
