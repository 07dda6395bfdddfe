"""Figures of measurements, for a reader whose card cannot run the kernels."""

from dataclasses import replace

import pytest

from gpt2course.course.recordings import Results, recorded
from gpt2course.lessons.a7_fp8.figures import mlp
from gpt2course.lessons.common.gpu_figures import rivals


@pytest.mark.parametrize(("draw", "experiment"), [(mlp, "fp8_mlp"), (rivals, "hopper_fusions")])
def test_a_card_that_measured_nothing_gets_a_line_and_no_blank_panel(draw, experiment):
    run = recorded(experiment)
    here = replace(run, card="NVIDIA A100", command="measured here")
    assert len(draw.__wrapped__(Results(run, here)).axes) == 2
    drawn = draw.__wrapped__(Results(run, replace(here, measurements=[])))
    assert len(drawn.axes) == 1
    assert drawn.get_supxlabel() == "Your NVIDIA A100 cannot run these kernels."
