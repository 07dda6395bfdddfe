import json

import pytest
from measured_code import MeasuredCode

from gpt2course import layout
from gpt2course.course import recordings
from gpt2course.lessons.common import gpu


@pytest.mark.parametrize("path", sorted(layout.LESSONS.rglob("*.json")), ids=lambda p: p.stem)
def test_a_recording_is_of_the_code_as_it_is(path):
    record = json.loads(path.read_bytes())
    advice = f"stale: on an idle {record.get('card') or 'machine'}, run `{record['command']}`"
    assert "digest" in record, advice
    assert record["digest"] == MeasuredCode(record["measured"]).digest, advice


def test_every_experiment_is_recorded_on_an_h100():
    for name in gpu.EXPERIMENTS:
        run = gpu.recorded(name)
        assert "H100" in run.card and run.measurements


@pytest.mark.slow
def test_every_check_that_needs_a_gpu_has_a_recorded_pass():
    from gpu_checks import needing_a_gpu

    assert {recordings.recorded_status(check.row.id) for check in needing_a_gpu()} == {"PASS"}
