"""The doctor's findings about the GPU: what A3 can use, and the command that mends each gap."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata

from gpt2course import layout
from gpt2course.workspace.findings import Finding, probe

OLDEST_CUDA = 12
OLDEST_CAPABILITY = (7, 5)
BF16_CAPABILITY = (8, 0)
NEW_DRIVER = (
    "install NVIDIA's driver 580 or newer: on Ubuntu with `sudo ubuntu-drivers install`, "
    "and for WSL2 in Windows"
)

# Each prints what it found, or fails. They run in the doctor's folder, which may be a workspace
# with a gpt2lib of its own, so none imports gpt2lib.
PROBES = {
    "CuPy": """
import cupy
out = cupy.zeros(1, 'i4')
cupy.RawKernel('extern "C" __global__ void k(int* out) { *out = 7; }', 'k')((1,), (1,), (out,))
assert out.get()[0] == 7, 'the kernel did not run'
print(cupy.__version__, 'runs a kernel on this card')
""",
    "PyTorch on GPU": """
import torch
if torch.version.cuda is None:
    print(torch.__version__, 'is a CPU build, which is enough for the checks')
else:
    assert (torch.ones(2, device='cuda') + 1).sum().item() == 4, 'the kernel did not run'
    print(torch.__version__, 'runs a kernel on this card')
""",
    "cuBLASLt": """
import nvmath
from nvmath.bindings import cublasLt
cublasLt.destroy(cublasLt.create())
print(cublasLt.get_version(), 'through nvmath-python', nvmath.__version__)
""",
    "cuDNN": """
import cudnn
assert cudnn.backend_version() >= 90000, 'cuDNN is older than version 9'
cudnn.destroy_handle(cudnn.create_handle())
print(cudnn.backend_version_string(), 'through nvidia-cudnn-frontend', cudnn.__version__)
""",
    "NCCL": """
