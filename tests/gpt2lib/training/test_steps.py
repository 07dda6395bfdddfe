"""What a step computes, and what it refuses to learn from."""

import math
import re
import tracemalloc

import numpy as np
import pytest
import torch

from gpt2course.lessons.common import oracle
from gpt2lib import cpu, plain, train
from gpt2lib.config import Config
from gpt2lib.data import DataLoader
from gpt2lib.data.loader import write_shard
from gpt2lib.training.stability import clip_scale, learning_rate, outlier_score


@pytest.mark.parametrize("name", ["cosine", "linear", "constant", "wsd"])
def test_a_schedule_matches_llmcs(goldens, name):
    for case in goldens["schedulers"]:
        settings = [case[key] for key in ("lr", "warmup", "total_steps", "final_frac")]
        got = [learning_rate(name, step, *settings) for step in case["steps"]]
        assert got == pytest.approx(case[name], rel=0, abs=1e-6 * case["lr"])
    assert all(0 < learning_rate(name, step, 1.0, 5, 5, 0.1) <= 1 for step in range(6))


def test_outlier_scores_match_llmcs_and_a_nan_leaves_no_trace(goldens):
    window, scores = [], []
    for i in range(134):
        assert math.isnan(outlier_score(window, math.inf if i % 2 else math.nan))
        scores.append(outlier_score(window, 5.0 if i == 131 else 37 * i % 101 / 101))
    assert np.isnan(scores[: goldens["outlier"]["nan_for_first"]]).all()
    assert scores[128:] == pytest.approx(goldens["outlier"]["z_index_128_to_133"], rel=1e-9)
    assert outlier_score([0.1] * 128, 0.1) == 0


def test_clipping_shortens_only_what_is_too_long():
    assert [clip_scale(norm, 2.0) for norm in (0.0, 1.0, 2.0, 8.0)] == [1, 1, 1, 0.25]


def test_accumulated_clipped_and_decayed_steps_match_pytorchs(toy, tmp_path):
    toy.train("-d 48 -l 1e-2 -c 0.5 -k linear -u 2 -q 0.5 -o", tmp_path)
    params = cpu.GPT2.load(toy.model, ops="plain").params
    weights = {
        n: torch.tensor(a, dtype=torch.float64, requires_grad=True) for n, a in params.items()
    }
    decayed = ("wte", "wpe", "qkvw", "attprojw", "fcw", "fcprojw")
    groups = [{"params": [w], "weight_decay": 0.5 * (n in decayed)} for n, w in weights.items()]
    adamw = torch.optim.AdamW(groups, betas=(0.9, 0.95), eps=1e-8)
    loader = DataLoader(toy.folder / "train_*.bin", 2, 8, shuffle=True)
    losses, norms, rates = [], [], [0.005, 0.01, 0.01, 0.00875, 0.0075, 0.00625]
    for lr in rates:
        tokens, targets = torch.tensor(np.hstack([loader.next_batch() for _ in range(3)])).long()
        logits = oracle.forward(weights, tokens, toy.config.NH, toy.config.V)
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
        adamw.zero_grad()
        loss.backward()
        losses.append(loss.item())
        norms.append(torch.nn.utils.clip_grad_norm_(weights.values(), 1.0).item())
        for group in adamw.param_groups:
            group["lr"] = lr
        adamw.step()
    assert max(norms) > 1
    for name, expected in (("loss", losses), ("norm", norms), ("lr", rates)):
        assert toy.column(tmp_path, name) == pytest.approx(expected, rel=1e-5)


def weights_and_moments(toy, folder, step):
    N = len(cpu.GPT2.load(toy.model, ops="plain").flat_params)
    state = (folder / f"state_{step:08d}_00000.bin").read_bytes()[1024 : 1024 + 12 * N]
    return (folder / f"model_{step:08d}.bin").read_bytes(), state


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("operation", ["crossentropy_forward", "gelu_forward", "gelu_backward"])
def test_a_value_that_is_not_finite_never_reaches_the_weights(
    toy, tmp_path, monkeypatch, operation, poison
):
    real = getattr(plain, operation)

    def poisoned(out, *rest):
        real(out, *rest)
        if (tmp_path / "DONE_00000002").exists() and len(toy.column(tmp_path, "step")) == 2:
            out[(0,) * out.ndim] = poison

    monkeypatch.setattr(plain, operation, poisoned)
    assert toy.train("-x 4 -n 1 -o", tmp_path).out.count("no update") == 1
    assert toy.column(tmp_path, "skipped") == [0, 0, 1, 0]
    before, at, after = (weights_and_moments(toy, tmp_path, step) for step in (2, 3, 4))
    assert before == at != after
    assert np.isfinite(np.frombuffer(after[1], np.float32)).all()


