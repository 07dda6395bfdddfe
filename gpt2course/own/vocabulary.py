"""A prepared folder's tokenizer: learnt by Hugging Face's `tokenizers`, or taken from a model."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from gpt2course.data import real
from gpt2course.data.formats import END_OF_TEXT, pack_vocabulary
from gpt2course.errors import CourseError
from gpt2course.own.folders import TOKENIZER
from gpt2lib import inputs
from gpt2lib.huggingface import byte_level

# The trainer keeps every distinct word, at some hundred bytes a character, so both are bounded.
SAMPLE_BYTES, DISTINCT_BYTES = 16_000_000, 2_000_000
LONGEST_TOKEN = 128


def _until_enough_words(passages: Iterable[str]) -> Iterator[str]:
    seen: set[str] = set()
    size = 0
    for passage in passages:
        yield passage
        new = set(passage.split(" ")) - seen
        seen |= new
        size += len(" ".join(new).encode())
        if size > DISTINCT_BYTES:
            return


def learn(sample: Iterable[str], size: int, folder: Path) -> None:
    """Write llm.c's file, with end-of-text last. A short text gives fewer tokens than `size`."""
    tokenizer = byte_level(models.BPE(), marks=True)
    trainer = trainers.BpeTrainer(
        vocab_size=size - 1,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=LONGEST_TOKEN,
        show_progress=False,
    )
    tokenizer.train_from_iterator(_until_enough_words(sample), trainer)
    vocab = tokenizer.get_vocab()
    vocab[END_OF_TEXT] = len(vocab)
    (folder / TOKENIZER).write_bytes(pack_vocabulary(vocab, marks=True))


def take(name: str, folder: Path) -> None:
    """Copy the tokenizer that --vocab names: GPT-2's, a model's, or a tokenizer's file."""
    if name == "gpt2":
        shutil.copyfile(real.fetch_tokenizer(), folder / TOKENIZER)
        return
    path = Path(inputs.locate(name))
    if not path.exists():
        raise CourseError(f"--vocab {name}: is not a size, gpt2, a model or a tokenizer's file")
    found = inputs.tokenizer_of(path) or inputs.named_tokenizer(str(path))
    if found.size > 1 << 16:
        raise CourseError(f"{found.path}: has {found.size:,} tokens, and a shard allows 65,536")
    if not found.ends:
        raise CourseError(f"{found.path}: has no end-of-text token to put between entries")
    inputs.write_files(folder, found.files)


def export(folder: Path) -> tuple[Tokenizer, int, int]:
    """Complete Hugging Face's files. Returns their encoder, its size and its end-of-text id."""
    found = inputs.named_tokenizer(str(folder))
    inputs.write_files(folder, found.huggingface_files())
    encoder = found.for_huggingface()
    encoder.encode_special_tokens = True  # "<|endoftext|>" within a line is only text
    return encoder, found.size, found.ends[0]
