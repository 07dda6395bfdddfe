"""Records GPT-2's likeliest tokens along the three texts that the tour's checks show."""

import sys

import numpy as np
import recording

from gpt2course import data
from gpt2course.lessons.start_tour.gpt2 import GPT2
from gpt2course.lessons.start_tour.replay import COUNT, PENALTY, PROMPT, RECORD, Adjust

KEPT = 8  # tokens after each text
MEASURED = ["tour_logits.follow"]


def follow() -> dict[str, object]:
    gpt2 = GPT2()
    with_e = np.array(["e" in text.lower() for text in gpt2.vocabulary])
    ways: list[Adjust] = [
        lambda logits, tokens: logits,
        lambda logits, tokens: np.where(with_e, -np.inf, logits),
        lambda logits, tokens: logits - PENALTY * np.bincount(tokens, minlength=len(logits)),
    ]
    prompt, after = gpt2.encode(PROMPT), {}
    for adjust in ways:
        tokens = list(prompt)
        for _ in range(COUNT):
            logits = gpt2.logits(tokens)
            best = np.argsort(-logits)[:KEPT]
            text = gpt2.decode(tokens[len(prompt) :])
            after[text] = {gpt2.vocabulary[id]: round(float(logits[id]), 3) for id in best}
            tokens.append(int(adjust(logits, tokens).argmax()))
            if tokens[-1] not in best:
                sys.exit(f"After {text!r} the choice is not among the best {KEPT}: raise KEPT")
    return {"prompt": [gpt2.vocabulary[id] for id in prompt], "after": after}


if __name__ == "__main__":
    if data.find_gpt2() is None:
        sys.exit("This needs GPT-2's weights: run `gpt2course data`")
    recording.write(RECORD, recording.stamp("tour_logits.py", MEASURED, None), follow())