@pytest.mark.parametrize("period", [1, 4, 0])
def test_a_diverged_run_fails_and_keeps_a_checkpoint_that_trains_on(toy, tmp_path, period):
    toy.train("-x 4 -o", tmp_path)
    said = toy.train(f"-x 60 -n {period} -nk 1 -y 1 -l 1e12 -o", tmp_path, status=1).err
    (done,) = tmp_path.glob("DONE_*")
    step = int(done.name[5:])
    assert "diverged" in said and f"resumes from step {step};" in said
    assert len(toy.column(tmp_path, "step")) < 20
    toy.train(f"-x {step + 1} -y 1 -l 0 -o", tmp_path)
    assert math.isfinite(toy.column(tmp_path, "loss")[-1])


def test_weights_that_the_last_step_ruined_are_no_success(toy, tmp_path):
    assert "diverged" in toy.train("-x 1 -l 1e38 -o", tmp_path, status=1).err
    assert not list(tmp_path.glob("model_*"))


def test_with_no_validation_shards_nothing_is_validated(toy):
    flags = ["--ops", "plain", "-b", "2", "-t", "8", "-x", "1", "-s", "0"]
    files = "-e", toy.model, "-i", toy.folder / "val.bin"
    for overfit in "01":
        printed = toy.command(train.main, *flags, *files, "-a", overfit).out
        assert "val loss" not in printed and "nothing is validated" in printed


@pytest.mark.parametrize(("flag", "skipped"), [("-sl 4", "loss"), ("-sg 4", "norm"), ("", None)])
def test_an_outlier_is_skipped_once_the_window_is_full(toy, tmp_path, flag, skipped):
    model, tokens = cpu.GPT2.load(toy.model, ops="plain"), np.arange(16 * 131 + 1) % 4
    # The batches are all alike, until step 130 meets the pair of tokens that it finds hardest.
    pairs = (np.tile([0, other], 9) for other in range(45))
    tokens[16 * 130 :] = max(pairs, key=lambda t: model.forward(t[None, :8], t[None, 1:9]))[:17]
    write_shard(tmp_path / "odd.bin", tokens)
    words = f"-x 131 -l 1e-6 -n 130 --no-shuffle {flag} -i"
    printed = toy.train(words, tmp_path / "odd.bin", "-o", tmp_path).out
    assert re.findall(r"no update: the (\w+)", printed) == ([skipped] if skipped else [])
    assert toy.column(tmp_path, "skipped") == [0] * 130 + [bool(skipped)]
    before, after = (weights_and_moments(toy, tmp_path, step) for step in (130, 131))
    assert (before == after) == bool(skipped)


def test_recomputing_saves_memory_and_changes_no_bit(toy, tmp_path):
    B, T, L, C = 4, 32, 6, 32
    model = toy.write_model(tmp_path / "deep.bin", Config(P=T, V=45, L=L, NH=2, C=C, Vp=48))
    peaks = []
    for level in "012":
        toy.train(f"-b {B} -t {T} -x 2 -n 2 -r {level} -e", model, "-o", tmp_path / level)
        tracemalloc.start()
        toy.train(f"-b {B} -t {T} -x 1 -r {level} -e", model)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert toy.outcome(tmp_path / "0") == toy.outcome(tmp_path / "1") == toy.outcome(tmp_path / "2")
    one = 4 * B * T * C * L  # GELU's output is four of these, and the layer norms' are two
    assert -np.diff(peaks) == pytest.approx([4 * one, 2 * one], rel=0.2)


def test_overfitting_repeats_the_first_validation_batch(toy, tmp_path):
    toy.train("-a 1 -l 0 -v 6 -m 1 -o", tmp_path)
    assert toy.column(tmp_path, "loss") == pytest.approx(
        toy.column(tmp_path, "loss", "val")[:1] * 6
    )


def test_by_default_a_run_is_one_epoch(toy, tmp_path):
    toy.train("-x -1 -b 20 -o", tmp_path)
    assert toy.column(tmp_path, "step") == [*range(1700 // 160)]


def test_progress_samples_and_logs_come_when_they_are_due(toy, tmp_path):
    printed = toy.train("-x 5 -v 2 -s 3 -g 20 -lg 4 -o", tmp_path).out
    line = r"step (\d)/5 \| loss \d\.\d{4} .* [\d,]+ tokens/s \| MFU unknown \| \d:\d\d:\d\d left"
    assert re.findall(line, printed) == list("12345")
    assert [len(text.split()) for text in re.findall("---\n(.*)\n---", printed)] == [19, 19]
    assert printed.count("has used") == 2
    assert toy.column(tmp_path, "step", "val") == [0, 2, 4, 5]
    losses = toy.column(tmp_path, "loss")
    assert toy.column(tmp_path, "perplexity") == pytest.approx(np.exp(losses))
    logged = re.findall(r"trl:(\S+)", (tmp_path / "main.log").read_text())
    assert logged == [f"{loss:.4f}" for loss in losses]
