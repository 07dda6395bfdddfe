"""Starting ranks from Python, as a notebook's cell does. Run as a module, it is one such rank."""

import contextlib
import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpt2lib.distributed import connect, init_process_group
from gpt2lib.withheld import Needs, needs_in

_A_DAY = 86400.0


class RanksFailed(RuntimeError):
    """The job ended badly. The message has the end of what its ranks printed."""


def mpiexec(world_size: int) -> list[str]:
    """The command that starts ranks here: the environment's own mpiexec, if it has one."""
    beside_python = shutil.which("mpiexec", path=str(Path(sys.executable).parent))
    program = beside_python or shutil.which("mpiexec")
    if program is None:
        raise RanksFailed("there is no mpiexec here: `pip install mpi4py mpich`")
    return [program, "-n", str(world_size)]


def environment() -> dict[str, str]:
    """Ranks import this same gpt2lib. Open MPI must be told that they may outnumber the cores."""
    path = [str(Path(__file__).resolve().parents[2]), *filter(None, sys.path)]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(path),
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }


@contextlib.contextmanager
def _tied_to_this_process(pid: int) -> Iterator[None]:
    """A notebook's kernel that is killed runs no `finally`. But its pipes close, and a shell that
    is waiting on one then ends the launcher."""
    command = ["sh", "-c", f"read line || kill {pid}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()


def run_job(command: list[str], timeout: float | None) -> str:
    """What the job printed. However this call ends, the launcher ends, and with it the ranks."""
    job = subprocess.Popen(
        command,
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    with job, _tied_to_this_process(job.pid):
        try:
            printed, _ = job.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise RanksFailed(f"the ranks were stopped after {timeout:g} s") from None
        finally:
            for ending in (signal.SIGTERM, signal.SIGKILL):
                if job.poll() is None:
                    job.send_signal(ending)
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        job.wait(5)
    if job.returncode and (missing := needs_in(printed)):
        raise Needs(missing[0])
    if job.returncode:
        raise RanksFailed(f"the ranks ended with status {job.returncode}:\n{printed[-4000:]}")
    return printed


def run_ranks(
    function: str,
    world_size: int,
    device: str = "cpu",
    timeout: float | None = 600,
    **arguments: Any,
) -> list[Any]:
    """Call "module.function"(group, communicator, **arguments) in a new process for each rank.

    Returns each rank's result. Arguments and results are values that JSON can hold.
    """
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.json")
        job.write_text(json.dumps([function, device, arguments]), encoding="utf-8")
        rank = [sys.executable, "-P", "-m", "gpt2lib.distributed.spawn", str(job)]
        print(run_job([*mpiexec(world_size), *rank], timeout), end="")
        return list(json.loads(job.with_name("results.json").read_bytes()))


def _be_a_rank(job: Path) -> None:
    function, device, arguments = json.loads(job.read_bytes())
    group = init_process_group(
        timeout=_A_DAY
    )  # whoever started the job decides how long it may take
    try:
        module, _, name = function.rpartition(".")
        work = getattr(importlib.import_module(module), name)
        results = group.share(work(group, connect(group, device), **arguments))
        if group.rank == 0:
            job.with_name("results.json").write_text(json.dumps(results), encoding="utf-8")
    except Exception:
        print(f"rank {group.rank} failed:\n{traceback.format_exc()}", file=sys.stderr)
        group.abort(1)
    group.leave()


if __name__ == "__main__":
    _be_a_rank(Path(sys.argv[1]))
