"""For the trainer's and the ranks' tests: a tiny model with its data, and ways to run a job."""

import contextlib
import csv
import io
import os
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gpt2lib import train
from gpt2lib.config import Config
from gpt2lib.data.loader import write_shard
from gpt2lib.distributed.spawn import environment
from gpt2lib.gpt2 import named_views, parameter_shapes, total_size
from gpt2lib.modelfile import save_model


class Toy:
    """Flags that come later override these."""

    def __init__(self, folder):
        self.folder, self.config = folder, Config(P=12, V=45, L=2, NH=2, C=16, Vp=48)
        self.model = self.write_model(folder / "model.bin", self.config)
        rng = np.random.default_rng(0)
        for name, length in (("train_0", 1000), ("train_1", 700), ("val", 300)):
            write_shard(folder / f"{name}.bin", np.cumsum(rng.integers(1, 4, length)) % 44)

    @staticmethod
    def write_model(path, config):
        """With no tensor constant, as a fresh model's gains and biases are."""
        shapes = parameter_shapes(config)
        flat = np.random.default_rng(1).normal(0, 0.1, total_size(shapes)).astype(np.float32)
        params = named_views(flat, shapes)
        params["wte"][config.V :] = 0
        for gain in ("ln1w", "ln2w", "lnfw"):
            params[gain] += 1
        save_model(path, config, flat)
        return path

    @staticmethod
    def examples(count):
        """For HellaSwag: a label, a context and four different endings, all of uneven lengths."""
        rng = np.random.default_rng(2)

        def run(first):
            return [int(first), *rng.integers(45, size=rng.integers(4)).tolist()]

        return [(i % 4, run(i), [run(t) for t in rng.permutation(45)[:4]]) for i in range(count)]

    @staticmethod
    def write_hellaswag(path, examples):
        records = []
        for index, (label, context, endings) in enumerate(examples):
            runs = [word for run in (context, *endings) for word in (len(run), *run)]
            records.append(np.array([65535, 10 + 2 * len(runs), index, label, 4, *runs], "<u2"))
        header = np.zeros(256, "<i4")
        header[:4] = 20240522, 1, len(records), max(record.nbytes for record in records)
        path.write_bytes(b"".join(part.tobytes() for part in (header, *records)))
        return path

    def flags(self, words="", *more):
        files = ["-e", self.model, "-i", self.folder / "train_*.bin", "-j", self.folder / "val.bin"]
        usual = "--ops plain -b 2 -t 8 -x 6 -l 1e-3 -c 0.1 -v 0 -m 2 -s 0"
        return [str(word) for word in (*files, *usual.split(), *words.split(), *more)]

    def train(self, words="", *more, status=0):
        return self.command(train.main, *self.flags(words, *more), status=status)

    @staticmethod
    def command(main, *argv, status=0):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                ended = main([str(word) for word in argv])
            except SystemExit as leaving:
                ended = leaving.code
        assert ended == status, out.getvalue() + err.getvalue()
        assert "Traceback" not in err.getvalue()
        return SimpleNamespace(out=out.getvalue(), err=err.getvalue())

    @staticmethod
    def column(folder, name, kind="train"):
        rows = csv.DictReader((folder / "log.csv").read_text().splitlines())
        return [float(row[name]) for row in rows if row["kind"] == kind]

    @classmethod
    def outcome(cls, folder):
        """The newest checkpoint's bytes, and all that the logs say but for speeds."""
        step = max(folder.glob("DONE_*")).name[5:]
        found = {path.name: path.read_bytes() for path in folder.glob(f"*_{step}*")}
        found["main.log"] = (folder / "main.log").read_text()
        return found | {name: cls.column(folder, name) for name in ("step", "loss", "norm", "lr")}


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("toy"))


class Jobs:
    """Starts processes with a mark in their environment, which their descendants inherit."""

    def __init__(self, mark):
        self.mark, self.started = mark, []

    def start(self, *command):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        job = subprocess.Popen(
            [str(word) for word in command],
            env=environment() | {"GPT2LIB_TEST_JOB": self.mark},
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )
        self.started.append(job)
        return job

    @staticmethod
    def read_until(job, text):
        seen = []
        for line in job.stdout:
            seen.append(line)
            if text in line:
                return line
        pytest.fail(f"the job ended without saying {text!r}:\n{''.join(seen)}")

    def alive(self, *variables):
        wanted = {word.encode() for word in (f"GPT2LIB_TEST_JOB={self.mark}", *variables)}
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if wanted <= set(path.read_bytes().split(b"\0")):
                    found.append(int(path.parent.name))
        return found

    def left_behind(self):
        deadline = time.monotonic() + 20
        while self.alive() and time.monotonic() < deadline:
            time.sleep(0.1)
        return self.alive()


@pytest.fixture
def jobs(tmp_path):
    if not Path("/proc/self/environ").exists():
        pytest.skip("finding a job's processes needs Linux's /proc")
    jobs = Jobs(str(tmp_path))
    yield jobs
    for pid in jobs.alive():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for job in jobs.started:
        job.wait()
        job.stdout.close()
