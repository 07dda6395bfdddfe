"""A run's two logs: llm.c's main.log, and log.csv. A line is on disk before training goes on."""

import csv
import itertools
import math
import re
from pathlib import Path
from typing import Any

from gpt2lib.training.durable import replace_file
from gpt2lib.training.folder import writing
from gpt2lib.training.lines import append_line, lines_before

MAIN, TABLE = "main.log", "log.csv"
COLUMNS = (
    "step",
    "kind",
    "loss",
    "perplexity",
    "lr",
    "norm",
    "tokens_per_s",
    "accuracy",
    "skipped",
)
_MAIN_LINES = {
    "train": "s:{step} trl:{loss:.4f} lr:{lr:.6f} norm:{norm:.2f}",
    "val": "s:{step} tel:{loss:.4f}",
    "hellaswag": "s:{step} eval:{accuracy:.4f}",
}


class Log:
    def __init__(self, folder: Path, step: int) -> None:
        """Go on from `step`. What was logged from there on will be done, and logged, again.

        If that drops a training step, or any of another run, the logs as they were are first
        copied to main.log.1 and log.csv.1, or the next free number.
        """
        self._main, self._table = folder / MAIN, folder / TABLE
        headings = {self._main: b"", self._table: ",".join(COLUMNS).encode() + b"\n"}
        old = {path: path.read_bytes() for path in headings if path.exists()}
        kept = {path: headings[path] + b"".join(lines_before(path, step)) for path in headings}
        dropped = b"".join(old[path].removeprefix(kept[path]) for path in old)
        if dropped and (step == 0 or re.search(rb" trl:|,train,", dropped)):
            free = next(n for n in itertools.count(1) if not any(folder.glob(f"*.{n}")))
            kept = {path.with_name(f"{path.name}.{free}"): old[path] for path in old} | kept
        for path, contents in kept.items():
            with writing(path):
                replace_file(path, contents)

    def write(self, step: int, kind: str, **values: Any) -> None:
        values |= {"step": step, "kind": kind}
        if "loss" in values:
            values["perplexity"] = math.inf if values["loss"] > 700 else math.exp(values["loss"])
        with writing(self._main):
            append_line(self._main, _MAIN_LINES[kind].format(**values))
        with writing(self._table):
            append_line(self._table, ",".join(str(values.get(column, "")) for column in COLUMNS))


def read_log(folder: Path) -> list[dict[str, Any]]:
    """The rows of log.csv, or failing that of main.log, with only the values that each has."""
    if (folder / TABLE).is_file():
        text = (folder / TABLE).read_text(encoding="utf-8-sig")
        rows = csv.DictReader(text[: text.rfind("\n") + 1].splitlines())
        return [{k: v if k == "kind" else float(v) for k, v in r.items() if v} for r in rows]
    if not (folder / MAIN).is_file():
        raise FileNotFoundError(f"{folder}: holds neither {TABLE} nor {MAIN}; give a run's -o")
    names = {"s": "step", "trl": "loss", "tel": "loss", "eval": "accuracy"}
    kinds = {"trl": "train", "tel": "val", "eval": "hellaswag"}
    parsed = []
    for line in lines_before(folder / MAIN, 2**31):
        fields = dict(field.split(":") for field in line.decode().split())
        kind = next((kinds[name] for name in fields if name in kinds), "")
        parsed.append({"kind": kind} | {names.get(k, k): float(v) for k, v in fields.items()})
    return parsed
