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
CONSTRAINTS = ["--constraint", "constraints.txt"]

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


def make_venv() -> None:
    """Its scripts name its folder, so one that has been moved is made again."""
    pip = VENV / "bin" / "pip"
    moved = pip.exists() and os.fsencode(PYTHON) not in pip.read_bytes()
    if moved or not (pip.exists() and os.path.exists(PYTHON)):
        venv.create(VENV, clear=moved, symlinks=True, with_pip=True)


def install(extras: list[str]) -> None:
    make_venv()
    pip = [PYTHON, "-m", "pip", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", *CONSTRAINTS, "uv"], check=True)
    config = subprocess.run([*pip, "config", "list"], capture_output=True, text=True).stdout
    command = [PYTHON, "-m", "uv", "pip", "install", "--python", PYTHON, *CONSTRAINTS]
    # Compiled now, since the grader's sandbox could not keep what it compiles.
    command += ["--compile-bytecode", "--editable", f".[{','.join(extras)}]"]
    subprocess.run(command, env=uv_environment(config) | os.environ, check=True)


if __name__ == "__main__":
    os.chdir(ROOT)
    try:
        install(sys.argv[1:])
    except subprocess.CalledProcessError:
        sys.exit("The course could not be installed: see above. Running this again is safe.")