from cupy.cuda import nccl
assert nccl.available, 'CuPy cannot load NCCL'
version = nccl.get_version()
print(version // 10000, version // 100 % 100, version % 100, sep='.')
""",
}


@dataclass(frozen=True)
class Driver:
    version: str
    cuda: tuple[int, int]  # the newest CUDA that it runs
    cards: list[tuple[str, tuple[int, int]]]  # each one's name and compute capability

    @property
    def family(self) -> int:
        """The major version of CUDA whose packages suit this driver."""
        return min(self.cuda[0], 13)


class DriverError(Exception):
    """nvidia-smi is here, but does not describe a card."""


def nvidia_smi(*options: str) -> str | None:
    """What it prints; None if it is not installed."""
    if shutil.which("nvidia-smi") is None:
        return None
    try:
        done = subprocess.run(["nvidia-smi", *options], capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DriverError(str(error)) from None
    if done.returncode:
        raise DriverError(((done.stdout + done.stderr).strip() or "it crashed").splitlines()[0])
    return done.stdout


def installed() -> set[str]:
    return {str(package.name).lower().replace("_", "-") for package in metadata.distributions()}


def _version(text: str) -> tuple[int, int]:
    found = re.search(r"(\d+)\.(\d+)", text)
    if found is None:
        raise DriverError(f"nvidia-smi gave {text.strip()!r} for a version")
    return int(found[1]), int(found[2])


def _driver() -> Driver | None:
    banner = nvidia_smi()
    if banner is None:
        return None
    cuda = re.search(r"CUDA [\w ]*Version: *(\S+)", banner)
    table = nvidia_smi("--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader")
    rows = [line.rsplit(", ", 2) for line in (table or "").splitlines() if line.count(", ") >= 2]
    if not rows:
        raise DriverError("nvidia-smi lists no card")
    cards = [(name, _version(capability)) for name, capability, _ in rows]
    return Driver(rows[0][2], _version(cuda[1] if cuda else ""), cards)


def _install(*packages: str) -> str:
    pins = " -c constraints.txt" if layout.IN_CHECKOUT else ""
    return f"{sys.executable} -m pip install{pins} {' '.join(packages)}"


def _replace(old: list[str], install: str) -> str:
    """Builds for CUDA 12 and 13 write the same files, so all go before one comes back."""
    return f"{sys.executable} -m pip uninstall -y {' '.join(old)} && {install}" if old else install


def _tried(subject: str, mend: str, loss: str) -> Finding:
    worked, said = probe(PROBES[subject])
    return Finding(subject, said) if worked else Finding(subject, f"{said} ({loss})", mend)


def _card(name: str, capability: tuple[int, int]) -> Iterator[Finding]:
    state = f"{name}, compute capability {capability[0]}.{capability[1]}"
    if capability < OLDEST_CAPABILITY:
        mend = "the kernels need 7.5 or newer; `export CUDA_VISIBLE_DEVICES=` runs them on ptxsim"
        yield Finding("GPU", state, mend)
        return
    yield Finding("GPU", state)
    if capability >= BF16_CAPABILITY:
        yield Finding("bf16", "yes")
    else:
        mend = "only a card of compute capability 8.0 or newer has it, such as an L4 or an A100"
        yield Finding("bf16", "no, so A3 trains in fp32 and runs its bf16 kernels on ptxsim", mend)


def _cupy(driver: Driver, packages: set[str]) -> Finding:
    builds = sorted(name for name in packages if re.fullmatch(r"cupy(-cuda\w+|-rocm.*)?", name))
    wanted = ["'cupy-cuda13x[ctk]>=14'"]
    if driver.family == 12:
        wanted = ["'cupy-cuda12x[ctk]>=14'"]
    mend = _replace(builds, _install(*wanted))
    if len(builds) > 1:
        return Finding("CuPy", f"{' and '.join(builds)} overwrite each other's files", mend)
    if builds == ["cupy-cuda13x"] and driver.family < 13:
        return Finding("CuPy", "cupy-cuda13x needs a newer driver, one for CUDA 13", mend)
    if builds == ["cupy"]:  # conda's name for it
        mend = f"conda install -c conda-forge 'cupy>=14' 'cuda-version={driver.family}'"
    return _tried("CuPy", mend, "so A3 runs on ptxsim")


def _one_cuda(driver: Driver, packages: set[str]) -> Iterator[Finding]:
    """CuPy loads the newest NVRTC that it finds, and two cuDNNs or NCCLs write the same files."""
    if driver.family == 13:
        return  # whichever wins, the driver runs it
    if newer := sorted(packages & {"nvidia-cuda-nvrtc", "nvidia-cudnn-cu13", "nvidia-nccl-cu13"}):
        fresh = "make a new environment, and install the course in it with the extra gpu-cuda12"
        mend = "delete .venv, and run `make lab`" if layout.IN_CHECKOUT else fresh
        yield Finding("CUDA packages", f"{', '.join(newer)}: too new for this driver", mend)


def _pytorch(driver: Driver) -> Finding:
    # CUDA 12.6's build has no kernels for compute capability 10 and newer, and 12.8's has.
    newest = max(capability for _, capability in driver.cards)
    build = "cu130" if driver.family == 13 else "cu128" if newest >= (10, 0) else "cu126"
    index = f"--index-url https://download.pytorch.org/whl/{build}"
    mend = _replace(["torch"], f"{sys.executable} -m pip install torch {index}")
    return _tried("PyTorch on GPU", mend, "the checks use it on the CPU")


def _libraries(driver: Driver, packages: set[str]) -> Iterator[Finding]:
    def mend(library: str, *bindings: str) -> str:
        builds = {12: f"nvidia-{library}-cu12", 13: f"nvidia-{library}-cu13"}
        if library == "cublas":
            builds[13] = "nvidia-cublas"
        old = [name for name in builds.values() if name in packages]
        return _replace(old, _install(*bindings, builds[driver.family]))

    own = "so the model uses the book's own kernels"
    yield _tried("cuBLASLt", mend("cublas", "'nvmath-python>=1.1,<2'"), own)
    yield _tried("cuDNN", mend("cudnn", "'nvidia-cudnn-frontend>=1.18,<1.19'"), own)
    yield _tried("NCCL", mend("nccl"), "only training on several GPUs needs it")


def gpu_findings() -> Iterator[Finding]:
    """None is essential: ptxsim stands in for whatever is missing."""
    try:
        driver = _driver()
    except DriverError as error:
        mend = f"if this machine has an NVIDIA card, restart it; failing that, {NEW_DRIVER}"
        yield Finding("GPU driver", f"{error} (so A3 runs on ptxsim)", mend)
        return
    if driver is None:
        yield Finding("GPU", "none, so A3 runs its kernels on ptxsim")
        return
    for name, capability in dict.fromkeys(driver.cards):
        yield from _card(name, capability)
    state = f"{driver.version}, for CUDA up to {driver.cuda[0]}.{driver.cuda[1]}"
    if driver.family < OLDEST_CUDA:
        yield Finding("GPU driver", f"{state}: too old for CuPy, so A3 runs on ptxsim", NEW_DRIVER)
        return
    yield Finding("GPU driver", state)
    packages = installed()
    yield from _one_cuda(driver, packages)
    yield _cupy(driver, packages)
    yield _pytorch(driver)
    yield from _libraries(driver, packages)
