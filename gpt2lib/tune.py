"""`python -m gpt2lib.tune`: teach a model your conversations, by LoRA on the CPU."""

import argparse
import math
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from gpt2lib.console import command, status_of
from gpt2lib.conversations import TEMPLATE, ChatFormat, Example, read_conversations
from gpt2lib.files import atomic_folder
from gpt2lib.huggingface import save_huggingface
from gpt2lib.inputs import find_model, find_tokenizer, locate, write_files
from gpt2lib.lora import Adapted
from gpt2lib.plain import adamw_update
from gpt2lib.training.loop import BETAS, CLIP, EPS, deferred_signals
from gpt2lib.training.stability import clip_scale, learning_rate
from gpt2lib.tuning import masked_batch

PASS_TOKENS = 512  # conversations share a pass up to this size, padding included
MOST_HELD_OUT, FEWEST_STEPS = 100, 30


def _passes(examples: Sequence[Example]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Masked batches of conversations that are about as long as each other."""
    waiting = sorted(examples, key=lambda example: -len(example.ids))
    while waiting:
        count = max(1, PASS_TOKENS // len(waiting[0].ids))
        group, waiting = waiting[:count], waiting[count:]
        yield masked_batch([e.ids for e in group], [e.answers for e in group])


class Score(NamedTuple):
    loss: float  # the mean over the answers' tokens
    exact: int  # conversations in which the likeliest tokens are the answers, word for word


def score(model: Adapted, examples: Sequence[Example]) -> Score:
    losses, exact = [], 0
    for tokens, targets, mask in _passes(examples):
        loss, right = model.run(tokens, targets, mask)
        losses.append(loss)
        exact += len(mask) - len(set(np.nonzero(mask)[0][~right]))
    return Score(float(np.concatenate(losses).mean(dtype=np.float64)), exact)


def learn(
    model: Adapted, examples: Sequence[Example], steps: int, batch: int, rate: float, seed: int
) -> Iterator[float]:
    """Train the adapters with AdamW, and yield each step's loss."""
    rng, order = np.random.default_rng(seed), list[int]()
    m, v = np.zeros((2, len(model.params)), np.float32)
    for step in range(steps):
        order = order or rng.permutation(len(examples)).tolist()
        chosen, order = [examples[i] for i in order[:batch]], order[batch:]
        passes = list(_passes(chosen))
        scale = 1 / sum(int(mask.sum()) for _, _, mask in passes)
        model.grads.fill(0)
        with np.errstate(all="ignore"):
            loss = scale * sum(float(model.run(*one, scale)[0].sum()) for one in passes)
            norm = float(np.linalg.norm(model.grads))
        if not math.isfinite(loss + norm):
            raise ValueError(f"step {step + 1} is not finite, so nothing is saved. Try a lower -l")
        lr = learning_rate("linear", step, rate, steps // 10, steps, 0.0)
        grads = model.grads * np.float32(clip_scale(norm, CLIP))
        adamw_update(model.params, m, v, grads, step + 1, lr, *BETAS, EPS, 0.0)
        yield loss


def _examples(path: Path, chat: ChatFormat, limit: int) -> list[Example]:
    whole = [chat.example(messages) for messages in read_conversations(path)]
    kept = [
        Example(
            ids[:limit], [(start, min(stop, limit)) for start, stop in answers if start < limit]
        )
        for ids, answers in whole
        if answers[0][0] < limit
    ]
    if long := sum(len(example.ids) > limit for example in whole):
        said = f"{path}: {long} of {len(whole)} conversations are cut at {limit} tokens"
        said += f", and {len(whole) - len(kept)} of them left out with no answer; see --max-tokens"
        if not kept:
            raise ValueError(said)
        print(f"note:     {said}", file=sys.stderr)
    return kept


def hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Those to learn from, and those of a tenth of the questions. No question is in both."""
    asked = [tuple(ids[: answers[0][0]]) for ids, answers in examples]
    distinct = list(dict.fromkeys(asked))
    order = np.random.default_rng(seed).permutation(len(distinct))
    held = {distinct[i] for i in order[: min(len(distinct) // 10, MOST_HELD_OUT)]}
    pairs = list(zip(asked, examples, strict=True))
    return [e for q, e in pairs if q not in held], [e for q, e in pairs if q in held]


def _report(when: str, model: Adapted, held: Sequence[Example]) -> None:
    if held:
        loss, exact = score(model, held)
        print(
            f"{when:<9} held-out loss {loss:.3f}; {exact} of {len(held)} exactly right", flush=True
        )


def _tune(args: argparse.Namespace) -> int:
    output = args.output.expanduser().resolve()
    if output.exists() and any(output.iterdir()):
        raise ValueError(f"{output}: is not empty, and nothing in it will be overwritten")
    output.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=output.parent).close()  # fail now, and not after the training
    located = locate(args.model)
    config, flat, _ = find_model(located)
    tokenizer = find_tokenizer(args.tokenizer, located, config.V)
    if tokenizer is None:
        raise ValueError(f"{located}: came with no tokenizer. Name its own with --tokenizer")
    chat, limit = ChatFormat(tokenizer), min(args.max_tokens, config.P)
    examples = _examples(args.conversations, chat, limit)
    if args.held_out:
        held = _examples(args.held_out, chat, limit)
        seen = {tuple(example.ids) for example in held}
        if twice := sum(tuple(example.ids) in seen for example in examples):
            raise ValueError(f"{args.held_out}: {twice} of the conversations to learn are here too")
    else:
        examples, held = hold_out(examples, args.seed)
    steps = args.steps or max(FEWEST_STEPS, math.ceil(len(examples) / args.batch_size))
    model = Adapted(config, flat, args.rank, args.seed)
    print(f"model:    {len(flat):,} frozen parameters, and {len(model.params):,} in adapters")
    print(f"data:     {len(examples):,} conversations to learn from, and {len(held):,} held out")
    _report("before:", model, held)

    with deferred_signals() as caught:
        started = time.monotonic()
        losses = learn(model, examples, steps, args.batch_size, args.learning_rate, args.seed)
        try:
            for step, loss in enumerate(losses, 1):
                left = (time.monotonic() - started) * (steps / step - 1)
                print(f"step {step:4}/{steps} | loss {loss:.4f} | {left:.0f} s left", flush=True)
                if caught:
                    break
        except SystemExit as unread:  # the terminal has closed, which should not lose the work
            caught.append(int(unread.code or 0) - 128)
        with atomic_folder(output) as draft:
            write_files(draft, tokenizer.huggingface_files() | {TEMPLATE: chat.template.encode()})
            save_huggingface(draft, config, model.merge(), tokenizer.special)
    print(f"saved:    python -m gpt2lib.chat -e {shlex.quote(str(args.output))}", flush=True)
    if caught:
        return 128 + caught[0]
    _report("after:", model, held)
    return 0


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m gpt2lib.tune", description=__doc__)
    add = parser.add_argument
    add("conversations", type=Path, help='JSON Lines, each like {"prompt": ..., "completion": ...}')
    add("-e", "--model", default="HuggingFaceTB/SmolLM2-135M", help="default: %(default)s")
    add(
        "-o", "--output", type=Path, required=True, help="a new or empty folder for the tuned model"
    )
    add("--tokenizer", help="as for the trainer; default: the model's own")
    add("--held-out", type=Path, help="conversations to score on; default: a tenth, at most 100")
    add("-x", "--steps", type=int, help=f"default: one epoch, and at least {FEWEST_STEPS}")
    add("-b", "--batch-size", type=int, default=8, help="conversations in a step (default: 8)")
    add("-l", "--learning-rate", type=float, default=1e-3, help="its peak (default: 0.001)")
    add("--rank", type=int, default=8, help="of each adapter (default: 8)")
    add("--max-tokens", type=int, default=512, help="of a conversation (default: 512)")
    add("--seed", type=int, default=1337, help="default: 1337")
    args = parser.parse_args(argv)
    for name in ("steps", "batch_size", "learning_rate", "rank", "max_tokens"):
        if (value := getattr(args, name)) is not None and not 0 < value < math.inf:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    return status_of(lambda: _tune(args))


if __name__ == "__main__":
    sys.exit(main())
