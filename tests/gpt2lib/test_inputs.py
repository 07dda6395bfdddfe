"""A model's tokenizer, from its folder through a run to its text and its export."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import tokenizers
from huggingface_hub.errors import EntryNotFoundError
from safetensors.numpy import load_file, save_file

from gpt2lib import export, generate, inputs
from gpt2lib.config import Config
from gpt2lib.data import Tokenizer
from gpt2lib.gpt2 import named_views, parameter_shapes
from gpt2lib.huggingface import byte_level, save_huggingface, tokenizer_for
from gpt2lib.modelfile import load_model

LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOP"
WORDS = ["<s>", "</s>", "<pad>", *LETTERS]  # the toy's 45, with no special token last
IDS = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}


def their_tokenizer(words=WORDS):
    tokenizer = byte_level(tokenizers.models.BPE({word: i for i, word in enumerate(words)}, []))
    tokenizer.add_special_tokens([word for word in words if word[0] == "<"])
    return tokenizer


def hub_folder(toy, name, special=IDS, always=None):
    """The toy in Hugging Face's layout. Given `always`, that token is its likeliest every time."""
    config, flat = load_model(toy.model)
    if always is not None:
        params = named_views(flat, parameter_shapes(config))
        params["lnfw"][:], params["lnfb"][:], params["wte"][always] = 0, 1, 1
    Path(name).mkdir()
    save_huggingface(Path(name), config, flat, special)
    their_tokenizer().save(f"{name}/tokenizer.json")
    return Path(name)


def prepared(toy, name, words):
    shutil.copytree(toy.folder, name)
    Path(name, "data.json").write_text("{}")
    their_tokenizer(words).save(f"{name}/tokenizer.json")
    return f"-i {name}/train_*.bin -j {name}/val.bin"


