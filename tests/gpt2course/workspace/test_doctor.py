import pytest
from gpt2course.workspace import doctor


@pytest.mark.slow
def test_the_doctor_names_what_is_broken_or_missing_and_how_to_mend_it(tmp_path, run, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ImportError('libtorch is damaged')")
    monkeypatch.setenv("GPT2COURSE_CACHE", str(tmp_path / "empty"))
    monkeypatch.delenv("GPT2COURSE_DATA", raising=False)
    report = " ".join(run("gpt2course", "doctor", cwd=tmp_path, status=1).stdout.split())
    assert "BROKEN torch ImportError: libtorch is damaged To mend:" in report
    assert "the checks on 124M SKIP To mend: gpt2course data" in report
    assert "ok numpy" in report and "ok ptxsim" in report and "ok MPI" in report


def test_the_doctor_says_why_ranks_do_not_start(tmp_path, monkeypatch):
    (tmp_path / "mpi4py.py").write_text("raise RuntimeError('cannot load MPI library')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    finding = doctor._mpi()
    assert "cannot load MPI library" in finding.state and "mpi4py mpich" in finding.mend
