"""Installs the course into .venv, for the Makefile: `python install.py [EXTRA ...]`.

uv does the work, being many times quicker than pip. It does not read pip's settings, so they are
passed on to it: a mirror or a folder of wheels that works for pip works here.
"""

import ast
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / "bin" / "python")
# For each GPU extra, the NVRTC that shows a .venv to be for the other version of CUDA.
OTHER_CUDA = {"gpu": "nvidia_cuda_nvrtc_cu12", "gpu-cuda12": "nvidia_cuda_nvrtc"}

# pip's name for a setting, uv's, and what uv puts between several values.
SETTINGS = [
    ("index-url", "UV_INDEX_URL", " "),
    ("extra-index-url", "UV_EXTRA_INDEX_URL", " "),
    ("find-links", "UV_FIND_LINKS", ","),
    ("trusted-host", "UV_INSECURE_HOST", " "),
    ("proxy", "HTTPS_PROXY", " "),
]


def uv_environment(pip_config: str) -> dict[str, str]:
    """From what `pip config list` prints."""
    given = dict(line.split("=", 1) for line in pip_config.splitlines() if "=" in line)
    # Like pip: the best version of any index, and the system's certificates.
    found = {"UV_INDEX_STRATEGY": "unsafe-best-match", "UV_SYSTEM_CERTS": "1"}
    for name, variable, separator in [*SETTINGS, ("cert", "SSL_CERT_FILE", None)]:
        for section in ("global", "install", ":env:"):
            if value := ast.literal_eval(given.get(f"{section}.{name}", "''")):
                found[variable] = separator.join(value.split()) if separator else value
    return found


def torch_choices(extras: list[str], environment: dict[str, str]) -> list[list[str]]:
    """uv's options to try in turn. PyPI's PyTorch for Linux brings gigabytes of CUDA with it."""
    if "dev" in extras and any(extra.startswith("gpu") for extra in extras):
        return [["--reinstall-package", "torch"]]  # the benchmarks run it on the GPU
    has_own_source = {"UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_FIND_LINKS"} & environment.keys()
    if sys.platform != "linux" or has_own_source:
        return [[]]
    return [["--torch-backend", "cpu"], []]  # the second if PyTorch's own index is out of reach


def make_venv(extras: list[str]) -> None:
    """It is made again if it has moved, as its scripts name its folder, or if CUDA has changed."""
    pip = VENV / "bin" / "pip"
    moved = pip.exists() and os.fsencode(PYTHON) not in pip.read_bytes()
    others = [OTHER_CUDA[extra] for extra in extras if extra in OTHER_CUDA]
    stale = moved or any(any(VENV.glob(f"lib/*/site-packages/{name}-*")) for name in others)
    if stale or not (pip.exists() and os.path.exists(PYTHON)):
        venv.create(VENV, clear=stale, symlinks=True, with_pip=True)


def pins(extras: list[str]) -> str:
    """The tested PyTorch brings CUDA 13, so the extra for CUDA 12 chooses its own."""
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines(keepends=True)
    return "".join(x for x in lines if not ("gpu-cuda12" in extras and x.startswith("torch==")))


def install(extras: list[str]) -> None:
    make_venv(extras)
    (VENV / "pins.txt").write_text(pins(extras), encoding="utf-8")
    constraints = ["--constraint", ".venv/pins.txt"]  # relative, as uv cuts a path at a space
    pip = [PYTHON, "-m", "pip", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", *constraints, "uv"], check=True)
    config = subprocess.run([*pip, "config", "list"], capture_output=True, text=True).stdout
    command = [PYTHON, "-m", "uv", "pip", "install", "--python", PYTHON, *constraints]
    command += ["--editable", f".[{','.join(extras)}]" if extras else "."]
    if "dev" in extras:  # the grader's sandbox could not keep what it compiles
        command.append("--compile-bytecode")
    environment = uv_environment(config) | os.environ
    for options in torch_choices(extras, environment):
        if subprocess.run([*command, *options], env=environment).returncode == 0:
            return
    raise subprocess.CalledProcessError(1, command)


if __name__ == "__main__":
    os.chdir(ROOT)
    try:
        install(sys.argv[1:])
    except subprocess.CalledProcessError:
        sys.exit("The course could not be installed: see above. Running this again is safe.")