@pytest.fixture(autouse=True)
def empty_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("GPT2COURSE_CACHE", str(tmp_path))
    monkeypatch.delenv("GPT2COURSE_DATA", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def text(toy):
    flags = "--ops", "plain", "--temperature", 0, "-n", 3, "-e"
    return lambda *words, **how: toy.command(generate.main, *flags, *words, **how)


def test_a_folders_tokenizer_and_ids_reach_samples_text_and_the_export(toy, text):
    hub_folder(toy, "theirs", always=WORDS.index("q"))
    assert "---\nqqq\n---" in toy.train("-e theirs -x 1 -n 1 -l 0 -s 1 -g 4 -o run").out
    shutil.rmtree("theirs")
    assert "---\nqqq\n---" in toy.train("-x 2 -n 1 -l 0 -s 1 -g 4 -o run -y 1 -e run").out
    toy.command(export.main, "run", "out")
    for model in ("run", "run/model_00000001.bin", "out", "out/model.safetensors"):
        assert text(model, "ab").out == "abqqq\n"
    assert json.loads(Path("out/config.json").read_bytes()).items() >= IDS.items()
    assert tokenizers.Tokenizer.from_file("out/tokenizer.json").encode("a</s>").ids == [3, 1]


@pytest.mark.parametrize("ends", [1, [2, 1]])
def test_a_text_stops_at_end_of_text_unless_asked_to_go_on(toy, text, ends):
    hub_folder(toy, "theirs", IDS | {"eos_token_id": ends}, always=1)
    assert text("theirs", "ab").out == "ab\n"
    assert text("theirs", "ab", "--ignore-eos").out == "ab</s></s></s>\n"


def test_llmcs_file_travels_too_and_is_exported_in_hugging_faces_form(toy, text):
    Tokenizer([word.encode() for word in WORDS], eot=1).save("mine.bin")
    toy.train("-x 1 -n 1 -o run --tokenizer mine.bin")
    expected = text("run", "ab", "--tokenizer", "mine.bin", "--ignore-eos").out
    Path("mine.bin").unlink()
    toy.command(export.main, "run", "out")
    assert [text(model, "ab", "--ignore-eos").out for model in ("run", "out")] == [expected] * 2
    assert json.loads(Path("out/config.json").read_bytes())["eos_token_id"] == 1


def test_the_tokenizers_settings_give_an_id_that_the_models_left_at_gpt2s(toy):
    folder = hub_folder(toy, "theirs", {"eos_token_id": 50256})
    (folder / "tokenizer_config.json").write_text('{"eos_token": {"content": "</s>"}}')
    found = inputs.tokenizer_of(folder)
    assert (found.ends, found.start) == ([1], 1)


def test_a_vocab_and_merges_serve_as_a_tokenizer(toy, text):
    folder = hub_folder(toy, "theirs", always=WORDS.index("q"))
    (folder / "tokenizer.json").unlink()
    their_tokenizer().model.save("theirs")
    assert text("theirs", "ab").out == "abqqq\n"


def test_a_prompt_gets_the_tokenizers_opening_and_not_its_ending():
    theirs = their_tokenizer()
    theirs.post_processor = tokenizers.processors.BertProcessing(("</s>", 1), ("<s>", 0))
    theirs.enable_truncation(3)
    theirs.save("wrapping.json")
    assert inputs.named_tokenizer("wrapping.json").encode("ab<pad>") == [0, 3, 4, 2]


def test_no_tokenizer_is_chosen_by_its_size(toy, text):
    Tokenizer([b"%d," % i for i in range(50257)], eot=50256).save("gpt2_tokenizer.bin")
    toy.write_model("m.bin", Config(P=4, V=50257, L=1, NH=1, C=2, Vp=50304))
    assert "--tokenizer gpt2" in text("m.bin", status=1).err
    said = toy.command(export.main, "m.bin", "out")
    assert said.out == "wrote config.json, model.safetensors\n" and "--tokenizer" in said.err
    assert json.loads(Path("out/config.json").read_bytes())["eos_token_id"] is None
    shutil.copy("m.bin", "gpt2_124M.bin")
    assert text("m.bin", "--tokenizer", "gpt2").out == text("gpt2_124M.bin").out != "\n"
    assert inputs.find_tokenizer(None, "d12", 50257).size == 50257


def test_shards_of_another_tokenizer_are_refused_even_of_the_same_size(toy):
    hub_folder(toy, "theirs")
    for side in ("-i other/train_*.bin", "-v 1 -j other/val.bin"):
        shutil.rmtree("other", ignore_errors=True)
        prepared(toy, "other", WORDS[::-1])
        assert "come from another tokenizer" in toy.train(f"-e theirs {side}", status=1).err
    assert "has 44 tokens" in toy.train(prepared(toy, "fewer", WORDS[:-1]), status=1).err
    toy.train("-x 1 -e theirs -i fewer/train_*.bin")  # the model has only added a token


def test_tiny_shakespeares_shards_are_known_to_be_gpt2s(toy, monkeypatch):
    import zlib

    Tokenizer([b"%d," % i for i in range(45)], eot=44).save("gpt2_tokenizer.bin")
    raw = (toy.folder / "train_0.bin").read_bytes()
    monkeypatch.setattr(inputs, "_SHAKESPEARE", {len(raw): zlib.crc32(raw)})
    hub_folder(toy, "theirs")
    assert "come from another tokenizer" in toy.train("-e theirs", status=1).err


def test_a_model_with_no_tokenizer_takes_that_of_its_shards(toy):
    toy.train(f"-x 1 -n 1 -o run {prepared(toy, 'data', WORDS)}")
    assert inputs.tokenizer_of(Path("run")).decode([3, 1]) == "a</s>"


def test_a_run_overwrites_no_other_tokenizer(toy):
    hub_folder(toy, "theirs")
    Path("run").mkdir()
    their_tokenizer(WORDS[::-1]).save("run/tokenizer.json")
    assert "choose another -o" in toy.train("-e theirs -o run", status=1).err
    assert inputs.tokenizer_in(Path("run")).decode([0]) == "P"


def test_a_damaged_tokenizer_is_named(toy, text):
    (hub_folder(toy, "theirs") / "tokenizer.json").write_text("{")
    assert "theirs/tokenizer.json: damaged" in text("theirs", status=1).err


def test_a_split_model_loads_from_a_folder_and_by_its_name(toy, text, monkeypatch):
    folder = hub_folder(toy, "hub", always=WORDS.index("q"))
    _, expected = load_model(folder)
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    places = {name: f"part-{i % 2}.safetensors" for i, name in enumerate(tensors)}
    for part in set(places.values()):
        save_file({k: v for k, v in tensors.items() if places[k] == part}, folder / part)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    for path in (folder, folder / "part-1.safetensors"):
        assert np.array_equal(load_model(path)[1], expected)

    def download(name, file):
        if not (folder / file).exists():
            raise EntryNotFoundError(file)
        return shutil.copy(folder / file, "fetched")

    Path("fetched").mkdir()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert text("someone/split", "ab").out == "abqqq\n"
    (folder / "part-0.safetensors").unlink()
    assert "part-0.safetensors: there is no such file" in text("hub", status=1).err


@pytest.mark.parametrize(
    "word", ["विद्यालय", "หนังสือ", "தமிழ்", "كَتَبَ", "می\u200cروم", "e\u0301te\u0301"]
)
def test_a_learnt_vocabulary_keeps_marks_in_words_in_both_formats(word):
    Tokenizer.train(f" {word}" * 3, 300).save("marks.bin")
    ours = Tokenizer.load("marks.bin")
    assert len(ours.encode(f" {word}")) == 1
    mixed = f"{word}'s 12{word} \u0301❤\ufe0f  {word}\n"
    assert tokenizer_for(ours.tokens, ours.eot, ours.marks).encode(mixed).ids == ours.encode(mixed)
    Tokenizer(ours.tokens, ours.eot).save("gpt2s_words.bin")
    assert len(Tokenizer.load("gpt2s_words.bin").encode(f" {word}")) > 1


@pytest.mark.slow
def test_transformers_gives_an_exports_own_ids(toy):
    from transformers import AutoTokenizer

    ours = Tokenizer.train(" विद्यालय and school" * 3, 300)
    ours.save("marks.bin")
    toy.write_model("m.bin", Config(P=4, V=ours.vocab_size, L=1, NH=1, C=2, Vp=384))
    toy.command(export.main, "m.bin", "out", "--tokenizer", "marks.bin")
    theirs, sample = AutoTokenizer.from_pretrained("out"), "a विद्यालय school<|endoftext|>"
    assert theirs(sample)["input_ids"] == ours.encode(sample) and theirs.eos_token_id == ours.eot
