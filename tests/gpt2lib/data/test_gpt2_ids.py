"""Our words and ids beside Hugging Face's and llm.c's."""

import hashlib
import random
import time

import pytest
import regex
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from gpt2course.data import real, tokenizer_file
from gpt2course.data.store import find_whole
from gpt2lib.data import Tokenizer, write_shard
from gpt2lib.data.words import DIGIT, LETTER, MARK, split_documents

EVERY_CHARACTER = "".join(chr(c) for c in range(0x110000) if not 0xD800 <= c <= 0xDFFF)
AWKWARD = [
    *" \n\t\r\0\x1c\x85\xa0\u2028\u200b\ufeff'",
    "'s",
    "'LL",
    "<|endoftext|>",
    "<|",
    "7",
    "the",
]


@pytest.fixture(scope="module")
def ours(gpt2_folder):
    return Tokenizer.load(tokenizer_file())


@pytest.fixture(scope="module")
def theirs(gpt2_folder):
    return tokenizers.Tokenizer.from_file(str(gpt2_folder / "tokenizer.json"))


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    ("our_set", "their_set"),
    [(LETTER, r"\p{L}"), (DIGIT, r"\p{N}"), (MARK, r"[\p{M}\u200c\u200d]"), (r"\s", r"\s")],
    ids=["letters", "digits", "marks", "white space"],
)
def test_every_character_is_classed_as_hugging_face_classes_it(our_set, their_set):
    """If this fails after an upgrade, one side has a newer Unicode: see NEWER_CHARACTERS."""
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(their_set + "+"), "removed", True)
    expected = {c for run, _ in split.pre_tokenize_str(EVERY_CHARACTER) for c in run}
    got = set(regex.findall(our_set, EVERY_CHARACTER, regex.VERSION1))
    assert sorted(map(ord, got ^ expected)) == []


@settings(max_examples=500)
@given(parts=st.lists(st.text() | st.sampled_from(AWKWARD), max_size=12))
def test_any_text_gets_hugging_faces_ids(ours, theirs, parts):
    text = "".join(parts)
    assert ours.encode(text) == theirs.encode(text).ids


def test_the_text_of_every_token_gets_hugging_faces_ids(ours, theirs):
    text = "<|endoftext|>".join(ours.decode([token]) for token in range(ours.vocab_size))
    assert ours.encode(text) == theirs.encode(text).ids


@pytest.mark.parametrize("alphabet", ["a", "etaoinshr", "0123456789", " \n", "=-", "日本語の"])
def test_a_very_long_word_gets_hugging_faces_ids(ours, theirs, alphabet):
    text = "".join(random.Random(0).choices(alphabet, k=50_000))
    assert ours.encode(text) == theirs.encode(text).ids


@pytest.mark.full
@pytest.mark.parametrize("context", ["a{}'s ", "1{}2.{}'t", "\n\n{}  {} "])
def test_every_character_gets_hugging_faces_ids(ours, theirs, context):
    for start in range(0, len(EVERY_CHARACTER), 4096):
        text = "".join(context.format(c, c) for c in EVERY_CHARACTER[start : start + 4096])
        assert ours.encode(text) == theirs.encode(text).ids


def test_gpt2s_vocabulary_is_saved_as_llmc_saves_it(ours, goldens, tmp_path):
    ours.save(tmp_path / "saved.bin")
    digest = hashlib.sha256((tmp_path / "saved.bin").read_bytes()).hexdigest()
    assert digest == goldens["files"]["gpt2_tokenizer.bin"]["sha256"]


def test_tiny_shakespeare_becomes_llmcs_shards_in_under_three_seconds(goldens, tmp_path):
    corpus, vocabulary = find_whole(real.CORPUS), find_whole(real.TOKENIZER)
    if corpus is None or vocabulary is None:
        pytest.skip("needs Tiny Shakespeare and GPT-2's vocabulary; `gpt2course data` fetches them")
    start = time.process_time()  # not the clock: other tests may share the cores
    documents = split_documents(corpus.read_text(encoding="utf-8"))
    tokens = Tokenizer.load(vocabulary).encode_documents(documents)
    assert time.process_time() - start < 3
    for part, ids in [("val", tokens[:32768]), ("train", tokens[32768:])]:
        path = tmp_path / f"tiny_shakespeare_{part}.bin"
        write_shard(path, ids)
        assert (
            hashlib.sha256(path.read_bytes()).hexdigest() == goldens["files"][path.name]["sha256"]
        )
