"""GPT-2's recorded logits after one prompt, so that a check can show its writing without it."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("logits.json")
PROMPT, COUNT, PENALTY = "The best thing about living by the sea is", 20, 2.0

Adjust = Callable[[np.ndarray, list[int]], np.ndarray]


class Replay:
    """Its vocabulary is just the recorded tokens: the likeliest few after each text."""

    def __init__(self) -> None:
        record = json.loads(RECORD.read_bytes())
        self._after: dict[str, dict[str, float]] = record["after"]
        self.vocabulary = sorted({*record["prompt"]}.union(*self._after.values()))
        self._ids = {text: id for id, text in enumerate(self.vocabulary)}
        self._prompt = [self._ids[text] for text in record["prompt"]]

    def write(self, adjust: Adjust = lambda logits, tokens: logits) -> str:
        """What follows the prompt, for as long as the choices stay among the recorded texts."""
        tokens, text = list(self._prompt), ""
        while text in self._after:
            logits = np.full(len(self.vocabulary), -1e9, np.float32)
            for token, logit in self._after[text].items():
                logits[self._ids[token]] = logit
            tokens.append(int(np.argmax(adjust(logits, list(tokens)))))
            text += self.vocabulary[tokens[-1]]
        return text
