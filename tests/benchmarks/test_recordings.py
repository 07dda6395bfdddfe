import json

import gpu_fp8_loss
import gpu_recipe
import pytest
from measured_code import MeasuredCode

from gpt2course import layout
from gpt2course.course import recordings
from gpt2course.lessons.common import gpu

RECORDINGS = {path.stem: path for path in sorted(layout.LESSONS.rglob("*.json"))}
# Learning curves are too dear to repeat at each change of the library. For each: what it says that
# it ran, and what its script would run now.
CURVES = {
    "gpu_fp8_loss": lambda record: (record["settings"], gpu_fp8_loss.SETTINGS),
    "gpu_changes": lambda record: (record["settings"], gpu_recipe.SETTINGS["changes"]),
    "gpu_race": lambda record: (record["settings"], gpu_recipe.SETTINGS["race"]),
}


@pytest.mark.parametrize("name", CURVES)
def test_learning_curves_have_the_settings_of_their_script(name):
    record = json.loads(RECORDINGS[name].read_bytes())
    then, now = CURVES[name](record)
    assert record["digest"] and then == now, f"stale: run `{record['command']}`"


@pytest.mark.parametrize("name", [name for name in RECORDINGS if name not in CURVES])
def test_a_recording_is_of_the_code_as_it_is(name):
    record = json.loads(RECORDINGS[name].read_bytes())
    advice = f"stale: on an idle {record.get('card') or 'machine'}, run `{record['command']}`"
    assert "digest" in record, advice
    assert record["digest"] == MeasuredCode(record["measured"]).digest, advice


def test_every_experiment_is_recorded_on_the_card_that_the_pages_name():
    for name in gpu.EXPERIMENTS:
        run = gpu.recorded(name)
        assert "H200" in run.card and run.measurements


@pytest.mark.slow
def test_every_check_that_needs_a_gpu_has_a_recorded_pass():
    from gpu_checks import needing_a_gpu

    assert {recordings.recorded_status(check.row.id) for check in needing_a_gpu()} == {"PASS"}
