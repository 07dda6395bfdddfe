"""Looking at the model between steps: the validation loss, HellaSwag, and a sample of text."""

import importlib

import numpy as np

from gpt2lib.cpu.generation import generate
from gpt2lib.cpu.parameters import named_views, parameter_shapes
from gpt2lib.cuda.arrays import on_gpu, to_host
from gpt2lib.data import DataLoader, Sampler
from gpt2lib.distributed.shards import shard_bounds
from gpt2lib.training.hellaswag import count_correct
from gpt2lib.training.run import Run


def validation_loss(run: Run, loader: DataLoader) -> float:
    """Always on the same batches, so that two validations differ only by the model."""
    loader.reset()
    batches = (loader.next_batch() for _ in range(run.settings.val_batches))
    mine = np.mean([run.engine.losses(*batch).mean(dtype=np.float64) for batch in batches])
    return float(np.mean(run.meeting.share(float(mine))))


def hellaswag_accuracy(run: Run) -> float:
    start, stop = shard_bounds(len(run.examples), run.meeting.rank, run.meeting.world_size)
    mine = count_correct(run.examples[start:stop], run.loader.B, run.loader.T, run.engine.losses)
    return float(sum(run.meeting.share(mine)) / len(run.examples))


def sample_text(run: Run) -> str:
    """From the end-of-text token, with the same coins each time. The CPU's KV cache does it."""
    config, weights, tokenizer = run.engine.config, run.engine.weights, run.tokenizer
    if on_gpu(weights) or weights.dtype != np.float32:
        weights = to_host(weights)
    params = named_views(weights, parameter_shapes(config))
    prompt = [tokenizer.eot if tokenizer else config.V - 1]
    ops = importlib.import_module("gpt2lib.cpu.plain")  # it needs no compiling
    ids = list(generate(config, params, prompt, run.settings.sample_length - 1, Sampler(), ops))
    return tokenizer.decode(ids) if tokenizer else " ".join(map(str, ids))
