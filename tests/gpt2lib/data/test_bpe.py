from collections import Counter
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from gpt2lib.data.tokenizer import encode_word, merge_pair, single_bytes, train_bpe
from gpt2lib.data.words import encode_long_word

words = st.text("abc", min_size=1, max_size=30).map(str.encode)
corpora = st.dictionaries(words, st.integers(1, 5), max_size=8)


def numbered(tokens):
    return {token: i for i, token in enumerate(dict.fromkeys([b"a", b"b", b"c", *tokens]))}


def test_the_lowest_id_is_joined_first_and_then_the_leftmost():
    ids = numbered([b"bc", b"ab", b"aa"])
    assert encode_word(b"abc", ids) == [ids[b"a"], ids[b"bc"]]
    assert encode_word(b"aaa", ids) == [ids[b"aa"], ids[b"a"]]


def test_overlapping_pairs_are_merged_from_the_left():
    assert merge_pair(single_bytes(b"aaaaa"), (b"a", b"a")) == [b"aa", b"aa", b"a"]


@given(word=words, tokens=st.lists(st.text("abc", min_size=2, max_size=4).map(str.encode)))
def test_the_heap_and_the_plain_loop_agree_on_any_vocabulary(word, tokens):
    assert encode_long_word(word, numbered(tokens)) == encode_word(word, numbered(tokens))


def test_training_weighs_words_by_count_breaks_ties_by_bytes_and_stops_when_done():
    assert train_bpe({b"ba": 1, b"ab": 1, b"zz": 2}, merges=10) == [b"zz", b"ab", b"ba"]


@given(counts=corpora, merges=st.integers(0, 25))
def test_training_learns_what_encoding_and_recounting_from_scratch_would(counts, merges):
    expected = []
    for _ in range(merges):
        ids, pairs = numbered(expected), Counter()
        tokens = list(ids)
        for word, count in counts.items():
            for left, right in pairwise(encode_word(word, ids)):
                pairs[tokens[left], tokens[right]] += count
        if pairs:
            expected.append(b"".join(min(pairs, key=lambda pair: (-pairs[pair], pair))))
    assert train_bpe(counts, merges) == expected
