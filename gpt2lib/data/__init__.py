"""From text to batches and back: random numbers, the tokenizer, shards, the loader, sampling."""

from gpt2lib.data.loader import DataLoader, read_shard, write_shard
from gpt2lib.data.mt19937 import MT19937
from gpt2lib.data.sampling import Sampler
from gpt2lib.data.tokenizer import Tokenizer

__all__ = ["DataLoader", "MT19937", "Sampler", "Tokenizer", "read_shard", "write_shard"]
