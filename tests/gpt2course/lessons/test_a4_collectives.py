import pytest

from gpt2course.checking.trial import Trial
from gpt2course.course import catalog
from gpt2course.lessons.a4_collectives.checks import on_real_ranks


@pytest.mark.slow
def test_the_gpu_check_holds_for_real_ranks_on_the_cpu(tmp_path):
    probes = []

    def runner(probe, arguments, seconds):
        probes.append(probe.__name__)
        return probe(**arguments)

    exercise = catalog.load().exercise("A4.nccl_communicator")
    on_real_ranks(Trial(exercise, runner, 0, tmp_path, 180), "cpu")
    assert "real_ranks" in probes
