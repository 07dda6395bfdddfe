"""The files that a page loads to run a check. Each part is made again only when its sources change.

runtime   Pyodide, numpy and our scripts, from the packages that scripts/ pins
tapes     survey.py's
course    the course's Python and its notebooks' code, laid out as in the wheel
"""

import gzip
import hashlib
import importlib.metadata
import io
import json
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

from filelock import FileLock

from gpt2course import layout
from gpt2course.authoring.withholding.tools import run_tool
from gpt2course.errors import CourseError
from gpt2course.website.exercises.survey import LACKING
from gpt2lib.files import atomic_folder

CACHE = layout.ROOT / "_build" / ".exercises"
SCRIPTS = Path(__file__).parent / "scripts"
_PARTS = ("answers", "checking", "course", "data", "lessons")
_CODE = (
    *(f"gpt2course/{part}/**/*.py" for part in _PARTS),
    *("gpt2course/*.py", "gpt2course/answers/*.toml", "gpt2course/website/**/__init__.py"),
    *(f"gpt2course/website/exercises/{name}.py" for name in ("missing", "session", "tape")),
    "gpt2course/lessons/*/logits.json",
    *("gpt2lib/**/*.*", "ptxsim/compiler/include/common/*"),
)
_OF_PYODIDE = ("pyodide.mjs", "pyodide.asm.mjs", "python_stdlib.zip")


def _digest(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:12]


def _zipped(files: Mapping[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _cached(name: str, sources: Mapping[str, bytes], make: Callable[[Path], None]) -> Path:
    folder = CACHE / f"{name}-{_digest(sources)}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "lock"):
        if not folder.exists():
            with atomic_folder(folder) as draft:
                make(draft)
            for outdated in set(CACHE.glob(f"{name}-*")) - {folder}:
                shutil.rmtree(outdated)
    return folder


def _read(folder: Path, *patterns: str) -> dict[str, bytes]:
    paths = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def course_files(root: Path) -> dict[str, bytes]:
    """From a checkout, or from the unpacked wheel of a class's edition."""
    unused = ("/mistakes.py", ".pyc", ".nbi", ".nbc")
    files = {name: data for name, data in _read(root, *_CODE).items() if not name.endswith(unused)}
    source = root / "gpt2course" / "_notebooks" / "source"
    for name, data in _read(source if source.is_dir() else root / "source", "*/*.ipynb").items():
        notebook = json.loads(data)
        notebook["cells"] = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
        files[f"gpt2course/_notebooks/source/{name}"] = json.dumps(notebook).encode()
    return files


def _install(folder: Path) -> None:
    if not shutil.which("npm"):
        raise CourseError("the site's exercises need Node.js and its `npm`: install those first")
    for name in ("package.json", "package-lock.json"):
        shutil.copy(SCRIPTS / name, folder)
    run_tool("npm", ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], folder)
    built = json.loads((folder / "node_modules/pyodide/pyodide-lock.json").read_bytes())["info"]
    download = [sys.executable, "-P", "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    download += ["--platform", f"pyemscripten_{built['abi_version']}_wasm32"]
    download += ["--python-version", built["python"], "-r", str(SCRIPTS / "requirements.txt")]
    run_tool("pip download", download, folder)

    python, pyodide = folder / "python", folder / "node_modules" / "pyodide"
    python.mkdir()
    for name in _OF_PYODIDE:
        shutil.copy(pyodide / name, python)
    # Compressed here, since a plain web server would send all ten megabytes.
    wasm = gzip.compress((pyodide / "pyodide.asm.wasm").read_bytes(), 6, mtime=0)
    (python / "wasm.bin").write_bytes(wasm)
    (python / "pyodide-lock.json").write_text(json.dumps({"info": built, "packages": {}}))
    with zipfile.ZipFile(next(folder.glob("numpy-*.whl"))) as wheel:
        names = [name for name in wheel.namelist() if "/tests/" not in name]
        needed = [name for name in names if name.endswith((".py", ".so")) or "licenses/" in name]
        (python / "numpy.zip").write_bytes(_zipped({name: wheel.read(name) for name in needed}))
    notices = _read(folder / "node_modules", "*/LICENSE", "@*/*/LICENSE")
    notices["pyodide"] = (
        b"Mozilla Public License 2.0. Its source: https://github.com/pyodide/pyodide"
    )
    text = b"\n\n".join(name.encode() + b"\n\n" + notices[name] for name in sorted(notices))
    (python / "licences.txt").write_bytes(text)


def _packages() -> Path:
    pins = _read(SCRIPTS, "package*.json", "requirements.txt") | _read(SCRIPTS.parent, "bundle.py")
    return _cached("packages", pins, _install)


def _tapes() -> Path:
    """Always from the whole course, since a check runs to its end only on a right answer."""

    def record(folder: Path) -> None:
        survey = [sys.executable, "-P", "-m", "gpt2course.website.exercises.survey", str(folder)]
        run_tool("The survey of the exercises", survey, folder)

    sources = course_files(layout.ROOT) | _read(SCRIPTS.parent, "survey.py")
    sources["torch"] = importlib.metadata.version("torch").encode()
    return _cached("tapes", sources, record)


def lacking() -> dict[str, str]:
    """For each exercise that cannot run in the page, the package that it needs, or "cuda"."""
    return dict(json.loads((_tapes() / LACKING).read_bytes()))


def write(destination: Path, root: Path) -> None:
    """All that the pages load, with the course as it is in `root`.

    A folder's name changes with its content, so that no browser mixes two versions from its cache.
    """
    packages, tapes, course = _packages(), _tapes(), course_files(root)
    shutil.rmtree(destination, ignore_errors=True)
    python = packages.name.replace("packages", "python")
    checks = f"checks-{_digest(course | {'tapes': tapes.name.encode()})}"
    shutil.copytree(packages / "python", destination / python)
    shutil.copytree(tapes, destination / checks, ignore=shutil.ignore_patterns(LACKING))
    (destination / checks / "course.zip").write_bytes(_zipped(course))

    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(SCRIPTS, scratch, dirs_exist_ok=True)
        os.symlink(packages / "node_modules", Path(scratch, "node_modules"))
        esbuild = ["node_modules/.bin/esbuild", "--bundle", "--minify", "--log-level=error"]
        esbuild += [f'--define:PYTHON="{python}/"', f'--define:CHECKS="{checks}/"']
        page = ["page.js", f"--outdir={destination}"]
        worker = ["worker.js", "--format=esm", f"--outdir={destination}"]
        for entry in (page, worker):
            run_tool("esbuild", [*esbuild, *entry], Path(scratch))
