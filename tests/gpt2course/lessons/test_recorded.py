import json
from hashlib import sha256

import pytest

from gpt2course import layout
from gpt2course.course import catalog, recordings
from gpt2course.lessons.a2_fast_cpu.step import recorded
from gpt2course.lessons.common import gpu


def test_the_recorded_cpu_step_measured_the_kernels_as_they_are():
    record = recorded()
    now = {
        name: sha256((layout.ROOT / name).read_bytes()).hexdigest() for name in record["sources"]
    }
    assert now and now == record["sources"], f"stale: run `{record['command']}` on an idle machine"


@pytest.mark.parametrize("name", ["gpu_kernels", "gpu_step", "gpu_correctness"])
def test_a_gpu_recording_ran_the_kernels_as_they_are(name):
    record = json.loads((recordings.FOLDER / f"{name}.json").read_bytes())
    assert record["sources"] == recordings.source_digests(), f"stale: run `{record['command']}`"


def test_every_experiment_is_recorded_on_an_h100():
    for name in gpu.EXPERIMENTS:
        run = gpu.recorded(name)
        assert "H100" in run.card and run.measurements


def test_the_recorded_comparison_with_pytorch_passed():
    record = json.loads((recordings.FOLDER / "gpu_correctness.json").read_bytes())
    assert all(row["passed"] for rows in record["results"].values() for row in rows)


def test_every_check_that_needs_a_gpu_has_a_recorded_pass():
    second = [row.id for row in catalog.load().rows.values() if row.exercise not in (row.id, "")]
    on_gpu = [id for id in second if id[:2] in ("A3", "A4")]
    assert on_gpu and {recordings.recorded_status(id) for id in on_gpu} == {"PASS"}
