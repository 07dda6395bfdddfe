"""`gpt2course doctor`: what this machine can run, and how to mend the rest."""

import os
import platform
import sys
from collections.abc import Iterator

from gpt2course import data, layout
from gpt2course.checking import sandbox
from gpt2course.workspace.findings import Finding, probe
from gpt2course.workspace.gpu_doctor import gpu_findings
from gpt2lib.files import find_data

TRAINING_MEMORY_GIB = 6

_PACKAGES = {
    "numpy": "assert numpy.ones((2, 2)).dot([1, 2])[0] == 3",
    "numba": "assert numba.njit(lambda x: x + 1)(1) == 2",
    "scipy": "import scipy.linalg.cython_blas",
    "torch": "assert torch.ones(2).sum() == 2",
    "matplotlib": "",
    "jupyterlab": "",
    "nbgrader": "",
}


def _package(name: str, trial: str) -> Finding:
    worked, said = probe(f"import {name}\n{trial}\nprint({name}.__version__)")
    if worked:
        return Finding(name, said)
    pins = " -c constraints.txt" if layout.IN_CHECKOUT else ""
    mend = f"{sys.executable} -m pip install --force-reinstall{pins} {name}"
    return Finding(name, said, mend, essential=True)


def _memory() -> Finding:
    gib = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    state = f"{gib:.1f} GiB, {os.cpu_count()} cores"
    if gib >= TRAINING_MEMORY_GIB:
        return Finding("memory", state)
    mend = f"training GPT-2 in A2 needs {TRAINING_MEMORY_GIB} GiB; all else needs less"
    if "microsoft" in platform.release().lower():
        mend += ". Raise `memory=` in Windows' .wslconfig, then run `wsl --shutdown`"
    return Finding("memory", state, mend)


def _data() -> Iterator[Finding]:
    for subject, path, without in (
        ("GPT-2", data.find_gpt2(), "the checks on 124M SKIP"),
        ("Tiny Shakespeare", find_data("tinyshakespeare.txt"), "another text stands in"),
    ):
        missing = Finding(subject, f"not here, so {without}", "gpt2course data")
        yield Finding(subject, str(path)) if path else missing


def _simulator() -> Finding:
    launch = "ptxsim.Kernel('__global__ void k() { printf(\"runs\"); }', 'k')((1,), (1,), ())"
    worked, said = probe(f"import ptxsim\n{launch}")
    if worked and said == "runs":
        return Finding("ptxsim", "compiles and runs CUDA kernels on the CPU")
    return Finding("ptxsim", said, f"{sys.executable} -m pip install ziglang")


def _mpi() -> Finding:
    """Two real ranks, since a launcher and a library from different MPIs each work alone."""
    rank = (
        "from mpi4py import MPI; size = MPI.COMM_WORLD.size; "
        "assert size == 2, 'mpiexec and mpi4py belong to different MPIs'; "
        "MPI.COMM_WORLD.rank or print(MPI.get_vendor()[0])"
    )
    worked, said = probe(
        "import sys\nfrom gpt2lib.distributed.spawn import RanksFailed, mpiexec, run_job\n"
        f"try: print(run_job([*mpiexec(2), sys.executable, '-c', {rank!r}], 60))\n"
        "except RanksFailed as error: sys.exit(str(error))"
    )
    if worked:
        return Finding("MPI", f"{said} starts two ranks")
    mend = f"{sys.executable} -m pip install --force-reinstall mpi4py mpich"
    return Finding("MPI", said, f"{mend}; for a cluster's own MPI, see book/reference/training.md")


def _sandbox() -> Finding:
    if reason := sandbox.missing():
        return Finding("sandbox", "none; only an instructor who autogrades needs one", reason)
    return Finding("sandbox", "bubblewrap isolates the code that is graded")


def _findings() -> Iterator[Finding]:
    yield Finding(
        "Python", f"{platform.python_version()}, {platform.system()} {platform.machine()}"
    )
    yield from (_package(name, trial) for name, trial in _PACKAGES.items())
    yield _memory()
    yield from _data()
    yield _simulator()
    yield _mpi()
    yield _sandbox()
    yield from gpu_findings()


def doctor() -> int:
    broken = False
    for finding in _findings():
        mark = "ok" if not finding.mend else "BROKEN" if finding.essential else "note"
        print(f"{mark:<7}{finding.subject:<18}{finding.state}", flush=True)
        if finding.mend:
            print(f"{'':<25}To mend: {finding.mend}")
        broken |= finding.essential
    print("\nThe course cannot run yet." if broken else "\nThis machine can run the course.")
    return int(broken)
