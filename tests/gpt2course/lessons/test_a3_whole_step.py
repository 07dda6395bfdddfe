"""The verdict on a measured step, which needs no GPU once the measurement is made."""

import dataclasses

import pytest

from gpt2course.checking.trial import Failed, Trial
from gpt2course.course import catalog
from gpt2course.course.recordings import recorded
from gpt2course.errors import CourseError
from gpt2course.lessons.a3_whole_step.checks import require_rate


@pytest.mark.parametrize("ops", ["vendor", "own"])
def test_the_recorded_step_passes_and_one_three_times_slower_fails_unless_the_host_is_busy(
    ops, tmp_path
):
    trial = Trial(catalog.load().exercise("A3.block_backward"), None, 0, tmp_path, 1)
    run = recorded("profile")
    require_rate(trial, dataclasses.replace(run, measurements=[run[ops]]))
    slow = dataclasses.replace(run[ops], seconds=3 * run[ops].seconds)
    with pytest.raises(Failed, match="of what a large product does"):
        require_rate(trial, dataclasses.replace(run, measurements=[slow]))
    trial.allowance.computing, trial.allowance.held_up = 10, 30
    with pytest.raises(CourseError, match="too busy"):
        require_rate(trial, dataclasses.replace(run, measurements=[slow]))
