"""Which GPU packages `make` installs, for which driver."""

import os
import runpy
import subprocess
import tomllib
import venv

import pytest
from packaging.requirements import Requirement

from gpt2course import layout

INSTALL = runpy.run_path(str(layout.ROOT / "install.py"))


@pytest.mark.parametrize(
    ("banner", "extras"),
    [
        ("Driver Version: 570.86   CUDA Version: 12.8", ["gpu-cuda12"]),
        ("Driver Version: 580.65   CUDA Version: 13.0", ["gpu"]),
        ("KMD Version: 610.43   CUDA UMD Version: 13.3", ["gpu"]),
        ("Driver Version: 470.82   CUDA Version: 11.4", []),
        ("No devices were found", []),
    ],
)
def test_make_takes_the_extra_for_the_drivers_cuda(tmp_path, banner, extras):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '| {banner} |'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = ["make", "--dry-run", "--always-make", "setup"]
    words = subprocess.check_output(command, cwd=layout.ROOT, env=env, text=True).split()
    assert [word for word in words if word.startswith("gpu")] == extras


def test_nothing_holds_the_extra_for_cuda_12_to_cuda_13():
    project = tomllib.loads((layout.ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = project["dependencies"] + project["optional-dependencies"]["gpu-cuda12"]
    lines += [x for x in INSTALL["pins"](["gpu-cuda12"]).splitlines() if x.startswith("torch")]
    needs = list(map(Requirement, lines))

    def allows(name, version):
        return all(need.specifier.contains(version) for need in needs if need.name == name)

    assert allows("cuda-toolkit", "12.8.1") and not allows("cuda-toolkit", "13.0.2")
    assert allows("torch", "2.9.1") and not allows("torch", "2.11.0")
    by_name = [need.name for need in needs if need.name.startswith("nvidia-")]
    assert by_name and all(name.endswith(("-cu12", "-frontend")) for name in by_name)
    assert "\ntorch==" in INSTALL["pins"](["gpu"])


@pytest.mark.parametrize(
    ("extra", "held", "cleared"),
    [
        ("gpu-cuda12", "nvidia_cuda_nvrtc-13.0.88", True),
        ("gpu-cuda12", "nvidia_cuda_nvrtc_cu12-12.8.93", False),
        ("gpu", "nvidia_cuda_nvrtc_cu12-12.8.93", True),
        ("gpu", "nvidia_cuda_nvrtc-13.0.88", False),
    ],
)
def test_an_environment_for_the_other_cuda_is_made_anew(
    tmp_path, monkeypatch, extra, held, cleared
):
    (tmp_path / f"lib/python3/site-packages/{held}.dist-info").mkdir(parents=True)
    made = []
    monkeypatch.setitem(INSTALL["make_venv"].__globals__, "VENV", tmp_path)
    monkeypatch.setattr(venv, "create", lambda folder, clear, **how: made.append(clear))
    INSTALL["make_venv"]([extra])
    assert made == [cleared]
