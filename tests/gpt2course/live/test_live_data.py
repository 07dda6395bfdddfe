"""What the live figures are given to draw agrees with the library, and bad input is named."""

import html
import json

import numpy as np
import pytest

from gpt2course import live
from gpt2course.lessons.common.probes.threads import run_threads
from gpt2lib.data import DataLoader, Tokenizer
from gpt2lib.data.loader import write_shard
from gpt2lib.distributed.collectives import ring_all_reduce

BYTES = [bytes([byte]) for byte in range(256)]
EVEN = (np.tri(3) / np.arange(1, 4)[:, None])[None, None]


@pytest.mark.parametrize("W", range(2, 7))
def test_the_ring_shows_what_the_librarys_ranks_hold_after_each_step(W):
    def watched(communicator):
        array, seen = np.full(W, 2**communicator.rank, np.float32), []
        exchange = communicator.exchange
        communicator.exchange = lambda *message: (seen.append(array.tolist()), exchange(*message))
        ring_all_reduce(array, communicator)
        return [*seen, array.tolist()]

    by_step = [list(ranks) for ranks in zip(*run_threads(watched, W), strict=True)]
    assert [step["held"] for step in live.ring_all_reduce().data[W]] == by_step


def test_the_loader_figure_shows_one_epoch_of_the_librarys_loader(tmp_path):
    shown = live.loader_ranks().data
    write_shard(tmp_path / "shard.bin", np.arange(shown["length"]))
    for sizes, samples in shown["starts"].items():
        B, T, W = map(int, sizes.split(","))
        loaders = [DataLoader(tmp_path / "shard.bin", B, T, rank, W) for rank in range(W)]
        for starts in [*samples, samples[0]]:
            assert [loader.next_batch()[0][0, 0] for loader in loaders] == starts


def test_merges_lead_from_a_texts_bytes_to_the_tokenizers_ids():
    tokenizer, text = Tokenizer.train("the café there, then the other café", 280), "the other café"
    ((_, stages),) = live.bpe_merges(tokenizer.tokens, [text]).data["texts"]
    assert len(stages[0][1]) == len(text.encode()) and len(stages) > 5
    assert stages[-1][1] == tokenizer.encode(text)
    for merge, ids in stages[1:]:
        assert tokenizer.decode(ids) == text and max(ids) == merge


def test_text_from_a_cell_cannot_end_the_script_or_the_frame():
    words = ["</script>", '"></iframe>', "<!--"]
    figure = live.attention_heads(EVEN, words)
    document = html.unescape(figure._repr_html_().split('srcdoc="')[1].split('"')[0])
    assert document == figure.document() and document.count("</script>") == 1
    assert json.loads(document.split("const DATA = ")[1].split(";\n")[0])["words"] == words


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: live.float_bits(np.inf), "finite"),
        (lambda: live.attention_heads(EVEN[0], "abc"), r"\(L, NH, 3, 3\)"),
        (lambda: live.attention_heads(2 * EVEN, "abc"), "sum to 1"),
        (lambda: live.attention_heads(EVEN, "abc", head=1), "1 heads"),
        (lambda: live.attention_heads(np.eye(17)[None, None], "a" * 17), "room for"),
        (lambda: live.bpe_merges(BYTES, "one text"), "a list"),
        (lambda: live.bpe_merges(BYTES, ["a" * 49]), "room for"),
        (lambda: live.bpe_merges(BYTES[1:], ["a"]), "256 single bytes"),
        (lambda: live.sampling(np.zeros(3), str), "dictionary"),
        (lambda: live.sampling({"a": np.zeros((2, 3))}, str), "one row"),
        (lambda: live.sampling({"a": np.array([0, np.nan])}, str), "no NaN"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
