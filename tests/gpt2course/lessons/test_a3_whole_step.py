"""The verdict on a measured step, which needs no GPU once the measurement is made."""

import dataclasses

import pytest

from gpt2course.checking.trial import Failed, Trial
from gpt2course.course import catalog
from gpt2course.course.recordings import recorded
from gpt2course.errors import CourseError
from gpt2course.lessons.a3_whole_step.checks import require_rate


@pytest.mark.parametrize(("ops", "least"), [("vendor", 0.3), ("own", 0.12)])
def test_the_recorded_step_passes_and_one_just_below_the_bar_fails_unless_the_host_is_busy(
    ops, least, tmp_path
):
    trial = Trial(catalog.load().exercise("A3.block_backward"), None, 0, tmp_path, 1)
    run = recorded("profile")
    require_rate(trial, dataclasses.replace(run, measurements=[run[ops]]))
    flops = 803.5e6 * run[ops].facts["B"] * run[ops].facts["T"]  # 6N + 6LCT for each token
    slow = dataclasses.replace(run[ops], seconds=1.01 * flops / (least * run.bf16_rate))
    with pytest.raises(Failed, match="of what a large product does"):
        require_rate(trial, dataclasses.replace(run, measurements=[slow]))
    trial.allowance.computing, trial.allowance.held_up = 10, 30
    with pytest.raises(CourseError, match="too busy"):
        require_rate(trial, dataclasses.replace(run, measurements=[slow]))
