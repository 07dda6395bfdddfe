"""Completing an install on a host such as Colab, whose own packages must stay as they are.

A notebook's first cell has installed the course alone, so this imports none of its dependencies.
"""

import importlib
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement  # which came with the kernel
from packaging.utils import canonicalize_name

from gpt2course.errors import CourseError

# They serve notebooks or run a class, and would replace parts of the host's own Jupyter.
_NOT_NEEDED = {"jupyterlab", "jupyterlab-myst", "jupyterlab-slideshow", "nbgrader"}
# These match the host's driver and its browser side.
_HOSTS_OWN = (
    *("torch", "triton", "cupy", "nvidia-", "cuda-toolkit", "cuda-bindings"),
    *("ipykernel", "ipython", "ipywidgets"),
)
# What the course takes from `cuda-toolkit`, in each major version of CUDA. NVRTC is first.
_COMPILER = {
    12: [f"nvidia-cuda-{part}-cu12" for part in ("nvrtc", "runtime", "cccl", "nvcc")],
    13: [f"nvidia-cuda-{part}" for part in ("nvrtc", "runtime", "cccl", "crt")],
}


def _installed() -> dict[str, str]:
    """Each package's version. Of two copies, the one that `import` would find."""
    found = reversed(list(metadata.distributions()))
    return {canonicalize_name(d.name): d.version for d in found if "Name" in d.metadata}


def _imported() -> set[str]:
    """The packages that could not be replaced without a restart."""
    # Of a name such as `google`, which many packages share, nothing is loaded but the name.
    return {
        canonicalize_name(owner)
        for name, owners in metadata.packages_distributions().items()
        if getattr(sys.modules.get(name), "__file__", None)
        for owner in owners
    }


def _missing_compiler(installed: dict[str, str]) -> list[str] | None:
    """What the host's own CUDA lacks; None if it has none. CuPy would load any newer NVRTC."""
    majors = [major for major in (13, 12) if f"cupy-cuda{major}x" in installed]
    majors += [major for major in (13, 12) if _COMPILER[major][0] in installed]
    if not majors:
        return None
    parts = _COMPILER[majors[0]]
    release = ".".join(installed.get(parts[0], str(majors[0])).split(".")[:2])
    return [f"{name}=={release}.*" for name in parts if name not in installed]


def plan(
    requirements: list[str], installed: dict[str, str], imported: set[str]
) -> tuple[list[str], list[str], list[str]]:
    """What to install, the versions that must stay, and those of them that are too old or new."""
    kept = {n for n in installed if n in imported or n.startswith(_HOSTS_OWN)} - {"gpt2course"}
    wanted, unsuitable = [], []
    for needed in map(Requirement, requirements):
        name = canonicalize_name(needed.name)
        if name in _NOT_NEEDED or (needed.marker and not needed.marker.evaluate({"extra": ""})):
            continue
        if name == "cuda-toolkit":  # its versions pin each part, so the host's might fit none
            missing = _missing_compiler(installed)
            whole = f"{name}[{','.join(sorted(needed.extras))}]{needed.specifier}"
            wanted += [whole] if missing is None else missing
            continue
        if name in installed and needed.specifier.contains(installed[name], prereleases=True):
            continue
        if name in kept:
            unsuitable.append(f"{name} {installed[name]} (the course asks for {needed.specifier})")
        else:
            wanted.append(f"{name}{needed.specifier}")
    return wanted, [f"{name}=={installed[name]}" for name in sorted(kept)], unsuitable


def _pip(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet", *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def _install_what_is_missing() -> None:
    wanted, pins, unsuitable = plan(
        metadata.requires("gpt2course") or [], _installed(), _imported()
    )
    if wanted:
        print(f"Installing {', '.join(wanted)}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            constraints = Path(folder, "host.txt")
            constraints.write_text("\n".join(pins), encoding="utf-8")
            done = _pip("install", "--constraint", str(constraints), *wanted)
        if done.returncode:
            raise CourseError(
                f"pip could not add the course's packages to this host's own:\n{done.stderr}\n"
                "Run this cell again to retry."
            )
    if unsuitable:
        print(f"Kept as the host has them: {', '.join(unsuitable)}.")


def finish_installing() -> None:
    """Install what the notebooks need and the host lacks. No restart is needed afterwards."""
    try:
        _install_what_is_missing()
    except BaseException:  # so that running the cell again starts afresh, and is not skipped
        _pip("uninstall", "--yes", "gpt2course")
        for name in [name for name in sys.modules if name.partition(".")[0] == "gpt2course"]:
            del sys.modules[name]
        raise
    finally:
        importlib.invalidate_caches()
    print(
        "The course is installed. If this runtime's files will be deleted, keep your passed "
        'answers elsewhere: setup(..., carry="/content/drive/MyDrive/answers.zip").'
    )
