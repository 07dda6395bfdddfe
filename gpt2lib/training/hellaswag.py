"""HellaSwag, from llm.c's file: which of four endings does the model find likeliest?"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpt2lib.files import HEADER_BYTES, read_header

MAGIC, START, ENDINGS = 20240522, 65535, 4


class Example(NamedTuple):
    label: int
    context: np.ndarray
    endings: list[np.ndarray]


def _example(words: np.ndarray) -> Example:
    """From its words: START, its bytes, its index, the label, 4, then five counted runs."""
    runs, at = [], 5
    for _ in range(1 + ENDINGS):
        runs.append(words[at + 1 : at + 1 + int(words[at])].astype(np.int32))
        at += 1 + int(words[at])
    whole = words[0] == START and words[4] == ENDINGS and at == len(words)
    if not whole or words[3] >= ENDINGS or not all(map(len, runs)):
        raise IndexError
    return Example(int(words[3]), runs[0], runs[1:])


def read_examples(path: Path, B: int, T: int, V: int) -> list[Example]:
    """Raises ValueError unless every example fits a (B, T) batch of this model."""
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file; llm.c's dev/data/hellaswag.py writes it")
    count = read_header(path, MAGIC, [1])[2]
    words, examples, at = np.fromfile(path, "<u2", offset=HEADER_BYTES), [], 0
    for number in range(max(count, 1)):
        try:
            size = int(words[at + 1]) // 2
            examples.append(_example(words[at : at + size]))
        except IndexError:
            raise ValueError(f"{path}: truncated or damaged, at example {number}") from None
        at += size
    if count < 1 or at != len(words):
        raise ValueError(f"{path}: damaged: its header counts {count} examples, and it has more")
    longest = max(len(e.context) + max(map(len, e.endings)) for e in examples) - 1
    if B < ENDINGS or longest > T:
        raise ValueError(f"{path}: needs -b of at least {ENDINGS} and -t of at least {longest}")
    if max(run.max() for e in examples for run in (e.context, *e.endings)) >= V:
        raise ValueError(f"{path}: holds tokens outside this model's vocabulary of {V:,}")
    return examples


def count_correct(
    examples: list[Example], B: int, T: int, losses: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> int:
    """An example is right if its labelled ending has the lowest mean loss for each token."""
    correct = 0
    for first in range(0, len(examples), B // ENDINGS):
        batch = examples[first : first + B // ENDINGS]
        tokens, counted = np.zeros((B, T + 1), np.int32), np.zeros((B, T), bool)
        rows = [(example.context, ending) for example in batch for ending in example.endings]
        for row, (context, ending) in enumerate(rows):
            length = len(context) + len(ending)
            tokens[row, :length] = np.concatenate([context, ending])
            counted[row, len(context) - 1 : length - 1] = True
        found = losses(tokens[:, :-1], tokens[:, 1:])[: len(rows)]
        means = found.mean(axis=1, where=counted[: len(rows)]).reshape(-1, ENDINGS)
        correct += int((means.argmin(axis=1) == [example.label for example in batch]).sum())
    return correct
