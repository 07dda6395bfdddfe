"""The doctor's GPU findings, on machines made of a fake nvidia-smi and fake probes."""

import ast

import pytest

from gpt2course.workspace import findings, gpu_doctor

H100 = "NVIDIA H100 80GB HBM3, 9.0"


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return write


@pytest.fixture
def examine(nvidia_smi, monkeypatch):
    def examine(card=H100, cuda="13.0", packages=("cupy-cuda13x",), failing=None):
        banner = f"| NVIDIA-SMI 580.1   Driver Version: 580.1   CUDA Version: {cuda}   |"
        nvidia_smi(f"if [ $# = 0 ]; then echo '{banner}'; else echo '{card}, 580.1'; fi")
        answers = {gpu_doctor.PROBES[name]: (False, why) for name, why in (failing or {}).items()}
        monkeypatch.setattr(gpu_doctor, "probe", lambda code: answers.get(code, (True, "works")))
        monkeypatch.setattr(gpu_doctor, "installed", lambda: set(packages))
        found = list(gpu_doctor.gpu_findings())
        assert not any(finding.essential for finding in found)
        return {finding.subject: finding for finding in found}

    return examine


def mends(report):
    return {subject: finding.mend for subject, finding in report.items() if finding.mend}


def test_without_a_gpu_there_is_one_line_and_nothing_to_mend(nvidia_smi):
    (finding,) = gpu_doctor.gpu_findings()
    assert "ptxsim" in finding.state and not finding.mend


def test_a_sound_machine_is_described_in_full(examine):
    report = examine()
    assert set(report) == {"GPU", "bf16", "GPU driver", *gpu_doctor.PROBES}
    assert report["GPU"].state == "NVIDIA H100 80GB HBM3, compute capability 9.0"
    assert report["GPU driver"].state == "580.1, for CUDA up to 13.0"
    assert not mends(report)


@pytest.mark.parametrize("script", ["echo 'Driver/library version mismatch'; exit 18", "echo ?"])
def test_a_driver_that_does_not_answer_is_a_note(nvidia_smi, script):
    nvidia_smi(script)
    (finding,) = gpu_doctor.gpu_findings()
    assert "ptxsim" in finding.state and "ubuntu-drivers" in finding.mend


def test_a_t4_is_told_that_it_trains_in_fp32(examine):
    report = examine("Tesla T4, 7.5")
    assert list(mends(report)) == ["bf16"] and "fp32" in report["bf16"].state


def test_an_older_card_is_sent_to_ptxsim(examine):
    assert "ptxsim" in mends(examine("Tesla P100, 6.0"))["GPU"]


def test_a_driver_too_old_for_any_cupy_must_be_replaced(examine):
    assert mends(examine(cuda="11.8")) == {"GPU driver": gpu_doctor.NEW_DRIVER}


def test_a_driver_too_old_for_this_cupy_gets_the_other_build(examine):
    remove, install = mends(examine(cuda="12.4"))["CuPy"].split(" && ")
    assert remove.endswith("uninstall -y cupy-cuda13x") and "cupy-cuda12x" in install


def test_cuda_13s_libraries_are_named_on_a_driver_for_12(examine):
    packages = ["cupy-cuda12x", "nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"]
    assert "nvidia-cuda-nvrtc:" in examine(cuda="12.8", packages=packages)["CUDA packages"].state
    assert not mends(examine(cuda="12.8", packages=packages[:2]))


def test_a_newer_driver_runs_the_older_cupy(examine):
    assert not mends(examine(packages=["cupy-cuda12x"]))


def test_two_cupys_are_both_removed(examine):
    mend = mends(examine(packages=["cupy-cuda12x", "cupy-cuda13x", "cupyx-tools"]))["CuPy"]
    remove, install = mend.split(" && ")
    assert remove.endswith("-y cupy-cuda12x cupy-cuda13x") and "cupy-cuda13x[ctk]" in install


def test_condas_cupy_is_mended_with_conda(examine):
    report = examine(cuda="12.8", packages=["cupy"], failing={"CuPy": "insufficient driver"})
    assert report["CuPy"].mend.startswith("conda") and "cuda-version=12" in report["CuPy"].mend


@pytest.mark.parametrize(
    ("card", "cuda", "build"),
    [(H100, "13.1", "cu130"), (H100, "12.6", "cu126"), ("RTX 5090, 12.0", "12.8", "cu128")],
)
def test_a_pytorch_without_kernels_for_the_card_gets_a_build_with_them(examine, card, cuda, build):
    failing = {"PyTorch on GPU": "no kernel image is available"}
    finding = examine(card, cuda, ["cupy-cuda12x"], failing)["PyTorch on GPU"]
    assert "no kernel image" in finding.state and finding.mend.endswith(f"/whl/{build}")


@pytest.mark.parametrize(
    ("subject", "cuda", "packages"),
    [
        ("CuPy", "13.0", ["cupy-cuda13x"]),
        ("cuBLASLt", "13.0", ["nvmath-python", "nvidia-cublas"]),
        ("cuBLASLt", "12.8", ["nvmath-python", "nvidia-cublas-cu12"]),
        ("cuDNN", "13.0", ["nvidia-cudnn-frontend", "nvidia-cudnn-cu13"]),
        ("NCCL", "12.8", ["nvidia-nccl-cu12"]),
    ],
)
def test_a_missing_library_is_installed_for_the_drivers_cuda(examine, subject, cuda, packages):
    found = mends(examine(cuda=cuda, packages=[], failing={subject: "No module"}))
    assert list(found) == [subject] and "uninstall" not in found[subject]
    assert all(package in found[subject] for package in packages)


def test_a_library_for_the_wrong_cuda_is_removed_first(examine):
    packages = ["cupy-cuda12x", "nvidia-cudnn-cu13"]
    mend = mends(examine(cuda="12.8", packages=packages, failing={"cuDNN": "no"}))["cuDNN"]
    assert "uninstall -y nvidia-cudnn-cu13 && " in mend and mend.endswith("nvidia-cudnn-cu12")


@pytest.mark.parametrize("subject", gpu_doctor.PROBES)
def test_every_probe_ends_by_saying_what_it_found(subject):
    assert "print(" in ast.unparse(ast.parse(gpu_doctor.PROBES[subject]).body[-1])


@pytest.mark.parametrize(
    ("code", "answer"),
    [
        ("print('a greeting'); print('1.0')", (True, "1.0")),
        ("raise OSError('no kernel image\\nTry this.')", (False, "OSError: no kernel image")),
        ("import os; os._exit(139)", (False, "it crashed")),
    ],
)
def test_a_probe_gives_the_line_that_matters(code, answer):
    assert findings.probe(code) == answer


def test_a_probe_that_hangs_is_stopped(monkeypatch):
    monkeypatch.setattr(findings, "PROBE_SECONDS", 0.2)
    assert findings.probe("import time; time.sleep(60)") == (False, "no answer in 0.2 seconds")
