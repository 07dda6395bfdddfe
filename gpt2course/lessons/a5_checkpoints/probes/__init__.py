"""Probes for A5/02_checkpoints. Each works in a folder that the check has filled."""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

from gpt2course.lessons.a5_checkpoints.probes.crashes import Moment, record


def append(path: str, line: str) -> list[Moment]:
    from gpt2lib.training.recovery import append_line

    return record(Path(path).parent, lambda: append_line(Path(path), line))


def lines(path: str, step: int) -> Any:
    from gpt2lib.training.recovery import lines_before

    return lines_before(Path(path), step)


def replace(path: str, data: bytes, disk_full: bool = False) -> list[Moment]:
    from gpt2lib.training.recovery import replace_file

    return record(Path(path).parent, lambda: replace_file(Path(path), data), disk_full)


def commit(folder: str, done: str, new: list[str], old: dict[str, list[str]]) -> list[Moment]:
    from gpt2lib.training.recovery import commit_checkpoint

    here = Path(folder)

    def save() -> None:
        for name in new:  # the contents are synced, but not the names
            with open(here / name, "wb", buffering=0) as file:
                file.write(name.encode())
                os.fsync(file.fileno())
        paths = {here / mark: [here / name for name in names] for mark, names in old.items()}
        commit_checkpoint(here / done, paths)

    return record(here, save)


class _OnDevice(np.ndarray):
    """Like a GPU's array, it cannot be filled straight from the host's memory."""

    def __setitem__(self, index: Any, value: Any) -> None:
        if type(value) is np.ndarray:
            raise TypeError("an array on the GPU cannot be filled from a numpy array")
        super().__setitem__(index, value)


def restore(
    pattern: str, B: int, T: int, saved: dict[str, Any], windows: dict[str, list[float]], gpu: bool
) -> dict[str, Any]:
    """What a fresh run holds after the restore. On the "GPU" it keeps masters of its own."""
    from gpt2lib import arrays
    from gpt2lib.data import DataLoader
    from gpt2lib.training.recovery import restore_state
    from gpt2lib.training.run import RankState

    size = len(saved["m"])
    m, v, masters = np.zeros((3, size), np.float32).view(_OnDevice if gpu else np.ndarray)

    def set_masters(values: np.ndarray) -> None:
        if isinstance(values, _OnDevice):
            raise TypeError("set_masters takes a numpy array, and was given one on the GPU")
        np.asarray(masters)[...] = values[:size]

    optimiser = SimpleNamespace(
        m=m, v=v, masters=masters if gpu else None, size=size, set_masters=set_masters
    )
    loader = DataLoader(pattern, B, T, shuffle=saved["loader"]["rng"] is not None)
    run: Any = SimpleNamespace(
        optimiser=optimiser, loader=loader, step=0, windows={"loss": [], "norm": []}
    )
    with mock.patch.multiple(
        arrays,
        on_gpu=lambda array: isinstance(array, _OnDevice),
        to_device=lambda array: np.array(array).view(_OnDevice),
    ):
        restore_state(run, RankState(1, 0, **saved), windows)
    return {
        "on the host": gpu
        and not all(isinstance(a, _OnDevice) for a in (optimiser.m, optimiser.v)),
        "m": np.array(optimiser.m),
        "v": np.array(optimiser.v),
        "masters": np.array(masters),
        "loader": run.loader.get_state(),
        "windows": run.windows,
        "step": run.step,
    }
