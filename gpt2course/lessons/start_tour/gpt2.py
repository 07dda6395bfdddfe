"""GPT-2 for a reader who has written none of it yet.

PyTorch runs it, and not gpt2lib, so that the tour works where a class withholds every solution.
"""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from gpt2course import data
from gpt2course.lessons.common.oracle import Oracle
from gpt2course.lessons.start_tour.replay import COUNT, Adjust


class GPT2:
    def __init__(self) -> None:
        folder = data.gpt2_folder()
        self._model = Oracle.from_huggingface(folder)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        ids = [[id] for id in range(self._model.V)]
        self.vocabulary: list[str] = self._tokenizer.decode_batch(ids, skip_special_tokens=False)
        # Views, so that changing one changes the model.
        self.weights = {name: tensor.numpy() for name, tensor in self._model.weights.items()}

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=False))

    def logits(self, tokens: Sequence[int]) -> np.ndarray:
        """A score for each token that could come after these."""
        if len(tokens) == 0:
            raise ValueError("GPT-2 needs at least one token to go on from")
        return self._model.logits(np.array([tokens]))[0, -1]

    def write(self, prompt: str, adjust: Adjust | None = None, count: int = COUNT) -> str:
        """The prompt and `count` more tokens. `adjust(logits, tokens so far)` gives new logits."""
        tokens = self.encode(prompt)
        for _ in range(count):
            logits = self.logits(tokens)
            tokens.append(int(np.argmax(adjust(logits, list(tokens)) if adjust else logits)))
        return self.decode(tokens)

    def loss(self, tokens: Sequence[int]) -> float:
        """The mean surprise at each token after the first."""
        return self._model.loss(np.array([tokens[:-1]]), np.array([tokens[1:]]))

    def gradients(self, tokens: Sequence[int]) -> dict[str, np.ndarray]:
        return self._model.gradients(np.array([tokens[:-1]]), np.array([tokens[1:]]))
